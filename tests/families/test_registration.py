"""A user's scheme gets all that ours get, and a newcomer's mistakes are refused at registration."""

import io
import os
import pickle
import re
import subprocess
import sys

import numpy as np
import pytest
import torch

import torchpqc
from native_build import ROOT
from torchpqc import ops, register, to_bytes
from torchpqc.__main__ import main
from torchpqc._engine import tuning_file
from torchpqc._runtime.settings import Settings
from torchpqc.composition import Check, constant, scratch, split

from ..support.hybrid import registrations_undone
from ..support.own import TAG, Dh, Reference
from ..support.schemes import RETRYING, SMALLEST, distinct, exchange, seeded


@pytest.fixture(autouse=True)
def _own_table():
    with registrations_undone():
        yield


def refused(scheme, kind, *phrases):
    """The notes of an error count as its message."""
    before = torchpqc.schemes()
    with pytest.raises(kind, match=re.compile(".*".join(map(re.escape, phrases)), re.DOTALL)):
        register(scheme)
    assert torchpqc.schemes() == before


def agrees(kem, rows=3):
    pk, sk = kem.keygen(rows)
    ss, ct = kem.encapsulate(pk)
    return torch.equal(ss, kem.decapsulate(sk, ct))


def test_a_registered_scheme_is_a_kem_like_any_other(device):
    kem = register(Dh())
    assert (kem, kem.status) == (torchpqc.kem("test_dh"), "research")
    assert torchpqc.schemes()[-1] == "Test-DH"
    assert not hasattr(kem, "hazmat")
    pk, sk = kem.keygen((2, 1), device=device)
    ss, ct = kem.encapsulate(kem.prepare_public_key(pk), batch=(2, 3))
    assert distinct(ss)
    assert torch.equal(ss, kem.decapsulate(kem.prepare_secret_key(sk), ct))
    assert torch.equal(
        ss.cpu(), torchpqc.stream(kem.decapsulate, sk.cpu(), ct.cpu(), device=device)
    )
    pk[1, 0, 0] ^= 1
    with pytest.raises(torchpqc.InvalidInputError, match=r"Test-DH \(its tag is wrong\): 1\."):
        kem.encapsulate(pk)
    with pytest.raises(ValueError, match="HPKE assigns it no identifier"):
        torchpqc.hpke.Suite(kem)


@pytest.mark.parametrize(
    "kem", [name for name in SMALLEST if "McEliece" not in name], indirect=True
)
def test_our_schemes_pass_through_the_same_interface(kem):
    scheme = kem.as_scheme()
    scheme.name = "Mine"
    mine, x = register(scheme), exchange(kem, 2)
    assert torchpqc.kem(kem.name).name == kem.name
    assert torch.equal(mine.keygen_from_seed(x.keygen_seed).secret_key, x.secret_key)
    assert torch.equal(mine.encapsulate_from_seed(x.public_key, x.seed).ciphertext, x.ciphertext)
    assert torch.equal(mine.decapsulate(x.secret_key, x.ciphertext), x.shared_secret)


def test_a_keygen_that_tries_again_cannot_be_composed():
    refused(torchpqc.kem(RETRYING).as_scheme(), TypeError, f"keygen of {RETRYING} cannot be part")


def test_register_refuses_what_is_no_instance_of_a_scheme():
    refused(Dh, TypeError, "expected an instance, got the class Dh. Call register(Dh())")
    refused(Reference(), TypeError, "a subclass of torchpqc.Scheme, got Reference")
    refused(torchpqc.kem("Saber"), TypeError, "got KEM")


def test_a_missing_method_or_size_is_named():
    class Partial(torchpqc.Scheme):
        keygen, encapsulate = Dh.keygen, Dh.encapsulate

    class Sizeless(Partial):
        decapsulate, secret_key_bytes, ciphertext_bytes = Dh.decapsulate, 32, 32

    with pytest.raises(TypeError, match=r"abstract method '?decapsulate"):
        Partial()
    refused(
        Sizeless(), TypeError, "Sizeless without name, public_key_bytes, shared_secret_bytes, k"
    )


CHECK = Dh().checks["public_key"][0]


