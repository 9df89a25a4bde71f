"""The bytes of an age file: known answers, the conformance cases, age itself, and damage."""

import hashlib
import random
import zlib
from unittest import mock

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

from torchpqc import age, from_bytes, to_bytes
from torchpqc.age import _file_key, _header, _in_memory
from torchpqc.age._payload import Payload, pieces

from ..support.age import (
    CHUNK,
    CLASSICAL,
    FILE_KEY,
    ME,
    OTHER,
    STANZA,
    age_tool,
    b64,
    chunk,
    decrypt,
    failing,
    header,
    identity_of,
    noise,
    sealed,
)
from ..support.hpke import byte_stream
from ..support.layouts import offset, spread
from ..support.memory import allocations
from ..support.tools import vectors

SIZES = [0, 1, CHUNK - 1, CHUNK, CHUNK + 1, 3 * CHUNK, 5 * CHUNK + 7]


@pytest.mark.parametrize(
    ("recipients", "size", "digest"),
    [
        (1, 0, "045c1bc01bc5463cbb5fdf3ced7647d77108be95a7e8719916bbd6df682cce72"),
        (1, 1, "f0b9001828f44ee437e80c8090e8a87f93d216baef7358c25772e3aea28e9537"),
        (1, 65535, "9a6c218f62858030f2740d59a50dea74de3bd9b33971114ae1961167a562f981"),
        (1, 65536, "a99adf48ca9ec124518ae0418576be151577b34d5ce3b21cee2b322c7007d320"),
        (3, 65537, "1728fe9e7971c9b8c260efe56442ba18b2dab15f6cb23a72a81c7e655fffe258"),
        (100, 200000, "7d2750f694ae94d06a996d22334c46546547e19e527da5a09c2efe776488453e"),
    ],
)
def test_known_answers(device, recipients, size, digest):
    read = byte_stream()
    file_key, pairs = read(16), [(read(32), read(64)) for _ in range(recipients)]
    draws = map(from_bytes, [file_key + read(16), [seed for _, seed in pairs]])
    identities, data = [identity_of(secret) for secret, _ in pairs], from_bytes(read(size), device)
    with mock.patch.object(_file_key, "new_seeds", side_effect=draws):
        file = age.encrypt(data, [identity.recipient for identity in identities])
    assert hashlib.sha256(to_bytes(file)).hexdigest() == digest
    assert age.decrypt(file, identities[-1]).equal(data)


def test_each_conformance_case_has_its_expected_outcome(device, tmp_path):
    outcomes = {}
    for path in sorted(vectors("age", "testkit").iterdir()):
        if "scrypt" in path.name:  # These need a passphrase.
            continue
        head, _, file = path.read_bytes().partition(b"\n\n")
        fields = [line.decode().split(": ", 1) for line in head.split(b"\n")]
        case = dict(fields)
        file = zlib.decompress(file) if "compressed" in case else file
        identities = [age.Identity.parse(text) for name, text in fields if name == "identity"]
        expected = case["payload"] if case["expect"] == "success" else case["expect"]
        try:
            got = hashlib.sha256(decrypt(file, identities or ME, device)).hexdigest()
        except age.AgeError as error:
            got = error.failure
        if "armored" in case:
            assert got in ("armor failure", "header failure"), path.name
            continue
        outcomes[path.name] = got == expected
        if case["expect"] not in ("success", "payload failure"):  # The reader of files agrees.
            (tmp_path / "case").write_bytes(file)
            with failing(case["expect"]):
                age.load_file(tmp_path / "case", identities or ME, device)
    assert len(outcomes) == 85
    assert [name for name, passed in outcomes.items() if not passed] == []


@pytest.mark.parametrize("size", SIZES)
def test_age_opens_ours_and_we_open_its(tmp_path, size):
    age_tool("age-keygen", "-pq", "-o", theirs := tmp_path / "theirs.txt")
    age_tool("age-keygen", "-o", classical := tmp_path / "classical.txt")
    OTHER.save(ours := tmp_path / "ours.txt")
    data, identity = noise(size), age.Identity.load(theirs)
    assert age_tool("age-keygen", "-y", theirs).decode().strip() == identity.recipient
    file = to_bytes(age.encrypt(from_bytes(data), [identity.recipient, OTHER.recipient]))
    assert [age_tool("age", "-d", "-i", key, data=file) for key in (theirs, ours)] == [data] * 2
    for key in (theirs, ours, classical):
        assert decrypt(age_tool("age", "-e", "-i", key, data=data), age.Identity.load(key)) == data
    with failing("armor failure", "armor is not supported"):
        decrypt(age_tool("age", "-e", "-a", "-i", ours, data=data), OTHER)


