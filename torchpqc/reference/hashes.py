"""The ops on plain bytes."""

import hashlib
from collections.abc import Sequence


def concat(*parts: bytes) -> bytes:
    return b"".join(parts)


def equal(a: bytes, b: bytes) -> bool:
    return a == b


def select_if_equal(a: bytes, b: bytes, value: bytes, otherwise: bytes) -> bytes:
    return value if a == b else otherwise


def _message(parts: Sequence[bytes], suffix: int | None) -> bytes:
    return concat(*parts, b"" if suffix is None else bytes([suffix]))


def sha3_256(*parts: bytes, suffix: int | None = None) -> bytes:
    return hashlib.sha3_256(_message(parts, suffix)).digest()


def sha3_512(*parts: bytes, suffix: int | None = None) -> bytes:
    return hashlib.sha3_512(_message(parts, suffix)).digest()


def shake128(*parts: bytes, length: int, suffix: int | None = None) -> bytes:
    return hashlib.shake_128(_message(parts, suffix)).digest(length)


def shake256(*parts: bytes, length: int, suffix: int | None = None) -> bytes:
    return hashlib.shake_256(_message(parts, suffix)).digest(length)


def prf(seed: bytes, *, count: int, length: int, first: int = 0) -> list[bytes]:
    return [shake256(seed, length=length, suffix=first + i) for i in range(count)]
