"""Bad key files, and bad requests for one, give errors that name the cause and its position."""

import io
import os
import re
import threading
from contextlib import suppress

import pytest
import torch
from cryptography.hazmat.primitives import serialization as s
from cryptography.hazmat.primitives.asymmetric import ec, mlkem, rsa, x25519
from cryptography.hazmat.primitives.serialization import pkcs12
from hypothesis import given, settings
from hypothesis import strategies as st

import torchpqc
from torchpqc import InvalidInputError, age, from_bytes, keyfiles, reference, to_bytes
from torchpqc.keyfiles import _read, load_public_keys, load_secret_keys
from torchpqc.keyfiles._format import MAX_BLOCKS, MAX_FILE_BYTES

from . import forge
from .forge import FORMS, flipped, key, pem, public_pem, refusal, secret_der, secret_pem

GOOD, KEY = secret_pem(key(0)), key(1)
SECOND = secret_pem(KEY)
CURVE = ec.derive_private_key(7, ec.SECP256R1())
ML_KEM = mlkem.MLKEM768PrivateKey.from_seed_bytes(KEY.seed)
X25519 = x25519.X25519PrivateKey.from_private_bytes(KEY.seed[:32])
UNREDUCED = b"\xff\xff" + KEY.public_key[2:]


def exported(private, form="PKCS8", encoding="PEM", password=None):
    cipher = s.BestAvailableEncryption(password) if password else s.NoEncryption()
    return private.private_bytes(
        getattr(s.Encoding, encoding), getattr(s.PrivateFormat, form), cipher
    )


def damaged(at):
    return KEY._replace(secret_key=flipped(KEY.secret_key, at))


def around_unreduced():
    sk = KEY.secret_key[:1152] + UNREDUCED + reference.sha3_256(UNREDUCED) + KEY.seed[32:]
    return KEY._replace(secret_key=sk)


BAD_BLOCKS = {
    "got X25519 .OID 1.3.101.110": exported(X25519),
    "got EC ": exported(CURVE),
    "got EC PRIVATE KEY": exported(CURVE, "TraditionalOpenSSL"),
    "unknown one .OID 2.16.840.1.101.3.4.4.130": pem(
        forge.tlv(0x30, b"\2\1\0\x30\x0c\6\x0a\x60\x86\x48\1\x65\3\4\4\x81\2\4\0")
    ),
    "mixed parameter sets: it is ML-KEM-512, and block 1": secret_pem(key(1, 512)),
    "is encrypted": exported(ML_KEM, password=b"x"),
    "encrypted. Decrypt": exported(CURVE, "TraditionalOpenSSL", password=b"x"),
    "the key is encrypted": pem(exported(ML_KEM, encoding="DER", password=b"x")),
    "truncated: it has no whole END": SECOND[:100],
    "no whole END line": SECOND[:100] + b"\n" + GOOD,
    "BEGIN line is truncated": SECOND[:15],
    "precedes this END": SECOND[1:],
    "different labels": SECOND.replace(b"END PRIVATE", b"END PUBLIC"),
    "truncated: its DER ends early": pem(secret_der(KEY)[:-3]),
    "groups of four": SECOND[:70] + SECOND[71:],
    "not base64": SECOND[:70] + b"*" + SECOND[71:],
    "a character that": SECOND[:70] + b"=" + SECOND[71:],
    "too short for a key": pem(b""),
    "more bytes follow": pem(secret_der(KEY) + b"\0"),
    "does not start as a DER SEQUENCE": pem(KEY.seed),
    "neither SubjectPublicKeyInfo nor PKCS#8": secret_pem(KEY, tail=forge.tlv(4, KEY.seed)),
    "too large": secret_pem(KEY, tail=forge.tlv(0xA0, bytes(17_000))),
    "none of the seed, expanded and combined forms": secret_pem(KEY, "bare"),
    "seed of 64 bytes for ML-KEM-768, got 63": secret_pem(KEY._replace(seed=KEY.seed[1:])),
    "secret key of 2400 bytes.*got 1632": secret_pem(key(1, 512)._replace(level=768), "both"),
    "version is wrong": secret_pem(KEY, version=2),
    "v2 if it has a public key": secret_pem(KEY, tail=forge.attached(KEY)),
    "labelled PRIVATE KEY, but holds a PUBLIC KEY": pem(forge.public_der(KEY)),
    "expected a secret key, got a public key": public_pem(KEY),
}
BAD_KEYS = {
    "seed disagrees": secret_pem(damaged(-1), "both"),  # Only z differs.
    "disagrees with the expanded key": secret_pem(damaged(0), "both"),
    "does not match the stored hash": secret_pem(damaged(-33), "expanded"),
    "trial exchange": secret_pem(damaged(0), "expanded"),
    "not below 3329": secret_pem(around_unreduced(), "expanded"),
    "attached public key": secret_pem(KEY, version=1, tail=forge.attached(key(0))),
}


