"""Good key files: official examples, another library, and every way to lay them out."""

import base64
import codecs
import subprocess
import sys

import numpy as np
import pytest
import torch
from cryptography.hazmat.primitives import serialization as s
from cryptography.hazmat.primitives.asymmetric import mlkem

import torchpqc
from native_build import ROOT
from torchpqc import from_bytes, keyfiles, to_bytes
from torchpqc._runtime.scratch import as_array
from torchpqc.keyfiles import _base64

from ..support.tools import vectors
from . import forge
from .forge import FORMS, LEVELS, key, pem, public_pem, secret_der, secret_pem

every_level = pytest.mark.parametrize("level", LEVELS)
every_form = pytest.mark.parametrize("form", FORMS)
every_encoding = pytest.mark.parametrize("encoding", ["pem", "der"])


def column(keys, field):
    return [getattr(one, field) for one in keys]


@every_level
@every_form
def test_the_lamps_examples_load_and_save_byte_for_byte(level, form):
    kem = torchpqc.kem(f"ML-KEM-{level}")
    secret = vectors("mlkem", "lamps", f"{kem.name}-{form}.priv")
    public = vectors("mlkem", "lamps", f"{kem.name}.pub")
    seed = from_bytes([bytes(range(64))])
    pk, sk = kem.keygen_from_seed(seed)
    keys = keyfiles.load_secret_keys(secret)
    assert keys.kem == kem
    assert torch.equal(keys.secret_key, sk)
    assert torch.equal(keyfiles.load_public_keys(str(public)).public_key, pk)
    fields = {field: getattr(keys, field) for field in FORMS[form]}
    assert keyfiles.dump_secret_keys(kem, **fields) == secret.read_bytes()
    assert keyfiles.dump_public_keys(kem, keys.public_key) == public.read_bytes()


@every_level
@every_form
@every_encoding
def test_many_keys_go_to_a_file_and_back(tmp_path, device, level, form, encoding):
    keys, name = [key(i, level) for i in range(3)], f"ML-KEM-{level}"
    secret, public = tmp_path / f"secret.{encoding}", tmp_path / f"public.{encoding}"
    fields = {field: from_bytes(column(keys, field), device) for field in FORMS[form]}
    keyfiles.save_secret_keys(secret, name, **fields)
    keyfiles.save_public_keys(public, name, from_bytes(column(keys, "public_key"), device))
    assert all(to_bytes(tensor) == column(keys, field) for field, tensor in fields.items())

    write_secret = secret_pem if encoding == "pem" else secret_der
    write_public = public_pem if encoding == "pem" else forge.public_der
    assert secret.read_bytes() == b"".join(write_secret(one, form) for one in keys)
    assert public.read_bytes() == b"".join(map(write_public, keys))

    loaded = keyfiles.load_secret_keys(secret, kem=name, device=device)
    kem, pk = keyfiles.load_public_keys(public, device=device)
    assert kem.name == loaded.kem.name == name
    assert to_bytes(pk) == to_bytes(loaded.public_key) == column(keys, "public_key")
    assert to_bytes(loaded.secret_key) == column(keys, "secret_key")
    tensors = [pk, loaded.public_key, loaded.secret_key]
    assert {tensor.device.type for tensor in tensors} == {device}
    if form == "expanded":
        assert loaded.seed is None
    else:
        assert to_bytes(loaded.seed) == column(keys, "seed")


def test_forms_mix_in_one_file():
    forms = ["expanded", "seed", "expanded", "both"]
    keys = keyfiles.load_secret_keys(b"".join(secret_pem(key(i), f) for i, f in enumerate(forms)))
    assert to_bytes(keys.secret_key) == [key(i).secret_key for i in range(4)]
    assert keys.seed is None
    assert repr(keys) == str(keys) == "SecretKeys(<4 of ML-KEM-768 on cpu>)"


def test_loaded_public_keys_have_no_secret_behind_them():
    pk = keyfiles.load_secret_keys(secret_pem(key(), "expanded")).public_key
    assert pk.untyped_storage().nbytes() == pk.numel()


def test_any_batch_shape_and_layout_is_saved_in_order(kem):
    seed = kem.keygen_seed((3, 2)).transpose(0, 1)
    for batch in (seed, seed[0, 0], seed[0, 0].expand(2, -1)):
        loaded = keyfiles.load_secret_keys(keyfiles.dump_secret_keys(kem, seed=batch))
        assert torch.equal(loaded.seed, batch.reshape(-1, 64))


def test_ten_thousand_keys_round_trip(kem):
    seed = kem.keygen_seed(10_000)
    assert torch.equal(
        keyfiles.load_secret_keys(keyfiles.dump_secret_keys(kem, seed=seed)).seed, seed
    )


def test_the_default_device_is_only_where_results_go(kem):
    sk = from_bytes(key().secret_key)
    with torch.device("meta"):
        data = keyfiles.dump_secret_keys(kem, secret_key=sk)
        assert keyfiles.load_secret_keys(data).secret_key.is_meta
        assert torch.equal(keyfiles.load_secret_keys(data, device="cpu").secret_key[0], sk)


