"""ChaCha20-Poly1305 (RFC 8439) and AES-GCM (NIST SP 800-38D)."""

import struct
from collections.abc import Callable, Iterable
from typing import SupportsInt

import numpy as np

from . import aes

# Gives a key stream of so many bytes, and the tag of an aad and a ciphertext.
_Tag = Callable[[bytes, bytes], bytes]
_Cipher = Callable[[bytes, bytes, int], tuple[bytes, _Tag]]


def _blocks(*strings: bytes) -> list[bytes]:
    return [s[at : at + 16].ljust(16, b"\0") for s in strings for at in range(0, len(s), 16)]


def chacha20(key: bytes, nonce: bytes, blocks: int) -> bytes:
    """The key stream from block 0 on. Each of the four rows of the state is an array."""
    first = np.frombuffer(b"expand 32-byte k" + key + bytes(4) + nonce, "<u4")
    start = np.tile(first, (blocks, 1))
    start[:, 12] = np.arange(blocks)
    a, b, c, d = (start[:, i : i + 4].copy() for i in range(0, 16, 4))
    for turn in (-1, 1) * 10:
        for m, n in ((16, 12), (8, 7)):
            a += b
            d = (d ^ a) << m | (d ^ a) >> (32 - m)
            c += d
            b = (b ^ c) << n | (b ^ c) >> (32 - n)
        b, c, d = np.roll(b, turn, 1), np.roll(c, 2, 1), np.roll(d, -turn, 1)
    return bytes((np.hstack([a, b, c, d]) + start).astype("<u4").tobytes())


def poly1305(key: bytes, message: bytes) -> bytes:
    r, y = int.from_bytes(key[:16], "little") & 0x0FFFFFFC0FFFFFFC0FFFFFFC0FFFFFFF, 0
    for at in range(0, len(message), 16):
        y = (y + int.from_bytes(message[at : at + 16] + b"\x01", "little")) * r % (2**130 - 5)
    return ((y + int.from_bytes(key[16:], "little")) % 2**128).to_bytes(16, "little")


