"""Host tensors through a device, in pieces."""

from unittest import mock

import pytest
import torch

import torchpqc
from torchpqc import InvalidInputError, stream
from torchpqc.streaming import staging

from ..support.facts import FACTS
from ..support.layouts import LAYOUTS
from ..support.schemes import distinct, every_family, exchange


def in_pieces_of(size):
    return mock.patch.object(staging, "piece_bytes", return_value=size)


@pytest.fixture(
    params=[
        "cpu",
        *(pytest.param(name, marks=pytest.mark.cuda) for name in ("cuda", "cuda pinned")),
    ]
)
def route(request):
    """The device, and what puts a host tensor where the test wants it."""
    return request.param[:4], torch.Tensor.pin_memory if "pin" in request.param else torch.clone


@every_family
def test_every_operation_gives_the_bytes_of_a_plain_call(kem, route):
    device, place = route
    seeds, seed, pk, sk, ss, ct = map(place, exchange(kem, 9))
    with in_pieces_of(2 * max(pk[0].nbytes + sk[0].nbytes, ct[0].nbytes + pk[0].nbytes) + 200):
        keys = stream(kem.keygen_from_seed, seeds, device=device)
        sent = stream(kem.encapsulate_from_seed, pk, seed, device=device)
        received = stream(kem.decapsulate, sk, ct, device=device, out=place(ss * 0))
        fresh = stream(kem.keygen, batch=5, device=device)
        drawn = stream(kem.encapsulate, fresh.public_key, device=device)
    assert all(map(torch.equal, (*keys, *sent, received), (pk, sk, ss, ct, ss)))
    assert (type(keys), type(sent)) == (torchpqc.KeyPair, torchpqc.Encapsulation)
    assert distinct(fresh.public_key)
    assert torch.equal(kem.decapsulate(fresh.secret_key, drawn.ciphertext), drawn.shared_secret)


@pytest.mark.parametrize("size", [1, 7000, 30_000, 2**30])
@pytest.mark.parametrize(
    ("keys", "batch"),
    [((), ()), ((), 23), ((3, 1), (3, 7)), ((7,), (3, 1)), ((2, 5), ()), ((), 0), ((0,), ())],
    ids=str,
)
def test_batches_broadcast_as_in_a_plain_call(kem, route, size, keys, batch):
    device, place = route
    pk, sk = map(place, kem.keygen(keys))
    with in_pieces_of(size):
        ss, ct = stream(kem.encapsulate, pk, batch=batch, device=device)
        assert torch.equal(stream(kem.decapsulate, sk, place(ct), device=device), ss)
    assert ct.shape == kem.encapsulate(pk, batch=batch).ciphertext.shape
    assert torch.equal(kem.decapsulate(sk, ct), ss)
    assert distinct(ss)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_in_and_out(kem, device, layout):
    x = exchange(kem, 7)
    out = tuple(LAYOUTS[layout](tensor * 0) for tensor in x[4:])
    inputs = map(LAYOUTS[layout], (x.public_key, x.seed))
    with in_pieces_of(5000):
        sent = stream(kem.encapsulate_from_seed, *inputs, device=device, out=out)
    assert [tensor is given for tensor, given in zip(sent, out, strict=True)] == [True, True]
    assert all(map(torch.equal, out, x[4:]))


def test_autograd_learns_that_out_was_written(kem, device):
    x = exchange(kem, 3)
    out = x.shared_secret * 0
    product = (torch.ones(out.shape, requires_grad=True) * out).sum()
    stream(kem.decapsulate, x.secret_key, x.ciphertext, device=device, out=out)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        product.backward()


def test_a_subclass_keeps_its_overrides(kem, device):
    class Mine(torchpqc.KEM):
        def decapsulate(self, secret_key, ciphertext, *, check=True):
            return ~super().decapsulate(secret_key, ciphertext, check=check)

        def check_public_key(self, public_key):
            return ~super().check_public_key(public_key)

    x, mine = exchange(kem, 3), Mine(kem.name)
    assert torch.equal(stream(mine.decapsulate, x[3], x[5], device=device), ~x.shared_secret)
    with pytest.raises(InvalidInputError, match="3 of 3 rows"):
        stream(mine.encapsulate, x.public_key, device=device)


def test_columns_of_one_buffer(kem, device):
    x = exchange(kem, 5)
    pk, ss, ct = torch.cat([x.public_key, x[4] * 0, x[5] * 0], -1).split([1184, 32, 1088], -1)
    stream(kem.encapsulate, pk, out=(ss, ct), device=device)
    assert torch.equal(kem.decapsulate(x.secret_key, ct), ss)


