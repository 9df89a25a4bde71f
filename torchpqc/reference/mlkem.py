"""ML-KEM (FIPS 203) and Kyber (round 3)."""

from . import hashes, rings
from .scheme import Kem


class MlKem(Kem):
    def __init__(self, k: int) -> None:
        self.k = k
        self.hazmat = Pke(k)

    def _rho_and_sigma(self, d: bytes) -> bytes:
        return hashes.sha3_512(d, suffix=self.k)

    def _fields(self, secret_key: bytes) -> tuple[bytes, bytes, bytes]:
        return secret_key[384 * self.k : -64], secret_key[-64:-32], secret_key[-32:]

    def _derive(self, public_key: bytes, h: bytes, m: bytes) -> tuple[bytes, bytes]:
        digest = hashes.sha3_512(m, h)
        return digest[:32], self.hazmat.encrypt(public_key, m, digest[32:])

    def keygen_from_seed(self, seed: bytes) -> tuple[bytes, bytes]:
        digest = self._rho_and_sigma(seed[:32])
        rho, sigma = digest[:32], digest[32:]
        t, s = rings.kpke_keygen(rings.sample_uniform(rho, self.k), sigma, self.k)
        return t + rho, s + t + rho + hashes.sha3_256(t, rho) + seed[32:]

    def encapsulate_from_seed(self, public_key: bytes, seed: bytes) -> tuple[bytes, bytes]:
        return self._derive(public_key, hashes.sha3_256(public_key), seed)

    def decapsulate(self, secret_key: bytes, ciphertext: bytes) -> bytes:
        public_key, h, z = self._fields(secret_key)
        secret, again = self._derive(public_key, h, self.hazmat.decrypt(secret_key, ciphertext))
        return secret if again == ciphertext else hashes.shake256(z, ciphertext, length=32)

    def check_public_key(self, public_key: bytes) -> bool:
        return rings.is_reduced(public_key[:-32])

    def check_secret_key(self, secret_key: bytes) -> bool:
        public_key, h, _ = self._fields(secret_key)
        return hashes.sha3_256(public_key) == h


class Kyber(MlKem):
    def _rho_and_sigma(self, d: bytes) -> bytes:
        return hashes.sha3_512(d)

    def encapsulate_from_seed(self, public_key: bytes, seed: bytes) -> tuple[bytes, bytes]:
        key, ciphertext = super().encapsulate_from_seed(public_key, hashes.sha3_256(seed))
        return hashes.shake256(key, hashes.sha3_256(ciphertext), length=32), ciphertext

    def decapsulate(self, secret_key: bytes, ciphertext: bytes) -> bytes:
        public_key, h, z = self._fields(secret_key)
        key, again = self._derive(public_key, h, self.hazmat.decrypt(secret_key, ciphertext))
        return hashes.shake256(
            key if again == ciphertext else z, hashes.sha3_256(ciphertext), length=32
        )

    def check_public_key(self, public_key: bytes) -> bool:
        return True

    def check_secret_key(self, secret_key: bytes) -> bool:
        return True


class Pke:
    def __init__(self, k: int) -> None:
        self.k = k

    def encrypt(self, public_key: bytes, message: bytes, coins: bytes) -> bytes:
        matrix = rings.sample_uniform(public_key[-32:], self.k, transposed=True)
        return rings.kpke_encrypt(matrix, public_key[:-32], message, coins, self.k)

    def decrypt(self, secret_key: bytes, ciphertext: bytes) -> bytes:
        return rings.kpke_decrypt(secret_key[: 384 * self.k], ciphertext, self.k)


SCHEMES = {
    **{f"ML-KEM-{256 * k}": MlKem(k) for k in rings.KPKE},
    **{f"Kyber{256 * k}": Kyber(k) for k in rings.KPKE},
}
