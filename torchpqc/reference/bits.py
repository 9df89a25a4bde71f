"""Bytes as strings of bits and as numbers, least significant first."""

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]


def bits_of(data: bytes) -> Integers:
    return np.unpackbits(np.frombuffer(data, np.uint8), bitorder="little").astype(np.int64)


def bytes_of(bits: Integers) -> bytes:
    return np.packbits(bits, bitorder="little").tobytes()


def number(data: bytes) -> int:
    return int.from_bytes(data, "little")


def pairs_of(data: bytes) -> Integers:
    """Numbers of two bytes."""
    return np.frombuffer(data, "<u2").astype(np.int64)


def bytes_of_pairs(numbers: Integers) -> bytes:
    return numbers.astype("<u2").tobytes()