@pytest.mark.parametrize("cause", BAD_BLOCKS | BAD_KEYS)
def test_a_bad_block_is_named_with_its_cause(cause):
    data = GOOD + (BAD_BLOCKS | BAD_KEYS)[cause]
    error = refusal(load_secret_keys, data, rf"^source: block 2 \(line [58]\): .*{cause}")
    assert getattr(error, "rows", None) == ([1] if cause in BAD_KEYS else None)


@pytest.mark.parametrize("ending", [b"\n", b"\r\n", b"\r"])
def test_positions_count_every_block_and_line_and_rows_only_keys(tmp_path, ending):
    bad = BAD_KEYS["seed disagrees"]
    data = b"text\n" + pem(b"x", "CERTIFICATE") + GOOD + bad + GOOD + bad
    (path := tmp_path / "k.pem").write_bytes(data.replace(b"\n", ending))
    error = refusal(load_secret_keys, path, r"k.pem: block 3 \(line 9\) \(and 1 more\): the seed")
    assert isinstance(error, InvalidInputError)
    assert error.rows == [1, 3]


def test_an_error_in_der_gives_the_offset_of_its_block():
    first = secret_der(key(0))
    for cause, second in [
        ("truncated", secret_der(KEY)[:-1]),
        ("stray byte", b"\n"),
        ("encrypted", exported(ML_KEM, encoding="DER", password=b"x")),
        ("too large", b"\x30\x84\xff\xff\xff\xff"),
    ]:
        refusal(load_secret_keys, first + second, rf"block 2 \(byte 86\): .*{cause}")


def test_a_file_cut_inside_a_block_never_loads():
    for size in range(len("-----B"), len(SECOND) - 1):
        refusal(load_secret_keys, GOOD + SECOND[:size], "block 2.*truncated")
    for size in range(3, 86):
        refusal(load_secret_keys, secret_der(KEY)[:size], "block 1.*truncated")


def test_a_bad_public_key_is_named_with_its_cause():
    foreign = X25519.public_key().public_bytes(s.Encoding.PEM, s.PublicFormat.SubjectPublicKeyInfo)
    for cause, block in {
        "got X25519": foreign,
        "not below 3329": public_pem(KEY._replace(public_key=UNREDUCED)),
        "of 1184 bytes.*got 800": public_pem(key(1, 512)._replace(level=768)),
        "has parameters": pem(forge.public_der(KEY, b"\5\0"), "PUBLIC KEY"),
        "expected a public key, got a secret key": SECOND,
        "labelled PUBLIC KEY, but holds a PRIVATE KEY": pem(secret_der(KEY), "PUBLIC KEY"),
    }.items():
        refusal(load_public_keys, public_pem(key(0)) + block, f"block 2.*{cause}")


def test_a_file_without_the_keys_asked_for_says_what_it_holds():
    refusal(load_secret_keys, b"", "no key found: it is empty")
    refusal(load_secret_keys, KEY.seed, "no key found.*no key in DER")
    refusal(load_public_keys, pem(b"x", "X509 CRL"), "no key found.*X509 CRL")
    refusal(load_secret_keys, forge.public_der(KEY), "block 1.*got a public key")
    refusal(load_public_keys, secret_der(KEY), "block 1.*got a secret key")
    refusal(load_secret_keys, GOOD, "expected ML-KEM-512, got ML-KEM-768", kem="mlkem512")


