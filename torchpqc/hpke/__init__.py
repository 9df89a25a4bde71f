"""Hybrid public key encryption (HPKE, RFC 9180) of rows of tensors, with post-quantum KEMs."""

from typing import Any, NamedTuple

from torch import Tensor

from .._engine import validation
from .._engine.prepared import PreparedKey, is_used_expanded
from ..base import KEM, Batch, Key, describe, register_result
from ..convert import Bytes
from ..ops.aead import TAG_BYTES
from ._algorithms import AEADS, KDFS
from ._arguments import (
    as_rows,
    export_length,
    length_rows,
    official_name,
    require_rows,
    suitable_kem,
)
from ._operations import VARIANTS

__all__ = ["Export", "Opened", "Suite"]

# Bytes that all rows share, or uint8 [..., n] that broadcasts with them. None is empty.
String = Bytes | Tensor | None


@register_result
class Opened(NamedTuple):
    """The result of `Suite.try_open`. Its repr shows no bytes.

    Attributes:
        plaintext: uint8 [..., n]. A row that did not open is all zeros.
        ok: bool [...], true for each row that is authentic.
    """

    plaintext: Tensor
    ok: Tensor

    def __repr__(self) -> str:
        return describe(self)


@register_result
class Export(NamedTuple):
    """The result of `Suite.send_export`. Its repr shows no bytes.

    Attributes:
        secret: uint8 [..., length], which the sender keeps.
        enc: uint8 [..., kem.ciphertext_bytes], from which the recipient derives the same secret.
    """

    secret: Tensor
    enc: Tensor

    def __repr__(self) -> str:
        return describe(self)


