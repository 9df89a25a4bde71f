"""X25519MLKEM768 and X-Wing: their known answers, their peers, and what tells them apart."""

import json
import re

import pytest
import torch
from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric import mlkem, x25519
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

import torchpqc
from torchpqc import InvalidInputError, from_bytes, reference, to_bytes
from torchpqc.families import hybrid

from ..support.curve import LOW_ORDER, digest, encoded, stream
from ..support.schemes import exchange
from ..support.tools import vectors

TLS, X_WING = map(torchpqc.kem, ("X25519MLKEM768", "X-Wing"))
both = pytest.mark.parametrize("kem", [TLS.name, X_WING.name], indirect=True)

# After 100 and 10,000 rounds. Go's primitives give them, and libsodium's X-Wing gives its two.
DIGESTS = {
    TLS.name: (
        "fb903167abb982020d534ea709933fdf9737b1c191403acb7bc2f86a9316a3fa",
        "4f2af6a2837dbfcc13cc1962fe5190ce1cc61fba2d0f650c7b4ade38af790315",
    ),
    X_WING.name: (
        "b037b78614e95b89f6f2f494fe716c838b216615afb5b83ee924285e0b8b70e0",
        "a543ab9e86f78199bcf6c25291a1b5e70aa7a225e225faf5b571f9a78bd6eb78",
    ),
}


@both
@pytest.mark.parametrize("rounds", [100, 10_000])
def test_seeded_exchanges_give_the_known_digests(kem, device, rounds):
    sizes = kem.keygen_seed_bytes, kem.encapsulation_seed_bytes, kem.ciphertext_bytes
    keygen_seed, seed, junk = stream(rounds, *sizes, device=device)
    pk, sk = kem.keygen_from_seed(keygen_seed)
    ss, ct = kem.encapsulate_from_seed(pk, seed)
    assert digest(pk, ct, ss, kem.decapsulate(sk, junk)) == DIGESTS[kem.name][rounds > 100]
    assert torch.equal(kem.decapsulate(sk, ct), ss)


def test_x_wing_gives_the_three_secrets_of_its_draft(device):
    sk, seed = stream(3, 32, 64, device=device)
    ss, _ = X_WING.encapsulate_from_seed(X_WING.keygen_from_seed(sk).public_key, seed)
    assert [row.hex() for row in to_bytes(ss)] == [
        "d2df0522128f09dd8e2c92b1e905c793d8f57a54c3da25861f10bf4ca613e384",
        "f2e86241c64d60f6649fbc6c5b7d17180b780a3f34355e64a85749949c45f150",
        "953f7f4e8c5b5049bdc771d1dffada0dd961477d1a2ae0988baa7ea6898d893f",
    ]


@pytest.mark.parametrize(
    ("file", "section", "names"),
    [
        ("xwing.json", None, ("seed", "eseed", "pk", "ss", "ct")),
        (
            "concrete.json",
            "mlkem768_x25519",
            ("seed", "randomness", "encapsulation_key", "shared_secret", "ciphertext"),
        ),
    ],
)
def test_official_vectors(device, file, section, names):
    cases = json.loads(vectors("hybrid", file).read_text())
    cases = cases[section] if section else cases
    sk, seed, pk, ss, ct = (from_bytes([bytes.fromhex(c[n]) for c in cases], device) for n in names)
    results = (*X_WING.keygen_from_seed(sk), *X_WING.encapsulate_from_seed(pk, seed))
    assert all(map(torch.equal, (*results, X_WING.decapsulate(sk, ct)), (pk, sk, ss, ct, ss)))


def their_public_keys(pk):
    return (
        mlkem.MLKEM768PublicKey.from_public_bytes(pk[:-32]),
        x25519.X25519PublicKey.from_public_bytes(pk[-32:]),
    )


def their_key_pair():
    keys = mlkem.MLKEM768PrivateKey.generate(), x25519.X25519PrivateKey.generate()
    return b"".join(key.public_key().public_bytes_raw() for key in keys), keys


def test_the_tls_group_exchanges_with_cryptography_both_ways(device):
    share, (lattice, curve) = their_key_pair()
    ss, ct = map(to_bytes, TLS.encapsulate(from_bytes(share, device)))
    point = x25519.X25519PublicKey.from_public_bytes(ct[-32:])
    assert ss == lattice.decapsulate(ct[:-32]) + curve.exchange(point)

    pk, sk = TLS.keygen(device=device)
    ours = their_public_keys(to_bytes(pk))
    secret, ciphertext = ours[0].encapsulate()
    reply = from_bytes(ciphertext + curve.public_key().public_bytes_raw(), device)
    assert to_bytes(TLS.decapsulate(sk, reply)) == secret + curve.exchange(ours[1])


def hpke_cipher(secret):
    """The key and the nonce of HPKE's base mode, with X-Wing, SHAKE256 and ChaCha20-Poly1305."""
    inputs = bytes([0, 0, 0, 32]) + secret + b"HPKE-v1HPKE" + bytes.fromhex("647a00110003")
    label = b"\0\6secret" + (32 + 12 + 64).to_bytes(2, "big")
    derived = reference.shake256(inputs, label, bytes(5), length=44)
    return ChaCha20Poly1305(derived[:32]), derived[32:]