@pytest.mark.parametrize(
    ("change", "kind", "message"),
    [
        ({"name": b"DH"}, TypeError, "Dh.name: expected a str, got bytes"),
        *(({"name": x}, ValueError, "Dh.name: expected up to 64") for x in ("", "-", "a b", "a/b")),
        ({"name": "a" * 65}, ValueError, "Dh.name: expected up to 64"),
        ({"ciphertext_bytes": 256 / 8}, TypeError, "ciphertext_bytes: expected an int, got float"),
        ({"ciphertext_bytes": True}, TypeError, "expected an int, got bool"),
        ({"encapsulation_seed_bytes": 0}, ValueError, "encapsulation_seed_bytes: expected 1 to"),
        ({"secret_key_bytes": 2**40}, ValueError, "secret_key_bytes: expected 1 to"),
        ({"status": "toy"}, ValueError, "Dh.status: expected one of standard, "),
        ({"checks": [CHECK]}, TypeError, "Dh.checks: expected a dict, got list"),
        ({"checks": {"pk": [CHECK]}}, ValueError, "expected keys among public_key, "),
        ({"checks": {"public_key": CHECK}}, TypeError, "a list of Check(step, fault), got Check"),
        ({"checks": {"public_key": [CHECK.step]}}, TypeError, "got a function in it"),
        ({"checks": {"public_key": [Check("bad", print)]}}, TypeError, "got Check(str, "),
    ],
)
def test_a_wrong_attribute_is_named(change, kind, message):
    refused(Dh(**change), kind, message)


def keygen(fill):
    """With this in place of the op that writes the secret key."""
    return {"keygen": lambda seed, pk, sk: [ops.shake128(seed, length=37, out=pk), fill(seed, sk)]}


def check(step):
    return {"checks": {"secret_key": [Check(step, "it is bad")]}}


def half_written(sk):
    room = scratch(sk, 64)
    half = ops.concat(sk, out=room[..., :32])
    return lambda ct, shared_secret: ops.sha3_256(half, ct, out=shared_secret)


@pytest.mark.parametrize(
    ("change", "kind", "phrases"),
    [
        (
            {"ciphertext_bytes": 33},
            ValueError,
            [
                "out: expected shape [3, 5, 32], got [3, 5, 33]",
                "Dh.encapsulate(",
                "[3, 5] for rows",
            ],
        ),
        (
            keygen(lambda seed, sk: ops.concat(seed[..., 1:], out=sk[..., 1:])),
            ValueError,
            ["secret_key: expected the composition to write 32 bytes of each row, got 31"],
        ),
        (keygen(lambda seed, _: ops.concat(seed)), ValueError, ["only through out=", "Dh.keygen("]),
        (keygen(lambda seed, sk: sk.copy_(seed)), TypeError, ["Tensor.copy_ cannot", "ops.concat"]),
        (
            keygen(lambda seed, _: torch.zeros_like(seed)),
            TypeError,
            ["torch.zeros_like", "scratch"],
        ),
        (keygen(lambda seed, _: split(seed, 16, 8)), ValueError, ["a sum of 32, got [16, 8]"]),
        (keygen(lambda seed, _: split(seed, [16, 16])), TypeError, ["one by one, got list"]),
        (keygen(lambda *_: scratch(32)), TypeError, ["like: expected rows", "got int"]),
        (keygen(lambda seed, _: scratch(seed, -1)), ValueError, ["shape: expected sizes of 0 or"]),
        (keygen(lambda seed, _: constant(seed, "v1")), TypeError, ["expected bytes, got str"]),
        (
            keygen(lambda seed, sk: ops.sha3_256(seed, constant(seed, os.urandom(32)), out=sk)),
            ValueError,
            ["all randomness must come from the seed"],
        ),
        (
            keygen(lambda seed, _: torchpqc.kem("X-Wing").keygen_from_seed(seed)),
            TypeError,
            ["keygen_from_seed of X-Wing cannot be part of a composition", "as_scheme()"],
        ),
        (
            {"keygen": lambda seed: (seed, seed)},
            TypeError,
            ["keygen(seed, public_key, secret_key)"],
        ),
        (
            {"encapsulate": lambda pk, seed, ss, ct: None},
            TypeError,
            ["encapsulate(public_key), which returns step(seed, shared_secret, ciphertext)"],
        ),
        ({"decapsulate": lambda sk: None}, TypeError, ["decapsulate: expected it to return the"]),
        (
            {"decapsulate": half_written},
            ValueError,
            ["an expanded key: expected", "Dh.decapsulate"],
        ),
        (check(lambda sk, ok: ops.equal(sk, sk)), ValueError, ["a check of secret_key", "out="]),
        (
            check(lambda sk, ok: torch.logical_not(ops.equal(sk, sk), out=ok)),
            TypeError,
            ["torch.logical_not cannot be part of a composition"],
        ),
    ],
)
def test_a_wrong_algorithm_is_refused_and_leaves_its_name_free(change, kind, phrases):
    refused(Dh(**change), kind, *phrases)
    assert register(Dh()).name == "Test-DH"


@pytest.mark.parametrize(
    ("name", "owner"),
    [("ML-KEM-768", "ML-KEM-768"), ("mlkem_768", "ML-KEM-768"), ("mlkem768-x25519", "X-Wing")],
)
def test_a_name_is_taken_in_every_spelling(name, owner):
    refused(Dh(name=name), ValueError, f"not taken, got {name!r}. That is a name of {owner}")


