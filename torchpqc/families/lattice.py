"""What ML-KEM, Kyber, Saber and Sable share: their hashes, their keys' layout and one transform."""

from abc import abstractmethod
from collections.abc import Sequence

from torch import Tensor

from .. import ops
from ..composition import Step, split
from .scheme import PkeScheme

H = ops.sha3_256


def G(*parts: Tensor, suffix: int | None = None) -> Sequence[Tensor]:
    return split(ops.sha3_512(*parts, suffix=suffix), 32, 32)


class ModuleLattice(PkeScheme):
    shared_secret_bytes = encapsulation_seed_bytes = message_bytes = coins_bytes = 32

    def __init__(self, name: str, s_bytes: int, t_bytes: int, ciphertext_bytes: int) -> None:
        """A public key is a vector t and a seed. A secret key is s, that key, its hash and z."""
        self.name = name
        self.public_key_bytes = t_bytes + 32
        self.secret_fields = s_bytes, self.public_key_bytes, 32, 32
        self.secret_key_bytes = sum(self.secret_fields)
        self.ciphertext_bytes = ciphertext_bytes

    @abstractmethod
    def reencrypt(self, pk: Tensor) -> Step:
        """Returns step(c, value, otherwise, m, r, out=None), which is the implicit rejection.

        It gives `value` where m and r encrypt to c, and else `otherwise`. Which rows are rejected
        is secret, so one op compares and selects.
        """

    def complete_secret_key(self, sk: Tensor, pk: Tensor, z: Tensor) -> None:
        """Appends pk, H(pk) and z to s. The hash takes longest, and nothing has to follow it."""
        _, sk_pk, sk_h, sk_z = split(sk, *self.secret_fields)
        H(pk, out=sk_h)
        ops.concat(pk, out=sk_pk)
        ops.concat(z, out=sk_z)


class Round3(ModuleLattice):
    """The Fujisaki-Okamoto transform of Kyber, Saber and Sable. It checks no key.

    It hashes the seed before use, and the ciphertext into the secret.
    """

    @abstractmethod
    def kdf(self, key: Tensor, digest: Tensor, out: Tensor) -> None: ...

    def encapsulate(self, pk: Tensor) -> Step:
        h, encrypt = H(pk), self.encrypt(pk)

        def step(seed: Tensor, shared_secret: Tensor, c: Tensor) -> None:
            m = H(seed)
            K, r = G(m, h)
            self.kdf(K, H(encrypt(m, r, c)), shared_secret)

        return step

    def decapsulate(self, sk: Tensor) -> Step:
        _, pk, h, z = split(sk, *self.secret_fields)
        decrypt, reencrypt = self.decrypt(sk), self.reencrypt(pk)

        def step(c: Tensor, shared_secret: Tensor) -> None:
            m = decrypt(c)
            K, r = G(m, h)
            self.kdf(reencrypt(c, K, z, m, r), H(c), shared_secret)

        return step
