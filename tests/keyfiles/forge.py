"""Key files put together byte by byte, with none of the code under test."""

import base64
import hashlib
import traceback
from functools import cache
from typing import NamedTuple

import pytest

from torchpqc import reference

LEVELS = [512, 768, 1024]
FORMS = {"seed": ["seed"], "expanded": ["secret_key"], "both": ["seed", "secret_key"]}


class Key(NamedTuple):
    level: int
    seed: bytes
    public_key: bytes
    secret_key: bytes


@cache
def key(number=0, level=768):
    seed = hashlib.sha512(bytes([number])).digest()
    return Key(level, seed, *reference.kem(f"ML-KEM-{level}").keygen_from_seed(seed))


def flipped(data, at):
    changed = bytearray(data)
    changed[at] ^= 1
    return bytes(changed)


def tlv(tag, *parts):
    content = b"".join(parts)
    length = len(content).to_bytes(max(1, (len(content).bit_length() + 7) // 8))
    return bytes([tag, *[0x80 + len(length)] * (len(content) > 127)]) + length + content


def algorithm(level, parameters=b""):
    oid = bytes.fromhex("6086480165030404") + bytes([LEVELS.index(level) + 1])
    return tlv(0x30, tlv(6, oid), parameters)


def public_der(key, parameters=b""):
    return tlv(0x30, algorithm(key.level, parameters), tlv(3, b"\0", key.public_key))


def secret_der(key, form="seed", *, version=0, tail=b""):
    choice = {
        "seed": tlv(0x80, key.seed),
        "expanded": tlv(4, key.secret_key),
        "both": tlv(0x30, tlv(4, key.seed), tlv(4, key.secret_key)),
        "bare": key.seed,
    }[form]
    return tlv(0x30, tlv(2, bytes([version])), algorithm(key.level), tlv(4, choice), tail)


def attached(key):
    return tlv(0x81, b"\0", key.public_key)


# The friendly name "k".
ATTRIBUTES = tlv(
    0xA0, tlv(0x30, tlv(6, bytes.fromhex("2a864886f70d010914")), tlv(0x31, tlv(0x1E, b"\0k")))
)


def pem(der, label="PRIVATE KEY", width=64):
    text = base64.b64encode(der).decode()
    lines = [text[start : start + width] for start in range(0, len(text), width)]
    return "\n".join([f"-----BEGIN {label}-----", *lines, f"-----END {label}-----\n"]).encode()


def secret_pem(key, form="seed", **options):
    return pem(secret_der(key, form, **options))


def public_pem(key):
    return pem(public_der(key), "PUBLIC KEY")


def require_discreet(error):
    """No exception of another library hangs on it, and it shows no piece of a seed."""
    text = "".join(traceback.format_exception_only(error))
    link = error
    while link := link.__cause__ or link.__context__:
        assert type(link).__module__.startswith("torchpqc")
        text += str(link)
    for seed in (key(0).seed, key(1).seed):
        for piece in (seed[start : start + 6] for start in range(58)):
            shown = (piece.hex(), repr(piece)[2:-1], base64.b64encode(piece).decode())
            assert not any(form in text for form in shown)
    assert len(str(error)) < 400


def refusal(load, source, match, **options):
    with pytest.raises(ValueError, match=match) as caught:
        load(source, **options)
    require_discreet(caught.value)
    return caught.value