def test_registering_twice_is_refused_and_keeps_the_first():
    kem = register(scheme := Dh())
    for again in (scheme, Dh(name="TESTDH", shared_secret_bytes=16)):
        refused(again, ValueError, "a name of Test-DH", "registered already", "take a new name")
    assert torchpqc.kem("TESTDH").shared_secret_bytes == 32
    assert agrees(kem)


def test_one_object_may_be_changed_and_registered_under_each_name():
    scheme, kems = Dh(), []
    for size in np.array([16, 48]):
        scheme.name, scheme.shared_secret_bytes = f"DH-{size}", size
        kems.append(register(scheme))
    assert [kem.encapsulate(kem.keygen()[0])[0].shape for kem in kems] == [(16,), (48,)]


def test_no_attribute_of_a_user_is_taken_for_an_internal_hook():
    kem = register(Dh(size=256, forms=None, attempt_bytes=8, aliases=["Saber"], size_hint=0))
    assert agrees(kem)
    with pytest.raises(ValueError, match="That size belongs to Test-DH"):
        torchpqc.kem("Saber").encapsulate(kem.keygen().public_key)


def test_an_algorithm_runs_on_real_tensors_too(device):
    seed = seeded((2,), 32, device)
    Dh().keygen(seed, pk := scratch(seed, len(TAG) + 32), sk := scratch(seed, 32))
    expected = list(map(Reference().keygen_from_seed, to_bytes(seed)))
    assert list(zip(to_bytes(pk), to_bytes(sk), strict=True)) == expected


def test_a_part_of_a_key_is_expanded_to_be_written_to_every_row():
    def encapsulate(pk):
        def step(seed, shared_secret, ct):
            ops.concat(pk[..., :16].expand_as(ct[..., :16]), out=ct[..., :16])
            ops.concat(seed[..., :16], out=ct[..., 16:])
            ops.sha3_256(seed, ops.sha3_256(pk), out=shared_secret)

        return step

    kem, seed = register(Dh(encapsulate=encapsulate)), seeded((2, 3), 32)
    pk = kem.keygen((2, 1)).public_key
    for key in (pk, kem.prepare_public_key(pk)):
        ss, ct = kem.encapsulate_from_seed(key, seed)
        assert torch.equal(ct[..., :16], pk[..., :16].expand(2, 3, 16))
        assert torch.equal(ss, ops.sha3_256(seed, ops.sha3_256(pk)))


NEW_PROCESS = """
import pickle, sys
sys.modules["hypothesis"] = None
from torchpqc import *
import torchpqc
from tests.support.own import Dh

stored = sys.stdin.buffer.read()
for attempt in (lambda: torchpqc.testing, lambda: pickle.loads(stored)):
    try:
        attempt()
    except Exception as error:
        print(repr(error))
register(Dh())
decapsulate, sk, ct = pickle.loads(stored)
print(to_bytes(decapsulate(sk, ct)).hex())
"""


def test_a_new_process_without_hypothesis_unpickles_a_kem_once_it_is_registered():
    kem = register(Dh())
    x = exchange(kem)
    stored = pickle.dumps((kem.decapsulate, x.secret_key, x.ciphertext))
    command = [sys.executable, "-c", NEW_PROCESS]
    result = subprocess.run(command, cwd=ROOT, input=stored, capture_output=True, check=True)
    testing, unpickling, secret = result.stdout.decode().splitlines()
    assert re.match(r"ModuleNotFoundError.*needs hypothesis.*torchpqc\[testing\]", testing)
    assert re.match(r"UnpicklingError.*Test-DH is not registered.*tests\.support\.own", unpickling)
    assert secret == to_bytes(x.shared_secret).hex()


def test_a_cache_of_compiled_graphs_notices_an_edit_that_keeps_the_name():
    def compiled_shapes(**changes):
        torch.compiler.reset()
        with registrations_undone():
            kem = register(Dh(**changes))

            @torch.compile(fullgraph=True)
            def receive(sk):
                return kem.decapsulate(kem.prepare_secret_key(sk), sk)

            sk = seeded((2,), 32)
            assert torch.equal(receive(sk), kem.decapsulate(sk, sk))
            return receive(sk).shape[-1], kem.prepare_secret_key(sk[0]).nbytes

    def longer_expansion(sk):
        stream = ops.shake128(sk, length=64)
        return lambda ct, shared_secret: ops.sha3_256(stream, ct, out=shared_secret)

    edits = {}, {"shared_secret_bytes": 16}, {"decapsulate": longer_expansion}
    assert [compiled_shapes(**edit) for edit in edits] == [(32, 64), (16, 64), (32, 96)]


