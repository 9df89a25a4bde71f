"""What the reference of every scheme offers."""

from abc import ABC, abstractmethod
from typing import Protocol


class Encryption(Protocol):
    """The public-key encryption inside a KEM, which is not IND-CCA secure."""

    def encrypt(self, public_key: bytes, message: bytes, coins: bytes) -> bytes:
        """Returns the ciphertext of a message, with the coins as its randomness."""

    def decrypt(self, secret_key: bytes, ciphertext: bytes) -> bytes:
        """Returns the message of a ciphertext."""


class Kem(ABC):
    """A scheme on the bytes of one row. Each argument must have the size that the scheme gives it.

    No method raises on input that fails its check: all behave as with `check=False`.
    """

    hazmat: Encryption  # A hybrid has none.
    aliases: tuple[str, ...] = ()

    @abstractmethod
    def keygen_from_seed(self, seed: bytes) -> tuple[bytes, bytes]:
        """Returns the public key and the secret key that a seed determines."""

    @abstractmethod
    def encapsulate_from_seed(self, public_key: bytes, seed: bytes) -> tuple[bytes, bytes]:
        """Returns the shared secret and the ciphertext, with the seed as the randomness."""

    @abstractmethod
    def decapsulate(self, secret_key: bytes, ciphertext: bytes) -> bytes:
        """Returns the shared secret, which for a wrong ciphertext is that of implicit rejection."""

    def check_public_key(self, public_key: bytes) -> bool:
        """Returns whether the public key passes the scheme's input check, if it has one."""
        return True

    def check_secret_key(self, secret_key: bytes) -> bool:
        """Returns whether the secret key passes the scheme's input check, if it has one."""
        return True

    def check_ciphertext(self, ciphertext: bytes) -> bool:
        """Returns whether the ciphertext passes the scheme's input check, if it has one."""
        return True