class Suite:
    """A KEM, a KDF and a cipher, for single-shot HPKE in base mode.

    All tensors are rows of uint8 on one device, and their leading dimensions broadcast. Every row
    gets its own encapsulation, so there is no nonce to manage. A message does not say who sent it.
    Every method raises TypeError for a wrong type or dtype, and ValueError for a wrong row length,
    batch shape or mix of devices, or for a size beyond its limit.

    Args:
        kem: "ML-KEM-512", "ML-KEM-768", "ML-KEM-1024" or "X-Wing", or that KEM itself.
        kdf: "HKDF-SHA256", "HKDF-SHA384", "HKDF-SHA512", "SHAKE128" or "SHAKE256".
        aead: "ChaCha20-Poly1305", "AES-128-GCM" or "AES-256-GCM".

    Attributes:
        kem: The KEM, whose keys the suite takes, plain or prepared.
        kdf, aead: The official names of the KDF and the cipher.
        overhead_bytes: How much longer a message is than its plaintext.

    Raises:
        ValueError: HPKE has no such part. For a KEM, the message gives the reason.
    """

    def __init__(
        self, kem: KEM | str, kdf: str = "HKDF-SHA256", aead: str = "ChaCha20-Poly1305"
    ) -> None:
        self.kem: KEM = suitable_kem(kem)
        self.kdf: str = official_name("kdf", kdf, KDFS)
        self.aead: str = official_name("aead", aead, AEADS)
        self.overhead_bytes: int = self.kem.ciphertext_bytes + TAG_BYTES
        self._name = f"{self.kem.name}/{self.kdf}/{self.aead}"

    def __setattr__(self, name: str, value: object) -> None:
        if name in self.__dict__:
            raise AttributeError(f"{name}: a Suite does not change. Make another")
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        return f"torchpqc.hpke.Suite({self.kem.name!r}, {self.kdf!r}, {self.aead!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.kem.name, self.kdf, self.aead)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Suite) and other._name == self._name

    def __hash__(self) -> int:
        return hash(self._name)

    def seal(
        self,
        public_key: Key,
        plaintext: Tensor,
        *,
        info: String = b"",
        aad: String = None,
        lengths: Tensor | None = None,
        batch: Batch = (),
        check: bool = True,
    ) -> Tensor:
        """Encrypts each row of plaintext to its public key.

        Args:
            public_key: uint8 [..., kem.public_key_bytes], or a prepared key.
            plaintext: uint8 [..., n]. A message may have up to 256 MiB, its overhead included.
            info: What the keys are for, such as a protocol's name, as bytes or as uint8 [..., i].
                At most 65,535 bytes.
            aad: Associated data, as bytes or as uint8 [..., a]. It is authenticated, and neither
                encrypted nor sent.
            lengths: Integers [...]: how many bytes of each row of plaintext count. They are public.
            batch: A shape that broadcasts with the rest, to seal the same row many times.
            check: False saves the wait for the checks of the keys and the lengths. A row that
                fails one is then all zeros.

        Returns:
            uint8 [..., n + overhead_bytes], each row `enc || ciphertext || tag`. With `lengths`, a
            message is the first `length + overhead_bytes` bytes of its row, and zeros follow.

        Raises:
            InvalidInputError: A key fails `kem.check_public_key`, or a length is not 0 to n.
        """
        rows = self._message_rows("plaintext", plaintext, 0, info, aad, lengths)
        check = self._has_checks(check, public_key, lengths)
        message: Tensor = self._run("seal", check, public_key, *rows, batch=batch)
        return message

    def seal_from_seed(
        self,
        public_key: Key,
        plaintext: Tensor,
        seed: Tensor,
        *,
        info: String = b"",
        aad: String = None,
        lengths: Tensor | None = None,
        check: bool = True,
    ) -> Tensor:
        """Seals with the KEM's randomness given, for test vectors and CUDA graphs.

        **Hazardous**: whoever knows a seed can read its message. A seed that is used twice repeats
        a nonce, which reveals both plaintexts and allows forgery.

        Args:
            public_key, plaintext, info, aad, lengths, check: As for `seal`.
            seed: uint8 [..., kem.encapsulation_seed_bytes], with the whole batch shape.

        Returns:
            uint8 [..., n + overhead_bytes], as `seal` does.

        Raises:
            InvalidInputError: A key fails `kem.check_public_key`, or a length is not 0 to n.
            ValueError: Several rows would share a seed.
        """
        rows = self._message_rows("plaintext", plaintext, 0, info, aad, lengths)
        check = self._has_checks(check, public_key, lengths)
        message: Tensor = self._run("seal_from_seed", check, public_key, *rows, seed)
        return message

    def open(
        self,
        secret_key: Key,
        message: Tensor,
        *,
        info: String = b"",
        aad: String = None,
        lengths: Tensor | None = None,
    ) -> Tensor:
        """Verifies and decrypts each row. It waits for the device, to learn whether all opened.

        Args:
            secret_key: uint8 [..., kem.secret_key_bytes], or a prepared key.
            message: uint8 [..., n + overhead_bytes].
            info, aad: The values with which it was sealed, as bytes or as uint8 rows.
            lengths: Integers [...]: the length of each *plaintext*, as `seal` takes them. That is
                the length of a message less `overhead_bytes`.

        Returns:
            uint8 [..., n]. With `lengths`, zeros follow each plaintext.

        Raises:
            InvalidInputError: Some rows do not open, or a key fails `kem.check_secret_key`. Its
                `rows` lists them, and no plaintext is kept.
        """
        rows = self._message_rows("message", message, self.overhead_bytes, info, aad, lengths)
        plaintext: Tensor = self._run("open", True, secret_key, *rows)[0]
        return plaintext

    def try_open(
        self,
        secret_key: Key,
        message: Tensor,
        *,
        info: String = b"",
        aad: String = None,
        lengths: Tensor | None = None,
    ) -> Opened:
        """Verifies and decrypts each row, with no wait for the device and no error for a bad row.

        Args:
            secret_key: uint8 [..., kem.secret_key_bytes], or a prepared key.
            message: uint8 [..., n + overhead_bytes].
            info, aad, lengths: As for `open`.

        Returns:
            Opened(plaintext, ok), as uint8 [..., n] and bool [...]. A row that does not open, or
            whose key fails its check, is false and all zeros.

        Raises:
            ValueError: The rows of `message` are narrower than `overhead_bytes`.
        """
        rows = self._message_rows("message", message, self.overhead_bytes, info, aad, lengths)
        return Opened(*self._run("open", False, secret_key, *rows))

    def send_export(
        self,
        public_key: Key,
        context: String,
        length: int,
        *,
        info: String = b"",
        batch: Batch = (),
        check: bool = True,
    ) -> Export:
        """Derives a fresh secret for each row, which the key's owner gets from `receive_export`.

        Args:
            public_key, info, batch: As for `seal`.
            context: What the secret is for, as bytes or as uint8 [..., c]. At most 65,535 bytes.
            length: The secret's size in bytes, at least 1. The limit is 255 times the digest's size
                with HKDF, and 65,535 with SHAKE.
            check: False skips the keys' check, and so does not wait for the device. Then drop the
                rows that fail `kem.check_public_key`, since anyone may be able to compute their
                secrets.

        Returns:
            Export(secret, enc), as uint8 [..., length] and uint8 [..., kem.ciphertext_bytes].

        Raises:
            InvalidInputError: A key fails `kem.check_public_key`.
        """
        rows = self._export_rows(public_key, "public_key", context, info)
        return Export(
            *self._run("send_export", check, public_key, *rows, batch=batch, length=length)
        )

    def send_export_from_seed(
        self,
        public_key: Key,
        context: String,
        length: int,
        seed: Tensor,
        *,
        info: String = b"",
        check: bool = True,
    ) -> Export:
        """Exports a secret with the KEM's randomness given, for test vectors and CUDA graphs.

        **Hazardous**: whoever knows a seed can derive its secret, so each seed must be uniformly
        random and used once.

        Args:
            public_key, context, length, info, check: As for `send_export`.
            seed: uint8 [..., kem.encapsulation_seed_bytes], with the whole batch shape.

        Returns:
            Export(secret, enc), as `send_export` does.

        Raises:
            InvalidInputError: A key fails `kem.check_public_key`.
            ValueError: Several rows would share a seed.
        """
        rows = self._export_rows(public_key, "public_key", context, info)
        method = "send_export_from_seed"
        return Export(*self._run(method, check, public_key, *rows, seed, length=length))

    def receive_export(
        self,
        secret_key: Key,
        enc: Tensor,
        context: String,
        length: int,
        *,
        info: String = b"",
        check: bool = True,
    ) -> Tensor:
        """Derives the secret that `send_export` gave the sender of each enc.

        Nothing is authenticated: another key, enc, context, length or info gives an unrelated
        secret and no error. An enc that is replayed gives the same secret again.

        Args:
            secret_key: uint8 [..., kem.secret_key_bytes], or a prepared key.
            enc: uint8 [..., kem.ciphertext_bytes].
            context, length, info: The values that the sender used.
            check: False skips the input checks, and so does not wait for the device. The caller
                must then drop the rows that fail them.

        Returns:
            uint8 [..., length].

        Raises:
            InvalidInputError: A row fails `kem.check_secret_key` or `kem.check_ciphertext`.
        """
        rows = self._export_rows(secret_key, "secret_key", context, info)
        secret: Tensor = self._run("receive_export", check, secret_key, enc, *rows, length=length)
        return secret

    def _message_rows(
        self,
        name: str,
        text: Tensor,
        overhead: int,
        info: String,
        aad: String,
        lengths: Tensor | None,
    ) -> list[Tensor]:
        require_rows(name, text)
        if lengths is None:
            own_lengths = as_rows("lengths", None, text)
        else:
            own_lengths = length_rows(lengths, text.shape[-1] - overhead)
        # Rows of no bytes stand for whatever is left out, and one such tensor serves for both.
        own_aad = own_lengths if aad is None and lengths is None else as_rows("aad", aad, text)
        return [text, own_aad, own_lengths, as_rows("info", info, text)]

    def _export_rows(self, key: Key, kind: str, context: String, info: String) -> list[Tensor]:
        like = self._key_rows(key, kind, expanded=False)
        return [as_rows("context", context, like), as_rows("info", info, like)]

    def _has_checks(self, check: bool, public_key: Key, lengths: Tensor | None) -> bool:
        """A prepared key is checked already, and a call that checks nothing need not wait."""
        nothing_left = isinstance(public_key, PreparedKey) and lengths is None
        return validation.require_bool("check", check) and not nothing_left

    def _key_rows(self, key: Key, kind: str, expanded: bool) -> Tensor:
        if isinstance(key, PreparedKey):
            return key._rows_for(self.kem.name, kind, expanded=expanded)
        require_rows(kind, key)
        return key

    def _scheme(self, length: Any = ...) -> str:
        """What names this suite to an op, with the length of an export if there is one."""
        if length is ...:
            return self._name
        return f"{self._name}/{export_length(length, KDFS[self.kdf].max_export_bytes)}"

    def _run(
        self,
        method: str,
        check: bool,
        key: Key,
        *rows: Tensor,
        batch: Batch = (),
        length: Any = ...,
    ) -> Any:
        expanded = is_used_expanded(key)
        operation = VARIANTS[method, validation.require_bool("check", check), expanded]
        scheme = self._scheme(length)
        key_rows = self._key_rows(key, operation.inputs[0].name, expanded)
        return operation(scheme, key_rows, *rows, batch=validation.batch_shape(batch))
