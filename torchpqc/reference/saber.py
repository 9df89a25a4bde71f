"""Saber (round 3) and Sable."""

from . import hashes, rings
from .hashes import sha3_256 as H
from .scheme import Kem


class Pke:
    def __init__(self, rank: int, sable: bool) -> None:
        self.rank, self.sable = rank, sable
        self.eq, _, _, self.mu, es = rings.SABER[sable, rank]
        self.secret_bytes = 32 * es * rank

    def expand(self, matrix_seed: bytes, noise_seed: bytes) -> tuple[bytes, bytes]:
        return (
            hashes.shake128(matrix_seed, length=32 * self.eq * self.rank**2),
            hashes.shake128(noise_seed, length=32 * self.mu * self.rank),
        )

    def encrypt(self, public_key: bytes, message: bytes, coins: bytes) -> bytes:
        matrix, noise = self.expand(public_key[-32:], coins)
        b = public_key[:-32]
        return rings.saber_encrypt(matrix, b, message, noise, self.rank, sable=self.sable)

    def decrypt(self, secret_key: bytes, ciphertext: bytes) -> bytes:
        s = secret_key[: self.secret_bytes]
        return rings.saber_decrypt(s, ciphertext, self.rank, sable=self.sable)


class Saber(Kem):
    def __init__(self, rank: int, sable: bool) -> None:
        self.hazmat = self._pke = Pke(rank, sable)

    def keygen_from_seed(self, seed: bytes) -> tuple[bytes, bytes]:
        pke, matrix_seed = self._pke, hashes.shake128(seed[:32], length=32)
        b, s = rings.saber_keygen(*pke.expand(matrix_seed, seed[32:64]), pke.rank, sable=pke.sable)
        return b + matrix_seed, s + b + matrix_seed + H(b, matrix_seed) + seed[64:]

    def encapsulate_from_seed(self, public_key: bytes, seed: bytes) -> tuple[bytes, bytes]:
        digest = hashes.sha3_512(H(seed), H(public_key))
        ciphertext = self.hazmat.encrypt(public_key, H(seed), digest[32:])
        return H(digest[:32], H(ciphertext)), ciphertext

    def decapsulate(self, secret_key: bytes, ciphertext: bytes) -> bytes:
        message = self.hazmat.decrypt(secret_key, ciphertext)
        digest = hashes.sha3_512(message, secret_key[-64:-32])
        again = self.hazmat.encrypt(secret_key[self._pke.secret_bytes : -64], message, digest[32:])
        return H(digest[:32] if again == ciphertext else secret_key[-32:], H(ciphertext))


SCHEMES = {
    ["Light", "", "Fire"][rank - 2] + ("Sable" if sable else "Saber"): Saber(rank, sable)
    for sable, rank in rings.SABER
}
