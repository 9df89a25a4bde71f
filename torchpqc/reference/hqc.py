"""HQC, revision 5.1."""

from . import codes
from .hashes import sha3_256, sha3_512, shake256
from .scheme import Kem


class Pke:
    def __init__(self, n: int, k: int, delta: int, copies: int, w: int, wr: int) -> None:
        self.n, self.k, self.delta, self.copies, self.w, self.wr = n, k, delta, copies, w, wr
        self.size = -(-n // 8)

    def expand(self, secret_key: bytes) -> tuple[bytes, bytes, bytes]:
        """The public key, y and sigma."""
        stream = shake256(secret_key, suffix=self.k, length=32 + self.k)
        seeds = sha3_512(stream[:32], suffix=2)
        y, x = (v[: self.size] for v in codes.sample_weight_pair(seeds[:32], self.n, self.w))
        s = codes.gf2_mul_add(shake256(seeds[32:], length=self.size), y, x, self.n)
        return seeds[32:] + s, y, stream[32:]

    def encrypt(self, public_key: bytes, message: bytes, coins: bytes) -> bytes:
        h, s = shake256(public_key[:32], length=self.size), public_key[32:]
        step = 4 * self.wr
        stream = shake256(coins, length=3 * step)
        r2, e, r1 = (
            codes.sample_weight(stream[at : at + step], self.n, self.wr)[: self.size]
            for at in range(0, len(stream), step)
        )
        word = codes.rs_encode(message, self.delta)
        noisy = codes.rm_encode(word, e[: 16 * self.copies * len(word)], self.copies)
        return codes.gf2_mul_add(h, r2, r1, self.n) + codes.gf2_mul_add(s, r2, noisy, self.n)

    def decrypt(self, secret_key: bytes, ciphertext: bytes) -> bytes:
        u, v = ciphertext[: self.size], ciphertext[self.size :]
        noisy = codes.gf2_mul_add(u, self.expand(secret_key)[1], v, self.n)
        return codes.rs_decode(codes.rm_decode(noisy, self.copies), self.delta)


class Hqc(Kem):
    def __init__(self, pke: Pke) -> None:
        self.hazmat = self._pke = pke

    def keygen_from_seed(self, seed: bytes) -> tuple[bytes, bytes]:
        return self._pke.expand(seed)[0], seed

    def encapsulate_from_seed(self, public_key: bytes, seed: bytes) -> tuple[bytes, bytes]:
        digest = sha3_512(sha3_256(public_key, suffix=1), seed, suffix=0)
        return digest[:32], self.hazmat.encrypt(public_key, seed[:-16], digest[32:]) + seed[-16:]

    def decapsulate(self, secret_key: bytes, ciphertext: bytes) -> bytes:
        public_key, _, sigma = self._pke.expand(secret_key)
        message = self.hazmat.decrypt(secret_key, ciphertext[:-16])
        secret, again = self.encapsulate_from_seed(public_key, message + ciphertext[-16:])
        if again == ciphertext:
            return secret
        return sha3_256(sha3_256(public_key, suffix=1), sigma, ciphertext, suffix=3)

    def check_public_key(self, public_key: bytes) -> bool:
        return codes.spare_bits_clear(public_key[32:], self._pke.n)


SCHEMES = {
    "HQC-1-v5.1": Hqc(Pke(17669, 16, 15, 3, 67, 76)),
    "HQC-3-v5.1": Hqc(Pke(35851, 24, 16, 5, 101, 114)),
    "HQC-5-v5.1": Hqc(Pke(57637, 32, 29, 5, 132, 150)),
}
