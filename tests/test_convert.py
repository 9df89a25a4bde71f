from unittest import mock

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx

from torchpqc import convert, from_bytes, to_bytes

from .support.cases import u8
from .support.layouts import laid_out
from .support.memory import allocations
from .support.tools import needs_jit


@given(st.data(), st.lists(st.integers(1, 3), max_size=3), st.integers(0, 40))
def test_round_trip(device, data, batch, length):
    original = u8(length).random(batch, 0).to(device)
    tensor = laid_out(data, original)
    assert torch.equal(from_bytes(to_bytes(tensor), device), original)
    assert torch.equal(tensor, original)


@pytest.mark.parametrize("shape", [(2, 32), (900, 1184), (3, 300_001), (2, 2**24 + 1)], ids=str)
def test_batches_of_any_size_arrive_whole_and_their_staging_is_wiped(device, shape):
    original = torch.randint(256, shape, dtype=torch.uint8)
    rows = [row.numpy().tobytes() for row in original]
    with allocations() as kept:
        tensor = from_bytes(rows, device)
        assert to_bytes(tensor) == rows
    assert torch.equal(tensor.cpu(), original)
    staged = [each for each in kept if each is not tensor]
    assert len(staged) == (1 if device == "cpu" else 2)
    assert not any(map(torch.any, staged))
    pinned = device == "cuda" and 2**16 <= tensor.nbytes <= 2**25
    assert {each.is_pinned() for each in staged} == {pinned}


def test_any_kind_of_bytes_is_copied_and_left_alone():
    rows = [b"ab", bytearray(b"cd"), memoryview(b"e.f.")[::2]]
    tensor = from_bytes(rows)
    assert tensor.tolist() == [[97, 98], [99, 100], [101, 102]]
    from_bytes(rows[1]).zero_()
    assert to_bytes(tensor) == [b"ab", b"cd", b"ef"] == list(map(bytes, rows))


def test_length_shapes_an_empty_batch(kem):
    pk = from_bytes([], length=kem.public_key_bytes)
    assert to_bytes(kem.encapsulate(pk).ciphertext) == []


@pytest.mark.parametrize(
    ("data", "length", "kind", "message"),
    [
        ("00ff", None, TypeError, r"data: expected bytes or a sequence of them, got str.*fromhex"),
        ([b"a", 7], None, TypeError, r"data\[1\]: expected bytes .* got int"),
        ([b"ab", b"c"], None, ValueError, r"data\[1\]: expected 2 bytes, got 1"),
        ([b"x", b"ab", b"cd"], None, ValueError, r"data\[0\]: expected 2 bytes, got 1"),
        ([[b"ab"], [b"c"], [b"de"]], None, ValueError, r"data\[1\]\[0\]: expected 2 bytes"),
        ([b"a", b"bc"], 2, ValueError, r"data\[0\]: expected 2 bytes, got 1"),
        ([[b"a"], b"b"], None, ValueError, r"data\[1\]: expected the batch shape \[1\], got \[\]"),
    ],
)
def test_bad_data_is_located(data, length, kind, message):
    with pytest.raises(kind, match=message):
        from_bytes(data, length=length)


@pytest.mark.parametrize("limit", [2, convert._MAX_ITEM_BYTES])
def test_rows_keep_their_zeros_even_if_no_numpy_item_could_hold_them(monkeypatch, limit):
    monkeypatch.setattr(convert, "_MAX_ITEM_BYTES", limit)
    rows = [[b"\0a\0"], [b"\0\0\0"]]
    assert to_bytes(from_bytes(rows)) == rows
    assert np.dtype(f"V{limit}").itemsize == limit


def test_to_bytes_takes_bytes_only():
    with pytest.raises(TypeError, match="tensor: expected dtype uint8, got int64"):
        to_bytes(torch.arange(3))


def test_results_load_with_torchs_safe_default(kem, tmp_path):
    keys = kem.keygen(2)
    torch.save([keys, kem.encapsulate(keys.public_key)], tmp_path / "saved")
    assert torch.equal(torch.load(tmp_path / "saved")[0].secret_key, keys.secret_key)


def test_a_kem_does_not_change(kem):
    with pytest.raises(AttributeError, match="name: a KEM does not change"):
        kem.name = "Kyber768"


