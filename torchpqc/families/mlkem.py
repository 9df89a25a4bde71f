"""ML-KEM (FIPS 203) and Kyber (round 3). Names and algorithm numbers are those of FIPS 203."""

from collections.abc import Mapping

from torch import Tensor

from .. import ops
from .._engine.declaration import Form
from ..composition import Check, Step, scratch, split
from ..ops import fused
from ..ops.kpke import PARAMS
from .lattice import G, H, ModuleLattice, Round3
from .scheme import Scheme


def J(*parts: Tensor, out: Tensor | None = None) -> Tensor:
    return ops.shake256(*parts, length=32, out=out)


class KPke(ModuleLattice):
    """What the two share: the keys and the inner encryption, K-PKE."""

    keygen_seed_bytes = 64
    seed_suffix: int | None  # What key generation appends to d.

    def __init__(self, name: str, k: int) -> None:
        self.p = p = PARAMS[k]
        super().__init__(name, p.vector_bytes, p.vector_bytes, p.ciphertext_bytes)

    def keygen(self, seed: Tensor, ek: Tensor, dk: Tensor) -> None:
        """Algorithm 16."""
        z = self.generate(seed, ek, split(dk, *self.secret_fields)[0])
        self.complete_secret_key(dk, ek, z)

    def generate(self, seed: Tensor, ek: Tensor, s_hat: Tensor) -> Tensor:
        """Algorithm 13, from the first half of a seed. Returns the second half, z."""
        p = self.p
        d, z = split(seed, 32, 32)
        t_hat, ek_rho = split(ek, p.vector_bytes, 32)
        rho, sigma = G(d, suffix=self.seed_suffix)
        A_hat = ops.sample_uniform(rho, p.k)
        fused.kpke_keygen(A_hat, sigma, p.k, out=(t_hat, s_hat))
        ops.concat(rho, out=ek_rho)
        return z

    def expand(self, ek: Tensor) -> tuple[Tensor, Tensor]:
        """The transpose of A_hat, and t_hat."""
        t_hat, rho = split(ek, self.p.vector_bytes, 32)
        return ops.sample_uniform(rho, self.p.k, transposed=True), t_hat

    def encrypt(self, ek: Tensor) -> Step:
        """Algorithm 14."""
        A_hat_T, t_hat = self.expand(ek)
        return lambda m, r, c=None: fused.kpke_encrypt(A_hat_T, t_hat, m, r, self.p.k, out=c)

    def reencrypt(self, ek: Tensor) -> Step:
        A_hat_T, t_hat = self.expand(ek)
        return lambda c, value, otherwise, m, r, out=None: fused.kpke_reencrypt(
            c, value, otherwise, A_hat_T, t_hat, m, r, self.p.k, out=out
        )

    def decrypt(self, dk: Tensor) -> Step:
        """Algorithm 15."""
        s_hat = dk[..., : self.p.vector_bytes]
        return lambda c, m=None: fused.kpke_decrypt(s_hat, c, self.p.k, out=m)


class MlKem(KPke):
    status = "standard"

    def __init__(self, name: str, k: int) -> None:
        super().__init__(name, k)
        self.seed_suffix = k
        self.checks = {
            "public_key": [Check(self.modulus_check, "a coefficient is not below 3329")],
            "secret_key": [Check(self.hash_check, "its public key does not match the stored hash")],
        }

    def forms(self, algorithm: str) -> Mapping[Form, Scheme]:
        if algorithm != "decapsulate":
            return {}
        few = MlKemForFewRows(self.name, self.p.k)
        return {Form(shared, few_rows=True): few for shared in (False, True)}

    def modulus_check(self, ek: Tensor, ok: Tensor) -> None:
        """Section 7.2."""
        ops.is_reduced(ek[..., : self.p.vector_bytes], out=ok)

    def hash_check(self, dk: Tensor, ok: Tensor) -> None:
        """Section 7.3."""
        _, ek, h, _ = split(dk, *self.secret_fields)
        ops.equal(H(ek), h, out=ok)

    def encapsulate(self, ek: Tensor) -> Step:
        """Algorithm 17."""
        h, encrypt = H(ek), self.encrypt(ek)

        def step(m: Tensor, shared_secret: Tensor, c: Tensor) -> None:
            K, r = G(m, h)
            encrypt(m, r, c)
            ops.concat(K, out=shared_secret)

        return step

    def decapsulate(self, dk: Tensor) -> Step:
        return self.decapsulate_under(*split(dk, *self.secret_fields))

    def decapsulate_from_seed(self, seed: Tensor) -> Step:
        """For a secret key that is kept as its seed."""
        ek, s_hat = scratch(seed, self.public_key_bytes), scratch(seed, self.p.vector_bytes)
        z = self.generate(seed, ek, s_hat)
        return self.decapsulate_under(s_hat, ek, H(ek), z)

    def decapsulate_under(self, s_hat: Tensor, ek: Tensor, h: Tensor, z: Tensor) -> Step:
        """Algorithm 18."""
        decrypt, reencrypt = self.decrypt(s_hat), self.reencrypt(ek)

        def step(c: Tensor, shared_secret: Tensor) -> None:
            m = decrypt(c)
            K, r = G(m, h)
            K_bar = J(z, c)
            reencrypt(c, K, K_bar, m, r, shared_secret)

        return step


class MlKemForFewRows(MlKem):
    """For a GPU that is mostly idle, where J is the longest chain of a decapsulation.

    The re-encryption goes to wiped scratch, so that it can run beside J and not after it.
    """

    def reencrypt(self, ek: Tensor) -> Step:
        encrypt = self.encrypt(ek)
        return lambda c, value, otherwise, m, r, out=None: ops.select_if_equal(
            c, encrypt(m, r), value, otherwise, out=out
        )


class Kyber(KPke, Round3):
    status = "legacy"
    seed_suffix = None

    def kdf(self, key: Tensor, digest: Tensor, out: Tensor) -> None:
        J(key, digest, out=out)


SCHEMES = [
    *(MlKem(f"ML-KEM-{256 * k}", k) for k in PARAMS),
    *(Kyber(f"Kyber{256 * k}", k) for k in PARAMS),
]
