"""ML-KEM and Kyber against official vectors, accumulated digests and other libraries."""

import hashlib
import importlib
import json
from unittest import mock

import pytest
import torch
from cryptography.hazmat.primitives.asymmetric import mlkem
from kyber_py import kyber, ml_kem

import torchpqc
from torchpqc import InvalidInputError, from_bytes, reference, to_bytes
from torchpqc._engine import jobs

from ..support.backends import REAL
from ..support.schemes import exchange, work_done
from ..support.tools import vectors

LEVELS = [512, 768, 1024]
every_level = pytest.mark.parametrize("level", LEVELS)
every_backend = pytest.mark.parametrize(
    "backend", [backend.param() for backend in REAL if not backend.slow], indirect=True
)


def columns(cases, device, *names):
    return [from_bytes([bytes.fromhex(case[name]) for case in cases], device) for name in names]


def same(results, expected):
    return all(torch.equal(a, b) for a, b in zip(results, expected, strict=True))


def accepted(check, key, device):
    try:
        return bool(check(from_bytes(bytes.fromhex(key), device)))
    except ValueError:  # The wrong length.
        return False


@every_backend
def test_nists_acvp_vectors_are_reproduced(backend):
    device, checked = backend.device, 0
    for mode in ("keyGen", "encapDecap"):
        path = vectors("mlkem", "acvp", f"ML-KEM-{mode}-FIPS203", "internalProjection.json")
        for group in json.loads(path.read_text())["testGroups"]:
            kem, cases = torchpqc.kem(group["parameterSet"]), group["tests"]
            match group.get("function", mode):
                case "keyGen":
                    d, z, *keys = columns(cases, device, "d", "z", "ek", "dk")
                    assert same(kem.keygen_from_seed(torch.cat([d, z], -1)), keys)
                case "encapsulation":
                    ek, m, *sent = columns(cases, device, "ek", "m", "k", "c")
                    assert same(kem.encapsulate_from_seed(ek, m), sent)
                case "decapsulation":
                    dk, c, k = columns(cases, device, "dk", "c", "k")
                    assert torch.equal(kem.decapsulate(dk, c), k)
                case function:
                    name, check = {
                        "encapsulationKeyCheck": ("ek", kem.check_public_key),
                        "decapsulationKeyCheck": ("dk", kem.check_secret_key),
                    }[function]
                    verdicts = [accepted(check, case[name], device) for case in cases]
                    assert verdicts == [case["testPassed"] for case in cases]
            checked += len(cases)
    assert checked == 240


@every_backend
@every_level
def test_seeds_with_many_rejected_samples_give_the_known_answers(backend, level):
    text = vectors("mlkem", "cctv", "unluckysample", f"ML-KEM-{level}.txt").read_text()
    case = dict(line.split(" = ") for line in text.splitlines() if line)
    d, z, ek, dk, m, k, c = columns([case], backend.device, "d", "z", "ek", "dk", "m", "K", "c")
    # These follow the draft of FIPS 203, whose key generation is Kyber's.
    assert same(torchpqc.kem(f"Kyber{level}").keygen_from_seed(torch.cat([d, z], -1)), (ek, dk))
    kem = torchpqc.kem(f"ML-KEM-{level}")
    assert same(kem.encapsulate_from_seed(ek, m), (k, c))
    assert torch.equal(kem.decapsulate(dk, c), k)


@every_level
@pytest.mark.parametrize(("folder", "prefix"), [("mlkem", "ML-KEM-"), ("kyber", "Kyber")])
def test_rejection_secrets_of_the_official_code(device, level, folder, prefix):
    cases = json.loads(vectors(folder, f"{prefix}{level}.json").read_text())["cases"]
    sk, ct, ss = columns(cases, device, "sk", "bad_ct", "bad_ss")
    assert torch.equal(torchpqc.kem(f"{prefix}{level}").decapsulate(sk, ct), ss)


# Over 10,000 rounds: with the secret keys, without them, and with the draft's key generation.
ACCUMULATED = {
    512: (
        "705dcffc87f4e67e35a09dcaa31772e86f3341bd3ccf1e78a5fef99ae6a35a13",
        "e0112db334d4240ca6feed5b0beab1318925edd4ff7d840c2ebe6d61971fc14c",
        "845913ea5a308b803c764a9ed8e9d814ca1fd9c82ba43c7b1e64b79c7a6ec8e4",
    ),
    768: (
        "f959d18d3d1180121433bf0e05f11e7908cf9d03edc150b2b07cb90bef5bc1c1",
        "8a518cc63da366322a8e7a818c7a0d63483cb3528d34a4cf42f35d5ad73f22fc",
        "f7db260e1137a742e05fe0db9525012812b004d29040a5b606aad3d134b548d3",
    ),
    1024: (
        "e3bf82b013307b2e9d47dde791ff6dfc82e694e6382404abdb948b908b75bad5",
        "f1a3925c9cf8538bb104c56efb2f5ecb74cc3df25087460b73f6c873e96bcb6a",
        "47ac888fe61544efc0518f46094b4f8a600965fc89822acb06dc7169d24f3543",
    ),
}