@pytest.mark.parametrize("level", [768, 1024])
@every_encoding
def test_keys_go_both_ways_with_cryptography(level, encoding):
    theirs = getattr(mlkem, f"MLKEM{level}PrivateKey").generate()
    how = getattr(s.Encoding, encoding.upper())
    secret = theirs.private_bytes(how, s.PrivateFormat.PKCS8, s.NoEncryption())
    public = theirs.public_key().public_bytes(how, s.PublicFormat.SubjectPublicKeyInfo)
    kem, pk = keyfiles.load_public_keys(public)
    ss, ct = kem.encapsulate(pk[0])
    assert theirs.decapsulate(to_bytes(ct)) == to_bytes(ss)
    assert torch.equal(kem.decapsulate(keyfiles.load_secret_keys(secret).secret_key[0], ct), ss)

    pk, sk = kem.keygen_from_seed(seed := kem.keygen_seed())
    public = keyfiles.dump_public_keys(kem, pk, encoding=encoding)
    secret = keyfiles.dump_secret_keys(kem, seed=seed, encoding=encoding)
    ss, ct = getattr(s, f"load_{encoding}_public_key")(public).encapsulate()
    assert getattr(s, f"load_{encoding}_private_key")(secret, None).decapsulate(ct) == ss
    assert to_bytes(kem.decapsulate(sk, from_bytes(ct))) == ss


def utf16(mark, codec):
    return lambda *blocks: b"".join(
        mark + ("é€😀\n" + block.decode()).replace("\n", "\r\n").encode(codec) for block in blocks
    )


CERTIFICATE = pem(b"any bytes", "CERTIFICATE")
UNTIDY = {
    "crlf": lambda a, b: (a + b).replace(b"\n", b"\r\n"),
    "cr": lambda a, b: (a + b).replace(b"\n", b"\r"),
    "boms": lambda a, b: codecs.BOM_UTF8 + a + codecs.BOM_UTF8 + b,
    "utf-16": lambda a, b: a.decode().encode("utf-16") + b.decode().encode("utf-16"),
    "utf-16-le": utf16(codecs.BOM_UTF16_LE, "utf-16-le"),
    "utf-16-be": utf16(codecs.BOM_UTF16_BE, "utf-16-be"),
    "blank lines": lambda a, b: b"\n" + (a + b).replace(b"\n", b"\n\n"),
    "indented": lambda a, b: b"  " + (a + b).replace(b"\n", b" \n\t  "),
    "one line": lambda a, b: (a + b).replace(b"\n", b""),
    "text": lambda a, b: b"0 Bag Attributes \xe9\n" + a + b"-------\nnext:\n" + b + b"bye",
    "prose": lambda a, b: b"Keys start with -----BEGIN PRIVATE KEY----- like so\n" + a + b,
    "commented out": lambda a, b: a + b"# " + a.replace(b"\n", b"\n# ") + b"\n" + b,
    "certificates": lambda a, b: CERTIFICATE + a + CERTIFICATE + b + CERTIFICATE,
    "own public keys": lambda a, b: public_pem(key(1)) + a + b + public_pem(key(0)),
    "bytearray": lambda a, b: bytearray(a + b),
    "strided view": lambda a, b: memoryview((a + b)[::-1])[::-1],
}


@pytest.mark.parametrize("layout", UNTIDY)
def test_untidy_files_read_like_clean_ones(layout):
    data = UNTIDY[layout](secret_pem(key(0)), secret_pem(key(1), "both"))
    before = bytes(data)
    assert to_bytes(keyfiles.load_secret_keys(data).seed) == [key(0).seed, key(1).seed]
    assert data == before


@pytest.mark.parametrize("width", [1, 63, 76, 10_000])
def test_pem_lines_of_any_length_load(width):
    data = pem(secret_der(key(), "both"), width=width)
    assert to_bytes(keyfiles.load_secret_keys(data).seed) == [key().seed]


@every_form
@pytest.mark.parametrize(
    ("version", "attributes", "public"), [(0, 1, 0), (1, 0, 0), (1, 0, 1), (1, 1, 1)]
)
def test_keys_with_attributes_or_of_version_2_load(form, version, attributes, public):
    tail = forge.ATTRIBUTES * attributes + forge.attached(key()) * public
    keys = keyfiles.load_secret_keys(secret_der(key(), form, version=version, tail=tail))
    assert to_bytes(keys.secret_key) == [key().secret_key]


def test_der_that_contains_pem_is_der():
    seed = b"\n-----BEGIN PRIVATE KEY-----\n".ljust(64)
    assert to_bytes(keyfiles.load_secret_keys(secret_der(key()._replace(seed=seed))).seed) == [seed]


def test_base64_is_the_standard_one():
    for size in (1, 2, 3, 766, 767, 768):
        data = (bytes(range(256)) * 3)[:size]
        text = np.empty(_base64.encoded_size(size), np.uint8)
        _base64.encode(as_array(data), text)
        assert text.tobytes() == base64.b64encode(data)
        back = np.empty(len(text) // 4 * 3, np.uint8)
        assert _base64.decode(as_array(text.tobytes().rstrip(b"=")), back)
        assert back[:size].tobytes() == data
    alphabet = {base64.b64encode(bytes([4 * value]))[0] for value in range(64)}
    out = np.empty(3, np.uint8)
    assert {c for c in range(256) if _base64.decode(as_array(bytes([c] * 4)), out)} == alphabet


def test_importing_leaves_pyasn1_alone():
    code = "import sys, torchpqc.keyfiles; print('pyasn1' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True) == "False\n"


def test_every_public_name_is_documented():
    page = (ROOT / "docs/keys.md").read_text()
    assert [name for name in keyfiles.__all__ if f"`{name}(" not in page] == []
