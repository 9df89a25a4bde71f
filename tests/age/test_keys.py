"""Identities and recipients, as text and in files."""

import copy
import hashlib
import json
import pickle
import stat
import traceback
from pathlib import Path

import pytest
import torch

from torchpqc import age
from torchpqc._runtime.scratch import Scratch
from torchpqc.age import _bech32

from ..support.age import CLASSICAL, ME, OTHER, SECRET
from ..support.tools import vectors

DATA = torch.zeros(3, dtype=torch.uint8)


def test_the_example_identity_of_the_specification_has_its_recipient():
    digest = "a091dd7e0ee9d62b75173dcc98441a0424baa941e66a8776e570a4ae60ff61ea"
    assert hashlib.sha256(ME.recipient.encode()).hexdigest() == digest
    assert ME.reveal() == SECRET


def test_official_identities_give_their_recipients():
    for case in json.loads(vectors("age", "keys.json").read_text()):
        identity = age.Identity.parse(case["identity"])
        assert (identity.reveal(), identity.recipient) == (case["identity"], case["recipient"])


def test_a_new_identity_is_saved_for_its_owner_alone_and_never_over_another(tmp_path):
    first, second, path = age.Identity.generate(), age.Identity.generate(), tmp_path / "key.txt"
    assert first.recipient != second.recipient
    first.save(path)
    with pytest.raises(FileExistsError, match="overwrite=True"):
        second.save(path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert path.read_text() == f"# public key: {first.recipient}\n{first.reveal()}\n"
    second.save(str(path), overwrite=True)
    assert age.Identity.load(path).recipient == second.recipient


@pytest.mark.parametrize(
    "text",
    [
        "# created: today\n# public key: age1pq1abc\n{}\n",
        "\ufeff# created: today\r\n\r\n{}\r\n",
        "\ufeff{}",
        f"\ufeff# {OTHER.reveal()}\n  {{}}  # was {OTHER.reveal()}\n",
        "Clé de José:\r{}\rThanks",
        "Keys look like AGE-SECRET-KEY-PQ-1... or AGE-SECRET-KEY-1XX...\nKey #1: {}.\n",
        'AGE_KEY="{}"\n',
    ],
)
def test_a_key_file_loads_as_users_save_it(tmp_path, text):
    (path := tmp_path / "key.txt").write_bytes(text.format(SECRET).encode())
    assert age.Identity.load(path).reveal() == SECRET
    assert age.Identity.parse(text.format(SECRET)).reveal() == SECRET


def test_a_path_may_resemble_an_identity_and_utf_16_is_named(tmp_path):
    path = tmp_path / "age-secret-key-backup_1abcdefghijklmnopqrstuvwxyz.txt"
    path.write_text(SECRET, encoding="utf-16")
    with pytest.raises(ValueError, match="it is in UTF-16"):
        age.Identity.load(path)


@pytest.mark.parametrize("wide", ["utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_mixed_encodings_never_lose_an_identity(tmp_path, wide):
    first, second = f"{SECRET}\r\n".encode(), f"{OTHER.reveal()}\r\n".encode(wide)
    for data in (first + second, second + first, second):
        (path := tmp_path / "keys.txt").write_bytes(data)
        with pytest.raises(ValueError, match=r"UTF-16 or UTF-32.*as UTF-8"):
            age.Identity.load_all(path)


def test_a_file_of_several_identities_loads_only_with_load_all(tmp_path):
    identities = [ME, CLASSICAL, OTHER]
    (path := tmp_path / "keys.txt").write_text("\n".join(each.reveal() for each in identities))
    loaded = age.Identity.load_all(path)
    assert [each.recipient for each in loaded] == [each.recipient for each in identities]
    assert [each.is_post_quantum for each in loaded] == [True, False, True]
    with pytest.raises(ValueError, match=r"expected one identity, got 3\. Identity.load_all"):
        age.Identity.load(path)


def shown(error):
    return "".join(traceback.format_exception(error.value, limit=0)).upper()


def test_every_mistyped_character_is_found_and_not_shown():
    for at in range(len("AGE-SECRET-KEY-PQ-1"), len(SECRET)):
        for wrong in ("Q" if SECRET[at] != "Q" else "P", "B", "q", "", " ", "é"):
            with pytest.raises(
                ValueError, match=r"text: (identity 1 is not valid|found no)"
            ) as error:
                age.Identity.parse(SECRET[:at] + wrong + SECRET[at + 1 :])
            assert SECRET[20:30] not in shown(error)
            assert SECRET[-10:] not in shown(error)


def test_spare_bits_must_be_zero_even_under_a_right_checksum(monkeypatch):
    with Scratch() as scratch, monkeypatch.context() as patch:
        patch.setattr(_bech32.np, "zeros", _bech32.np.ones)
        remainder = _bech32._remainder

        def without_checksum(prefix, bits, scratch):
            bits[-30:] = 0
            return remainder(prefix, bits, scratch)

        patch.setattr(_bech32, "_remainder", without_checksum)
        text = bytes(_bech32.encode("age-secret-key-pq-", ME._secret.numpy(), scratch)).upper()
    assert text[:51].decode() in SECRET
    with pytest.raises(ValueError, match="checksum is wrong"):
        age.Identity.parse(b"AGE-SECRET-KEY-PQ-1" + text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "nothing in it starts with AGE-SECRET-KEY-"),
        (SECRET.lower(), "not in upper case"),
        (f"# {SECRET}", "commented out"),
        (ME.recipient, "only a recipient"),
        ("AGE-PLUGIN-YUBIKEY-1QQQQ", "plugin"),
        ("-----BEGIN OPENSSH PRIVATE KEY-----\n", "SSH keys"),
        ("-----BEGIN PGP PRIVATE KEY BLOCK-----\n", "OpenPGP"),
        ("-----BEGIN PRIVATE KEY-----\n", "PEM file"),
        ("age-encryption.org/v1\n-> scrypt salt 18\n", "passphrase"),
        ("-----BEGIN AGE ENCRYPTED FILE-----\n", "passphrase"),
        (" " * 2**22 + SECRET, "at most 4 MiB"),
        (f"{SECRET}\n" * 1025, "at most 1,024 identities"),
    ],
    ids=lambda value: value[:20],
)
def test_what_is_no_identity_is_called_what_it_is(tmp_path, text, cause):
    (path := tmp_path / "key.txt").write_text(text)
    with pytest.raises(ValueError, match=rf"key\.txt: .*{cause}"):
        age.Identity.load(path)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: age.Identity.load(SECRET), "got a key as text. Identity.parse"),
        (lambda: age.Identity.load(Path(SECRET)), "got a key as text"),
        (lambda: age.Identity(SECRET), r"use Identity.generate\(\)"),
        (lambda: age.load_file(SECRET, ME), "got a key as text"),
        (lambda: age.load_file("x.age", SECRET), "got str. Identity.load reads a key file"),
        (lambda: age.encrypt(DATA, [SECRET]), "it is an identity, which is secret"),
        (lambda: age.encrypt(DATA, ME), r"got Identity. Pass its .recipient"),
        (lambda: pickle.dumps(ME), "cannot be pickled"),
        (lambda: copy.deepcopy(ME), "cannot be pickled or copied"),
    ],
)
def test_an_identity_in_the_wrong_place_is_not_shown(call, message):
    with pytest.raises((TypeError, ValueError), match=message) as error:
        call()
    assert SECRET[20:30] not in shown(error)