def exported(function, x):
    module = type("Module", (torch.nn.Module,), {"forward": lambda _, x: function(x)})
    return torch.export.export(module(), (x,), strict=False).module()


def under_grad(function, _):
    differentiated = torch.func.grad(lambda w, x: (w.sum(), function(x)), has_aux=True)
    return lambda x: differentiated(torch.ones(1), x)[1]


# Each takes a function and an example of its argument, and gives a function that does the same.
RECORDERS = {
    "fx": lambda f, x: make_fx(f)(x),
    "fx before dispatch": lambda f, x: make_fx(f, pre_dispatch=True)(x),
    "fx with fake tensors": lambda f, x: make_fx(f, tracing_mode="fake")(x),
    "fx of functionalize": lambda f, x: make_fx(torch.func.functionalize(f))(x),
    "export": exported,
}
TRANSFORMS = {"functionalize": lambda f, _: torch.func.functionalize(f), "grad": under_grad}
MAPS = {
    "vmap": lambda f, _: lambda x: torch.vmap(f)(x[None])[0],
    "vmap of functionalize": lambda f, _: (
        lambda x: torch.vmap(torch.func.functionalize(f))(x[None])[0]
    ),
}


def each(ways):
    return [pytest.param(way, id=name) for name, way in ways.items()]


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning", "ignore::DeprecationWarning")
@pytest.mark.parametrize(
    "trace",
    [
        *each(RECORDERS | TRANSFORMS | MAPS),
        pytest.param(lambda f, x: torch.jit.trace(f, x), marks=needs_jit, id="jit"),
    ],
)
def test_a_traced_program_keeps_its_bytes(trace):
    zeros = torch.zeros(5, dtype=torch.uint8)
    assert to_bytes(trace(lambda x: x ^ from_bytes(b"label"), zeros)(zeros)) == b"label"


@pytest.mark.parametrize("trace", each(RECORDERS | TRANSFORMS | MAPS))
def test_to_bytes_reads_a_tensor_from_outside_a_traced_function(trace):
    label, seen = from_bytes(b"label"), []
    trace(lambda x: seen.append(to_bytes(label)) or x + 1, label + 1)(label + 1)
    assert set(seen) == {b"label"}


@pytest.mark.parametrize("transform", each(TRANSFORMS))
def test_to_bytes_under_a_transform_sees_writes_through_other_views(device, transform):
    def function(x):
        whole = x.clone()
        part = whole[1:]
        whole += 1
        return from_bytes(to_bytes(part))

    x = from_bytes(b"abc", device)
    assert to_bytes(transform(function, x)(x)) == b"cd"


@pytest.mark.parametrize("name", RECORDERS)
def test_to_bytes_reads_a_traced_tensor_exactly_if_it_is_real(name):
    def trace():
        return RECORDERS[name](lambda x: x ^ to_bytes(x + 1)[0], from_bytes(b"abc"))

    if name in ("fx with fake tensors", "export"):
        with pytest.raises(ValueError, match=r"tensor: .* a fake one"):
            trace()
    else:
        assert to_bytes(trace()(from_bytes(b"\0\0\0"))) == b"bbb"


def test_a_compilation_in_another_thread_changes_no_copy(monkeypatch):
    """Torch has one flag for all threads. A copy for a tracer is slow, and cannot be wiped."""
    monkeypatch.setattr(torch.compiler, "is_compiling", lambda: True)
    with mock.patch.object(torch, "tensor", side_effect=AssertionError):
        assert to_bytes(from_bytes([b"ab", b"cd"])) == [b"ab", b"cd"]


@pytest.mark.parametrize("transform", each(MAPS))
def test_to_bytes_refuses_a_mapped_tensor(transform):
    with pytest.raises(ValueError, match=r"tensor: .* vmap maps over"):
        transform(to_bytes, None)(from_bytes(b"abc"))


def test_to_bytes_refuses_a_fake_tensor_outside_its_mode_too():
    with pytest.raises(ValueError, match=r"tensor: .* a fake one"):
        to_bytes(FakeTensorMode().from_tensor(from_bytes(b"abc")))


@needs_jit
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_jit_warns_that_its_trace_keeps_the_bytes_of_to_bytes():
    x = from_bytes(b"abc")
    with pytest.warns(torch.jit.TracerWarning, match="NumPy array"):
        torch.jit.trace(lambda x: x + len(to_bytes(x)), x)