@every_backend
@every_level
def test_10000_exchanges_give_the_accumulated_digest(backend, level):
    kem, draft = torchpqc.kem(f"ML-KEM-{level}"), torchpqc.kem(f"Kyber{level}")
    sizes = [64, 32, kem.ciphertext_bytes]
    stream = from_bytes(hashlib.shake_128().digest(10_000 * sum(sizes)), backend.device)
    seed, m, random_ct = stream.view(10_000, -1).split(sizes, -1)

    def run(generator):
        pk, sk = generator.keygen_from_seed(seed)
        ss, ct = kem.encapsulate_from_seed(pk, m)
        assert torch.equal(kem.decapsulate(sk, ct), ss)
        return [pk, sk, ct, ss, kem.decapsulate(sk, random_ct)]

    def digest(parts):
        return hashlib.shake_128(torch.cat(parts, -1).cpu().numpy()).hexdigest(32)

    final = run(kem)
    assert (digest(final), digest(final[:1] + final[2:]), digest(run(draft))) == ACCUMULATED[level]


@every_level
@pytest.mark.parametrize("value", [3329, 4095])
def test_the_modulus_check_sees_every_coefficient(device, level, value):
    kem = torchpqc.kem(f"ML-KEM-{level}")
    good = to_bytes(exchange(kem).public_key)
    keys = []
    for position in range(level):
        t = reference.unpack(good[:-32], 12)
        t[position] = value
        keys += [good, reference.pack(t, 12) + good[-32:]]
    with pytest.raises(InvalidInputError, match="not below 3329") as caught:
        kem.encapsulate(from_bytes(keys, device))
    assert caught.value.rows == list(range(1, 2 * level, 2))


@every_level
def test_the_hash_check_sees_every_byte_of_the_public_key_and_its_hash(device, level):
    kem = torchpqc.kem(f"ML-KEM-{level}")
    sk = exchange(kem, device=device).secret_key
    ok = kem.check_secret_key(sk ^ torch.eye(len(sk), dtype=torch.uint8, device=device))
    s_bytes = kem.public_key_bytes - 32
    assert ok.tolist() == [True] * s_bytes + [False] * (kem.public_key_bytes + 32) + [True] * 32


def exchange_both_ways(kem, device, keygen, encapsulate, decapsulate):
    """The peer's functions work on bytes, and `encapsulate` gives the secret first."""
    pk, sk = kem.keygen(4, device=device)
    secrets, ciphertexts = zip(*map(encapsulate, to_bytes(pk)), strict=True)
    assert to_bytes(kem.decapsulate(sk, from_bytes(ciphertexts, device))) == list(secrets)

    public_keys, secret_keys = zip(*(keygen() for _ in range(4)), strict=True)
    ss, ct = kem.encapsulate(from_bytes(public_keys, device))
    assert list(map(decapsulate, secret_keys, to_bytes(ct))) == to_bytes(ss)


@pytest.mark.parametrize("level", [768, 1024])
def test_exchanges_with_cryptography(device, level):
    kem = torchpqc.kem(f"ML-KEM-{level}")
    private, public = (getattr(mlkem, f"MLKEM{level}{kind}Key") for kind in ("Private", "Public"))

    def keygen():
        key = private.generate()
        pk, _ = kem.keygen_from_seed(from_bytes(key.private_bytes_raw(), device))
        assert to_bytes(pk) == key.public_key().public_bytes_raw()
        return to_bytes(pk), key

    def encapsulate(pk):
        return public.from_public_bytes(pk).encapsulate()

    exchange_both_ways(kem, device, keygen, encapsulate, lambda key, ct: key.decapsulate(ct))


@every_level
def test_exchanges_with_pqcrypto(device, level):
    peer = importlib.import_module(f"pqcrypto.kem.ml_kem_{level}")
    kem = torchpqc.kem(f"ML-KEM-{level}")
    exchange_both_ways(kem, device, peer.keygen, lambda pk: peer.encaps(pk)[::-1], peer.decaps)


@every_level
@pytest.mark.parametrize(("module", "prefix"), [(ml_kem, "ML_KEM_"), (kyber, "Kyber")])
def test_exchanges_with_kyber_py(device, level, module, prefix):
    peer, kem = getattr(module, f"{prefix}{level}"), torchpqc.kem(f"{prefix}{level}")
    exchange_both_ways(kem, device, peer.keygen, peer.encaps, peer.decaps)


@every_level
@pytest.mark.usefixtures("stepwise")
def test_few_rows_and_many_reject_the_same_ciphertexts(level, device):
    kem = torchpqc.kem(f"ML-KEM-{level}")
    x = exchange(kem, 3, device=device)
    ct = x.ciphertext.clone()
    ct[1, -1] ^= 1
    rows = zip(to_bytes(x.secret_key), to_bytes(ct), strict=True)
    expected = [reference.kem(kem.name).decapsulate(*row) for row in rows]
    for few in (False, True):
        with mock.patch.object(jobs, "are_few", return_value=few):
            for key in (x.secret_key, kem.prepare_secret_key(x.secret_key)):
                assert to_bytes(kem.decapsulate(key, ct)) == expected
            assert (
                "select_if_equal" in work_done(lambda: kem.decapsulate(x.secret_key, ct))
            ) == few
