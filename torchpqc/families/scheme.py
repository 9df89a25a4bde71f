"""What a family supplies. Shapes, randomness, scratch, wiping and errors are done for it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Literal

from torch import Tensor

from .._engine.declaration import Check, Form, Step

Status = Literal["standard", "pre-standard", "legacy", "research"]


class Scheme(ABC):
    """A parameter set, and its algorithms as compositions of ops that write to given outputs.

    A composition runs once, on symbolic rows, so it can use only ops and views within a row.

    An algorithm that takes a key comes in two halves. The method does what depends on the key
    alone, and returns the step for the rows. Ops broadcast the key over the rows that share it.
    """

    name: str
    aliases: tuple[str, ...] = ()  # Other names that `torchpqc.kem` takes.
    caveat = ""  # What to tell someone who may have meant this scheme.
    status: Status
    public_key_bytes: int
    secret_key_bytes: int
    ciphertext_bytes: int
    shared_secret_bytes: int
    keygen_seed_bytes: int
    encapsulation_seed_bytes: int
    # If key generation may have to try again: the length of the state that `attempt` writes.
    attempt_bytes = 0

    # By field, such as "public_key". A field without checks accepts any bytes of its length.
    checks: Mapping[str, Sequence[Check]] = MappingProxyType({})

    @property
    def keygen_waits(self) -> bool:
        """Whether keygen asks the device which rows must try again."""
        return self.attempt_bytes > 0

    def forms(self, algorithm: str) -> Mapping[Form, "Scheme"]:
        """The same scheme, composed to suit some calls of an algorithm that takes a key."""
        return {}

    def failures_to_expect(self, exchanges: int) -> int:
        """The most of so many honest exchanges that may disagree without a fault of ours."""
        return 0

    def size(self, field: str) -> int | None:
        """The bytes in a row of a field, such as "public_key", if the scheme has that field."""
        return getattr(self, f"{field}_bytes", None)

    def size_hint(self, field: str, size: int) -> str | None:
        """The likely slip behind a row of the wrong size, if this scheme has one of its own."""
        return None

    def attempt(self, seed: Tensor, state: Tensor, ok: Tensor, /) -> None:
        """One try at a key. The state starts with the seed of the next try."""
        raise NotImplementedError

    @abstractmethod
    def keygen(self, seed: Tensor, public_key: Tensor, secret_key: Tensor, /) -> None:
        """With `attempt_bytes`, it gets the state of a successful attempt in place of the seed."""

    @abstractmethod
    def encapsulate(self, public_key: Tensor, /) -> Step:
        """Returns step(seed, shared_secret, ciphertext)."""

    @abstractmethod
    def decapsulate(self, secret_key: Tensor, /) -> Step:
        """Returns step(ciphertext, shared_secret)."""


class PkeScheme(Scheme):
    """A scheme that is built on a public-key encryption, which `KEM.hazmat` offers."""

    message_bytes: int
    coins_bytes: int

    @property
    def inner_ciphertext_bytes(self) -> int:
        return self.ciphertext_bytes

    @abstractmethod
    def encrypt(self, public_key: Tensor, /) -> Step:
        """Returns step(message, coins, ciphertext)."""

    @abstractmethod
    def decrypt(self, secret_key: Tensor, /) -> Step:
        """Returns step(ciphertext, message)."""
