"""Plain LWE, in the byte format of docs/lwe.md. It holds the whole matrix, so n must be modest."""

import math
from collections.abc import Sequence

import numpy as np

from . import residues
from .bits import Integers
from .hashes import prf, sha3_256, sha3_512, shake256
from .scheme import Kem


def thresholds(weights: Sequence[float]) -> list[int]:
    """From the weights of 0, 1, 2 and so on, of a distribution that is symmetric."""
    tails = (2 * math.fsum(weights[x:]) for x in range(1, len(weights)))
    counts = (round(2**31 * tail / (2 * math.fsum(weights) - weights[0])) for tail in tails)
    return [2**31 - 1 - count for count in counts if count]


def tree_hash(data: bytes, tail: bytes) -> bytes:
    if len(data) <= 512 or len(data) % 512:
        return sha3_256(data, tail, b"\1")
    pieces = (sha3_256(data[at : at + 512], b"\0") for at in range(0, len(data), 512))
    return tree_hash(b"".join(pieces), tail)


class Regev:
    """The inner encryption: one ciphertext (u, v) for each of 256 bits."""

    def __init__(self, n: int, q: int, sigma: float, k: int) -> None:
        self.n, self.q, self.v_bytes = n, q, 32 * (q - 1).bit_length()
        self.gaussian = thresholds([math.exp(-((x / sigma) ** 2) / 2) for x in range(40)])
        self.binomial = thresholds([math.comb(6, 3 + x) for x in range(4)])
        self.uniform = thresholds([1] * (k + 1))

    def vector(self, seed: bytes, which: int, table: list[int]) -> Integers:
        length = max(self.n // 32, 128)
        streams = prf(seed, count=4 * self.n // length, length=length, first=128 * which)
        return residues.noise(b"".join(streams), table, 4)

    def key_noise(self, seed: bytes) -> tuple[Integers, Integers]:
        """s and e."""
        return self.vector(seed, 0, self.binomial), self.vector(seed, 1, self.gaussian)

    def noise(self, coins: bytes) -> tuple[Integers, Integers, Integers]:
        """r, e1 and e2, with a row for each bit."""
        seeds = prf(coins, count=256, length=32)
        r, e1 = (np.array([self.vector(seed, i, self.gaussian) for seed in seeds]) for i in (0, 1))
        return r, e1, residues.noise(shake256(coins, length=1024), self.uniform, 4)

    def encrypt(self, public_key: bytes, message: bytes, coins: bytes) -> bytes:
        q, (r, e1, e2) = self.q, self.noise(coins)
        u = residues.expand_matmul(r, public_key[-32:], q)
        v = r @ residues.unpack_residues(public_key[:-32], q)
        return residues.pack_noisy(u, e1, b"", q) + residues.pack_noisy(v, e2, message, q)

    def decrypt(self, secret_key: bytes, ciphertext: bytes) -> bytes:
        s = self.key_noise(secret_key[:32])[0].astype("<i2").tobytes()
        u, v = ciphertext[: -self.v_bytes], ciphertext[-self.v_bytes :]
        return residues.lwe_decrypt(s, u, v, self.q, self.n, 1)


class Lwe(Kem):
    hazmat: Regev

    def __init__(self, pke: Regev) -> None:
        self.hazmat = pke

    def keygen_from_seed(self, seed: bytes) -> tuple[bytes, bytes]:
        p = self.hazmat
        stream = shake256(b"\x4b", seed, bytes([int(math.log2(p.n))]), length=96)
        rho, (s, e) = stream[:32], p.key_noise(stream[32:64])
        product = residues.expand_matmul(s[None], rho, p.q, transposed=True)
        public_key = residues.pack_noisy(product, e, b"", p.q) + rho
        return public_key, stream[32:] + public_key

    def derive(self, public_key: bytes, message: bytes) -> tuple[bytes, bytes]:
        """The key, and the coins."""
        digest = sha3_512(message, tree_hash(public_key[:-32], public_key[-32:]))
        return digest[:32], digest[32:]

    def secret(self, key: bytes, ciphertext: bytes) -> bytes:
        cut = -self.hazmat.v_bytes
        return sha3_256(key, tree_hash(ciphertext[:cut], ciphertext[cut:]), b"\2")

    def encapsulate_from_seed(self, public_key: bytes, seed: bytes) -> tuple[bytes, bytes]:
        key, coins = self.derive(public_key, seed)
        ciphertext = self.hazmat.encrypt(public_key, seed, coins)
        return self.secret(key, ciphertext), ciphertext

    def decapsulate(self, secret_key: bytes, ciphertext: bytes) -> bytes:
        message = self.hazmat.decrypt(secret_key, ciphertext)
        secret, again = self.encapsulate_from_seed(secret_key[64:], message)
        return secret if again == ciphertext else self.secret(secret_key[32:64], ciphertext)

    def check_public_key(self, public_key: bytes) -> bool:
        return residues.residues_in_range(public_key[:-32], self.hazmat.q)

    def check_secret_key(self, secret_key: bytes) -> bool:
        return self.check_public_key(secret_key[64:])

    def check_ciphertext(self, ciphertext: bytes) -> bool:
        return residues.residues_in_range(ciphertext, self.hazmat.q)


SCHEMES = {
    f"LWE-{n}": Lwe(Regev(n, q, sigma, k))
    for n, q, sigma, k in [
        (512, 3329, 2.3, 3),
        (1024, 12289, 2.3, 3),
        (2048, 12289, 2.3, 3),
        (4096, 12289, 1.7, 3),
        (8192, 65537, 1.2, 2),
        (16384, 65537, 1.2, 2),
        (32768, 65537, 1.0, 2),
        (65536, 65537, 1.0, 1),
        (131072, 65537, 1.0, 1),
    ]
}
