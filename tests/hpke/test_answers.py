"""HPKE's bytes are those of the standard: official cases, known digests, and `cryptography`."""

import hashlib
import json

import pytest
import torch

from torchpqc import from_bytes, to_bytes
from torchpqc.hpke import Suite
from torchpqc.reference import hpke as reference

from ..support import hpke
from ..support.backends import on_every_backend
from ..support.hpke import AEADS, ALL, KDFS, both_suites, name_of, peer_key, peer_suite
from ..support.schemes import exchange, seeded
from ..support.tools import vectors

X_WING = [
    ("4777c8fd7ae15fb8", "7e3d52da13c9efe9", "898d43e72ae56aa5"),
    ("ce32e7d0300ea6ca", "11b5ac1c6532c165", "49aa9335549c3d53"),
    ("55430155e96012d1", "dafec4b892d242bf", "2b8eeea26a7fab96"),
    ("ca46ea13b7e94ab2", "5d599b15b2155781", "6c03550efa47d6a8"),
    ("aad39da160fe2605", "8316d39ba1817d28", "7a5e5afb86cbdee7"),
]
ML_KEM = {
    512: ("b4f9f896e69d45f2", "a39d0ce961f71ad0", "4b13265f19e4147d", "43946d6122a9178c"),
    768: ("6e9cb48a487c80e8", "947c36b310a16ce1", "0304e414d63a5b20", "251c7485892c68b8"),
    1024: ("c8bf793df5a7f6f0", "70ef4d77c08ce576", "d21c30a232fe45ea", "7431af750e6b06df"),
}
DIGESTS = {
    **{
        Suite("X-Wing", kdf, aead): digest
        for kdf, row in zip(KDFS, X_WING, strict=True)
        for aead, digest in zip(AEADS, row, strict=True)
    },
    **{
        Suite(f"ML-KEM-{size}", KDFS[kdf], AEADS[aead]): digest
        for size, row in ML_KEM.items()
        for (kdf, aead), digest in zip([(0, 0), (1, 1), (0, 2), (4, 2)], row, strict=True)
    },
}


def plain(suite):
    return reference.Suite(suite.kem.name, suite.kdf, suite.aead)


@pytest.mark.parametrize("suite", DIGESTS, ids=name_of)
def test_each_suite_gives_its_known_digest(suite, device):
    """The reference seals the later messages of each context. Each round's lengths need new plans,
    so the suite itself takes every eighth."""
    read, digest, kem = hpke.byte_stream(), hashlib.shake_128(), suite.kem
    for i in range(32):
        key_seed = plain(suite).derive_seed(read(64))
        seed, info = from_bytes(read(kem.encapsulation_seed_bytes), device), read(7 * i)
        pk, sk = kem.keygen_from_seed(from_bytes(key_seed, device))
        shared_secret, enc = kem.encapsulate_from_seed(pk, seed)
        context = reference.Context(plain(suite), to_bytes(shared_secret), info)
        texts = [(read(n), read(11 * n)) for n in range(3 * i, 3 * i + 3)]
        sealed = [context.seal(text, aad, number) for number, (aad, text) in enumerate(texts)]
        secret = context.export(label := read(i), 1 + 9 * i)
        digest.update(b"".join([key_seed, to_bytes(pk), to_bytes(enc), *sealed, secret]))
        if i % 8 == int(DIGESTS[suite][0], 16) % 8:
            aad, text = texts[0]
            message = suite.seal_from_seed(pk, from_bytes(text, device), seed, info=info, aad=aad)
            assert to_bytes(message) == to_bytes(enc) + sealed[0]
            assert to_bytes(suite.receive_export(sk, enc, label, 1 + 9 * i, info=info)) == secret
    assert digest.hexdigest(8) == DIGESTS[suite]


