"""The ops on plain bytes."""

import hashlib
from collections.abc import Sequence


def concat(*parts: bytes) -> bytes:
    """Concatenates strings of bytes.

    Args:
        parts: The strings, in order.

    Returns:
        Their bytes, end to end.
    """
    return b"".join(parts)


def equal(a: bytes, b: bytes) -> bool:
    """Compares two strings of bytes.

    Args:
        a, b: The strings.

    Returns:
        Whether they are equal.
    """
    return a == b


def select_if_equal(a: bytes, b: bytes, value: bytes, otherwise: bytes) -> bytes:
    """Chooses between two strings by comparing two others, as implicit rejection does.

    Args:
        a, b: The strings to compare.
        value, otherwise: The strings to choose from.

    Returns:
        `value` if a equals b, and else `otherwise`.
    """
    return value if a == b else otherwise


def _message(parts: Sequence[bytes], prefix: int | None, suffix: int | None) -> bytes:
    head, tail = (b"" if byte is None else bytes([byte]) for byte in (prefix, suffix))
    return concat(head, *parts, tail)


def sha3_256(*parts: bytes, prefix: int | None = None, suffix: int | None = None) -> bytes:
    """Computes SHA3-256 (FIPS 202).

    Args:
        parts: Strings of bytes, which are concatenated.
        prefix, suffix: A single byte as an int, which is hashed before or after the parts.

    Returns:
        The digest of 32 bytes.

    Raises:
        ValueError: The prefix or the suffix is not from 0 to 255.
    """
    return hashlib.sha3_256(_message(parts, prefix, suffix)).digest()


def sha3_512(*parts: bytes, prefix: int | None = None, suffix: int | None = None) -> bytes:
    """Computes SHA3-512 (FIPS 202).

    Args:
        parts: Strings of bytes, which are concatenated.
        prefix, suffix: A single byte as an int, which is hashed before or after the parts.

    Returns:
        The digest of 64 bytes.

    Raises:
        ValueError: The prefix or the suffix is not from 0 to 255.
    """
    return hashlib.sha3_512(_message(parts, prefix, suffix)).digest()


def shake128(
    *parts: bytes, length: int, prefix: int | None = None, suffix: int | None = None
) -> bytes:
    """Computes SHAKE128 (FIPS 202).

    Args:
        parts: Strings of bytes, which are concatenated.
        length: The number of bytes to return.
        prefix, suffix: A single byte as an int, which is hashed before or after the parts.

    Returns:
        The first `length` bytes of the output.

    Raises:
        ValueError: The prefix or the suffix is not from 0 to 255.
    """
    return hashlib.shake_128(_message(parts, prefix, suffix)).digest(length)


def shake256(
    *parts: bytes, length: int, prefix: int | None = None, suffix: int | None = None
) -> bytes:
    """Computes SHAKE256 (FIPS 202).

    Args:
        parts: Strings of bytes, which are concatenated.
        length: The number of bytes to return.
        prefix, suffix: A single byte as an int, which is hashed before or after the parts.

    Returns:
        The first `length` bytes of the output.

    Raises:
        ValueError: The prefix or the suffix is not from 0 to 255.
    """
    return hashlib.shake_256(_message(parts, prefix, suffix)).digest(length)


def prf(seed: bytes, *, count: int, length: int, first: int = 0) -> list[bytes]:
    """Expands a seed to numbered streams, as the PRF of FIPS 203 does.

    Args:
        seed: The bytes that all streams share.
        count: The number of streams.
        length: The number of bytes in each.
        first: The number of the first stream.

    Returns:
        The streams. Stream i is SHAKE256 of the seed followed by the byte `first` + i.

    Raises:
        ValueError: A stream's number is not from 0 to 255.
    """
    return [shake256(seed, length=length, suffix=first + i) for i in range(count)]