def test_the_repr_shows_no_secret_and_a_zeroed_identity_is_of_no_use():
    identity = age.Identity.parse(SECRET)
    assert repr(identity) == f"Identity(<for {ME.recipient[:24]}...>)"
    secret, sealed = identity._secret, age.encrypt(DATA, identity.recipient)
    identity.zero_()
    assert not secret.any()
    assert not identity._prepared._rows.any()
    assert "zeroed" in repr(identity)
    for call in (identity.reveal, lambda: age.decrypt(sealed, identity)):
        with pytest.raises(ValueError, match="has been zeroed"):
            call()


def low_order_recipient():
    key = ME._public.clone()
    key[-32:] = 0
    with Scratch() as scratch:
        return "age1pq1" + bytes(_bech32.encode("age1pq", key.numpy(), scratch)).decode()


@pytest.mark.parametrize(
    ("recipient", "cause"),
    [
        (CLASSICAL.recipient, "classical recipient"),
        ("ssh-ed25519 AAAAC3Nza", "SSH key"),
        ("ecdsa-sha2-nistp256 AAAAE2VjZHNh", "SSH key"),
        (f"# Mine\n{ME.recipient}\n", "several lines"),
        (f"{ME.recipient}\n{OTHER.recipient}", "several lines"),
        ("age1yubikey1qwt50d05nh5", "plugin"),
        ("age1tagpq1qwt50d05nh5", "hardware key"),
        (ME.recipient[:-1], "1958 characters, and should have 1959"),
        (ME.recipient[:99] + ME.recipient[100:98:-1] + ME.recipient[101:], "checksum is wrong"),
        (ME.recipient.upper(), "does not start with age1pq1"),
        ("", "does not start with age1pq1"),
        ("recipients.txt", "does not start with age1pq1"),
        (low_order_recipient(), "fails the input check of X-Wing"),
    ],
    ids=lambda value: value[:20],
)
def test_what_is_no_post_quantum_recipient_is_called_what_it_is(recipient, cause):
    with pytest.raises(ValueError, match=rf"recipients\[1\]: .*{cause}"):
        age.encrypt(DATA, [OTHER.recipient, recipient])


def test_recipients_may_be_lines_of_a_file_and_are_counted():
    lines = iter(["# Ours\r\n", "\r\n", f"\ufeff{OTHER.recipient}\r\n", f"{ME.recipient}\n"])
    assert age.decrypt(age.encrypt(DATA, lines), ME).equal(DATA)
    for recipients, got in (([], "none"), (iter(lambda: ME.recipient, None), "more")):
        with pytest.raises(ValueError, match=f"expected 1 to 1,024, got {got}"):
            age.encrypt(DATA, recipients)
