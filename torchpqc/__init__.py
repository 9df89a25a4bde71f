"""Post-quantum key encapsulation as batched PyTorch ops."""

from . import keyfiles, ops
from .base import KEM, Encapsulation, KeyPair, kem, schemes
from .convert import from_bytes, to_bytes
from .errors import InvalidInputError
from .randomness import fill_random_
from .streaming import stream
from .tuning import Tuning, tune, tuned_batch

__version__ = "0.1.0"

__all__ = [
    "KEM",
    "Encapsulation",
    "InvalidInputError",
    "KeyPair",
    "Tuning",
    "fill_random_",
    "from_bytes",
    "kem",
    "keyfiles",
    "ops",
    "schemes",
    "stream",
    "to_bytes",
    "tune",
    "tuned_batch",
]
