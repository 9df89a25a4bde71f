"""The schemes, one module a family."""

from . import hqc, mceliece, mlkem, saber
from .scheme import Scheme

SCHEMES: dict[str, Scheme] = {
    scheme.name: scheme for family in (mlkem, saber, hqc, mceliece) for scheme in family.SCHEMES
}
