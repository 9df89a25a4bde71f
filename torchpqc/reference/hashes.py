"""The ops on plain bytes."""

import hashlib
from collections.abc import Sequence


def concat(*parts: bytes) -> bytes:
    return b"".join(parts)


def equal(a: bytes, b: bytes) -> bool:
    return a == b


def select_if_equal(a: bytes, b: bytes, value: bytes, otherwise: bytes) -> bytes:
    return value if a == b else otherwise


def _message(parts: Sequence[bytes], prefix: int | None, suffix: int | None) -> bytes:
    head, tail = (b"" if byte is None else bytes([byte]) for byte in (prefix, suffix))
    return concat(head, *parts, tail)


def sha3_256(*parts: bytes, prefix: int | None = None, suffix: int | None = None) -> bytes:
    return hashlib.sha3_256(_message(parts, prefix, suffix)).digest()


def sha3_512(*parts: bytes, prefix: int | None = None, suffix: int | None = None) -> bytes:
    return hashlib.sha3_512(_message(parts, prefix, suffix)).digest()


def shake128(
    *parts: bytes, length: int, prefix: int | None = None, suffix: int | None = None
) -> bytes:
    return hashlib.shake_128(_message(parts, prefix, suffix)).digest(length)


def shake256(
    *parts: bytes, length: int, prefix: int | None = None, suffix: int | None = None
) -> bytes:
    return hashlib.shake_256(_message(parts, prefix, suffix)).digest(length)


def prf(seed: bytes, *, count: int, length: int, first: int = 0) -> list[bytes]:
    return [shake256(seed, length=length, suffix=first + i) for i in range(count)]
