"""Classic McEliece, round 4."""

import itertools
from collections.abc import Iterable

import numpy as np

from . import benes, goppa
from .bits import Integers, bits_of, bytes_of, number
from .codes import spare_bits_clear
from .fields import Field
from .hashes import shake256
from .scheme import Kem

_MOVABLE, _WINDOW = 32, 64  # An f set may take its last 32 pivots from any of 64 columns.


def _elements(field: Field, data: bytes) -> Integers:
    return np.frombuffer(data, "<u2").astype(np.int64) % field.size


def _support(field: Field, pi: Integers) -> Integers:
    """Each entry with its bits reversed."""
    return np.asarray(sum((pi >> i & 1) << (field.m - 1 - i) for i in range(field.m)))


def _echelon(matrix: Integers, window: int) -> tuple[Integers, list[int]] | None:
    """The reduced form and its pivot columns, or None if a pivot lies too far to the right."""
    rows, pivots = [number(bytes_of(row)) for row in matrix], [-1]
    fixed = len(rows) - _MOVABLE
    for i in range(len(rows)):
        columns = range(pivots[-1] + 1, i + 1 if i < fixed else fixed + window)
        ones = ((c, at) for c in columns for at in range(i, len(rows)) if rows[at] >> c & 1)
        if (found := next(ones, None)) is None:
            return None
        column, at = found
        pivot, rows[at], bit = rows[at], rows[i], 1 << column
        rows = [row ^ pivot if row & bit else row for row in rows]
        rows[i] = pivot
        pivots.append(column)
    n = matrix.shape[1]
    return np.array([bits_of(row.to_bytes(n // 8, "little")) for row in rows]), pivots[1:]


class Niederreiter:
    """The inner encryption. A message is an error vector, and there are no coins."""

    def __init__(self, field: Field, n: int, t: int) -> None:
        self.field, self.n, self.t, self.r = field, n, t, field.m * t

    def code(self, secret_key: bytes) -> goppa.Code:
        control = 40 + 2 * self.t
        g = np.append(_elements(self.field, secret_key[40:control]), 1)
        pi = benes.permutation(secret_key[control : -self.n // 8], self.field.m)
        return goppa.Code(self.field, g, _support(self.field, pi[: self.n]))

    def encrypt(self, public_key: bytes, message: bytes, coins: bytes = b"") -> bytes:
        tail, size = number(message) >> self.r, len(public_key) // self.r
        rows = (number(public_key[at : at + size]) for at in range(0, len(public_key), size))
        product = [(row & tail).bit_count() & 1 for row in rows]
        return bytes_of(bits_of(message)[: self.r] ^ product)

    def decode(self, secret_key: bytes, ciphertext: bytes) -> tuple[bytes, bool]:
        error, found = self.code(secret_key).decode(bits_of(ciphertext)[: self.r])
        return bytes_of(error), found

    def decrypt(self, secret_key: bytes, ciphertext: bytes) -> bytes:
        return self.decode(secret_key, ciphertext)[0]


class McEliece(Kem):
    hazmat: Niederreiter

    def __init__(self, modulus: int, n: int, t: int, tail: dict[int, int], window: int) -> None:
        self.field, self.n, self.t = Field(modulus), n, t
        self.hazmat = Niederreiter(self.field, n, t)
        self.attempt_bytes = 2 * t if n == self.field.size else 4 * t
        self._tail, self._window = tail, window

    def keygen_from_seed(self, seed: bytes) -> tuple[bytes, bytes]:
        ends = [0, *itertools.accumulate((self.n // 8, 4 * self.field.size, 2 * self.t, 32))]
        while True:
            stream = shake256(b"\x40", seed, length=ends[-1])
            s, order, beta, following = (stream[a:b] for a, b in itertools.pairwise(ends))
            if keys := self._attempt_keys(order, beta):
                return keys[0], seed + keys[1] + s
            seed = following

    def _attempt_keys(self, order: bytes, beta: bytes) -> tuple[bytes, bytes] | None:
        """The public key, and the secret key between its seed and s."""
        g = goppa.minimal_polynomial(self.field, _elements(self.field, beta), self._tail)
        distinct, pi = np.unique(np.frombuffer(order, "<u4"), return_index=True)
        if g is None or len(distinct) < self.field.size:
            return None
        code = goppa.Code(self.field, g, _support(self.field, pi[: self.n]))
        if (reduced := _echelon(code.parity_checks(), self._window)) is None:
            return None
        matrix, pivots = reduced
        for i, column in enumerate(pivots):
            matrix[:, [i, column]], pi[[i, column]] = matrix[:, [column, i]], pi[[column, i]]
        r = len(pivots)
        chosen = sum(1 << column for column in pivots) >> (r - _MOVABLE)
        secret = chosen.to_bytes(8, "little") + g[:-1].astype("<u2").tobytes()
        return b"".join(map(bytes_of, matrix[:, r:])), secret + benes.control_bits(pi)

    def fixed_weight(self, attempt: bytes) -> bytes | None:
        """The error vector of one attempt, or None if the attempt fails."""
        values = _elements(self.field, attempt)
        error = np.zeros(self.n, np.int64)
        error[values[values < self.n][: self.t]] = 1
        return bytes_of(error) if error.sum() == self.t else None

    def encapsulate_from_attempts(
        self, public_key: bytes, attempts: Iterable[bytes]
    ) -> tuple[bytes, bytes]:
        """Takes no attempt beyond the first that succeeds."""
        for attempt in attempts:
            if error := self.fixed_weight(attempt):
                ciphertext = self.hazmat.encrypt(public_key, error)
                return shake256(b"\x01", error, ciphertext, length=32), ciphertext
        raise ValueError("attempts: expected one that gives t distinct positions, got none")

    def encapsulate_from_seed(self, public_key: bytes, seed: bytes) -> tuple[bytes, bytes]:
        """The scheme defines no short seed. Here attempt i is SHAKE256(0x41 ‖ seed ‖ i).

        The counter is 4 bytes, little-endian, and starts at 0.
        """
        attempts = (
            shake256(b"\x41", seed, i.to_bytes(4, "little"), length=self.attempt_bytes)
            for i in itertools.count()
        )
        return self.encapsulate_from_attempts(public_key, attempts)

    def decapsulate(self, secret_key: bytes, ciphertext: bytes) -> bytes:
        error, found = self.hazmat.decode(secret_key, ciphertext)
        preimage = b"\x01" + error if found else b"\x00" + secret_key[-self.n // 8 :]
        return shake256(preimage, ciphertext, length=32)

    def check_public_key(self, public_key: bytes) -> bool:
        return spare_bits_clear(public_key, self.n - self.hazmat.r)

    def check_ciphertext(self, ciphertext: bytes) -> bool:
        return spare_bits_clear(ciphertext, self.hazmat.r)


SCHEMES = {
    f"Classic-McEliece-{n}{t}{suffix}": McEliece(modulus, n, t, tail, window)
    for modulus, n, t, tail in [
        (0x1009, 3488, 64, {3: 1, 1: 1, 0: 2}),
        (0x201B, 4608, 96, {10: 1, 9: 1, 6: 1, 0: 1}),
        (0x201B, 6688, 128, {7: 1, 2: 1, 1: 1, 0: 1}),
        (0x201B, 6960, 119, {8: 1, 0: 1}),
        (0x201B, 8192, 128, {7: 1, 2: 1, 1: 1, 0: 1}),
    ]
    for suffix, window in [("", _MOVABLE), ("f", _WINDOW)]
}
