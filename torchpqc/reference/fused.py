"""The references of the internal ops in `torchpqc.ops.fused`."""

from .aead import row_lengths
from .codes import sample_weight_pair
from .curve25519 import has_large_order
from .goppa import goppa_syndrome, goppa_weights, power_terms
from .permutations import swap_pivots
from .residues import frodo_matrix, lwe_decrypt, pack_noisy, residues_in_range, unpack_residues
from .rings import (
    kpke_decrypt,
    kpke_encrypt,
    kpke_keygen,
    kpke_reencrypt,
    saber_decrypt,
    saber_encrypt,
    saber_keygen,
    saber_reencrypt,
)
from .sponge import frodo_finish, frodo_start

__all__ = [
    "frodo_finish",
    "frodo_matrix",
    "frodo_start",
    "goppa_syndrome",
    "goppa_weights",
    "has_large_order",
    "kpke_decrypt",
    "kpke_encrypt",
    "kpke_keygen",
    "kpke_reencrypt",
    "lwe_decrypt",
    "pack_noisy",
    "power_terms",
    "residues_in_range",
    "row_lengths",
    "saber_decrypt",
    "saber_encrypt",
    "saber_keygen",
    "saber_reencrypt",
    "sample_weight_pair",
    "swap_pivots",
    "unpack_residues",
]
