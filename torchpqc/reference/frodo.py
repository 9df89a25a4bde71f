"""FrodoKEM, with its salt."""

from .bits import Integers
from .hashes import shake128, shake256
from .residues import expand_matmul, lwe_decrypt, matmul_mod, noise, pack_noisy, unpack_residues
from .scheme import Kem

# How many of the 32,768 values of a word give each magnitude.
_COUNTS = {
    640: (4644, 8720, 7216, 5264, 3384, 1918, 958, 422, 164, 56, 17, 4, 1),
    976: (5639, 10277, 7774, 4882, 2545, 1101, 396, 118, 29, 6, 1),
    1344: (9143, 14320, 6876, 2023, 364, 40, 2),
}


class FrodoPke:
    def __init__(self, n: int, d: int, b: int, generator: str) -> None:
        self.n, self.d, self.b, self.q, self.generator = n, d, b, 2**d, generator
        self.xof = shake128 if n == 640 else shake256

    def noise(self, tag: int, seed: bytes, count: int) -> Integers:
        table = [sum(_COUNTS[self.n][: i + 1]) - 1 for i in range(len(_COUNTS[self.n]))]
        return noise(self.xof(bytes([tag]), seed, length=2 * count), table, 2)

    def encrypt(self, public_key: bytes, message: bytes, coins: bytes) -> bytes:
        n, q = self.n, self.q
        samples = self.noise(0x96, coins, 16 * n + 64)
        s, e1, e2 = samples[: 8 * n].reshape(8, n), samples[8 * n : 16 * n], samples[16 * n :]
        u = expand_matmul(s, public_key[:16], q, generator=self.generator)
        v = matmul_mod(s, unpack_residues(public_key[16:], q).reshape(n, 8), q)
        return pack_noisy(u, e1, b"", q) + pack_noisy(v, e2, message, q)

    def decrypt(self, secret_key: bytes, ciphertext: bytes) -> bytes:
        s, cut = secret_key[: -8 * self.b][-16 * self.n :], self.d * self.n
        return lwe_decrypt(s, ciphertext[:cut], ciphertext[cut:], self.q, self.n, self.b)


class Frodo(Kem):
    hazmat: FrodoPke

    def __init__(self, pke: FrodoPke) -> None:
        self.hazmat, self.xof, self.size = pke, pke.xof, 8 * pke.b

    def keygen_from_seed(self, seed: bytes) -> tuple[bytes, bytes]:
        p, size = self.hazmat, self.size
        seed_a = self.xof(seed[3 * size :], length=16)
        s, e = p.noise(0x5F, seed[size : 3 * size], 16 * p.n).reshape(2, 8, p.n)
        product = expand_matmul(s, seed_a, p.q, generator=p.generator, transposed=True)
        pk = seed_a + pack_noisy(product, e, b"", p.q)
        return pk, seed[:size] + pk + s.astype("<i2").tobytes() + self.xof(pk, length=size)

    def _send(self, pk: bytes, pk_hash: bytes, mu: bytes, salt: bytes) -> tuple[bytes, bytes]:
        stream = self.xof(pk_hash, mu, salt, length=3 * self.size)
        return stream[-self.size :], self.hazmat.encrypt(pk, mu, stream[: -self.size]) + salt

    def encapsulate_from_seed(self, public_key: bytes, seed: bytes) -> tuple[bytes, bytes]:
        pk_hash = self.xof(public_key, length=self.size)
        k, ciphertext = self._send(public_key, pk_hash, seed[: self.size], seed[self.size :])
        return self.xof(ciphertext, k, length=self.size), ciphertext

    def decapsulate(self, secret_key: bytes, ciphertext: bytes) -> bytes:
        size = self.size
        pk, salt = secret_key[size : -size - 16 * self.hazmat.n], ciphertext[-2 * size :]
        mu = self.hazmat.decrypt(secret_key, ciphertext[: -2 * size])
        k, again = self._send(pk, secret_key[-size:], mu, salt)
        return self.xof(ciphertext, k if again == ciphertext else secret_key[:size], length=size)


SCHEMES = {
    f"FrodoKEM-{n}-{form}": Frodo(FrodoPke(n, d, b, f"frodo_{form.lower()}"))
    for n, d, b in [(640, 15, 2), (976, 16, 3), (1344, 16, 4)]
    for form in ("SHAKE", "AES")
}
