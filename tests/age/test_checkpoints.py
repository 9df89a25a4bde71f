"""save_file and load_file: every tensor comes back, or none does."""

import errno
import hmac
import itertools
import json
import os
import pickle
import random
import threading
import time
from unittest import mock

import pytest
import safetensors
import safetensors.torch
import torch
from hypothesis import given
from hypothesis import strategies as st

from harness.memory import scratch
from torchpqc import age, from_bytes
from torchpqc._runtime.secrets import wait_for
from torchpqc.age import _file_key, _safetensors, _spans, _workers

from ..support.age import (
    CHUNK,
    FILE_KEY,
    ME,
    OTHER,
    age_tool,
    decrypt,
    failing,
    hkdf,
    listing,
    noise,
    same,
    sealed,
)
from ..support.interrupts import at_point, interrupt
from ..support.layouts import LAYOUTS
from ..support.memory import allocations
from ..support.schemes import seeded


@pytest.fixture(autouse=True)
def _small_pieces(monkeypatch):
    monkeypatch.setattr(_workers, "PIECE_CHUNKS", {"cpu": 2, "cuda": 2})


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.safetensors.age"


def random_tensor(dtype, *shape, device="cpu"):
    data = from_bytes(noise(torch.Size(shape).numel() * dtype.itemsize, str(shape)), device)
    return (data & 1 if dtype == torch.bool else data).view(dtype).view(shape)


def every_dtype(device="cpu"):
    return {
        name: random_tensor(dtype, 3, 5, device=device)
        for name, dtype in _safetensors._DTYPES.items()
    }


def layers(device="cpu"):
    return {f"layer {i}": random_tensor(torch.int32, 50_000 + i, device=device) for i in range(6)}


def test_safetensors_reads_what_we_write_and_we_read_what_it_writes(path, tmp_path, device):
    tensors = every_dtype(device) | layers(device) | {'é "\n}': torch.tensor(1.5, device=device)}
    metadata, plain = {"format": "pt", "note": 'a "quoted"\n☃'}, tmp_path / "plain"
    age.save_file(tensors, path, [ME.recipient], metadata)
    loaded = age.load_file(path, ME, device)
    assert same(loaded, tensors)
    assert {tensor.device.type for tensor in loaded.values()} == {device}
    assert age.load_metadata(path, ME) == metadata

    plain.write_bytes(decrypt(path.read_bytes()))
    with safetensors.safe_open(plain, "pt") as file:
        assert file.metadata() == metadata
        assert same({name: file.get_tensor(name) for name in tensors}, tensors)
    path.write_bytes(sealed(safetensors.torch.save(tensors)))
    assert same(age.load_file(path, ME, device, names=tensors), tensors)
    assert age.load_metadata(path, ME) == {}


def test_age_and_safetensors_open_a_checkpoint_and_make_one(path, tmp_path):
    ME.save(key := tmp_path / "key.txt")
    age.save_file(tensors := layers(), path, ME.recipient)
    plain = age_tool("age", "-d", "-i", key, path)
    assert same(dict(sorted(safetensors.torch.load(plain).items())), tensors)
    path.write_bytes(age_tool("age", "-r", ME.recipient, data=safetensors.torch.save(tensors)))
    assert same(age.load_file(path, ME), tensors)


def test_strided_empty_tied_and_lazy_tensors_round_trip(path, device):
    big, pair = (
        random_tensor(torch.int16, 70, 50, 61, device=device),
        torch.randn(3, dtype=torch.cfloat, device=device),
    )
    tensors = {name: layout(big) for name, layout in LAYOUTS.items()}
    tensors |= {
        "tied": big,
        "tied too": big,
        "part": big[3, 4:],
        "expanded": big[0, :1].expand(2000, -1),
    }
    tensors |= {"empty": big[:, :0], "scalar": big[1, 2, 3], "on the host": big.cpu().mT}
    tensors |= {"conjugate": pair.conj(), "negated": pair.conj().imag}
    tensors |= {"parameter": torch.nn.Parameter(torch.randn(4, 3, device=device).T)}
    tensors |= {f"{name}, strided": tensor[:, ::2] for name, tensor in every_dtype(device).items()}
    age.save_file(tensors, path, ME.recipient)
    loaded = age.load_file(path, ME, device)
    assert same(loaded, tensors)
    assert all(
        t.is_contiguous() and not (t.requires_grad or t.is_inference()) for t in loaded.values()
    )
    assert loaded["tied"].data_ptr() != loaded["tied too"].data_ptr()


