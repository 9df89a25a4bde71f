"""Any argument of any public function either works, or is refused in our words and by its name."""

import array
import base64
import functools
import hashlib
import inspect
import io
import random
import re
import traceback
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

import torchpqc
from torchpqc import age, hpke, keyfiles, ops
from torchpqc.tuning.objectives import Measurement
from torchpqc.tuning.trials import Trial

from ..support.age import ME, SECRET
from ..support.cases import BY_OP
from ..support.schemes import exchange

pytestmark = pytest.mark.filterwarnings("ignore")  # Torch calls several layouts a prototype.
# How many odd values of each sort take the place of an argument.
few_or_all = pytest.mark.parametrize("tries", [4, pytest.param(1000, marks=pytest.mark.slow)])

KEY = hashlib.sha256(b"a secret").digest()
KEY_TEXTS = [KEY.hex(), base64.b64encode(KEY).decode(), SECRET]
# A piece of each form in which a message might show one of those secrets.
PIECES = [*(text[20:30] for text in KEY_TEXTS), repr(KEY[:6])[2:-1], str(list(KEY[:3]))[1:-1]]


class Subclass(Tensor):
    pass


class BytesPath:
    def __fspath__(self):
        return b"absent/file"


def released():
    (view := memoryview(KEY)).release()
    return view


NUMBERS = [
    *(True, False, 0, -1, 2**40, 2**63, -(2**63) - 1, 10**400, (2**30, 2**30), [0, 2**70]),
    *(1.0, 1e308, float("nan"), 1j, np.bool_(True), np.float32(2), np.uint64(2**64 - 1)),
    *(np.int8(-1), np.uint8(2), np.array(2), np.array([1, 2]), torch.tensor(1)),
]
NAMES = [
    *("", "x", "a\0b", "cuda:99", "cuda:256", "cuda:-1", "mps", "CPU", "meta", *KEY_TEXTS),
    *(torch.device("xpu"), Path("absent/file"), BytesPath(), io.BytesIO(KEY)),
]
BUFFERS = [
    *(b"", KEY, bytearray(KEY), memoryview(KEY)[::2], released(), np.frombuffer(KEY, np.uint8)),
    *(array.array("B", KEY), memoryview(array.array("i", KEY)), memoryview(np.ones((2, 0)))),
    torch.tensor(list(KEY), dtype=torch.uint8),
]
OTHERS = [None, object(), len, {}, {"a": 1}, {1}, [], (), [None], [[1]], range(3), torch.uint8]
ANYTHING = [*NUMBERS, *NAMES, *BUFFERS, *OTHERS]


def with_same_values(tensor):
    with torch.inference_mode():
        inference = tensor.clone()
    found = [tensor.clone().as_subclass(Subclass), torch.nn.Parameter(tensor.clone(), False)]
    negated = [] if tensor.dtype == torch.bool else [torch._neg_view(-tensor)]
    return [*found, inference, *negated]


def with_odd_layouts(tensor):
    rows = torch.atleast_2d(tensor).flatten(0, -2)
    return [
        tensor.to_sparse(),
        rows.to_sparse_csr(),
        torch.nested.nested_tensor(list(rows)),
        rows.to_mkldnn() if rows.dtype in (torch.uint8, torch.int8) else rows.float().to_mkldnn(),
        torch.quantize_per_tensor(tensor.float(), 1, 0, torch.quint8),
        tensor.to("meta"),
        tensor.float().requires_grad_(),
        tensor.to(torch.complex64).conj(),
        tensor.new_ones(()).expand(tensor.shape),
        tensor[(None,) * 40].clone(),
        tensor.numpy(),
        [tensor],
    ]


