"""Every op and scheme in plain Python and NumPy, to test and fuzz against.

It shares no code with the kernels, works on one row at a time, and is **not constant-time**: never
give it a real secret. Rows of bytes are `bytes`, and polynomials are arrays of integers.
"""

from .mlkem import SCHEMES as _MLKEM
from .mlkem import MlKem as _MlKem
from .ops import (
    compress,
    concat,
    decompress,
    equal,
    intt,
    is_reduced,
    kpke_decrypt,
    kpke_encrypt,
    kpke_keygen,
    ntt,
    ntt_dot,
    ntt_mul,
    pack,
    poly_add,
    poly_sub,
    prf,
    sample_binomial,
    sample_uniform,
    select_if_equal,
    sha3_256,
    sha3_512,
    shake128,
    shake256,
    unpack,
)

__all__ = [
    "compress",
    "concat",
    "decompress",
    "equal",
    "intt",
    "is_reduced",
    "kem",
    "kpke_decrypt",
    "kpke_encrypt",
    "kpke_keygen",
    "ntt",
    "ntt_dot",
    "ntt_mul",
    "pack",
    "poly_add",
    "poly_sub",
    "prf",
    "sample_binomial",
    "sample_uniform",
    "select_if_equal",
    "sha3_256",
    "sha3_512",
    "shake128",
    "shake256",
    "unpack",
]


def kem(name: str) -> _MlKem:
    """The scheme of that name, with the deterministic methods of `torchpqc.KEM` on bytes."""
    for official, scheme in _MLKEM.items():
        if _letters(official) == _letters(name):
            return scheme
    raise ValueError(f"name: expected one of {', '.join(_MLKEM)}, got {name!r}")


def _letters(name: str) -> str:
    return "".join(letter for letter in name.lower() if letter not in "-_")
