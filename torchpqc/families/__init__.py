"""The schemes, one module a family."""

from . import mlkem
from .scheme import Scheme

SCHEMES: dict[str, Scheme] = {scheme.name: scheme for scheme in mlkem.SCHEMES}