def near(good):
    """The odd values that are most like a good one."""
    if isinstance(good, Tensor):
        return with_odd_layouts(good) + with_same_values(good)
    if isinstance(good, tuple | list) and good:
        return [type(good)([*good[:-1], odd]) for odd in near(good[-1]) + OTHERS]
    if isinstance(good, dict):
        ((name, value),) = good.items()
        return [{name: odd} for odd in near(value) + OTHERS] + [{1: value}]
    return {bytes: BUFFERS, str: NAMES, type(None): NAMES + NUMBERS}.get(type(good), NUMBERS)


def fault_of(error, names):
    """What is wrong with an error, if anything."""
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    if any(piece in f"{error} {error.__context__}" for piece in PIECES):
        return "it shows a secret"
    if isinstance(error, OSError | age.AgeError):
        return None
    is_ours = frame.f_globals["__name__"].startswith("torchpqc.")
    if not (is_ours and isinstance(error, TypeError | ValueError | IndexError)):
        return "it is not ours"
    return None if re.search(rf"\b({'|'.join(names)})(\[.*\])?[:=]", str(error)) else "no name"


def faults_of(call, arguments, tries):
    """Puts odd values in the place of each argument in turn."""
    call(**arguments)
    label = getattr(call, "func", call).__name__
    choices = random.Random(label)
    for name, good in arguments.items():
        for values in (near(good), ANYTHING):
            for value in choices.sample(values, min(tries, len(values))):
                try:
                    call(**arguments | {name: value})
                except Exception as error:
                    # One argument can change what is expected of another.
                    if fault := fault_of(error, arguments):
                        yield f"{label}, {name}={type(value).__name__}: {fault}: {error!r:.200}"


def arguments_of(function, *args, **kwargs):
    bound = inspect.signature(function).bind(*args, **kwargs)
    bound.apply_defaults()
    return dict(bound.arguments)


@pytest.fixture
def sweep(tries, monkeypatch, tmp_path):
    """Takes a good call. With `streamed`, its arguments go through `stream`."""
    monkeypatch.chdir(tmp_path)

    def run(function, *args, streamed=False, **kwargs):
        arguments = arguments_of(function, *args, **kwargs)
        if streamed:
            inputs = list(arguments)[: len(args)]

            def stream(operation, **given):
                return torchpqc.stream(operation, *map(given.pop, inputs), **given)

            out = function(**arguments)
            arguments |= {"operation": function, "device": None, "out": out}
            function = stream
            arguments["out"] = out if isinstance(out, Tensor) else tuple(out)
        assert list(faults_of(function, arguments, tries)) == []

    return run


