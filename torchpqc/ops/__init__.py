"""The batched primitives. Each is also registered as `torch.ops.torchpqc.<name>`.

The last dimensions of an operand are its row, and the leading ones broadcast. A polynomial is 256
int16. Every op takes `method=`, one of `methods(device, op)`, and `out=`.
"""

from ._methods import methods, use_method
from .bytes import concat, equal, select_if_equal
from .encode import compress, decompress, is_reduced, pack, unpack
from .keccak import prf, sha3_256, sha3_512, shake128, shake256
from .kpke import kpke_decrypt, kpke_encrypt, kpke_keygen
from .poly import intt, ntt, ntt_dot, ntt_mul, poly_add, poly_sub
from .saber import saber_decrypt, saber_encrypt, saber_keygen
from .sample import sample_binomial, sample_uniform
from .toeplitz import add_scaled, round_bits, tmvp

__all__ = [
    "add_scaled",
    "compress",
    "concat",
    "decompress",
    "equal",
    "intt",
    "is_reduced",
    "kpke_decrypt",
    "kpke_encrypt",
    "kpke_keygen",
    "methods",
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
    "use_method",
]
