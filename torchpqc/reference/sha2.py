"""SHA-2, HMAC and HKDF, from Python's own library."""

import hashlib
import hmac as _hmac


def sha256(*parts: bytes) -> bytes:
    """Computes SHA-256 (FIPS 180-4).

    Args:
        parts: Strings of bytes, which are concatenated.

    Returns:
        The digest of 32 bytes.
    """
    return hashlib.sha256(b"".join(parts)).digest()


def sha384(*parts: bytes) -> bytes:
    """Computes SHA-384 (FIPS 180-4).

    Args:
        parts: Strings of bytes, which are concatenated.

    Returns:
        The digest of 48 bytes.
    """
    return hashlib.sha384(b"".join(parts)).digest()


def sha512(*parts: bytes) -> bytes:
    """Computes SHA-512 (FIPS 180-4).

    Args:
        parts: Strings of bytes, which are concatenated.

    Returns:
        The digest of 64 bytes.
    """
    return hashlib.sha512(b"".join(parts)).digest()


def hmac(key: bytes, message: bytes, *, hash: str = "sha256") -> bytes:
    """Computes HMAC (RFC 2104). With the salt as its key, this is HKDF-Extract.

    Args:
        key, message: Bytes of any length.
        hash: "sha256", "sha384" or "sha512".

    Returns:
        The tag, which is as long as the hash's digest.

    Raises:
        ValueError: Python has no hash of that name.
    """
    return _hmac.digest(key, message, hash)


def hkdf_expand(key: bytes, info: bytes, *, length: int, hash: str = "sha256") -> bytes:
    """Computes HKDF-Expand (RFC 5869).

    Args:
        key: The pseudorandom key.
        info: The context, of any length.
        length: The number of bytes to return.
        hash: "sha256", "sha384" or "sha512".

    Returns:
        `length` bytes of key material.

    Raises:
        ValueError: The length exceeds 255 digests, or Python has no hash of that name.
    """
    blocks = [b""]
    while sum(map(len, blocks)) < length:
        blocks.append(hmac(key, blocks[-1] + info + bytes([len(blocks)]), hash=hash))
    return b"".join(blocks)[:length]
