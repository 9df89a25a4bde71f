"""SHA-2, HMAC and HKDF at every length around their blocks, and on the official cases."""

import json

import pytest

from torchpqc import from_bytes, ops, to_bytes

from ..support.backends import on_every_backend
from ..support.cases import Case, u8
from ..support.tools import vectors

every_hash = pytest.mark.parametrize("name", ["sha256", "sha384", "sha512"])


@on_every_backend("sha256")
@every_hash
def test_every_length_of_a_message_a_key_and_an_output(backend, name):
    for n in range(0, 270, 37 if backend.slow else 1):
        for case in (
            Case(name, u8(n // 3), u8(n - n // 3)),
            Case("hmac", u8(n), u8(269 - n), hash=name),
            Case("hkdf_expand", u8(64), u8(n), length=n, hash=name),
        ):
            case.verify(*case.inputs((2,), backend.device))


@every_hash
def test_the_longest_output_of_hkdf(device, name):
    longest = 255 * int(name[3:]) // 8
    case = Case("hkdf_expand", u8(64), u8(3), length=longest, hash=name)
    case.verify(*(inputs := case.inputs((2,), device)))
    with pytest.raises(ValueError, match=f"length: expected 0 to {longest}, got {longest + 1}"):
        ops.hkdf_expand(*inputs, length=longest + 1, hash=name)


def test_official_vectors(device):
    cases = json.loads(vectors("hpke", "primitives.json").read_text())

    def rows(case, *names):
        return [from_bytes(bytes.fromhex(case[name]), device) for name in names]

    for case in cases["hmac"]:
        tag = ops.hmac(*rows(case, "key", "message"), hash=f"sha{case['sha']}")
        assert to_bytes(tag).hex() == case["tag"]
    for case in cases["hkdf_sha256"]:
        key = ops.hmac(*rows(case, "salt", "ikm"))
        derived = ops.hkdf_expand(key, *rows(case, "info"), length=len(case["okm"]) // 2)
        assert [to_bytes(row).hex() for row in (key, derived)] == [case["prk"], case["okm"]]


def test_an_unknown_hash_or_a_short_key_is_refused():
    key = u8(32).random((2,), 0)
    with pytest.raises(ValueError, match="hash: expected one of sha256, sha384, sha512, got 'md5'"):
        ops.hmac(key, key, hash="md5")
    with pytest.raises(ValueError, match="key: expected at least 64 bytes a row, got 32"):
        ops.hkdf_expand(key, key, length=1, hash="sha512")