@pytest.mark.parametrize("size", SIZES)
def test_any_size_round_trips_in_any_layout_and_in_pieces(device, size, monkeypatch):
    monkeypatch.setattr(_in_memory, "pieces", lambda chunks, _: pieces(chunks, 2))
    data = from_bytes(noise(size), device)
    assert decrypt(sealed(noise(size)), device=device) == noise(size)
    files = [age.encrypt(layout(data), ME.recipient) for layout in (torch.clone, offset, spread)]
    assert len({to_bytes(file[-16:]) for file in files}) == 3
    for file, layout in zip(files, (spread, torch.clone, offset), strict=True):
        opened = age.decrypt(layout(file), [CLASSICAL, OTHER, ME])
        assert (opened.device, file.device) == (data.device, data.device)
        assert opened.equal(data)


@pytest.mark.parametrize(
    "device",
    [pytest.param("cpu", marks=pytest.mark.slow), pytest.param("cuda", marks=pytest.mark.cuda)],
)
def test_data_past_4_gib_round_trips(device):
    data = from_bytes(noise(CHUNK + 1), device).repeat(2**16)
    draws = map(from_bytes, [FILE_KEY + bytes(16), [bytes(64)]])
    with mock.patch.object(_file_key, "new_seeds", side_effect=draws):
        file = age.encrypt(data, ME.recipient)
    assert to_bytes(file[-CHUNK - 16 :]) == chunk(2**16, to_bytes(data[-CHUNK:]), last=True)
    assert age.decrypt(file, ME).equal(data)
    file[2**32 + 2**20] ^= 1
    with failing("payload failure", "chunk 65,536 of 65,537"):
        age.decrypt(file, ME)


def test_a_nonce_holds_a_number_of_any_size():
    for number in (255, 2**24 - 1, 2**24, 2**40 + 1):
        nonces = Payload((number + 2) * CHUNK)._nonces(range(number, number + 2), "cpu")
        assert to_bytes(nonces) == [(number + i).to_bytes(11) + bytes([i]) for i in range(2)]


def test_1024_recipients_are_sealed_and_tried_in_one_batch():
    with mock.patch.object(_file_key, "_SUITE", wraps=_file_key._SUITE) as suite:
        file = age.encrypt(from_bytes(b"data"), [OTHER.recipient] * 1023 + [ME.recipient])
        assert to_bytes(age.decrypt(file, ME)) == b"data"
    assert suite.seal_from_seed.call_count == suite.try_open.call_count == 1
    assert len(file) == 70 + 1557 * 1024 + 16 + 4 + 16
    assert len({line for line in to_bytes(file).split(b"\n") if line.startswith(b"-> ")}) == 1024


def test_every_changed_bit_and_every_cut_of_a_small_file_is_refused():
    file = sealed(b"some plaintext")
    for at in range(len(file)):
        for damaged in (file[:at], file[:at] + bytes([file[at] ^ 1 << at % 8]) + file[at + 1 :]):
            with pytest.raises(age.AgeError):
                decrypt(damaged)


FULL = [chunk(i, noise(CHUNK, str(i)), last=False) for i in range(2)]
END = chunk(2, b"end", last=True)


@pytest.mark.parametrize(
    ("payload", "cause"),
    [
        (b"", "cut short"),
        (FULL[0], "last chunk is not authentic"),
        (FULL[0] + FULL[1][:15], "cut short"),
        (FULL[1] + FULL[0] + END, "chunk 1 of 3 was changed or moved"),
        (FULL[0] + FULL[0] + END, "chunk 2 of 3"),
        (FULL[0] + FULL[1] + END + b"\n", "cut short, extended or changed"),
        (FULL[0] + chunk(1, b"", last=True), "last chunk is empty"),
        (chunk(0, bytes(CHUNK), last=True) + chunk(1, b"more", last=True), "chunk 1 of 2"),
    ],
    ids=range(8),
)
def test_a_damaged_payload_leaves_no_plaintext(device, payload, cause):
    assert decrypt(header() + b"".join([*FULL, END]), device=device).endswith(b"end")
    file = from_bytes(header() + payload, device)
    with allocations() as kept, failing("payload failure", cause):
        age.decrypt(file, ME)
    assert not any((tensor > 1).sum() > 10_000 for tensor in kept)


GREASE = b"-> grease\n\n"


