"""Every op and scheme in plain Python and NumPy, to test and fuzz against.

It shares no code with the kernels, works on one row at a time, and is **not constant-time**: never
give it a real secret. Rows of bytes are `bytes`, and polynomials are arrays of integers.
"""

from . import mlkem, saber
from .ops import (
    add_scaled,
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
    round_bits,
    saber_decrypt,
    saber_encrypt,
    saber_keygen,
    sample_binomial,
    sample_uniform,
    select_if_equal,
    sha3_256,
    sha3_512,
    shake128,
    shake256,
    tmvp,
    unpack,
)
from .scheme import Kem as _Kem

__all__ = [
    "add_scaled",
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
    "round_bits",
    "saber_decrypt",
    "saber_encrypt",
    "saber_keygen",
    "sample_binomial",
    "sample_uniform",
    "select_if_equal",
    "sha3_256",
    "sha3_512",
    "shake128",
    "shake256",
    "tmvp",
    "unpack",
]


_SCHEMES: dict[str, _Kem] = {**mlkem.SCHEMES, **saber.SCHEMES}


def kem(name: str) -> _Kem:
    """The scheme of that name, with the deterministic methods of `torchpqc.KEM` on bytes."""
    for official, scheme in _SCHEMES.items():
        if _letters(official) == _letters(name):
            return scheme
    raise ValueError(f"name: expected one of {', '.join(_SCHEMES)}, got {name!r}")


def _letters(name: str) -> str:
    return "".join(letter for letter in name.lower() if letter not in "-_")
