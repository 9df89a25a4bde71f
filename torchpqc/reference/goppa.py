"""Binary Goppa codes, and the fields GF(2^m) that they are built on."""

import functools

import numpy as np

from .benes import Integers


class Field:
    """Bit i of an element is its coefficient of z^i. Polynomials start with the constant term."""

    def __init__(self, modulus: int) -> None:
        self.modulus, self.m = modulus, modulus.bit_length() - 1
        self.size = 1 << self.m

    def read(self, data: bytes) -> Integers:
        return np.frombuffer(data, "<u2").astype(np.int64) % self.size

    def reverse(self, a: Integers) -> Integers:
        return np.asarray(sum((a >> i & 1) << (self.m - 1 - i) for i in range(self.m)))

    @functools.cached_property
    def _tables(self) -> tuple[Integers, Integers]:
        """Powers and logarithms of z + 1, which generates both of Classic McEliece's fields."""
        powers = [1]
        while len(powers) < self.size - 1:
            doubled = powers[-1] << 1
            powers.append(min(doubled, doubled ^ self.modulus) ^ powers[-1])
        logarithms = np.zeros(self.size, np.int64)
        logarithms[powers] = range(len(powers))
        return np.array(powers), logarithms

    def multiply(self, a: Integers, b: Integers | int) -> Integers:
        power, log = self._tables
        return np.where((a == 0) | (b == 0), 0, power[(log[a] + log[b]) % len(power)])

    def invert(self, a: Integers) -> Integers:
        """Zero stays zero, as it does under the power 2^m - 2."""
        power, log = self._tables
        return np.where(a == 0, 0, power[-log[a]])

    def evaluate(self, polynomial: Integers, points: Integers) -> Integers:
        values = np.zeros_like(points)
        for coefficient in polynomial[::-1]:
            values = self.multiply(values, points) ^ coefficient
        return values

    def powers(self, scale: Integers, points: Integers, count: int) -> Integers:
        """Row i is scale * points^i."""
        rows = [scale]
        while len(rows) < count:
            rows.append(self.multiply(rows[-1], points))
        return np.array(rows)


def minimal_polynomial(field: Field, beta: Integers, tail: dict[int, int]) -> Integers | None:
    """Of beta modulo y^t + the sum of tail[i] y^i, or None if its degree is less than t."""
    t = len(beta)
    shifts = [beta]
    while len(shifts) < t:
        shifted = np.append(0, shifts[-1][:-1])
        for i, coefficient in tail.items():
            shifted[i] ^= field.multiply(shifts[-1][-1], coefficient)
        shifts.append(shifted)
    times_beta, powers = np.array(shifts).T, [np.eye(t, dtype=np.int64)[0]]
    while len(powers) <= t:
        powers.append(np.bitwise_xor.reduce(field.multiply(times_beta, powers[-1]), axis=1))

    system = np.array(powers).T
    for i in range(t):
        if not system[i:, i].any():
            return None
        found = i + int(system[i:, i].argmax())
        system[[i, found]] = system[[found, i]]
        pivot = field.multiply(system[i], field.invert(system[i, i]))
        system ^= field.multiply(system[:, i, None], pivot)
        system[i] = pivot
    return np.append(system[:, t], 1)


def berlekamp_massey(field: Field, syndrome: Integers) -> Integers:
    """The error locator, reversed at length t: fewer than t errors give it the root 0 too."""
    t = len(syndrome) // 2
    current: Integers = np.eye(t + 1, dtype=np.int64)[0]
    earlier = np.roll(current, 1)
    length, scale = 0, np.array(1)
    padded = np.append(np.zeros(t, np.int64), syndrome)
    for k in range(2 * t):
        miss = np.bitwise_xor.reduce(field.multiply(current[::-1], padded[k : k + t + 1]))
        corrected = current ^ field.multiply(earlier, field.multiply(miss, scale))
        if miss and 2 * length <= k:
            length, earlier, scale = k + 1 - length, current, field.invert(miss)
        current, earlier = corrected, np.append(0, earlier[:-1])
    return current[::-1]


class Code:
    """Words are arrays of bits, one for each element of the support."""

    def __init__(self, field: Field, g: Integers, support: Integers) -> None:
        self.field, self.support, self.t = field, support, len(g) - 1
        self._weights = field.invert(field.evaluate(g, support))

    def parity_checks(self) -> Integers:
        """The binary matrix, with m rows for each power."""
        matrix = self.field.powers(self._weights, self.support, self.t)
        return (matrix[:, None] >> np.arange(self.field.m)[:, None] & 1).reshape(
            -1, matrix.shape[1]
        )

    def syndrome(self, word: Integers) -> Integers:
        """2t elements, by g squared, which defines the same code. Missing bits are zero."""
        ones = np.flatnonzero(word)
        squared = self.field.multiply(self._weights[ones], self._weights[ones])
        terms = self.field.powers(squared, self.support[ones], 2 * self.t)
        return np.asarray(np.bitwise_xor.reduce(terms, axis=1))

    def decode(self, word: Integers) -> tuple[Integers, bool]:
        """The locator's roots, and whether they are t errors that explain the word."""
        syndrome = self.syndrome(word)
        locator = berlekamp_massey(self.field, syndrome)
        error = (self.field.evaluate(locator, self.support) == 0).astype(np.int64)
        return error, error.sum() == self.t and np.array_equal(self.syndrome(error), syndrome)
