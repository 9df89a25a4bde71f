"""Classic McEliece, round 4."""

import itertools
from collections.abc import Iterable

import numpy as np

from . import goppa, matrices, permutations
from .bits import bits_of, bytes_of, bytes_of_pairs
from .codes import fixed_weight, sample_error, spare_bits_clear
from .fields import Field
from .hashes import shake256
from .scheme import Kem


class Niederreiter:
    """The inner encryption. A message is an error vector, and there are no coins."""

    def __init__(self, field: Field, n: int, t: int) -> None:
        self.field, self.n, self.t, self.r = field, n, t, field.m * t

    def code(self, secret_key: bytes) -> goppa.Code:
        m, control = self.field.m, 40 + 2 * self.t
        pi = permutations.permutation(secret_key[control : -self.n // 8], m)
        g = goppa.monic(secret_key[40:control], m)
        return goppa.Code(self.field, g, goppa.points(pi[: self.n], m))

    def encrypt(self, public_key: bytes, message: bytes, coins: bytes = b"") -> bytes:
        size = len(public_key) // self.r
        rows = [public_key[at : at + size] for at in range(0, len(public_key), size)]
        return matrices.syndrome(rows, message, self.n - self.r, systematic=True)

    def decode(self, secret_key: bytes, ciphertext: bytes) -> tuple[bytes, bool]:
        error, found = self.code(secret_key).decode(bits_of(ciphertext)[: self.r])
        return bytes_of(error), found

    def decrypt(self, secret_key: bytes, ciphertext: bytes) -> bytes:
        return self.decode(secret_key, ciphertext)[0]


class McEliece(Kem):
    hazmat: Niederreiter

    def __init__(self, m: int, n: int, t: int, tail: dict[int, int], spare: int) -> None:
        self.field, self.n, self.t = goppa.FIELDS[m], n, t
        self.hazmat = Niederreiter(self.field, n, t)
        self._tail, self._spare = tail, spare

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
        m = self.field.m
        g = goppa.minimal_polynomial(self.field, goppa.elements(beta, m), self._tail)
        distinct, pi = np.unique(np.frombuffer(order, "<u4"), return_index=True)
        if g is None or len(distinct) < self.field.size:
            return None
        code = goppa.Code(self.field, g, goppa.points(pi[: self.n], m))
        if (reduced := matrices.echelon(code.parity_checks(), self._spare)) is None:
            return None
        matrix, pivots = reduced
        for i, column in enumerate(pivots):
            matrix[:, [i, column]], pi[[i, column]] = matrix[:, [column, i]], pi[[column, i]]
        control = permutations.control_bits(bytes_of_pairs(pi), m)
        secret = matrices.pivot_bytes(pivots) + bytes_of_pairs(g[:-1]) + control
        return b"".join(map(bytes_of, matrix[:, len(pivots) :])), secret

    def _encapsulate(self, public_key: bytes, padded: bytes) -> tuple[bytes, bytes]:
        ciphertext = self.hazmat.encrypt(public_key, error := padded[: self.n // 8])
        return shake256(b"\x01", error, ciphertext, length=32), ciphertext

    def encapsulate_from_attempts(
        self, public_key: bytes, attempts: Iterable[bytes]
    ) -> tuple[bytes, bytes]:
        """As the official code does it, with one draw for each attempt."""
        if not any(error := fixed_weight(attempts, self.n, self.t)):
            raise ValueError("attempts: expected one that gives t distinct positions, got none")
        return self._encapsulate(public_key, error)

    def encapsulate_from_seed(self, public_key: bytes, seed: bytes) -> tuple[bytes, bytes]:
        return self._encapsulate(public_key, sample_error(seed, self.n, self.t))

    def decapsulate(self, secret_key: bytes, ciphertext: bytes) -> bytes:
        error, found = self.hazmat.decode(secret_key, ciphertext)
        preimage = b"\x01" + error if found else b"\x00" + secret_key[-self.n // 8 :]
        return shake256(preimage, ciphertext, length=32)

    def check_public_key(self, public_key: bytes) -> bool:
        return spare_bits_clear(public_key, self.n - self.hazmat.r)

    def check_ciphertext(self, ciphertext: bytes) -> bool:
        return spare_bits_clear(ciphertext, self.hazmat.r)


SCHEMES = {
    f"Classic-McEliece-{n}{t}{suffix}": McEliece(m, n, t, tail, spare)
    for m, n, t, tail in [
        (12, 3488, 64, {3: 1, 1: 1, 0: 2}),
        (13, 4608, 96, {10: 1, 9: 1, 6: 1, 0: 1}),
        (13, 6688, 128, {7: 1, 2: 1, 1: 1, 0: 1}),
        (13, 6960, 119, {8: 1, 0: 1}),
        (13, 8192, 128, {7: 1, 2: 1, 1: 1, 0: 1}),
    ]
    for suffix, spare in [("", 0), ("f", matrices.MOVABLE)]
}