def test_wrong_arguments_to_load_are_refused_with_a_hint(tmp_path):
    refusal(load_secret_keys, GOOD.decode(), r"text\.encode")
    refusal(load_secret_keys, GOOD, "Kyber768.*safetensors", kem="Kyber768")
    refusal(load_secret_keys, GOOD, "device: expected cpu or cuda", device="mps")
    with pytest.raises(TypeError, match=r"got BytesIO.*read\(\)"):
        load_secret_keys(io.BytesIO(GOOD))
    with pytest.raises(FileNotFoundError, match="absent"):
        load_secret_keys(tmp_path / "absent")


def test_the_size_limit_is_exact_and_a_larger_file_is_not_read(tmp_path, monkeypatch):
    (path := tmp_path / "huge").write_bytes(GOOD)
    os.truncate(path, 1 << 36)
    refusal(load_secret_keys, path, "too large.*64 MiB")
    refusal(load_secret_keys, bytes(MAX_FILE_BYTES + 1), "too large.*64 MiB")
    monkeypatch.setattr(_read, "MAX_FILE_BYTES", 100_000)
    os.truncate(path, 100_000)
    assert to_bytes(load_secret_keys(path).seed) == [key(0).seed]
    os.truncate(path, 100_001)
    refusal(load_secret_keys, path, "too large")


def through_a_pipe(path, chunks):
    def feed():
        with suppress(BrokenPipeError), open(path, "wb") as pipe:
            pipe.writelines(chunks)

    os.mkfifo(path)
    threading.Thread(target=feed, daemon=True).start()
    return path


def test_a_pipe_loads_and_an_endless_one_is_refused(tmp_path):
    finite = through_a_pipe(tmp_path / "finite", [GOOD, b"\n" * 300_000, SECOND])
    assert to_bytes(load_secret_keys(finite).seed) == [key(0).seed, KEY.seed]
    endless = through_a_pipe(tmp_path / "endless", iter(lambda: bytes(1 << 20), None))
    refusal(load_secret_keys, endless, "too large")


def test_a_file_with_too_many_blocks_is_refused():
    data = GOOD + pem(b"", "X") * MAX_BLOCKS
    refusal(load_secret_keys, data, "block 100001.*too many blocks.*100,000")