def test_an_exported_program_needs_its_scheme_with_the_same_sizes():
    class Receiver(torch.nn.Module):
        def forward(self, sk):
            return torchpqc.kem("Test-DH").decapsulate(sk, sk)

    sk = seeded((2,), 32)
    with registrations_undone():
        expected = register(Dh()).decapsulate(sk, sk)
        torch.export.save(torch.export.export(Receiver(), (sk,)), file := io.BytesIO())
    program = torch.export.load(io.BytesIO(file.getvalue())).module()
    with pytest.raises(ValueError, match=r"got 'Test-DH'\. Import the module that registers it"):
        program(sk)
    with registrations_undone():
        register(Dh(shared_secret_bytes=16))
        with pytest.raises(ValueError, match="has changed since this program was traced"):
            program(sk)
    register(Dh())
    assert torch.equal(program(sk), expected)


@pytest.mark.filterwarnings("ignore:tune cannot tell")
def test_it_can_be_tuned():
    options = {"device": "cpu", "operations": ["encapsulate"], "seconds": 0.1, "save": False}
    tuning = torchpqc.tune(register(Dh()), **options)
    assert tuning.scheme == "Test-DH"
    assert tuning.operations["encapsulate"].after.throughput > 0


@pytest.mark.filterwarnings("error")
def test_a_saved_tuning_needs_no_scheme_and_changes_no_byte_of_an_edited_one():
    key = tuning_file.device_key(torch.device("cpu")), tuning_file.build_key(), Dh.name, "keygen"
    settings = Settings(chunk=2**-10, methods=(("x25519_base", "portable"),))
    tuning_file.add(tuning_file.Entry(*key, False, 8, 4, 16, settings))
    assert agrees(torchpqc.kem("Saber"))
    edited = register(Dh(**keygen(lambda seed, sk: ops.sha3_256(seed, out=sk))))
    assert torchpqc.tuned_batch(edited, "keygen", device="cpu") == 8
    seed = seeded((8,), 32)
    assert torch.equal(edited.keygen_from_seed(seed).secret_key, ops.sha3_256(seed))


def test_the_command_imports_the_module_that_registers_a_scheme(capsys, monkeypatch, tmp_path):
    source = "import torchpqc, tests.support.own as own\ntorchpqc.register(own.Dh())\n"
    (tmp_path / "my_scheme.py").write_text(source)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    main(["demo", "--import", "my_scheme", "--scheme", "test-dh", "--batch", "4"])
    del sys.modules["my_scheme"]
    assert "agree on all 8 shared secrets" in capsys.readouterr().out
    for module, cause in {"my_scheme.py": "without .py", "absent": "No module named"}.items():
        with pytest.raises(SystemExit, match="2"):
            main(["tune", "--import", module])
        assert re.search(f"--import: .*{cause}", capsys.readouterr().err)


def test_operands_whose_batches_do_not_line_up_are_refused():
    class Forgetful(Dh):
        def decapsulate(self, sk):
            matrix, f = ops.sample_uniform(sk, 3), ops.unpack(sk, 1)
            key = ops.pack(ops.ntt_mul(matrix, f), 1).flatten(-3)
            return lambda ct, shared_secret: ops.sha3_256(key, ct, out=shared_secret)

    refused(Forgetful(), ValueError, "ntt_mul", "equally many leading dimensions", "unsqueeze")


def test_a_result_that_ignores_the_seed_is_refused():
    drawn_once = os.urandom(32)

    class Repeating(Dh):
        def encapsulate(self, pk):
            step = super().encapsulate(pk)
            return lambda seed, *results: step(constant(seed, drawn_once).expand_as(seed), *results)

    refused(Repeating(), ValueError, "shared_secret: expected it to depend on the seed")


@pytest.mark.parametrize("method", ["keygen_from_seed", "check_ciphertext", "prepare_secret_key"])
def test_a_scheme_that_has_changed_since_it_was_registered_gives_no_bytes(method):
    label = bytes(32)

    def is_labelled(ct, ok):
        ops.equal(ct, constant(ct, label), out=ok)

    kem = register(Dh(checks={"ciphertext": [Check(is_labelled, "it is not the label")]}))
    label = bytes(range(32))
    with pytest.raises(ValueError, match="has changed since it was registered"):
        getattr(kem, method)(seeded((), 32))


def test_as_scheme_shows_nothing_but_the_public_interface():
    names = {name for name in dir(torchpqc.kem("X-Wing").as_scheme()) if name[0] != "_"}
    assert names == {*torchpqc.Scheme.__annotations__, "keygen", "encapsulate", "decapsulate"}


@pytest.mark.parametrize(("name", "value"), [("public", "no"), ("dtype", int)])
def test_scratch_checks_its_options(name, value):
    with pytest.raises(TypeError, match=f"{name}: expected "):
        scratch(seeded((), 32), 32, **{name: value})