def _chacha20_poly1305(key: bytes, nonce: bytes, size: int) -> tuple[bytes, _Tag]:
    stream = chacha20(key, nonce, 2 + size // 64)

    def tag(aad: bytes, body: bytes) -> bytes:
        lengths = struct.pack("<QQ", len(aad), len(body))
        return poly1305(stream[:32], b"".join(_blocks(aad, body, lengths)))

    return stream[64 : 64 + size], tag


def _aes_gcm(key: bytes, nonce: bytes, size: int) -> tuple[bytes, _Tag]:
    counters = b"".join(nonce + i.to_bytes(4, "big") for i in range(1, 3 + size // 16))
    blocks = np.frombuffer(bytes(16) + counters, np.uint8).astype(np.int64)
    stream = aes.encrypt(key, blocks).astype(np.uint8).tobytes()
    # H times each power of x, whose coefficient is bit 127 - i of a big-endian block.
    multiples = [int.from_bytes(stream[:16], "big")]
    while len(multiples) < 128:
        multiples.append(multiples[-1] >> 1 ^ (multiples[-1] & 1) * (0xE1 << 120))

    def tag(aad: bytes, body: bytes) -> bytes:
        y = 0
        for block in _blocks(aad, body, struct.pack(">QQ", 8 * len(aad), 8 * len(body))):
            bits, y = f"{y ^ int.from_bytes(block, 'big'):0128b}", 0
            for bit, multiple in zip(bits, multiples, strict=True):
                if bit == "1":
                    y ^= multiple
        return _xor(y.to_bytes(16, "big"), stream[16:32])

    return stream[32 : 32 + size], tag


def _xor(a: bytes, b: bytes) -> bytes:
    return bytes(np.frombuffer(a, np.uint8) ^ np.frombuffer(b, np.uint8))


def _seal(
    cipher: _Cipher, key: bytes, nonce: bytes, text: bytes, aad: bytes, length: SupportsInt | None
) -> bytes:
    if not 0 <= (size := len(text) if length is None else int(length)) <= len(text):
        return bytes(len(text) + 16)
    stream, tag = cipher(key, nonce, size)
    body = _xor(text[:size], stream)
    return body + tag(aad, body) + bytes(len(text) - size)


def _open(
    cipher: _Cipher, key: bytes, nonce: bytes, text: bytes, aad: bytes, length: SupportsInt | None
) -> tuple[bytes, bool]:
    room = len(text) - 16
    if 0 <= (size := room if length is None else int(length)) <= room:
        stream, tag = cipher(key, nonce, size)
        if tag(aad, text[:size]) == text[size : size + 16]:
            return _xor(text[:size], stream) + bytes(room - size), True
    return bytes(room), False


def chacha20_poly1305_seal(
    key: bytes, nonce: bytes, plaintext: bytes, aad: bytes = b"", lengths: SupportsInt | None = None
) -> bytes:
    """Encrypts and authenticates a message with ChaCha20-Poly1305 (RFC 8439).

    Args:
        key: 32 bytes.
        nonce: 12 bytes.
        plaintext: The message, which may be followed by padding.
        aad: Associated data, which is authenticated but not encrypted.
        lengths: The length of the message, if it is padded.

    Returns:
        len(plaintext) + 16 bytes: the ciphertext, its tag, and a zero for each byte of padding. All
        are zero if `lengths` is negative or exceeds len(plaintext).
    """
    return _seal(_chacha20_poly1305, key, nonce, plaintext, aad, lengths)


def chacha20_poly1305_open(
    key: bytes, nonce: bytes, sealed: bytes, aad: bytes = b"", lengths: SupportsInt | None = None
) -> tuple[bytes, bool]:
    """Verifies and decrypts a result of `chacha20_poly1305_seal`.

    Args:
        key: 32 bytes.
        nonce: 12 bytes.
        sealed: The ciphertext, its tag of 16 bytes, and any padding.
        aad: The associated data with which it was sealed.
        lengths: The length of the message, if it is padded.

    Returns:
        The plaintext, padded with zeros to len(sealed) - 16 bytes, and True. If the tag is wrong or
        the length does not fit, that many zeros and False.
    """
    return _open(_chacha20_poly1305, key, nonce, sealed, aad, lengths)


def aes_gcm_seal(
    key: bytes, nonce: bytes, plaintext: bytes, aad: bytes = b"", lengths: SupportsInt | None = None
) -> bytes:
    """Encrypts and authenticates a message with AES-GCM (NIST SP 800-38D).

    Args:
        key: 16 or 32 bytes.
        nonce: 12 bytes.
        plaintext: The message, which may be followed by padding.
        aad: Associated data, which is authenticated but not encrypted.
        lengths: The length of the message, if it is padded.

    Returns:
        len(plaintext) + 16 bytes: the ciphertext, its tag, and a zero for each byte of padding. All
        are zero if `lengths` is negative or exceeds len(plaintext).
    """
    return _seal(_aes_gcm, key, nonce, plaintext, aad, lengths)


def aes_gcm_open(
    key: bytes, nonce: bytes, sealed: bytes, aad: bytes = b"", lengths: SupportsInt | None = None
) -> tuple[bytes, bool]:
    """Verifies and decrypts a result of `aes_gcm_seal`.

    Args:
        key: 16 or 32 bytes.
        nonce: 12 bytes.
        sealed: The ciphertext, its tag of 16 bytes, and any padding.
        aad: The associated data with which it was sealed.
        lengths: The length of the message, if it is padded.

    Returns:
        The plaintext, padded with zeros to len(sealed) - 16 bytes, and True. If the tag is wrong or
        the length does not fit, that many zeros and False.
    """
    return _open(_aes_gcm, key, nonce, sealed, aad, lengths)


def row_lengths(given: bytes, verdicts: Iterable[bool], *, size: int) -> tuple[int, bool]:
    length = int.from_bytes(given, "little") if given else size
    return (length, True) if length <= size and all(verdicts) else (-1, False)
