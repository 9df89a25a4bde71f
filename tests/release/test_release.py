"""Programs written against a release still run, and what it stored still opens."""

import json
import pickle
import shutil
from pathlib import Path

import pytest
import torch
from torch.utils._pytree import tree_leaves

import torchpqc
from torchpqc import age, keyfiles
from torchpqc._engine import tuning_file

from ..support.schemes import distinct
from . import record, sealed
from .programs import seeds

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/surface.json"))
KEM = torchpqc.kem(record.SCHEME)


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request):
    return request.param


@pytest.fixture(
    scope="module",
    params=[None, *(path for path in RELEASES if (path / "hpke.pt2").exists())],
    ids=lambda path: path.name if path else "this checkout",
)
def with_hpke(request, tmp_path_factory):
    """The releases that have HPKE and sealed tensors, and what the next one would record."""
    if request.param is None:
        sealed.save(folder := tmp_path_factory.mktemp("release"))
        return folder
    return request.param


@pytest.fixture
def promised(release):
    return json.loads((release / "surface.json").read_text())


@pytest.fixture
def keys():
    return KEM.keygen_from_seed(next(seeds()))


def accepts_all_calls_of(new, old):
    """Whether the old parameters stand as they did, and each further one is optional."""
    positional = [each for each in old if not each.startswith((":", "**"))]
    optional = all("=" in each or "*" in each for each in set(new) - set(old))
    return new[: len(positional)] == positional and set(old) <= set(new) and optional


@pytest.mark.parametrize(
    ("new", "compatible"),
    [
        (["a", "b=1", "c=2", ":d=3", ":e=4"], True),
        (["b=1", "a", ":d=3"], False),
        (["a", "b=2", ":d=3"], False),
        (["a", "b=1"], False),
        (["a", "b=1", ":d=3", ":e"], False),
    ],
)
def test_which_changes_of_a_signature_are_breaks(new, compatible):
    assert accepts_all_calls_of(new, ["a", "b=1", ":d=3"]) == compatible


def test_every_name_keeps_its_parameters(promised):
    names = record.surface()["names"]
    assert promised["names"].keys() - names.keys() == set()
    changed = [
        name
        for name, old in promised["names"].items()
        if old is not None and not accepts_all_calls_of(names[name], old)
    ]
    assert changed == []


@pytest.mark.parametrize("kind", ["schemas", "flags", "schemes"])
def test_no_released_schema_flag_or_scheme_is_missing(promised, kind):
    assert set(promised[kind]) - set(record.surface()[kind]) == set()


def test_every_op_keeps_its_methods(promised):
    methods = record.surface()["methods"]
    for op, old in promised["methods"].items():
        assert set(old) <= set(methods[op]), op


def test_released_pickles_still_load(release, keys):
    stored = pickle.loads((release / "objects.pickle").read_bytes())
    _, seed = seeds()
    assert stored["kem"] == stored["keys"].kem == stored["public"].kem == KEM
    assert torch.equal(stored["keys"].secret_key, keys.secret_key)
    sent = stored["method"](stored["public"].public_key, seed)
    assert torch.equal(stored["kem"].decapsulate(keys[1], sent.ciphertext), sent.shared_secret)
    inner = stored["hazmat"].encrypt(keys.public_key, seed, seed)
    assert torch.equal(stored["hazmat"].decrypt(keys.secret_key, inner), seed)
    assert (type(stored["error"]), stored["error"].rows) == (torchpqc.InvalidInputError, [1])
    assert "Alice" in str(stored["tuning"])


def test_released_results_still_load_with_weights_only(release, keys):
    saved = torch.load(release / "results.pt", weights_only=True)
    assert [*map(type, saved)] == [torchpqc.KeyPair, torchpqc.Encapsulation]
    assert all(map(torch.equal, saved[0], keys))
    assert torch.equal(KEM.decapsulate(keys[1], saved[1].ciphertext), saved[1].shared_secret)


def test_released_key_files_still_load(release, keys):
    assert torch.equal(keyfiles.load_public_keys(release / "public.pem").public_key, keys[0])
    assert torch.equal(keyfiles.load_secret_keys(release / "secret.der").secret_key, keys[1])


def check_program(path, program):
    version = path.with_name("torch-version")
    if version.exists() and torch.__version__ < version.read_text().strip():
        pytest.skip("torch does not load programs that a later torch exported")
    module = torch.export.load(path).module()
    (fixed, drawn), (_, again) = (module(*seeds(3)) for _ in range(2))
    expected, _ = program(*seeds(3))
    assert [*map(type, fixed)] == [*map(type, expected)]
    assert all(map(torch.equal, tree_leaves(fixed), tree_leaves(expected)))
    assert distinct(*(rows[:, :32] for rows in drawn + again))


def test_a_released_exported_program_still_runs(release):
    check_program(release / "program.pt2", record.Program())


def test_a_released_program_with_hpke_still_runs(with_hpke):
    check_program(with_hpke / "hpke.pt2", sealed.Program())


def test_released_messages_still_open_with_the_pickled_suite(with_hpke, keys):
    suite = pickle.loads((with_hpke / "suite.pickle").read_bytes())
    message, opened = torch.load(with_hpke / "hpke.pt", weights_only=True)
    _, text = seeds()
    assert (suite, type(opened)) == (sealed.SUITE, torchpqc.hpke.Opened)
    assert torch.equal(opened.plaintext, text)
    assert torch.equal(suite.open(keys.secret_key, message, info=sealed.INFO), text)


def test_a_released_checkpoint_still_opens_with_its_identity(with_hpke):
    identity = age.Identity.load(with_hpke / "identity.txt")
    path = with_hpke / "tensors.safetensors.age"
    torch.testing.assert_close(age.load_file(path, identity), sealed.tensors(), rtol=0, atol=0)
    assert age.load_metadata(path, identity) == sealed.METADATA


def test_a_tuning_file_is_read_whole_and_survives_a_new_entry(release, monkeypatch):
    written = json.loads((release / "tuning-1.json").read_text())["entries"]
    tuning_file.prepare()
    shutil.copy(release / "tuning-1.json", tuning_file.path())
    first, *_ = entries = tuning_file.read()
    assert len(entries) == len(written) == 3
    tuning_file.add(first._replace(scheme="Saber"))
    assert json.loads(tuning_file.path().read_text())["entries"][:-1] == written

    monkeypatch.setattr(tuning_file, "build_key", lambda: first.build)
    monkeypatch.setattr(tuning_file, "device_key", lambda _: first.device)
    assert torchpqc.tuned_batch(KEM, first.operation, device="cpu") == written[0]["batch"]
