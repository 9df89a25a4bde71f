"""The reference of Classic McEliece against the official code, and where no known answer goes."""

import functools
import hashlib
import importlib
import itertools
import json

import numpy as np
import pytest

from torchpqc.reference import benes, fields, goppa, mceliece

from .support.schemes import Drbg, nist_record
from .support.tools import vectors

# SHA-256 of the first record of NIST's procedure, as liboqs and PQClean publish it.
DIGESTS = {
    "348864": "6f0f50626df15ce403c0c1d5f91648245282afebcac90e5db3595ce9b20b1817",
    "348864f": "9b17b21becc1d3acf9df0a6d87875790259c075abeb50f97ea254c8d29395a41",
    "460896": "03124a66e44aea18a3c1fcd63be22f2217ec5514b7d84166b1da71094c251769",
    "460896f": "a027478ab01849de3d492176ea95c071110bcb8f7e4e6afa136a30cd1a1f6074",
    "6688128": "4c825bf86378d76b197caca6f957942c0cc98b50ce4a6b26cad6efa25d1d20c6",
    "6688128f": "1fa84d1abd8ef104cdcf75277ca4399475945e97087dde3183a09415e1d61987",
    "6960119": "8feea532732502134b7965fd495e6618b09f0b4747c2d94b29a85a90a0b6cc8a",
    "6960119f": "9a586a40d1af4819efb3f7343a05c260bd27d7e5d450945fee0ace5593761c3b",
    "8192128": "cbe9b802465df7a7b3a59a08d3bd3ea603b6277532c15f89418b8d0d6508ee24",
    "8192128f": "f497b217022465568f0ed6c7987c462b74ba2d3e39f963ac357436c727ed9bdb",
}

every_set = pytest.mark.parametrize("name", DIGESTS)


def scheme(name):
    return mceliece.SCHEMES[f"Classic-McEliece-{name}"]


@functools.cache
def keys(name, seed=bytes(32)):
    return scheme(name).keygen_from_seed(seed)


