"""Every op and scheme in plain Python and NumPy, to test and fuzz against.

It shares no code with the kernels, works on one row at a time, and is **not constant-time**: never
give it a real secret. Rows of bytes are `bytes`, and polynomials are arrays of integers.
"""

from . import hqc, mlkem, saber
from .codes import (
    gf2_mul,
    gf2_mul_add,
    rm_decode,
    rm_encode,
    rs_decode,
    rs_encode,
    sample_weight,
    sample_weight_pair,
    spare_bits_clear,
)
from .hashes import concat, equal, prf, select_if_equal, sha3_256, sha3_512, shake128, shake256
from .rings import (
    add_scaled,
    compress,
    decompress,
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
    round_bits,
    saber_decrypt,
    saber_encrypt,
    saber_keygen,
    sample_binomial,
    sample_uniform,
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
    "gf2_mul",
    "gf2_mul_add",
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
    "rm_decode",
    "rm_encode",
    "round_bits",
    "rs_decode",
    "rs_encode",
    "saber_decrypt",
    "saber_encrypt",
    "saber_keygen",
    "sample_binomial",
    "sample_uniform",
    "sample_weight",
    "sample_weight_pair",
    "select_if_equal",
    "sha3_256",
    "sha3_512",
    "shake128",
    "shake256",
    "spare_bits_clear",
    "tmvp",
    "unpack",
]


_SCHEMES: dict[str, _Kem] = {**mlkem.SCHEMES, **saber.SCHEMES, **hqc.SCHEMES}


def kem(name: str) -> _Kem:
    """The scheme of that name, with the deterministic methods of `torchpqc.KEM` on bytes."""
    for official, scheme in _SCHEMES.items():
        if _letters(official) == _letters(name):
            return scheme
    raise ValueError(f"name: expected one of {', '.join(_SCHEMES)}, got {name!r}")


def _letters(name: str) -> str:
    return "".join(letter for letter in name.lower() if letter not in "-_")