@pytest.mark.parametrize("rows_a_key", [1, 4])
def test_invalid_rows_are_counted_over_the_whole_batch(kem, route, rows_a_key):
    device, place = route
    x = exchange(kem, 9, 1)
    for row in (1, 8):
        FACTS[kem.name].spoilers["public_key"](x.public_key[row, 0])
    out = [place(x.seed.new_ones(9, rows_a_key, size)) for size in (32, 1088)]
    options = {"batch": rows_a_key, "device": device, "out": out}
    with in_pieces_of(5000):
        with pytest.raises(InvalidInputError, match="2 of 9 rows") as caught:
            stream(kem.encapsulate, place(x.public_key), **options)
        assert caught.value.rows == [1, 8]
        assert not any(map(torch.any, out))
        ss, ct = stream(kem.encapsulate, place(x.public_key), check=False, **options)
    assert torch.equal(kem.decapsulate(x.secret_key, ct)[2:8], ss[2:8])


@pytest.mark.parametrize("failing", [None, 0, 4])
def test_buffers_are_few_and_wiped(kem, route, failing):
    device, place = route
    x, held, start = exchange(kem, 12), [], staging._Slot.start

    def watched(slot, *args):
        start(slot, *args)
        held.append(([*slot.results], [*slot.on_device.values(), *slot.pinned.values()]))
        if len(held) - 1 == failing:
            raise KeyboardInterrupt

    out = place(x.shared_secret * 0)
    with in_pieces_of(7100), mock.patch.object(staging._Slot, "start", watched):
        try:
            stream(kem.decapsulate, place(x.secret_key), x.ciphertext, device=device, out=out)
        except KeyboardInterrupt:
            assert not out.any()
    assert len(held) == (6 if failing is None else failing + 1)
    assert not any(tensor.any() for tensors in held for group in tensors for tensor in group)
    buffers = {tensor.data_ptr(): tensor.nbytes for _, group in held for tensor in group}
    assert sum(buffers.values()) <= 3 * 2 * 7100


@pytest.mark.cuda
def test_a_long_batch_on_a_side_stream_in_bounded_memory(kem):
    pk, sk = kem.keygen(400_000, device="cuda")
    host = torch.zeros(pk.shape, dtype=torch.uint8, pin_memory=True)
    torch.cuda.synchronize()
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(50_000_000)
        ss, ct = stream(kem.encapsulate, host.copy_(pk, non_blocking=True))
    assert torch.cuda.max_memory_allocated() - before < pk.nbytes
    assert torch.equal(kem.decapsulate(sk, ct.cuda()).cpu(), ss)


def test_an_interrupted_wipe_goes_on(kem):
    x, held, zero_ = exchange(kem, 12), [], torch.Tensor.zero_

    def interrupted(tensor):
        if tensor.dim() == 1:  # A buffer, and not a piece's results.
            held.append(tensor)
            if len(held) == 1:
                raise KeyboardInterrupt
        return zero_(tensor)

    with (
        in_pieces_of(7100),
        mock.patch.object(torch.Tensor, "zero_", interrupted),
        pytest.raises(KeyboardInterrupt),
    ):
        stream(kem.decapsulate, x.secret_key, x.ciphertext, device="cpu")
    assert [bool(tensor.any()) for tensor in held[1:]] == [False] * 17


def test_a_key_is_checked_for_an_empty_batch_too(kem):
    with pytest.raises(InvalidInputError):
        stream(kem.encapsulate, torch.full((1184,), 255, dtype=torch.uint8), batch=0)


def test_wrong_arguments_change_nothing(kem):
    x = exchange(kem, 3)
    sk, ct, ss = x.secret_key, x.ciphertext, x.shared_secret
    with torch.inference_mode():
        frozen = ss.clone()
    for error, message, args, options in [
        (ValueError, "out: an inference tensor", (kem.decapsulate, sk, ct), {"out": frozen}),
        (TypeError, "operation: expected one of kem.keygen", (kem, sk), {}),
        (TypeError, "got check_public_key", (kem.check_public_key, sk), {}),
        (TypeError, "expected secret_key and ciphertext", (kem.decapsulate, sk), {}),
        (TypeError, "no tensors, and batch=", (kem.keygen, 3), {}),
        (TypeError, "from_bytes", (kem.encapsulate, b""), {}),
        (TypeError, "unexpected keyword", (kem.decapsulate, sk, ct), {"batch": 3}),
        (ValueError, "swapped", (kem.decapsulate, ct, sk), {"out": ss}),
        (ValueError, "host memory, got one on meta", (kem.encapsulate, sk.to("meta")), {}),
        (ValueError, "never broadcast", (kem.keygen_from_seed, x[0][0].expand(3, -1)), {}),
        (TypeError, "out: expected 2 tensors", (kem.encapsulate, x.public_key), {"out": ss}),
        (ValueError, r"out\[0\]: expected shape", (kem.encapsulate, x[2]), {"out": (ct, ss)}),
        (ValueError, "out: .* overlaps", (kem.decapsulate, sk, ct), {"out": ct[:, :32]}),
        (ValueError, "out: .* overlaps", (kem.decapsulate, sk, ct), {"out": ss[0].expand(3, -1)}),
        (ValueError, "device: expected cpu or cuda", (kem.keygen,), {"device": "meta"}),
    ]:
        with pytest.raises(error, match=message):
            stream(*args, **options)
    assert all(map(torch.equal, x, exchange(kem, 3)))
