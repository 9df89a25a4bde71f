"""Saber (round 3) and Sable (of the Scabbard suite, 2021): one algorithm, two sets of moduli."""

from torch import Tensor

from .. import ops
from ..composition import Step, scratch, split
from ..ops import fused
from ..ops.saber import PARAMS
from .lattice import H, Round3


class Saber(Round3):
    keygen_seed_bytes = 96

    def __init__(self, name: str, rank: int, sable: bool) -> None:
        self.p = p = PARAMS[sable, rank]
        super().__init__(name, p.vector_bytes(p.es), p.vector_bytes(p.ep), p.ciphertext_bytes)
        self.sable = sable
        self.status = "research" if sable else "legacy"

    def kdf(self, key: Tensor, digest: Tensor, out: Tensor) -> None:
        H(key, digest, out=out)

    def matrix(self, seed_A: Tensor) -> Tensor:
        size = self.p.matrix_bytes
        return ops.shake128(seed_A, length=size, out=scratch(seed_A, size, public=True))

    def noise(self, seed: Tensor) -> Tensor:
        return ops.shake128(seed, length=self.p.vector_bytes(self.p.mu))

    def keygen(self, seed: Tensor, pk: Tensor, sk: Tensor) -> None:
        a, n, z = split(seed, 32, 32, 32)
        b, seed_A = split(pk, self.public_key_bytes - 32, 32)
        s = split(sk, *self.secret_fields)[0]
        A = self.matrix(ops.shake128(a, length=32, out=seed_A))
        fused.saber_keygen(A, self.noise(n), self.p.rank, sable=self.sable, out=(b, s))
        self.complete_secret_key(sk, pk, z)

    def expand(self, pk: Tensor) -> tuple[Tensor, Tensor]:
        """A and b."""
        b, seed_A = split(pk, self.public_key_bytes - 32, 32)
        return self.matrix(seed_A), b

    def encrypt(self, pk: Tensor) -> Step:
        A, b = self.expand(pk)

        def step(m: Tensor, r: Tensor, c: Tensor | None = None) -> Tensor:
            return fused.saber_encrypt(A, b, m, self.noise(r), self.p.rank, sable=self.sable, out=c)

        return step

    def reencrypt(self, pk: Tensor) -> Step:
        A, b = self.expand(pk)
        return lambda c, value, otherwise, m, r, out=None: fused.saber_reencrypt(
            c, value, otherwise, A, b, m, self.noise(r), self.p.rank, sable=self.sable, out=out
        )

    def decrypt(self, sk: Tensor) -> Step:
        s = split(sk, *self.secret_fields)[0]
        return lambda c, m=None: fused.saber_decrypt(s, c, self.p.rank, sable=self.sable, out=m)


SCHEMES = [
    Saber(prefix + family, rank, sable=family == "Sable")
    for family in ("Saber", "Sable")
    for prefix, rank in (("Light", 2), ("", 3), ("Fire", 4))
]
