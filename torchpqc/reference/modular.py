"""Rings of the caller's choice, and the element-wise steps of ring-LWE."""

import functools
import math

import numpy as np

from .bits import Integers, bits_of, bytes_of


def _residues(f: Integers, q: int) -> Integers:
    return np.asarray(f, np.int64) % q


@functools.lru_cache(maxsize=16)
def _points(n: int, q: int, root: int | None) -> Integers:
    """The roots of x^n + 1, in the order of the transform."""
    q = int(q)
    if n & (n - 1) or q % (2 * n) != 1 or q < 2 or not (q % np.arange(2, math.isqrt(q) + 1)).all():
        raise ValueError(f"expected a power of two n and a prime q = 1 (mod 2n), got {n} and {q}")
    if root is None:
        non_square = next(x for x in range(2, q) if pow(x, q // 2, q) != 1)
        root = min(pow(non_square, q // (2 * n) * odd, q) for odd in range(1, 2 * n, 2))
    if pow(root := int(root), n, q) != q - 1:
        raise ValueError(f"root: expected one of order {2 * n} modulo {q}, got {root}")
    order = (int(f"{i:0{n.bit_length() - 1}b}"[::-1], 2) for i in range(n))
    return np.array([pow(root, 2 * i + 1, q) for i in order])


def _evaluate(f: Integers, points: Integers, q: int) -> Integers:
    """By f(x) = even(x^2) + x odd(x^2), for the last dimension of f. Points come as x and -x."""
    if len(points) == 1:
        return f
    halves = _evaluate(np.stack([f[..., ::2], f[..., 1::2]]), points[::2] ** 2 % q, q)
    even, odd = halves.repeat(2, axis=-1)
    return np.asarray((even + points * odd) % q)


def _interpolate(values: Integers, inverses: Integers, q: int) -> Integers:
    """Undoes `_evaluate`, given the inverses of its points."""
    if len(inverses) == 1:
        return values
    plus, minus, x = values[..., ::2], values[..., 1::2], inverses[::2]
    halves = np.stack([plus + minus, (plus - minus) * x]) % q * ((q + 1) // 2) % q
    return np.stack(list(_interpolate(halves, x**2 % q, q)), axis=-1).reshape(values.shape)


def ntt_mod(f: Integers, q: int, root: int | None = None) -> Integers:
    """Computes the number-theoretic transform in Z_q[x] / (x^n + 1).

    Args:
        f: n coefficients with any values, for a power of two n.
        q: A prime below 2^31 with q = 1 (mod 2n).
        root: A root of unity of order 2n modulo q. The default is the smallest.

    Returns:
        n values in [0, q). Entry i is the value of f at root^(2 bitreverse(i) + 1).

    Raises:
        ValueError: n is not a power of two, q is not such a prime, or the root has another order.
    """
    return _evaluate(_residues(f, q), _points(len(f), q, root), q)


def intt_mod(f: Integers, q: int, root: int | None = None) -> Integers:
    """Computes the inverse of `ntt_mod`.

    Args:
        f: n integers with any values, in the order that `ntt_mod` gives.
        q: A prime below 2^31 with q = 1 (mod 2n).
        root: The root that `ntt_mod` was given, and not its inverse.

    Returns:
        n coefficients in [0, q).

    Raises:
        ValueError: n is not a power of two, q is not such a prime, or the root has another order.
    """
    return _interpolate(_residues(f, q), _points(len(f), q, root)[::-1], int(q))


def polymul_mod(a: Integers, b: Integers, q: int) -> Integers:
    """Multiplies two polynomials in Z_q[x] / (x^n + 1).

    Args:
        a, b: n coefficients each, with any values, for a power of two n.
        q: A prime below 2^31 with q = 1 (mod 2n).

    Returns:
        n coefficients in [0, q).

    Raises:
        ValueError: n is not a power of two, or q is not such a prime.
    """
    return intt_mod(mul_mod(ntt_mod(a, q), ntt_mod(b, q), q), q)


def add_mod(a: Integers, b: Integers, q: int) -> Integers:
    """Computes a + b modulo q, entry by entry.

    Args:
        a, b: n integers each, with any values.
        q: Any modulus from 2 to 2^31 - 1.

    Returns:
        n residues in [0, q).
    """
    return (_residues(a, q) + _residues(b, q)) % q


def sub_mod(a: Integers, b: Integers, q: int) -> Integers:
    """Computes a - b modulo q, entry by entry.

    Args:
        a, b: n integers each, with any values.
        q: Any modulus from 2 to 2^31 - 1.

    Returns:
        n residues in [0, q).
    """
    return (_residues(a, q) - _residues(b, q)) % q


def mul_mod(a: Integers, b: Integers, q: int) -> Integers:
    """Computes a * b modulo q, entry by entry.

    Args:
        a, b: n integers each, with any values.
        q: Any modulus from 2 to 2^31 - 1.

    Returns:
        n residues in [0, q).
    """
    return _residues(a, q) * _residues(b, q) % q


def pack_mod(f: Integers, q: int, bits: int) -> bytes:
    """Writes residues modulo q as a bit stream, compressed if they do not fit.

    Args:
        f: n integers with any values, for a multiple n of 8.
        q: Any modulus from 2 to 2^31 - 1.
        bits: The bits for each residue x, from 1 to the bit length of q - 1. With fewer than that
            length, x is rounded to x 2^bits / q modulo 2^bits, as by Compress of FIPS 203.

    Returns:
        n bits / 8 bytes.
    """
    fields, q, bits = _residues(f, q), int(q), int(bits)
    if 2**bits < q:
        fields = (fields * 2 ** (bits + 1) + q) // (2 * q)
    return bytes_of(fields[:, None] >> np.arange(bits) & 1)


def unpack_mod(data: bytes, q: int, bits: int) -> Integers:
    """Reads what `pack_mod` wrote.

    Args:
        data: n fields of `bits` bits.
        q: Any modulus from 2 to 2^31 - 1.
        bits: From 1 to the bit length of q - 1. With that many, a field y is reduced modulo q. With
            fewer, it is rounded to y q / 2^bits, as by Decompress of FIPS 203.

    Returns:
        n residues in [0, q).

    Raises:
        ValueError: The data is not a whole number of fields.
    """
    q, bits = int(q), int(bits)
    fields = bits_of(data).reshape(-1, bits) @ 2 ** np.arange(bits)
    return np.asarray((2 * fields * q + 2**bits) >> (bits + 1) if 2**bits < q else fields % q)


def sample_binomial_mod(data: bytes, q: int, eta: int) -> Integers:
    """Samples centred binomial noise, as SamplePolyCBD of FIPS 203 does.

    Args:
        data: 2 eta random bits for each sample.
        q: Any modulus from 2 to 2^31 - 1.
        eta: A sample is the number of ones among eta bits, less that among the next eta.

    Returns:
        The samples in [0, q), so that -1 is q - 1.

    Raises:
        ValueError: The data is not a whole number of samples.
    """
    ones = bits_of(data).reshape(-1, 2, eta).sum(-1, dtype=np.int64)
    return np.asarray((ones[:, 0] - ones[:, 1]) % q)


def sample_uniform_mod(data: bytes, q: int) -> Integers:
    """Samples nearly uniform residues, by reducing 64-bit numbers modulo q.

    Args:
        data: 8 random bytes for each sample.
        q: Any modulus from 2 to 2^31 - 1.

    Returns:
        The samples in [0, q).

    Raises:
        ValueError: The length of the data is not a multiple of 8.
    """
    return np.asarray(np.frombuffer(data, "<u8") % int(q), np.int64)
