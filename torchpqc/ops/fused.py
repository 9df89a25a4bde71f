"""The ops that exist for the sake of one or two schemes, cut wherever a profile suggested.

They work like the public ones, but are no promise, so that the next fusion may change them.
"""

from .aead import row_lengths
from .curve25519 import has_large_order
from .frodo import frodo_finish, frodo_start
from .goppa import goppa_syndrome, goppa_weights, power_terms
from .kpke import kpke_decrypt, kpke_encrypt, kpke_keygen, kpke_reencrypt
from .permutations import swap_pivots
from .products import frodo_matrix
from .residues import lwe_decrypt, pack_noisy, residues_in_range, unpack_residues
from .saber import saber_decrypt, saber_encrypt, saber_keygen, saber_reencrypt
from .weight import sample_weight_pair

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