@given(st.permutations(range(3)), st.integers(0, 59), st.integers(0, 60))
def test_any_range_of_a_strided_tensors_elements_is_copied_in_order(order, first, count):
    source = torch.arange(120).view(3, 4, 10)[..., ::2].permute(order)
    expected = source.flatten()[first : first + count]
    _spans._copy_elements(source, first, out := torch.zeros_like(expected))
    assert out.equal(expected)


@pytest.mark.parametrize("spare", [-8, 0, 8])
def test_no_tensors_and_a_file_that_ends_around_a_chunk_round_trip(path, device, spare):
    age.save_file({}, path, ME.recipient)
    assert age.load_file(path, ME, device) == {}
    tensors = {"a": random_tensor(torch.uint8, 2 * CHUNK - 72 + spare, device=device)}
    age.save_file(tensors, path, ME.recipient, overwrite=True)
    assert len(decrypt(path.read_bytes())) == 2 * CHUNK + spare
    assert same(age.load_file(path, ME, device), tensors)


def test_many_tensors_round_trip_under_inference_mode_and_a_default_device(path, device):
    tensors = {f"tensor {i:0100}": torch.full((2,), i, device=device) for i in range(2000)}
    with torch.inference_mode(), torch.device("meta"):
        age.save_file(tensors, path, ME.recipient)
        assert same(age.load_file(path, ME, device), tensors)


