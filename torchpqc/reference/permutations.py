"""Permutations of 2^m items. A Beneš network is 2m - 1 layers of 2^(m - 1) conditional swaps."""

import numpy as np

from .bits import Integers, bits_of, bytes_of, bytes_of_pairs, pairs_of


def permutation(control: bytes, m: int) -> Integers:
    """What the network makes of 0, 1, 2 and so on. Any bits give a permutation."""
    values = np.arange(1 << m)
    for layer, swaps in enumerate(bits_of(control).reshape(2 * m - 1, -1)):
        gap = 1 << min(layer, 2 * m - 2 - layer)
        pairs = values.reshape(-1, 2, gap)
        values = np.where(swaps.reshape(-1, 1, gap), pairs[:, ::-1], pairs).ravel()
    return values


def benes(
    bits: bytes,
    control: bytes,
    m: int,
    *,
    count: int | None = None,
    length: int | None = None,
    inverse: bool = False,
) -> bytes:
    """Permutes a bit vector through a Beneš network: bit j of the result is input bit pi(j).

    Args:
        bits: The vector.
        control: The (2m - 1) 2^(m - 4) bytes of `control_bits` for the permutation pi.
        m: The base-2 logarithm of the number of positions.
        count: The number of input bits, at most 2^m and by default all. Zeros fill the rest.
        length: The number of bytes to return, at most and by default 2^m / 8.
        inverse: Whether to apply the inverse of pi.

    Returns:
        The first `length` bytes of the permuted vector.
    """
    pi, given = permutation(control, m), bits_of(bits)[:count]
    padded = np.append(given, np.zeros(len(pi) - len(given), np.int64))
    return bytes_of(padded[np.argsort(pi) if inverse else pi])[:length]


def argsort(keys: bytes, m: int) -> tuple[bytes, bytes]:
    """Finds the stable order of 2^m keys, from smallest to largest.

    Args:
        keys: 2^m unsigned integers of four bytes.
        m: The base-2 logarithm of the number of positions.

    Returns:
        The indices in two bytes each, and one byte that is 1 if all keys differ and else 0.
    """
    numbers = np.frombuffer(keys, "<u4")
    distinct = len(np.unique(numbers)) == 1 << m
    return bytes_of_pairs(np.argsort(numbers, kind="stable")), bytes([distinct])


def swap_pivots(places: bytes, pivots: bytes) -> bytes:
    numbers = pairs_of(places)
    for j, column in enumerate(np.flatnonzero(bits_of(pivots))[:32]):
        numbers[[j, column]] = numbers[[column, j]]
    return bytes_of_pairs(numbers)


def control_bits(pi: bytes, m: int) -> bytes:
    """Computes the control bits of a permutation's Beneš network.

    Many settings give the same permutation. This is the one that Classic McEliece stores.

    Args:
        pi: A permutation, as 2^m indices of two bytes. It is not checked.
        m: The base-2 logarithm of the number of positions.

    Returns:
        (2m - 1) 2^(m - 4) bytes, for `benes`.
    """
    return bytes_of(_settings(pairs_of(pi)[None] % (1 << m)))


def _settings(pi: Integers) -> Integers:
    """The bits of several networks, one to a row, so that the recursion is only m calls deep."""
    networks, size = pi.shape
    if size == 2:
        return pi[:, :1]

    def after(f: Integers, g: Integers) -> Integers:
        return np.take_along_axis(f, g, axis=1)

    x = np.broadcast_to(np.arange(size), pi.shape)
    step, minimum = after(pi, after(np.argsort(pi), x ^ 1) ^ 1), x.copy()
    for _ in range(size.bit_length() - 2):  # Finds the minimum of each cycle, by doubling.
        step, minimum = after(step, step), np.minimum(minimum, after(minimum, step))
    first = minimum[:, ::2] & 1
    swapped = pi ^ after(first, pi >> 1)
    last = swapped[:, ::2] & 1
    middle = after(swapped, x ^ after(last, x >> 1)) >> 1
    even, odd = np.split(_settings(np.vstack([middle[:, ::2], middle[:, 1::2]])), 2)
    return np.hstack([first, np.stack([even, odd], axis=-1).reshape(networks, -1), last])
