"""The TLS group X25519MLKEM768, and X-Wing."""

import hashlib

from .curve25519 import has_large_order, x25519, x25519_base
from .mlkem import MlKem
from .scheme import Kem

_ML_KEM = MlKem(3)


class TlsGroup(Kem):
    def keygen_from_seed(self, seed: bytes) -> tuple[bytes, bytes]:
        public_key, secret_key = _ML_KEM.keygen_from_seed(seed[:64])
        return public_key + x25519_base(seed[64:]), secret_key + seed[64:]

    def encapsulate_from_seed(self, public_key: bytes, seed: bytes) -> tuple[bytes, bytes]:
        secret, ciphertext = _ML_KEM.encapsulate_from_seed(public_key[:-32], seed[:32])
        return secret + x25519(seed[32:], public_key[-32:]), ciphertext + x25519_base(seed[32:])

    def decapsulate(self, secret_key: bytes, ciphertext: bytes) -> bytes:
        secret = _ML_KEM.decapsulate(secret_key[:-32], ciphertext[:-32])
        return secret + x25519(secret_key[-32:], ciphertext[-32:])

    def check_public_key(self, public_key: bytes) -> bool:
        return _ML_KEM.check_public_key(public_key[:-32]) and has_large_order(public_key[-32:])

    def check_secret_key(self, secret_key: bytes) -> bool:
        return _ML_KEM.check_secret_key(secret_key[:-32])

    def check_ciphertext(self, ciphertext: bytes) -> bool:
        return has_large_order(ciphertext[-32:])


class XWing(TlsGroup):
    """The TLS group's keys come from a shorter seed, and its secret is hashed."""

    aliases = ("MLKEM768-X25519",)

    def _expand(self, seed: bytes) -> tuple[bytes, bytes]:
        return super().keygen_from_seed(hashlib.shake_256(seed).digest(96))

    def _combine(self, secrets: bytes, ciphertext: bytes, public_key: bytes) -> bytes:
        return hashlib.sha3_256(
            secrets + ciphertext[-32:] + public_key[-32:] + b"\\.//^\\"
        ).digest()

    def keygen_from_seed(self, seed: bytes) -> tuple[bytes, bytes]:
        return self._expand(seed)[0], seed

    def encapsulate_from_seed(self, public_key: bytes, seed: bytes) -> tuple[bytes, bytes]:
        secrets, ciphertext = super().encapsulate_from_seed(public_key, seed)
        return self._combine(secrets, ciphertext, public_key), ciphertext

    def decapsulate(self, secret_key: bytes, ciphertext: bytes) -> bytes:
        public_key, expanded = self._expand(secret_key)
        return self._combine(super().decapsulate(expanded, ciphertext), ciphertext, public_key)

    def check_secret_key(self, secret_key: bytes) -> bool:
        return True


SCHEMES = {"X25519MLKEM768": TlsGroup(), "X-Wing": XWing()}
