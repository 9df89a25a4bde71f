"""What the reference of every scheme offers."""

from abc import ABC, abstractmethod
from typing import Protocol


class Encryption(Protocol):
    def encrypt(self, public_key: bytes, message: bytes, coins: bytes) -> bytes: ...

    def decrypt(self, secret_key: bytes, ciphertext: bytes) -> bytes: ...


class Kem(ABC):
    """No method raises on input that fails its check: all behave as with `check=False`."""

    hazmat: Encryption  # A hybrid has none.
    aliases: tuple[str, ...] = ()

    @abstractmethod
    def keygen_from_seed(self, seed: bytes) -> tuple[bytes, bytes]: ...

    @abstractmethod
    def encapsulate_from_seed(self, public_key: bytes, seed: bytes) -> tuple[bytes, bytes]: ...

    @abstractmethod
    def decapsulate(self, secret_key: bytes, ciphertext: bytes) -> bytes: ...

    def check_public_key(self, public_key: bytes) -> bool:
        return True

    def check_secret_key(self, secret_key: bytes) -> bool:
        return True

    def check_ciphertext(self, ciphertext: bytes) -> bool:
        return True
