"""The schemes, one module a family."""

from . import hqc, mlkem, saber
from .scheme import Scheme

SCHEMES: dict[str, Scheme] = {
    scheme.name: scheme for family in (mlkem, saber, hqc) for scheme in family.SCHEMES
}