def test_x_wing_exchanges_with_cryptography_both_ways(device):
    """It offers X-Wing only inside HPKE, so a message shows that the secrets agree."""
    suite = hpke.Suite(hpke.KEM.MLKEM768_X25519, hpke.KDF.SHAKE256, hpke.AEAD.CHACHA20_POLY1305)
    share, keys = their_key_pair()
    ss, ct = map(to_bytes, X_WING.encapsulate(from_bytes(share, device)))
    cipher, nonce = hpke_cipher(ss)
    sealed = ct + cipher.encrypt(nonce, b"to them", None)
    assert suite.decrypt(sealed, hpke.MLKEM768X25519PrivateKey(*keys)) == b"to them"

    pk, sk = X_WING.keygen(device=device)
    sealed = suite.encrypt(b"to us", hpke.MLKEM768X25519PublicKey(*their_public_keys(to_bytes(pk))))
    cipher, nonce = hpke_cipher(to_bytes(X_WING.decapsulate(sk, from_bytes(sealed[:1120], device))))
    assert cipher.decrypt(nonce, sealed[1120:], None) == b"to us"


@both
@pytest.mark.parametrize("field", ["public_key", "ciphertext"])
def test_each_point_of_low_order_fails_its_own_row(kem, device, field):
    x, oracle = exchange(kem, 2 * len(LOW_ORDER), device=device), reference.kem(kem.name)
    getattr(x, field)[1::2, -32:] = encoded(LOW_ORDER, device)

    def secrets(**options):
        if field == "public_key":
            return kem.encapsulate_from_seed(x.public_key, x.seed, **options).shared_secret
        return kem.decapsulate(x.secret_key, x.ciphertext, **options)

    with pytest.raises(InvalidInputError, match=r"\(its X25519 point has low order\)") as caught:
        secrets()
    assert (caught.value.argument, caught.value.rows) == (field, [*range(1, len(x.seed), 2)])
    assert torch.equal(secrets(check=False)[::2], x.shared_secret[::2])
    assert not any(map(getattr(oracle, f"check_{field}"), to_bytes(getattr(x, field)[1::2])))


@both
def test_only_x_wing_hashes_the_top_bit_of_the_ciphertext(kem, device):
    x = exchange(kem, device=device)
    x.ciphertext[-1] ^= 0x80
    assert torch.equal(kem.decapsulate(x.secret_key, x.ciphertext), x.shared_secret) == (kem == TLS)


def test_x_wing_has_another_name():
    assert torchpqc.kem("MLKEM768-X25519") == torchpqc.kem("mlkem768x25519") == X_WING != TLS
    assert reference.kem("MLKEM768-X25519") is reference.kem("X-Wing")


@pytest.mark.parametrize(
    "name",
    [
        "X25519Kyber768Draft00",
        "SecP256r1MLKEM768",
        "SecP384r1MLKEM1024",
        "MLKEM768-P256",
        "MLKEM1024-P384",
        "mlkem768x25519-sha256",
        "ML-KEM-1024+X448",
        "ML-KEM-768-hybrid",
        "ML-KEM-768+RSA2048",
        "mlkem768nistp256-sha256",
        "curveSM2MLKEM768",
        "MLKEM768-X2551",
        "X25519MLKEM1024",
        "X-Wing2",
        "ML-KEM-P256",
        "ML-KEM+X448",
        "ML-KEM-768+DH",
        "ML-KEM-768-EC",
        "ECMLKEM768",
        "ML KEM 768 P256",
        "Kyber-X448",
        "p256-mlkem",
        "p384_frodo976aes",
    ],
)
def test_an_unknown_hybrid_is_never_taken_for_plain_ml_kem(name):
    with pytest.raises(
        ValueError, match="only inside a protocol that hashes both shares"
    ) as caught:
        torchpqc.kem(name)
    assert not re.search("ML-KEM|Kyber|Frodo", str(caught.value).partition(f"{name!r}")[2])


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("id-alg-ml-kem-768", "ML-KEM-768"),
        ("Kyber768-round3", "Kyber768"),
    ],
)
def test_another_spelling_of_a_plain_scheme_is_not_taken_for_a_hybrid(name, meant):
    with pytest.raises(ValueError, match=f"Did you mean {meant}"):
        torchpqc.kem(name)


def test_no_typo_in_a_plain_name_is_taken_for_a_hybrid():
    plain = [name for name in torchpqc.schemes() if not name.startswith("X")]
    typos = (name[:i] + name[i + 1 :] for name in plain for i in range(len(name)))
    assert not [name for name in typos if hybrid.advice(name.lower().replace("-", ""))]


def test_mixing_up_the_two_or_their_parts_is_explained():
    tls, x_wing, plain = (exchange(kem) for kem in (TLS, X_WING, torchpqc.kem("ML-KEM-768")))
    for message, call in [
        (
            "belongs to X-Wing.*different secrets",
            lambda: TLS.decapsulate(x_wing.secret_key, tls.ciphertext),
        ),
        (
            "belongs to X25519MLKEM768.*different secrets",
            lambda: X_WING.decapsulate(tls.secret_key, tls.ciphertext),
        ),
        ("belongs to X-Wing.*different secrets", lambda: TLS.keygen_from_seed(x_wing.keygen_seed)),
        ("point without.*swapped.$", lambda: X_WING.encapsulate(x_wing.public_key[-32:])),
        (
            "it expands to$",
            lambda: X_WING.decapsulate(tls.keygen_seed, tls.ciphertext),
        ),
        (
            "it expands to. It is also its size in hex",
            lambda: X_WING.decapsulate(plain.keygen_seed, tls.ciphertext),
        ),
        ("m and then X25519's", lambda: TLS.encapsulate_from_seed(tls.public_key, plain.seed)),
        ("ML-KEM-768's part alone", lambda: X_WING.encapsulate(plain.public_key)),
        (
            "X25519MLKEM768 or X-Wing.*different secrets",
            lambda: torchpqc.kem("ML-KEM-768").encapsulate(tls.public_key),
        ),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
