"""The points of low order, and the procedure behind the digests of X25519 and the hybrids."""

import hashlib

import torch

from torchpqc import from_bytes, to_bytes
from torchpqc.reference.curve25519 import P

_ORDER_8 = (
    "e0eb7a7c3b41b8ae1656e3faf19fc46ada098deb9c32b1fd866205165f49b800",
    "5f9c95bca3508c24b1d0b1559c83ef5b04445cc4581c8e86d8224eddd09f1157",
)
LOW_ORDER = [
    value + top
    for value in (
        0,
        1,
        P - 1,
        P,
        P + 1,
        *(int.from_bytes(bytes.fromhex(u), "little") for u in _ORDER_8),
    )
    for top in (0, 2**255)
]


def encoded(values, device="cpu"):
    return from_bytes([value.to_bytes(32, "little") for value in values], device)


def stream(rounds, *sizes, device="cpu"):
    """Each round reads rows of these sizes from SHAKE128 of the empty message."""
    data = hashlib.shake_128().digest(rounds * sum(sizes))
    return from_bytes(data, device).view(rounds, -1).split(sizes, -1)


def digest(*columns):
    """A second SHAKE128 absorbs each round's rows."""
    return hashlib.shake_128(to_bytes(torch.cat(columns, -1).flatten())).hexdigest(32)
