"""Binary Goppa codes.

An element of GF(2^m) is two little-endian bytes, and a polynomial starts with its constant term.
Position p stands for the element whose m bits are those of p, reversed.
"""

from collections.abc import Sequence

import numpy as np

from . import fields
from .bits import Integers, bits_of, bytes_of, bytes_of_pairs, number, pairs_of
from .fields import Field

FIELDS = {12: Field(0x1009), 13: Field(0x201B)}


def elements(data: bytes, m: int) -> Integers:
    return pairs_of(data) % (1 << m)


def monic(data: bytes, m: int) -> Integers:
    return np.append(elements(data, m), 1)


def points(positions: Integers, m: int) -> Integers:
    """The field element of each position, which is that position with its bits reversed."""
    return np.asarray(sum((positions >> i & 1) << (m - 1 - i) for i in range(m)))


def _powers_of(field: Field, beta: Integers, tail: dict[int, int], count: int) -> Integers:
    """Column i is beta^i modulo y^t + the sum of tail[i] y^i."""
    t = len(beta)
    shifts = [beta]
    while len(shifts) < t:
        shifted = np.append(0, shifts[-1][:-1])
        for i, coefficient in tail.items():
            shifted[i] ^= field.multiply(shifts[-1][-1], coefficient)
        shifts.append(shifted)
    times_beta, powers = np.array(shifts).T, [np.eye(t, dtype=np.int64)[0]]
    while len(powers) < count:
        powers.append(np.bitwise_xor.reduce(field.multiply(times_beta, powers[-1]), axis=1))
    return np.array(powers).T


def minimal_polynomial(field: Field, beta: Integers, tail: dict[int, int]) -> Integers | None:
    """None if its degree is less than t."""
    t = len(beta)
    system = _powers_of(field, beta, tail, t + 1)
    for i in range(t):
        if not system[i:, i].any():
            return None
        found = i + int(system[i:, i].argmax())
        system[[i, found]] = system[[found, i]]
        pivot = field.multiply(system[i], field.invert(system[i, i]))
        system ^= field.multiply(system[:, i, None], pivot)
        system[i] = pivot
    return np.append(system[:, t], 1)


def _scaled_powers(field: Field, scale: Integers, x: Integers, count: int) -> Integers:
    """Row i is scale * x^i."""
    rows = [scale]
    while len(rows) < count:
        rows.append(field.multiply(rows[-1], x))
    return np.array(rows)


class Code:
    """Words are arrays of bits, one for each element of the support."""

    def __init__(self, field: Field, g: Integers, support: Integers) -> None:
        self.field, self.support, self.t = field, support, len(g) - 1
        self._weights = field.invert(field.evaluate(g, support))

    def parity_checks(self) -> Integers:
        """The binary matrix, with m rows for each power."""
        matrix = _scaled_powers(self.field, self._weights, self.support, self.t)
        bits = matrix[:, None] >> np.arange(self.field.m)[:, None] & 1
        return bits.reshape(-1, len(self.support))

    def syndrome(self, word: Integers) -> Integers:
        """2t elements, by g squared, which defines the same code. Missing bits are zero."""
        ones = np.flatnonzero(word)
        squared = self.field.multiply(self._weights[ones], self._weights[ones])
        terms = _scaled_powers(self.field, squared, self.support[ones], 2 * self.t)
        return np.asarray(np.bitwise_xor.reduce(terms, axis=1))

    def decode(self, word: Integers) -> tuple[Integers, bool]:
        """The locator's roots, and whether they are t errors that explain the word."""
        syndrome = self.syndrome(word)
        # Reversed at length t, so that fewer than t errors give it the root 0 too.
        locator = fields.berlekamp_massey(self.field, syndrome)[::-1]
        error = (self.field.evaluate(locator, self.support) == 0).astype(np.int64)
        return error, error.sum() == self.t and np.array_equal(self.syndrome(error), syndrome)


def _everywhere(m: int) -> Integers:
    return points(np.arange(1 << m), m)


def _planes(values: Integers, m: int) -> list[bytes]:
    return [bytes_of(values >> b & 1) for b in range(m)]


def additive_fft(f: bytes, m: int) -> list[bytes]:
    """Evaluates a polynomial at every element of GF(2^m).

    Position p stands for the element whose m bits are those of p, reversed.

    Args:
        f: Coefficients of two bytes, from the constant term up.
        m: The degree of the field GF(2^m), 12 or 13.

    Returns:
        m planes of 2^m / 8 bytes. Bit p of plane b is bit b of the value at position p.

    Raises:
        KeyError: m is neither 12 nor 13.
    """
    return _planes(FIELDS[m].evaluate(elements(f, m), _everywhere(m)), m)


