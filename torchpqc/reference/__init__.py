"""Every op and scheme in plain Python and NumPy, to test and fuzz against.

It shares no code with the kernels, works on one row at a time, and is **not constant-time**: never
give it a real secret.

Each function is the op of the same name in `torchpqc.ops`, with no batch and no `method` or `out`.
A row of uint8 is `bytes`, a matrix of uint8 is a list of `bytes`, and any other operand is a NumPy
array of integers. Numbers within bytes are little-endian, and bit vectors start at the lowest bit.

Unlike the ops, the functions do not validate their arguments. Beyond the errors that a docstring
lists, an argument that the op would refuse gives an error of Python or NumPy, or an arbitrary
result.
"""

from . import frodo, hqc, hybrid, lwe, mceliece, mlkem, saber
from . import fused as fused
from . import hpke as hpke
from .aead import aes_gcm_open, aes_gcm_seal, chacha20_poly1305_open, chacha20_poly1305_seal
from .codes import (
    fixed_weight,
    gf2_mul,
    gf2_mul_add,
    rm_decode,
    rm_encode,
    rs_decode,
    rs_encode,
    sample_error,
    sample_weight,
    spare_bits_clear,
)
from .curve25519 import x25519, x25519_base
from .goppa import (
    additive_fft,
    additive_fft_transposed,
    berlekamp_massey,
    find_roots,
    parity_checks,
    select_if_decoded,
)
from .hashes import concat, equal, prf, select_if_equal, sha3_256, sha3_512, shake128, shake256
from .matrices import gf2_inverse, gf2_transpose, syndrome
from .modular import (
    add_mod,
    intt_mod,
    mul_mod,
    ntt_mod,
    pack_mod,
    polymul_mod,
    sample_binomial_mod,
    sample_uniform_mod,
    sub_mod,
    unpack_mod,
)
from .permutations import argsort, benes, control_bits
from .residues import expand_matmul, matmul_mod, sample_table
from .rings import (
    add_scaled,
    compress,
    decompress,
    intt,
    is_reduced,
    ntt,
    ntt_dot,
    ntt_mul,
    pack,
    poly_add,
    poly_sub,
    round_bits,
    sample_binomial,
    sample_uniform,
    tmvp,
    unpack,
)
from .scheme import Kem as _Kem
from .sha2 import hkdf_expand, hmac, sha256, sha384, sha512

__all__ = [
    "add_mod",
    "add_scaled",
    "additive_fft",
    "additive_fft_transposed",
    "aes_gcm_open",
    "aes_gcm_seal",
    "argsort",
    "benes",
    "berlekamp_massey",
    "chacha20_poly1305_open",
    "chacha20_poly1305_seal",
    "compress",
    "concat",
    "control_bits",
    "decompress",
    "equal",
    "expand_matmul",
    "find_roots",
    "fixed_weight",
    "gf2_inverse",
    "gf2_mul",
    "gf2_mul_add",
    "gf2_transpose",
    "hkdf_expand",
    "hmac",
    "intt",
    "intt_mod",
    "is_reduced",
    "kem",
    "matmul_mod",
    "mul_mod",
    "ntt",
    "ntt_dot",
    "ntt_mod",
    "ntt_mul",
    "pack",
    "pack_mod",
    "parity_checks",
    "poly_add",
    "poly_sub",
    "polymul_mod",
    "prf",
    "rm_decode",
    "rm_encode",
    "round_bits",
    "rs_decode",
    "rs_encode",
    "sample_binomial",
    "sample_binomial_mod",
    "sample_error",
    "sample_table",
    "sample_uniform",
    "sample_uniform_mod",
    "sample_weight",
    "select_if_decoded",
    "select_if_equal",
    "sha3_256",
    "sha3_512",
    "sha256",
    "sha384",
    "sha512",
    "shake128",
    "shake256",
    "spare_bits_clear",
    "sub_mod",
    "syndrome",
    "tmvp",
    "unpack",
    "unpack_mod",
    "x25519",
    "x25519_base",
]


_SCHEMES: dict[str, _Kem] = {
    **mlkem.SCHEMES,
    **hybrid.SCHEMES,
    **saber.SCHEMES,
    **hqc.SCHEMES,
    **mceliece.SCHEMES,
    **frodo.SCHEMES,
    **lwe.SCHEMES,
}


def kem(name: str) -> _Kem:
    """Finds the reference of a scheme that ships with torchpqc.

    Args:
        name: The scheme's name, as for `torchpqc.kem`. Case, hyphens and underscores are ignored.

    Returns:
        An object with `keygen_from_seed`, `encapsulate_from_seed`, `decapsulate` and the three
        `check_` methods of `torchpqc.KEM`, each on the bytes of one row. Except for a hybrid, it
        also has `hazmat.encrypt` and `hazmat.decrypt`.

    Raises:
        ValueError: No scheme has that name.
    """
    for official, scheme in _SCHEMES.items():
        if _letters(name) in map(_letters, (official, *scheme.aliases)):
            return scheme
    raise ValueError(f"name: expected one of {', '.join(_SCHEMES)}, got {name!r}")


def _letters(name: str) -> str:
    return "".join(letter for letter in name.lower() if letter not in "-_")
