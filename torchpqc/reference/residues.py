"""The ops of the LWE schemes: noise, packing, and matrices modulo q."""

import functools
import itertools
from collections.abc import Sequence

import numpy as np

from . import aes
from .bits import Integers, bits_of, bytes_of, number, pairs_of
from .hashes import shake128

RUN = 64  # The entries of a uniform matrix that one stream gives.


def sample_table(
    data: bytes, table: Sequence[int], word_bytes: int, *, as_bytes: bool = False
) -> Integers | bytes:
    """Samples signed noise from a cumulative distribution table, as FrodoKEM does.

    Each word gives one sample. Its magnitude is the number of entries that are less than word >> 1,
    and an odd word makes it negative.

    Args:
        data: A word of random bytes for each sample.
        table: The entries, each in [0, 2^(8 * word_bytes - 1)).
        word_bytes: The size of a word, 2 or 4.
        as_bytes: Whether to return bytes, with each sample as an int16.

    Returns:
        The samples as an array, or with `as_bytes` in two bytes each.

    Raises:
        ValueError: The data is not a whole number of words.
    """
    samples = noise(data, table, word_bytes)
    return samples.astype("<i2").tobytes() if as_bytes else samples


def noise(data: bytes, table: Sequence[int], word_bytes: int) -> Integers:
    words = np.frombuffer(data, f"<u{word_bytes}").astype(np.int64)
    return np.asarray(np.searchsorted(sorted(table), words >> 1) * (1 - 2 * (words & 1)))


def _fields(data: bytes, q: int) -> Integers:
    bits = (q - 1).bit_length()
    digits = np.unpackbits(np.frombuffer(data, np.uint8)).reshape(-1, bits)
    return np.asarray(digits @ 2 ** np.arange(bits)[::-1])


def unpack_residues(data: bytes, q: int) -> Integers:
    return _fields(data, q) % q


def residues_in_range(data: bytes, q: int) -> bool:
    return bool((_fields(data, q) < q).all())


def pack_noisy(values: Integers, noise: Integers, message: bytes, q: int) -> bytes:
    parts = bits_of(message).reshape(values.size, 8 * len(message) // values.size)
    scaled = parts @ 2 ** np.arange(parts.shape[1]) * (q >> parts.shape[1])
    residues = (values.ravel().astype(np.int64) + noise.ravel() + scaled) % q
    digits = np.unpackbits(residues.astype(">u4").view(np.uint8)).reshape(-1, 32)
    return np.packbits(digits[:, -(q - 1).bit_length() :]).tobytes()


def lwe_decrypt(s: bytes, u: bytes, v: bytes, q: int, n: int, message_bits: int) -> bytes:
    product = _fields(u, q).reshape(-1, n) @ np.frombuffer(s, "<i2").reshape(-1, n).T
    parts = ((_fields(v, q) - product.ravel()) % q * 2 ** (message_bits + 1) + q) // (2 * q)
    return bytes_of(parts[:, None] >> np.arange(message_bits) & 1)


def matmul_mod(small: Integers, matrix: Integers, q: int, *, transposed: bool = False) -> Integers:
    """Multiplies a matrix of small entries by one of wide entries, modulo q.

    Args:
        small: An array [height, depth], with entries from -128 to 127.
        matrix: An array [depth, width] with any values, or with `transposed` [width, depth].
        q: The modulus, from 2 to 65,537.
        transposed: Whether to compute `matrix @ small.T` instead of `small @ matrix`.

    Returns:
        An array [height, width] in [0, q), or with `transposed` [width, height].

    Raises:
        ValueError: The depths of the two matrices differ.
    """
    a, b = small.astype(float), (matrix % q).astype(float)  # No sum reaches 2^53.
    return np.asarray((b @ a.T if transposed else a @ b).astype(np.int64) % q)


def uniform_run(seed: bytes, q: int, row: int, run: int) -> tuple[list[int], int]:
    """Entries 64 run to 64 run + 63 of a row, and the attempt that gave them."""
    attempt = 0
    while True:
        counters = (x.to_bytes(4, "little") for x in (row, run, attempt))
        stream = shake128(seed, *counters, length=13 * 12)
        groups = [divmod(number(stream[at : at + 12]) * q**5, 2**96) for at in range(0, 156, 12)]
        if all(rest >= 2**96 % q**5 for _, rest in groups):
            powers = [q**i for i in reversed(range(5))]
            return [digits // power % q for digits, _ in groups for power in powers][:RUN], attempt
        attempt += 1


@functools.lru_cache(maxsize=4)
def _matrix(seed: bytes, n: int, q: int, generator: str) -> Integers:
    if generator != "uniform":
        return frodo_matrix(seed, n, generator)
    runs = (uniform_run(seed, q, row, run)[0] for row in range(n) for run in range(n // RUN))
    return np.fromiter(itertools.chain.from_iterable(runs), np.int64).reshape(n, n)


def frodo_matrix(seed: bytes, n: int, generator: str) -> Integers:
    if generator == "frodo_shake":
        data = b"".join(shake128(i.to_bytes(2, "little"), seed, length=2 * n) for i in range(n))
    else:
        blocks = np.zeros((n, n // 8, 8), "<u2")
        blocks[..., 0], blocks[..., 1] = np.arange(n)[:, None], np.arange(0, n, 8)
        data = aes.encrypt(seed, blocks.view(np.uint8).astype(np.int64)).astype(np.uint8).tobytes()
    return pairs_of(data).reshape(n, n)


def expand_matmul(
    small: Integers, seed: bytes, q: int, *, generator: str = "uniform", transposed: bool = False
) -> Integers:
    """Computes `matmul_mod` with the n by n matrix that a seed generates.

    Args:
        small: An array [height, n], with entries from -128 to 127.
        seed: 32 bytes for "uniform", and 16 for the other generators.
        q: The modulus, from 2 to 65,537.
        generator: "uniform" gives the matrix of the LWE schemes, for n a multiple of 64.
            "frodo_shake" and "frodo_aes" give FrodoKEM's, for n a multiple of 8.
        transposed: Whether to compute `matrix @ small.T` instead of `small @ matrix`.

    Returns:
        An array [height, n] in [0, q), or with `transposed` [n, height].
    """
    matrix = _matrix(seed, small.shape[-1], q, generator)
    return matmul_mod(small, matrix, q, transposed=transposed)
