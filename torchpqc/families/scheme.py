"""What a family supplies. Shapes, randomness, chunking, wiping and errors are done for it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

from torch import Tensor, dtype, uint8

from .._runtime.secrets import Wiping, scratch

Status = Literal["standard", "pre-standard", "legacy", "research"]

# The work of each row under a key: step(*inputs, *outputs).
Step = Callable[..., Any]


def split(rows: Tensor, *sizes: int) -> Sequence[Tensor]:
    return rows.split_with_sizes(sizes, -1)


def secret_rows(like: Tensor, *row: int, of: dtype = uint8) -> Tensor:
    """Room for a row that several ops fill, or that outlasts some temporaries."""
    return scratch((*like.shape[:-1], *row), of, like.device)


def public_rows(like: Tensor, size: int) -> Tensor:
    """Room for what anyone can compute from a public key, which therefore needs no wiping."""
    return scratch((*like.shape[:-1], size), uint8, like.device, public=True)


def empty_rows(like: Tensor) -> Tensor:
    """Rows of no bytes, for an operand that is left out."""
    return like[..., :0]


def temporaries() -> Wiping:
    """A scope whose scratch makes room for later steps, once no variable holds it."""
    return Wiping()


class Check(NamedTuple):
    step: Step  # step(rows, ok)
    fault: str  # What is wrong with a row that fails.


class Scheme(ABC):
    """A parameter set, and its algorithms as compositions of ops that write to given outputs.

    An algorithm that takes a key comes in two halves. The method does what depends on the key
    alone, and returns the step for the rows. A key that many rows share has size 1 in their
    dimensions, and ops broadcast it. `under_shared_keys` may expand such a key further.
    """

    name: str
    status: Status
    public_key_bytes: int
    secret_key_bytes: int
    ciphertext_bytes: int
    shared_secret_bytes: int
    keygen_seed_bytes: int
    encapsulation_seed_bytes: int
    message_bytes: int
    coins_bytes: int
    copies_keys = True  # Whether an op may copy a key that lies at an awkward address.
    keygen_waits = False  # Whether keygen asks the device which rows must try again.

    # By field, such as "public_key". A field without a check accepts any bytes of its length.
    checks: Mapping[str, Check] = MappingProxyType({})

    @property
    def inner_ciphertext_bytes(self) -> int:
        return self.ciphertext_bytes

    @property
    def under_shared_keys(self) -> "Scheme":
        """The same scheme, in the form that suits keys with several rows each."""
        return self

    def failures_to_expect(self, exchanges: int) -> int:
        """The most of so many honest exchanges that may disagree without a fault of ours."""
        return 0

    def size(self, field: str) -> int:
        """The bytes in a row of a field, such as "public_key"."""
        size: int = getattr(self, f"{field}_bytes")
        return size

    def size_hint(self, field: str, size: int) -> str | None:
        """The likely slip behind a row of the wrong size, if this scheme has one of its own."""
        return None

    @abstractmethod
    def scratch_bytes(self) -> tuple[int, int]:
        """The most that an algorithm under a key allocates for each key, and for each row."""

    def keygen_scratch_bytes(self) -> int:
        return sum(self.scratch_bytes())

    @abstractmethod
    def keygen(self, seed: Tensor, public_key: Tensor, secret_key: Tensor, /) -> None: ...

    @abstractmethod
    def encapsulate(self, public_key: Tensor, /) -> Step:
        """Returns step(seed, shared_secret, ciphertext)."""

    @abstractmethod
    def decapsulate(self, secret_key: Tensor, /) -> Step:
        """Returns step(ciphertext, shared_secret)."""

    @abstractmethod
    def encrypt(self, public_key: Tensor, /) -> Step:
        """Returns step(message, coins, ciphertext), the inner encryption."""

    @abstractmethod
    def decrypt(self, secret_key: Tensor, /) -> Step:
        """Returns step(ciphertext, message), the inner decryption."""