@pytest.mark.parametrize(
    ("file", "failure", "cause"),
    [
        (b"", "header failure", "it is empty"),
        (b"\x10\0\0\0\0\0\0\0{}", "header failure", "plain safetensors"),
        (b"PK\3\4" * 9, "header failure", "does not start as an age file"),
        (sealed(b"").replace(b"\n", b"\r\n"), "header failure", "CRLF"),
        (sealed(b"").replace(b"v1", b"v2", 1), "header failure", "version"),
        (b"\n-----BEGIN AGE ENCRYPTED FILE-----\n", "armor failure", "armor is not supported"),
        (sealed(b"", b""), "header failure", "no stanza"),
        (sealed(b"", b"-> scrypt c2FsdA 18\n\n"), "no match", "passphrase"),
        (sealed(b"", b"-> scrypt c2FsdA 18\n\n" + STANZA), "header failure", "passphrase"),
        (sealed(b"", b"-> ssh-ed25519 a b\n\n"), "no match", "SSH keys"),
        (sealed(b"", b"-> piv-p256 a b\n\n"), "no match", "plugins"),
        (sealed(b"", GREASE * 1024 + STANZA), "header failure", "more than 1,024 stanzas"),
        (sealed(b"", b"-> a" + b" b" * 129 + b"\n\n"), "header failure", "more than 128 arguments"),
        (sealed(b"", b"-> a\n" + (b"A" * 64 + b"\n") * 2**15 + b"\n"), "header failure", "2 MiB"),
        (sealed(b"", b"-> " + b"a " * 2**21), "header failure", "2 MiB"),
        (
            sealed(b"", b"-> mlkem768x25519 %s\n%s\n" % (b64(bytes(1120)), b64(bytes(32)))),
            "header failure",
            "low order",
        ),
        (sealed(b"", GREASE + STANZA).replace(b"grease", b"greasy"), "HMAC failure", "changed"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_does_not_open_says_why(file, failure, cause):
    with failing(failure, cause) as error:
        decrypt(file)
    assert error.value.failure == failure


def test_a_header_may_reach_each_limit_and_end_anywhere_around_the_first_read():
    assert decrypt(sealed(b"x", GREASE * 1023 + STANZA)) == b"x"
    assert decrypt(sealed(b"x", b"-> a" + b" b" * 128 + b"\n\n" + STANZA)) == b"x"
    rest = len(header()) - 16 + len(b"-> \n\n")
    for size in (*range(_header._FIRST_READ - 20, _header._FIRST_READ + 50), 2**21):
        assert decrypt(sealed(b"x", b"-> %s\n\n" % (b"a" * (size - rest)) + STANZA)) == b"x"
    with failing("header failure", "2 MiB"):
        decrypt(sealed(b"x", b"-> %s\n\n" % (b"a" * (2**21 + 1 - rest)) + STANZA))


def test_a_fuzzed_header_opens_or_is_refused_even_under_a_right_mac():
    generator, opened = random.Random(0), 0
    classical = b"-> X25519 %s\n%s\n" % (b64(noise(32)), b64(noise(32)))
    parts = [b"-> ", b"\n", b" ", b"---", b"A" * 64, b"=", b"\r", b"\xff", GREASE, classical, b""]
    for _ in range(500):
        stanzas = bytearray(GREASE + classical + STANZA + GREASE)
        for _ in range(generator.randint(1, 2)):
            at = generator.choice(
                [generator.randrange(130), len(stanzas) - generator.randrange(60)]
            )
            stanzas[at : at + generator.choice([0, 1, 3])] = generator.choice(parts)
        try:
            assert decrypt(sealed(b"data", bytes(stanzas)), [CLASSICAL, ME]) == b"data"
            opened += 1
        except age.AgeError:
            pass
    assert 0 < opened < 250


def test_no_tracer_keeps_a_files_key():
    def encrypt(data):
        return age.encrypt(data + 1, ME.recipient)

    data = from_bytes(b"data")
    torch.compiler.reset()
    compiled = torch.compile(encrypt, backend="eager")
    assert not compiled(data).equal(compiled(data))
    assert age.decrypt(compiled(data), ME).equal(data + 1)
    for trace in (make_fx(encrypt), lambda x: torch.vmap(encrypt)(x[None])):
        with pytest.raises(RuntimeError, match=r"age\.encrypt cannot be traced"):
            trace(data)


@pytest.mark.cuda
def test_no_cuda_graph_keeps_a_files_key():
    data = from_bytes(b"data", "cuda")
    with torch.cuda.graph(torch.cuda.CUDAGraph()), pytest.raises(RuntimeError, match="captured"):
        age.encrypt(data + 1, ME.recipient)


@pytest.mark.parametrize(
    ("data", "kind", "message"),
    [
        (b"data", TypeError, "from_bytes"),
        (torch.zeros(3), TypeError, "expected dtype uint8"),
        (torch.zeros(2, 3).byte(), ValueError, r"one dimension, got the shape \[2, 3\]"),
        (torch.zeros(3).byte().to("meta"), ValueError, "expected a tensor on cpu or cuda"),
    ],
)
def test_wrong_data_is_refused_by_encrypt_and_decrypt(data, kind, message):
    with pytest.raises(kind, match=message):
        age.encrypt(data, ME.recipient)
    with pytest.raises(kind, match=message):
        age.decrypt(data, ME)