def additive_fft_transposed(values: Sequence[bytes], m: int, count: int) -> bytes:
    """Computes the power sums of values over GF(2^m), which is the transpose of `additive_fft`.

    Args:
        values: A value for each element x, as m planes like those of `additive_fft`.
        m: The degree of the field GF(2^m), 12 or 13.
        count: The number of sums.

    Returns:
        `count` elements of two bytes. Element i is the sum of value(x) x^i over all x.

    Raises:
        KeyError: m is neither 12 nor 13.
    """
    scale = np.asarray(sum(bits_of(plane) << b for b, plane in enumerate(values)))
    terms = _scaled_powers(FIELDS[m], scale, _everywhere(m), count)
    return bytes_of_pairs(np.bitwise_xor.reduce(terms, axis=1))


def goppa_weights(g: bytes, m: int) -> list[bytes]:
    inverses = FIELDS[m].invert(FIELDS[m].evaluate(monic(g, m), _everywhere(m)))
    return _planes(FIELDS[m].multiply(inverses, inverses), m)


def goppa_syndrome(weights: Sequence[bytes], word: bytes, m: int, t: int) -> bytes:
    masked = [bytes_of(bits_of(plane) & bits_of(word)) for plane in weights]
    return additive_fft_transposed(masked, m, 2 * t)


def berlekamp_massey(sequence: bytes, m: int) -> bytes:
    """Finds the shortest linear recurrence of a sequence. For a syndrome, it is the error locator.

    Args:
        sequence: 2t elements of two bytes.
        m: The degree of the field GF(2^m), 12 or 13.

    Returns:
        The recurrence as a monic polynomial, multiplied by x until it has degree t. The 2t bytes
        hold its t lower coefficients, from the constant term up.

    Raises:
        KeyError: m is neither 12 nor 13.
    """
    return bytes_of_pairs(fields.berlekamp_massey(FIELDS[m], elements(sequence, m))[:0:-1])


def find_roots(f: bytes, m: int) -> bytes:
    """Finds the roots of a monic polynomial in GF(2^m).

    Position p stands for the element whose m bits are those of p, reversed.

    Args:
        f: A monic polynomial of degree t, as its t lower coefficients of two bytes, from the
            constant term up.
        m: The degree of the field GF(2^m), 12 or 13.

    Returns:
        2^m / 8 bytes, in which bit p is set if f is zero at position p.

    Raises:
        KeyError: m is neither 12 nor 13.
    """
    return bytes_of(FIELDS[m].evaluate(monic(f, m), _everywhere(m)) == 0)


def select_if_decoded(
    error: bytes, syndrome: bytes, expected: bytes, otherwise: bytes, weight: int
) -> tuple[bytes, bytes]:
    """Makes Classic McEliece's choice between a decoded error and the implicit-rejection secret.

    Args:
        error: The decoded bit vector.
        syndrome, expected: The syndromes of that error and of the ciphertext.
        otherwise: The result if decoding has failed, as long as `error`.
        weight: The number of ones that the error must have.

    Returns:
        The byte 1 and `error` if the error has that weight and the syndromes are equal, and else
        the byte 0 and `otherwise`.
    """
    decoded = number(error).bit_count() == weight and syndrome == expected
    return bytes([decoded]), error if decoded else otherwise


def power_terms(beta: bytes, m: int, taps: int, constant: int) -> bytes:
    tail = {i: 1 for i in range(32) if taps >> i & 1} | {0: constant}
    return bytes_of_pairs(_powers_of(FIELDS[m], elements(beta, m), tail, len(beta))[0])


def parity_checks(g: bytes, places: bytes, m: int) -> list[bytes]:
    """Builds the binary parity-check matrix of a Goppa code.

    Position p stands for the element whose m bits are those of p, reversed.

    Args:
        g: A monic polynomial of degree t, as its t lower coefficients of two bytes, from the
            constant term up.
        places: The code's support, as n positions of two bytes.
        m: The degree of the field GF(2^m), 12 or 13.

    Returns:
        m t rows of ceil(n / 8) bytes. Column j of row i m + b is bit b of x^i / g(x), for the x at
        the jth of those positions.

    Raises:
        KeyError: m is neither 12 nor 13.
    """
    code = Code(FIELDS[m], monic(g, m), points(elements(places, m), m))
    return list(map(bytes_of, code.parity_checks()))