@pytest.mark.parametrize("unit", [b"-", b" ", b"\n ", b"\n-----", b"x-----BEGIN A", b"A"])
def test_megabytes_of_near_misses_are_refused_quickly(unit):
    """A search that took quadratic time would not finish."""
    filler = unit * (2_000_000 // len(unit))
    refusal(load_secret_keys, filler, "no key found")
    refusal(load_secret_keys, SECOND[:28] + filler + SECOND[-27:], "block 1")


EDITS = st.lists(
    st.tuples(st.integers(0, 40) | st.integers(0, 4000), st.integers(0, 3), st.binary(max_size=3)),
    min_size=1,
    max_size=3,
)


@settings(max_examples=500)
@given(
    form=st.sampled_from([*FORMS, "public", "v2"]),
    layer=st.sampled_from(["der", "der in pem", "pem"]),
    edits=EDITS,
)
def test_fuzzed_files_load_as_valid_keys_or_fail_clearly(form, layer, edits):
    def edited(data):
        for at, cut, new in edits:
            data = data[: at % len(data)] + new + data[at % len(data) + cut :]
        return data

    if form == "public":
        load, label, der = load_public_keys, "PUBLIC KEY", forge.public_der(KEY)
    else:
        v2 = {"version": 1, "tail": forge.ATTRIBUTES + forge.attached(KEY)}
        load, label = load_secret_keys, "PRIVATE KEY"
        der = secret_der(KEY, **v2) if form == "v2" else secret_der(KEY, form)
    data = {
        "der": edited(der),
        "der in pem": pem(edited(der), label),
        "pem": edited(pem(der, label)),
    }
    try:
        keys = load(data[layer])
    except ValueError as error:
        forge.require_discreet(error)
        message = str(error)
    else:
        assert keys.kem.check_public_key(keys.public_key).tolist() == [True]
        assert form in ("seed", "public") or to_bytes(keys.public_key) == [KEY.public_key]
        return
    assert re.match(r"source: (block \d \((line|byte) \d+\)|no key found): \w", message)


def test_saving_refuses_what_loading_would(tmp_path, kem):
    seed, pk, sk = (from_bytes([one, two]) for one, two in zip(key(0)[1:], KEY[1:], strict=True))

    def second_is(bad):
        return from_bytes([key(0).secret_key, bad.secret_key])

    def save(fields):
        function = (
            keyfiles.save_public_keys if "public_key" in fields else keyfiles.save_secret_keys
        )
        function(tmp_path / "keys", kem, **fields)

    for cause, fields in {
        "row 1.*not below 3329": {"public_key": from_bytes([KEY.public_key, UNREDUCED])},
        "row 1.*stored hash": {"secret_key": second_is(damaged(-33))},
        "row 1.*trial exchange": {"secret_key": second_is(damaged(0))},
        "row 1.*seed disagrees": {"seed": seed, "secret_key": second_is(damaged(-1))},
        "batch shape of the seeds": {"seed": seed[0], "secret_key": sk},
        "size of a secret key": {"public_key": sk},
        "size of a public key": {"secret_key": pk},
        "^seed: expected shape": {"seed": sk},
        "empty batch": {"seed": seed[:0]},
        "meta tensor": {"seed": seed.to("meta")},
        "at most 100,000 such keys.*safetensors": {"seed": seed[0].expand(100_001, -1)},
        "at most 20,062 such keys.*64 MiB": {"secret_key": sk[0].expand(20_063, -1)},
        "expected 'pem' or 'der'": {"seed": seed, "encoding": "raw"},
    }.items():
        refusal(save, fields, cause)
    for cause, fields in {
        "got neither": {},
        "from_bytes": {"seed": KEY.seed},
        "dtype uint8": {"seed": seed.to(torch.int32)},
        "True or False": {"seed": seed, "overwrite": "no"},
    }.items():
        with pytest.raises(TypeError, match=cause):
            save(fields)
    with pytest.raises(TypeError, match=r"path: expected.*got KEM"):
        keyfiles.save_public_keys(kem, tmp_path / "keys", pk)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", ["Kyber768", "Saber"])
def test_other_schemes_are_sent_to_safetensors(name):
    pk, _ = torchpqc.kem(name).keygen()
    with pytest.raises(ValueError, match=f"got {name}.*safetensors"):
        keyfiles.dump_public_keys(name, pk)


@pytest.mark.parametrize(
    "text", [KEY.seed.hex(), "".join(SECOND.decode().split("\n")[1:-2])], ids=len
)
def test_an_encoded_key_in_place_of_a_path_is_not_shown(text):
    with pytest.raises(OSError, match="base64 or hex") as caught:
        load_secret_keys(text)
    assert text[40:60] not in f"{caught.value!r} {caught.value} {caught.value.__context__}"


def test_the_lines_around_a_message_are_text():
    wrapped = b"-----BEGIN FORWARDED MESSAGE-----\n" + GOOD + b"-----END OF MESSAGE-----\n"
    assert len(load_secret_keys(wrapped).secret_key) == 1


@pytest.mark.parametrize("wide", ["utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_mixed_encodings_never_lose_a_key(wide):
    second = SECOND.decode().encode(wide)
    for data in (GOOD + second, second + GOOD):
        refusal(load_secret_keys, data, "mixes encodings.*as UTF-8")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (GOOD.replace(b"\n", b"\\n"), "backslashes.*Unescape"),
        (b'"' + GOOD.strip() + b'"', "quote stands before BEGIN"),
        (b'"' + GOOD.replace(b"\n", b"\\n") + b'"', "quote stands before BEGIN"),
        (GOOD.decode().encode("utf-16-le"), "UTF-16 with no byte order mark"),
        (secret_pem(KEY, "bare"), "older than RFC 9935, `openssl pkey`"),
        (pem(b"x", "CERTIFICATE"), "openssl x509 -pubkey"),
        (
            forge.tlv(0x30, forge.tlv(0x30, bytes(300)) + bytes.fromhex("300506032b657003020001")),
            "is a certificate.*openssl x509 -pubkey",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_sound_key_in_another_wrapping_is_called_what_it_is(data, cause):
    refusal(load_secret_keys, data, cause)


def test_a_sound_file_of_another_kind_is_called_what_it_is():
    saved, old = io.BytesIO(), rsa.generate_private_key(65537, 1024)
    torch.save({}, saved)
    data = forge.tlv(6, bytes.fromhex("2a864886f70d010701")) + forge.tlv(0xA0, forge.tlv(4, b"x"))
    for cause, contents in [
        ("integers of RSA", exported(old, "TraditionalOpenSSL", "DER")),
        ("integers of RSA", old.public_key().public_bytes(s.Encoding.DER, s.PublicFormat.PKCS1)),
        ("EC in the form of SEC 1", exported(CURVE, "TraditionalOpenSSL", "DER")),
        (
            "PKCS#12",
            pkcs12.serialize_key_and_certificates(b"", CURVE, None, None, s.NoEncryption()),
        ),
        ("PKCS#7", forge.tlv(0x30, data)),
        ("as BER does", b"\x30\x80" + data + b"\0\0"),
        ("SSH key", CURVE.public_key().public_bytes(s.Encoding.OpenSSH, s.PublicFormat.OpenSSH)),
        ("a key of age", torchpqc.age.Identity.generate().reveal().encode()),
        ("encrypted with age", b"age-encryption.org/v1\n-> X25519 "),
        ("safetensors file", b"\x08" + bytes(7) + b"{}      "),
        ("torch.save", saved.getvalue()),
        ("JWK", b'{\n  "kty": "AKP"\n}'),
        ("is text.*Decode hex or base64", KEY.seed[:32].hex().encode()),
        ("it is empty", b"\r\n"),
    ]:
        error = refusal(load_secret_keys, contents, cause)
        assert not re.search("damaged|from_bytes", str(error))


def test_key_text_in_place_of_a_path_is_never_shown():
    body = GOOD.decode().split("\n")[1:-2]
    url_safe = "".join(body).replace("+", "-").replace("/", "_")
    for text in ("\\n".join(body), f'"{"".join(body)}"', url_safe, KEY.seed.hex(":")):
        with pytest.raises(OSError, match="name is not shown") as caught:
            load_secret_keys(text)
        assert text[-20:] not in f"{caught.value} {caught.value.__context__}"


@pytest.mark.parametrize("form", ["PEM", "identity", "base64", "base64 that ends in a slash"])
def test_no_writer_shows_a_key_in_place_of_its_path_or_names_a_file_so(form, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    identity, body = age.Identity.generate(), "".join(GOOD.decode().split("\n")[1:-2])
    text = {"PEM": GOOD.decode().replace("/", "+"), "identity": identity.reveal()}.get(form)
    text = text or f"{body}/{body}{'/' * ('slash' in form)}"
    for write in (
        identity.save,
        lambda path: keyfiles.save_public_keys(path, "ML-KEM-768", from_bytes(KEY.public_key)),
        lambda path: age.save_file({}, path, [identity.recipient]),
    ):
        with pytest.raises((ValueError, OSError), match="path: ") as caught:
            write(text)
        assert text[40:60] not in f"{caught.value!r} {caught.value}"
    assert list(tmp_path.iterdir()) == []


def test_a_folder_is_no_name_for_a_key_file(tmp_path):
    with pytest.raises(ValueError, match="path: expected the name of a file, got the folder"):
        keyfiles.save_public_keys(f"{tmp_path}/new/", "ML-KEM-768", from_bytes(KEY.public_key))
    assert not any(tmp_path.iterdir())
