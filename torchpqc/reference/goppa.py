"""Binary Goppa codes."""

import numpy as np

from .bits import Integers
from .fields import Field, berlekamp_massey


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


class Code:
    """Words are arrays of bits, one for each element of the support."""

    def __init__(self, field: Field, g: Integers, support: Integers) -> None:
        self.field, self.support, self.t = field, support, len(g) - 1
        self._weights = field.invert(field.evaluate(g, support))

    def _powers(self, scale: Integers, points: Integers, count: int) -> Integers:
        """Row i is scale * points^i."""
        rows = [scale]
        while len(rows) < count:
            rows.append(self.field.multiply(rows[-1], points))
        return np.array(rows)

    def parity_checks(self) -> Integers:
        """The binary matrix, with m rows for each power."""
        matrix = self._powers(self._weights, self.support, self.t)
        bits = matrix[:, None] >> np.arange(self.field.m)[:, None] & 1
        return bits.reshape(-1, len(self.support))

    def syndrome(self, word: Integers) -> Integers:
        """2t elements, by g squared, which defines the same code. Missing bits are zero."""
        ones = np.flatnonzero(word)
        squared = self.field.multiply(self._weights[ones], self._weights[ones])
        terms = self._powers(squared, self.support[ones], 2 * self.t)
        return np.asarray(np.bitwise_xor.reduce(terms, axis=1))

    def decode(self, word: Integers) -> tuple[Integers, bool]:
        """The locator's roots, and whether they are t errors that explain the word."""
        syndrome = self.syndrome(word)
        # Reversed at length t, so that fewer than t errors give it the root 0 too.
        locator = berlekamp_massey(self.field, syndrome)[::-1]
        error = (self.field.evaluate(locator, self.support) == 0).astype(np.int64)
        return error, error.sum() == self.t and np.array_equal(self.syndrome(error), syndrome)