def vector(kem, positions):
    return sum(1 << int(at) for at in positions).to_bytes(kem.n // 8, "little")


def rejection(kem, sk, ct):
    return hashlib.shake_256(b"\0" + sk[-kem.n // 8 :] + ct).digest(32)


@every_set
def test_known_answer(name):
    kem, generator = scheme(name), Drbg(seed := Drbg(bytes(range(48))).draw(48))
    pk, sk = keys(name, generator.draw(32))
    attempts = map(generator.draw, itertools.repeat(kem.attempt_bytes))
    ss, ct = kem.encapsulate_from_attempts(pk, attempts)
    assert (
        hashlib.sha256(nist_record(0, seed, pk, sk, ct, ss).encode()).hexdigest() == DIGESTS[name]
    )
    assert kem.decapsulate(sk, ct) == ss
    assert kem.check_public_key(pk)
    assert kem.check_ciphertext(ct)


@every_set
def test_vectors_of_the_official_code(name):
    kem, size = scheme(name), scheme(name).attempt_bytes
    for case in json.loads(vectors("mceliece", f"Classic-McEliece-{name}.json").read_text())[
        "cases"
    ]:
        x = {field: bytes.fromhex(value) for field, value in case.items()}
        pk, sk = keys(name, x["keygen_seed"])
        assert (hashlib.sha256(pk).digest(), sk) == (x["pk_sha256"], x["sk"])
        attempts = [
            x["encaps_seed"][at : at + size] for at in range(0, len(x["encaps_seed"]), size)
        ]
        assert kem.encapsulate_from_attempts(pk, attempts) == (x["ss"], x["ct"])
        assert kem.decapsulate(sk, x["bad_ct"]) == x["bad_ss"]
        with pytest.raises(ValueError, match="attempts: expected one"):
            kem.encapsulate_from_attempts(pk, attempts[:-1])


@every_set
def test_exchanges_with_pqcrypto(name):
    kem, peer = scheme(name), importlib.import_module(f"pqcrypto.kem.mceliece_{name}")
    pk, sk = keys(name)
    ct, ss = peer.encaps(pk)
    assert kem.decapsulate(sk, ct) == ss
    ss, ct = kem.encapsulate_from_seed(pk, bytes(32))
    assert peer.decaps(sk, ct) == ss


@pytest.mark.parametrize("name", ["348864", "6960119", "8192128"])
def test_random_bytes_decapsulate_as_in_pqcrypto(name):
    kem, peer = scheme(name), importlib.import_module(f"pqcrypto.kem.mceliece_{name}")
    generator = np.random.default_rng(0)
    sk, ct = generator.bytes(len(keys(name)[1])), generator.bytes(-(-kem.hazmat.r // 8))
    assert kem.decapsulate(sk, ct) == peer.decaps(sk, ct) == rejection(kem, sk, ct)


def test_a_seed_expands_to_numbered_attempts():
    kem, pk, retried = scheme("348864f"), keys("348864f")[0], 0
    for seed in (bytes([i]) * 32 for i in range(8)):
        attempts = [
            hashlib.shake_256(b"A" + seed + bytes([i, 0, 0, 0])).digest(256) for i in range(20)
        ]
        assert kem.encapsulate_from_seed(pk, seed) == kem.encapsulate_from_attempts(pk, attempts)
        retried += kem.fixed_weight(attempts[0]) is None
    assert 0 < retried < 8


def test_an_attempt_keeps_the_first_t_values_in_range():
    kem = scheme("348864")

    def error(*values):
        return kem.fixed_weight(np.array([*values, *[kem.n] * 128][:128], "<u2").tobytes())

    assert error(kem.n, *range(63), 0xF000 + kem.n - 1, 0) == vector(kem, [*range(63), kem.n - 1])
    assert error(*range(63)) is None
    assert error(0, *range(100)) is None


@pytest.mark.parametrize("name", ["348864f", "8192128f"])
@pytest.mark.parametrize("at_zero", [False, True])
@pytest.mark.parametrize("extra", [-1, 0, 1])
def test_only_t_errors_are_accepted_when_the_support_has_zero(name, at_zero, extra):
    kem, (pk, sk) = scheme(name), keys(name)
    support = kem.hazmat.code(sk).support
    (zero,) = np.flatnonzero(support == 0)
    others = np.random.default_rng(0).permutation(np.flatnonzero(support))
    positions = [*[zero] * at_zero, *others][: kem.t + extra]
    ct = kem.hazmat.encrypt(pk, error := vector(kem, positions))
    accepted = hashlib.shake_256(b"\1" + error + ct).digest(32)
    assert kem.decapsulate(sk, ct) == (rejection(kem, sk, ct) if extra else accepted)
    if extra <= 0:  # One error too few gains the root 0, and may then have the right weight.
        assert kem.hazmat.decrypt(sk, ct) == vector(kem, {*positions, *[zero] * -extra})


def test_padding_bits_fail_the_checks_and_give_no_constant():
    kem, (pk, sk) = scheme("6960119f"), keys("6960119f")
    ss, ct = kem.encapsulate_from_seed(pk, bytes(32))

    def flipped(data, at, bit):
        return data[:at] + bytes([data[at] ^ 1 << bit]) + data[at + 1 :]

    for bit in range(8):
        assert kem.check_ciphertext(flipped(ct, 193, bit)) == (bit < 3)
        for row in (0, 700, 1546):
            assert kem.check_public_key(flipped(pk, 677 * row + 676, bit)) == (bit < 5)
    assert kem.encapsulate_from_seed(flipped(pk, 676, 7), bytes(32)) == (ss, ct)
    padded = flipped(ct, 193, 7)
    preimage = b"\1" + kem.hazmat.decrypt(sk, ct) + padded
    assert kem.decapsulate(sk, padded) == hashlib.shake_256(preimage).digest(32)


@pytest.mark.parametrize("modulus", [0x1009, 0x201B])
def test_the_field_is_polynomials_modulo_its_modulus(modulus):
    field = fields.Field(modulus)
    a, b = np.arange(field.size), np.random.default_rng(0).permutation(field.size)
    product = np.zeros_like(a)
    for i in reversed(range(field.m)):
        product = (product << 1) ^ (product >> (field.m - 1)) * modulus ^ a * (b >> i & 1)
    assert np.array_equal(field.multiply(a, b), product)
    assert np.array_equal(field.multiply(a, field.invert(a)), a != 0)


def test_an_element_of_the_base_field_has_no_goppa_polynomial():
    beta = np.array([5, *[0] * 63])
    assert goppa.minimal_polynomial(fields.Field(0x1009), beta, {3: 1, 1: 1, 0: 2}) is None


@pytest.mark.parametrize("m", [4, 5, 12, 13])
def test_control_bits_give_their_permutation(m):
    places = np.arange(1 << m)
    for pi in (
        places,
        places[::-1],
        np.roll(places, 1),
        np.random.default_rng(m).permutation(places),
    ):
        assert np.array_equal(benes.permutation(benes.control_bits(pi), m), pi)