def test_names_reads_only_their_chunks_and_the_first_and_the_last(path, device):
    age.save_file(tensors := layers(), path, ME.recipient)
    with mock.patch.object(os, "preadv", wraps=os.preadv) as reads:
        loaded = age.load_file(path, ME, device, names=["layer 3", "layer 1"])
    assert same(loaded, {name: tensors[name] for name in ("layer 3", "layer 1")})
    spans = [(call.args[2] // (CHUNK + 16), len(call.args[1][0])) for call in reads.call_args_list]
    read = {first + i for first, size in spans for i in range(-(-size // (CHUNK + 16)))}
    assert read == {0, 3, 4, 5, 6, 9, 10, 11, 12, 18}
    assert age.load_file(path, ME, device, names=[]) == {}
    os.truncate(path, path.stat().st_size - 1)
    with failing("payload failure", "last chunk"):
        age.load_file(path, ME, device, names=["layer 0"])


def holds_plaintext(kept):
    """Only the buffers for ciphertext, which hold whole sealed chunks, may have bytes left."""
    large = [t for t in kept if t.nbytes > 30_000 and t.nbytes % (CHUNK + 16)]
    assert large
    return any(tensor.any() for tensor in large)


@pytest.mark.parametrize("at", [0, 7, 17, 18])
def test_a_changed_bit_gives_no_tensor_and_leaves_no_plaintext(path, device, at):
    age.save_file(layers(), path, ME.recipient)
    data = bytearray(path.read_bytes())
    data[1643 + at * (CHUNK + 16) + 999] ^= 1
    path.write_bytes(data)
    with (
        allocations() as kept,
        failing("payload failure", "last" if at == 18 else f"chunk {at + 1} "),
    ):
        age.load_file(path, ME, device)
    assert not holds_plaintext(kept)


def test_a_save_and_a_load_wipe_their_buffers(path, device):
    tensors = layers(device)
    with allocations() as kept:
        age.save_file(tensors, path, ME.recipient)
        loaded = age.load_file(path, ME, device)
    assert holds_plaintext(kept)
    assert not holds_plaintext([t for t in kept if not any(t is each for each in loaded.values())])


def test_a_failure_half_way_leaves_the_old_file_and_no_plaintext(path, device):
    age.save_file(tensors := layers(device), path, ME.recipient)
    before, error = path.read_bytes(), OSError(errno.ENOSPC, "No space left")

    def failing_late(real):
        def call(descriptor, data, offset):
            if offset > 9 * CHUNK and offset < 17 * CHUNK:
                raise error
            return real(descriptor, data, offset)

        return call

    for name, call in {
        "pwrite": lambda: age.save_file(tensors, path, ME.recipient, overwrite=True),
        "preadv": lambda: age.load_file(path, ME, device),
    }.items():
        with (
            mock.patch.object(os, name, failing_late(getattr(os, name))),
            allocations() as kept,
            pytest.raises(type(error)),
        ):
            call()
        assert not holds_plaintext(kept)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [before]


@pytest.mark.parametrize("saves", [False, True], ids=["load", "save"])
def test_after_an_interrupt_at_any_point_no_helper_goes_on_and_no_plaintext_is_left(path, saves):
    tensors, ended, late = dict(itertools.islice(layers().items(), 2)), threading.Event(), []
    age.save_file(tensors, path, ME.recipient)
    name, call = "preadv", lambda: age.load_file(path, ME)
    if saves:
        name, call = "pwrite", lambda: age.save_file(tensors, path, ME.recipient, overwrite=True)
    real, run = getattr(os, name), _workers.run

    def slow_in_helpers(*args):
        if threading.current_thread() is not threading.main_thread():
            time.sleep(0.005)
            late.append(ended.is_set())
        return real(*args)

    def interrupted(work, pieces, *rest):
        if len(pieces) == 1:
            return run(work, pieces, *rest)
        reached.append(at_point(point, interrupt, lambda: run(work, pieces, *rest)))
        raise KeyboardInterrupt

    reached, earlier = [True], set(threading.enumerate())
    for point in itertools.takewhile(
        lambda _: reached[-1], itertools.chain(range(120), itertools.count(120, 97))
    ):
        ended.clear()
        with (
            mock.patch.object(os, name, slow_in_helpers),
            mock.patch.object(_workers, "run", interrupted),
            allocations() as kept,
        ):
            with pytest.raises(KeyboardInterrupt):
                call()
            ended.set()
            time.sleep(0.006)
        assert not any((t > 1).any() for t in kept if t.nbytes == 2 * CHUNK), point
    assert all(thread.daemon for thread in set(threading.enumerate()) - earlier)
    assert late
    assert not any(late)
    assert [file.name for file in path.parent.iterdir()] == [path.name]


def test_a_second_interrupt_does_not_end_the_wait_for_a_helper():
    lock = mock.Mock(**{"acquire.side_effect": [KeyboardInterrupt, KeyboardInterrupt, True]})
    with pytest.raises(KeyboardInterrupt):
        wait_for(lock)
    assert [call[0] for call in lock.method_calls] == ["acquire"] * 3 + ["release"]


def test_a_save_needs_no_new_thread(path):
    """Python may refuse to start one in an atexit handler."""
    with mock.patch.object(threading.Thread, "start", side_effect=RuntimeError):
        age.save_file(tensors := layers(), path, ME.recipient)
        assert same(age.load_file(path, ME), tensors)


def test_a_files_keys_and_its_list_of_tensors_are_wiped(path):
    tensors, drawn = {"a secret name": ONE}, [from_bytes(FILE_KEY + bytes(16)), seeded((1,), 64)]
    secrets = [FILE_KEY, b"a secret name"]
    for salt, info in ((b"", b"header"), (bytes(16), b"payload")):
        secrets += [hmac.digest(salt, FILE_KEY, "sha256"), hkdf(salt, info)]
    with allocations() as kept, mock.patch.object(_file_key, "new_seeds", side_effect=drawn):
        age.save_file(tensors, path, ME.recipient)
        assert same(age.load_file(path, ME), tensors)
        age.decrypt(from_bytes(path.read_bytes()), ME).zero_()
    left = b"".join(tensor.numpy().tobytes() for tensor in kept)
    assert [secret for secret in secrets if secret in left] == []
    assert not any(tensor.any() for tensor in drawn)


def test_memory_does_not_grow_with_the_file(path, device, monkeypatch):
    monkeypatch.setitem(_workers._WORKERS, device, 1)  # The profiler sees one thread.
    tensors = {"strided": torch.ones(2000, 1000, device=device).T}
    for call in (
        lambda: age.save_file(tensors, path, ME.recipient) or (),
        lambda: tuple(age.load_file(path, ME, device).values()),
    ):
        assert 4 * CHUNK < scratch(call, torch.device(device)) < 10 * CHUNK


@pytest.mark.cuda
def test_the_callers_stream_is_awaited_and_no_plaintext_is_in_host_memory(path):
    tensors, late = layers("cuda"), {name: t * 0 for name, t in layers("cuda").items()}
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()), allocations() as kept:
        torch.cuda._sleep(200_000_000)
        for name, tensor in tensors.items():
            late[name].copy_(tensor)
        age.save_file(late, path, ME.recipient)
        assert same(age.load_file(path, ME, 0), tensors)
    assert {t.nbytes % (CHUNK + 16) for t in kept if t.is_cpu and t.nbytes > 30_000} == {0}


def test_a_progress_bar_is_shown_only_if_asked_for(path, capsys):
    for progress in (False, True):
        age.save_file(layers(), path, ME.recipient, overwrite=True, progress=progress)
        age.load_file(path, ME, progress=progress)
        bars = capsys.readouterr().err.splitlines()
        assert any("100%" in bar for bar in bars) == progress
        assert bool(bars) == progress


def entry(dtype="U8", shape=(4,), offsets=(0, 4)):
    return {"dtype": dtype, "shape": shape, "data_offsets": offsets}


@pytest.mark.parametrize(
    ("start", "cause"),
    [
        (b"", "holds no safetensors"),
        (b"just some text", "holds no safetensors"),
        (b"\xff" * 8 + b"{}", "holds no safetensors"),
        (listing(b"[]"), "holds no safetensors"),
        (listing(b"{" + b" " * 2**24 + b"}"), "more than 16 MiB"),
        (listing(b'{"secret": '), "not valid JSON"),
        (listing(b'{"secret\xff": 1}'), "not valid JSON"),
        (listing(b'{"secret":' + b"[" * 100_000), "not valid JSON"),
        (listing(b'{"secret":' + b"9" * 100_000 + b"}"), "not valid JSON"),
        (listing(b'{"secret":[' + b"[]," * 2**19 + b"1]}"), "more than 524,288 brackets"),
        (listing(b'{"secret": 1, "secret": 1}'), "a name twice"),
        (listing({"__metadata__": {"secret": 1}}), "metadata is not all text"),
        (listing({"secret": 4}), "tensor 1 is not described"),
        (listing({"secret": entry("F6_E2M3")}), "no dtype that torch has"),
        (listing({"secret": entry(["U8"])}), "no dtype"),
        (listing({"secret": entry(shape=[-4, -1])}), "no valid shape"),
        (listing({"secret": entry(shape=[4.0])}), "no valid shape"),
        (listing({"secret": entry(shape=[True, 4])}), "no valid shape"),
        (listing({"secret": entry(shape=[1] * 64 + [4])}), "no valid shape"),
        (listing({"secret": entry(shape=[0, 2**62, 2**62], offsets=[0, 0])}), "no valid shape"),
        (listing({"secret": entry("F4", [8, 1])}), "do not fill their bytes"),
        (listing({"secret": entry(shape=[2**50])}), "do not match its shape"),
        (listing({"secret": entry(offsets=[-4, 0])}), "do not match its shape"),
        (listing({"secret": entry(shape=[2**50], offsets=[0, 2**50])}), "its tensors end at byte"),
        (listing({"secret": entry(shape=[3], offsets=[0, 3])}), "its tensors end at byte"),
        (listing({"secret": entry(shape=[3], offsets=[1, 4])}), "leave a gap"),
        (listing({"secret": entry(), "other": entry()}), "overlap"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_authentic_header_is_still_untrusted(path, start, cause):
    path.write_bytes(sealed(start + b"data"))
    with failing("safetensors failure", cause) as error:
        age.load_file(path, ME)
    assert "secret" not in str(error.value).removeprefix(str(path))
    assert error.value.__context__ is None


def test_a_fuzzed_list_of_tensors_loads_as_safetensors_does_or_is_refused(path):
    generator, loaded = random.Random(0), 0
    entries = {
        "a": entry("I16", [1, 2]),
        "b": entry(shape=[0], offsets=[4, 4]),
        "c": entry(offsets=[4, 8]),
    }
    parts = [*b'0123456789-.e,:[]{}" \\\xff']
    for _ in range(400):
        text = bytearray(json.dumps({"__metadata__": {"k": "v"}} | entries).encode())
        at = generator.randrange(len(text))
        text[at : at + generator.randrange(2)] = generator.choices(parts, k=generator.randrange(3))
        path.write_bytes(sealed(plain := listing(bytes(text)) + b"12345678"))
        try:
            ours = age.load_file(path, ME)
        except age.AgeError:
            continue
        loaded += 1
        assert same(dict(sorted(ours.items())), dict(sorted(safetensors.torch.load(plain).items())))
    assert 0 < loaded < 300


ONE = torch.ones(1)


@pytest.mark.parametrize(
    ("tensors", "options", "kind", "message"),
    [
        (torch.nn.Linear(1, 1), {}, TypeError, r"Pass its .state_dict\(\)"),
        ({"a": {"b": ONE}}, {}, TypeError, r"tensors\['a'\]: expected a tensor, got dict"),
        ({1: ONE}, {}, TypeError, "a name: expected a str, got int"),
        ({"\ud800": ONE}, {}, ValueError, "lone surrogate"),
        ({"__metadata__": ONE}, {}, ValueError, "keeps the name"),
        ({"a": ONE.to(torch.complex128)}, {}, TypeError, "no dtype complex128"),
        ({"a": ONE.to_sparse()}, {}, TypeError, "dense"),
        ({"a": ONE.to("meta")}, {}, ValueError, "got one on meta"),
        ({}, {"metadata": {"step": 1}}, TypeError, r"metadata\['step'\]: expected a str, got int"),
        ({}, {"metadata": "text"}, TypeError, "metadata: expected a dict"),
        ({}, {"metadata": {"a": "b" * 2**24}}, ValueError, "at most 16 MiB"),
        ({}, {"metadata": {"a": "[" * 2**19}}, ValueError, "524,288 opening brackets"),
        ({}, {"overwrite": "no"}, TypeError, "overwrite: expected True or False"),
    ],
)
def test_a_wrong_save_writes_nothing(path, tensors, options, kind, message):
    with pytest.raises(kind, match=message):
        age.save_file(tensors, path, ME.recipient, **options)
    assert not list(path.parent.iterdir())


def test_wrong_loads_and_saving_over_a_file_are_refused(path):
    age.save_file({"a": ONE}, path, ME.recipient)
    with pytest.raises(FileExistsError, match="only overwrite=True"):
        age.save_file({}, path, ME.recipient)
    path.chmod(0o600)
    age.save_file({"a": ONE}, path, ME.recipient, overwrite=True)
    assert path.stat().st_mode & 0o777 == 0o600
    with failing("no match", "not encrypted to this identity") as error:
        age.load_file(path, OTHER)
    assert str(pickle.loads(pickle.dumps(error.value))).startswith(f"{path}: no match")
    for options, kind, message in [
        ({"names": "a"}, TypeError, "names: expected a list of str, got str"),
        ({"names": ["b"]}, ValueError, "no tensor 'b'"),
        ({"device": "gpu"}, ValueError, "device: expected cpu, cuda or cuda:N"),
        ({"device": ["a"]}, TypeError, "device: expected a str or a torch.device, got list"),
        ({"path": path.parent}, ValueError, "expected a regular file"),
        ({"path": path.parent / "none"}, FileNotFoundError, "none"),
        ({"identity": []}, ValueError, "identity: expected at least one"),
    ]:
        with pytest.raises(kind, match=message):
            age.load_file(**{"path": path, "identity": ME} | options)
