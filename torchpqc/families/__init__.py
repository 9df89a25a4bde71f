"""The schemes, one module a family."""

from . import frodo, hqc, lwe, mceliece, mlkem, saber
from .scheme import Scheme

SCHEMES: dict[str, Scheme] = {
    scheme.name: scheme
    for family in (mlkem, saber, hqc, mceliece, frodo, lwe)
    for scheme in family.SCHEMES
}