@pytest.mark.parametrize("file", ["pq-04.json", "pq-2025-11.json"])
def test_official_vectors(file, device):
    kems = {0x40: "ML-KEM-512", 0x41: "ML-KEM-768", 0x42: "ML-KEM-1024", 0x647A: "X-Wing"}
    kdfs = dict(zip((1, 2, 3, 0x10, 0x11), KDFS, strict=True))
    published = json.loads(vectors("hpke", file).read_text())
    cases = [case for case in published if case["kem_id"] in kems and case["kdf_id"] in kdfs]

    def row(text):
        return from_bytes(bytes.fromhex(text), device)

    for case in cases:
        suite = Suite(kems[case["kem_id"]], kdfs[case["kdf_id"]], AEADS[case["aead_id"] - 1])
        pk, sk = suite.kem.keygen_from_seed(row(case["skRm"]))
        info, seed, first = bytes.fromhex(case["info"]), row(case["ikmE"]), case["encryptions"][0]
        message = suite.seal_from_seed(pk, row(first["pt"]), seed, info=info, aad=row(first["aad"]))
        assert to_bytes(message).hex() == case["enc"] + first["ct"]
        assert suite.open(sk, message, info=info, aad=row(first["aad"])).equal(row(first["pt"]))
        for export in case["exports"]:
            context, expected = row(export["exporter_context"]), row(export["exported_value"])
            secret, enc = suite.send_export_from_seed(pk, context, export["L"], seed, info=info)
            assert secret.equal(expected)
            assert suite.receive_export(sk, enc, context, export["L"], info=info).equal(expected)
    assert len(cases) == 5


@pytest.mark.parametrize("suite", [s for s in ALL if s.kem.name != "ML-KEM-512"], ids=name_of)
def test_both_directions_with_cryptography(suite, device):
    x, texts = exchange(suite.kem, 2, device=device), seeded((2,), 100, device)
    theirs, keys = peer_suite(suite), [peer_key(suite, seed) for seed in x.keygen_seed]
    ours = to_bytes(suite.seal(x.public_key, texts, info=b"app v1"))
    assert [
        theirs.decrypt(*each, info=b"app v1") for each in zip(ours, keys, strict=True)
    ] == to_bytes(texts)
    pairs = zip(to_bytes(texts), keys, strict=True)
    messages = [theirs.encrypt(text, key.public_key(), info=b"app v1") for text, key in pairs]
    assert suite.open(x.secret_key, from_bytes(messages, device), info=b"app v1").equal(texts)


@on_every_backend("aes_gcm_seal")
@both_suites
def test_rows_with_their_own_info_aad_and_length_match_the_reference(backend, suite):
    device = backend.device
    x, lengths = exchange(suite.kem, 2, device=device), torch.tensor([70, 3], device=device)
    text, info, aad = (seeded((2,), size, device) for size in (70, 131, 9))
    options = {"info": info, "aad": aad, "lengths": lengths}
    message = suite.seal_from_seed(x.public_key, text, x.seed, **options)
    secret, _ = suite.send_export_from_seed(x.public_key, aad, 77, x.seed, info=info)
    for i, length in enumerate(lengths.tolist()):
        enc, context = plain(suite).sender(*(to_bytes(t[i]) for t in (x.public_key, x.seed, info)))
        expected = enc + context.seal(to_bytes(text[i, :length]), to_bytes(aad[i]))
        assert to_bytes(message[i]) == expected + bytes(70 - length)
        assert to_bytes(secret[i]) == context.export(to_bytes(aad[i]), 77)
    text[1, 3:] = 0
    assert suite.open(x.secret_key, message, **options).equal(text)


@both_suites
def test_the_longest_info_context_and_export_match_the_reference(suite, device):
    x, string = exchange(suite.kem, device=device), to_bytes(seeded((), 65535))
    length = 65535 if suite.kdf.startswith("SHAKE") else 255 * 32
    secret, _ = suite.send_export_from_seed(x.public_key, string, length, x.seed, info=string)
    _, context = plain(suite).sender(to_bytes(x.public_key), to_bytes(x.seed), string)
    assert to_bytes(secret) == context.export(string, length)