@few_or_all
@pytest.mark.parametrize("op", [op for op in BY_OP if op in ops.__all__])
def test_odd_arguments_to_ops_work_or_are_refused_by_name(op, tries):
    case = BY_OP[op][0]
    first, *rest = case.inputs((2,))
    arguments = arguments_of(case.function, first, *rest, *case.params, **case.kwargs)
    if "parts" in arguments:
        arguments["parts"] = first

    @functools.wraps(case.function)
    def call(**given):
        return case.function(*[given.pop("parts"), *rest] if "parts" in given else [], **given)

    assert list(faults_of(call, arguments | {"out": call(**arguments)}, tries // 2)) == []
    with torch.device("cpu"):  # Under a mode, a call takes the dispatcher.
        assert list(faults_of(call, arguments, tries // 4)) == []


@few_or_all
@pytest.mark.parametrize("kem", ["ML-KEM-512", "X-Wing"], indirect=True)
def test_odd_arguments_to_kems_work_or_are_refused_by_name(kem, sweep):
    x = exchange(kem, 2)
    sweep(kem.keygen)
    sweep(kem.keygen_seed)
    sweep(kem.keygen_from_seed, x.keygen_seed)
    for key in (x.public_key, kem.prepare_public_key(x.public_key)):
        sweep(kem.encapsulate, key)
        sweep(kem.encapsulate_from_seed, key, x.seed)
    for key in (x.secret_key, kem.prepare_secret_key(x.secret_key)):
        sweep(kem.decapsulate, key, x.ciphertext)
    for name in ("public_key", "secret_key"):
        sweep(getattr(kem, f"check_{name}"), getattr(x, name))
        sweep(getattr(kem, f"prepare_{name}"), getattr(x, name))
    sweep(kem.check_ciphertext, x.ciphertext)
    sweep(key.__getitem__, 0)
    sweep(kem.encapsulate, x.public_key, streamed=True)
    if hasattr(kem, "hazmat"):
        sweep(kem.hazmat.encrypt, x.public_key, x.seed, x.seed)
        sweep(kem.hazmat.decrypt, x.secret_key, x.ciphertext)


@few_or_all
def test_odd_arguments_to_hpke_work_or_are_refused_by_name(kem, sweep):
    x, suite = exchange(kem, 2), hpke.Suite(kem)
    rows = {"info": x.seed, "aad": b"", "lengths": torch.tensor([3, 4])}
    message = suite.seal(x.public_key, x.seed, **rows)
    sweep(hpke.Suite, kem)
    sweep(suite.seal_from_seed, x.public_key, x.seed, x.seed, **rows)
    sweep(suite.open, x.secret_key, message, **rows)
    sweep(suite.send_export_from_seed, x.public_key, b"", 32, x.seed)
    sweep(suite.receive_export, x.secret_key, x.ciphertext, b"", 32)
    for streamed in (False, True):
        sweep(suite.seal, x.public_key, x.seed, **rows, streamed=streamed)
        sweep(suite.try_open, x.secret_key, message, **rows, streamed=streamed)
        sweep(suite.send_export, x.public_key, x.seed, 32, streamed=streamed)


@few_or_all
def test_odd_arguments_to_keyfiles_work_or_are_refused_by_name(kem, sweep):
    x = exchange(kem, 2)
    secret = {"seed": x.keygen_seed, "secret_key": x.secret_key}
    sweep(keyfiles.dump_public_keys, kem, x.public_key)
    sweep(keyfiles.dump_secret_keys, kem, **secret)
    keyfiles.save_public_keys("public", kem, x.public_key)
    keyfiles.save_secret_keys("secret", kem, **secret)
    sweep(keyfiles.load_public_keys, "public")
    sweep(keyfiles.load_secret_keys, "secret")
    sweep(keyfiles.load_secret_keys, Path("secret").read_bytes())
    sweep(keyfiles.save_public_keys, "public", kem, x.public_key, overwrite=True)
    sweep(keyfiles.save_secret_keys, "secret", kem, **secret, overwrite=True)


@few_or_all
def test_odd_arguments_to_age_work_or_are_refused_by_name(sweep):
    data = torch.arange(9, dtype=torch.uint8)
    ME.save("key")
    age.save_file({"a": data}, "file", ME.recipient)
    sweep(age.Identity.parse, SECRET)
    sweep(age.Identity.load, "key")
    sweep(age.Identity.load_all, "key")
    sweep(age.encrypt, data, [ME.recipient])
    sweep(age.decrypt, age.encrypt(data, ME.recipient), [ME])
    sweep(age.load_file, "file", [ME])
    sweep(age.load_metadata, "file", [ME])
    sweep(age.save_file, {"a": data}, "file", [ME.recipient], {"a": "b"}, overwrite=True)
    sweep(ME.save, "key", overwrite=True)


@few_or_all
def test_odd_arguments_to_top_level_functions_work_or_are_refused_by_name(kem, sweep):
    rows = torch.ones(2, 5, dtype=torch.uint8)
    sweep(torchpqc.kem, "X-Wing")
    sweep(ops.methods, "cpu", "ntt")
    sweep(torchpqc.fill_random_, rows)
    sweep(torchpqc.to_bytes, rows)
    sweep(torchpqc.from_bytes, [b"ab", b"cd"])
    sweep(torchpqc.from_bytes, [], length=2)
    sweep(torchpqc.tuned_batch, kem, "keygen")
    steady = {"measure": lambda _, rows, __: Measurement(rows, 1e-9, 1), "max_rows": lambda _: 1}
    with mock.patch.multiple(Trial, **steady, is_right=lambda *_: True):
        sweep(torchpqc.tune, kem, device="cpu", operations=["keygen"], seconds=0.01, save=False)


def test_an_unusual_tensor_gives_the_results_of_its_values(kem):
    x, suite = exchange(kem, 2), hpke.Suite(kem)
    calls = [
        lambda rows: ops.sha3_256(rows),
        lambda rows: kem.encapsulate_from_seed(x.public_key, rows),
        lambda rows: suite.seal_from_seed(x.public_key, rows, x.seed, info=rows, aad=rows),
        lambda rows: age.decrypt(age.encrypt(rows[0], ME.recipient), ME),
        lambda rows: torchpqc.from_bytes(torchpqc.to_bytes(rows)),
    ]
    for unusual in with_same_values(x.seed):
        for call in calls:
            assert all(map(torch.equal, tree_leaves(call(unusual)), tree_leaves(call(x.seed))))
        assert ops.sha3_256(x.ciphertext, out=unusual) is unusual
        assert torch.equal(unusual, ops.sha3_256(x.ciphertext))


ROW = torch.zeros(32, dtype=torch.uint8)
KEM = torchpqc.kem("X-Wing")


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: KEM.keygen(10**15), ValueError, r"batch: expected at most 2\^36 rows, got \[1000"),
        (lambda: KEM.keygen((0, 2**70)), ValueError, "batch: expected at most"),
        (lambda: ops.sha3_256(ROW.to_sparse()), TypeError, "parts: .* the layout torch.sparse_coo"),
        (lambda: ops.sha3_256(ROW, out=ROW.to_mkldnn()), TypeError, "out: expected a dense tensor"),
        (lambda: ops.shake128(ROW.to("meta"), length=2**64), ValueError, "length: expected an int"),
        (lambda: torchpqc.to_bytes(ROW.to("meta")), ValueError, "tensor: .* got a meta tensor"),
        (lambda: torchpqc.from_bytes(b"a", KEY), TypeError, "device: expected .* got bytes$"),
        (lambda: torchpqc.from_bytes(b"a", "cuda:256"), ValueError, "device: .* got 'cuda:256'"),
        (lambda: torchpqc.from_bytes(b"a", 99), ValueError, "device: .*cuda:99"),
        (lambda: torchpqc.from_bytes([], length=-1), ValueError, "length: expected 0 to"),
        (lambda: torchpqc.from_bytes([released()]), ValueError, r"data\[0\]: .* was released"),
        (lambda: torchpqc.from_bytes(array.array("B")), TypeError, "data: .* got array$"),
        (lambda: torchpqc.fill_random_(bytearray(9)), TypeError, "seeds: .* got bytearray$"),
        (lambda: torchpqc.fill_random_(torch._neg_view(ROW)), TypeError, "seeds: .* negated view"),
        (lambda: keyfiles.load_secret_keys("\ud800"), ValueError, "source: expected the name of"),
        (lambda: age.Identity.load(KEY_TEXTS[1]), FileNotFoundError, "name is not shown.* hex$"),
        (lambda: age.encrypt(ROW, ROW.repeat(38)), TypeError, r"recipients\[0\]: .* got Tensor"),
        (lambda: KEM.prepare_secret_key(ROW)[0], IndexError, r"index: .* batch \[\], .* got 0"),
    ],
)
def test_an_odd_argument_gets_its_own_error_type_and_message(call, kind, message):
    with pytest.raises(kind, match=message):
        call()


def test_bools_and_numpys_integers_count_as_ints_do():
    for _ in range(2):  # The second call finds its types known.
        assert torch.equal(ops.shake128(ROW, length=True), ops.shake128(ROW, length=1))
    assert KEM.prepare_secret_key(ROW[None])[np.int64(0)].batch == ()
    assert torchpqc.from_bytes([], length=np.uint8(3)).shape == (0, 3)
