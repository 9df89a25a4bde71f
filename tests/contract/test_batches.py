"""Shapes, layouts, broadcasting and chunking change no byte, and bound the memory."""

import math
import weakref
import zlib
from unittest import mock

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import torchpqc
from torchpqc import from_bytes, ops, testing, to_bytes
from torchpqc._engine import chunks
from torchpqc._runtime import native
from torchpqc._runtime.shapes import pieces

from ..support.backends import REAL
from ..support.facts import FACTS
from ..support.layouts import offset, spread
from ..support.schemes import (
    budget_for,
    distinct,
    every_family,
    every_scheme,
    exchange,
    has_hazmat,
    on_backends,
    work_done,
)


class RowByRow:
    """A KEM as its own reference: one dense row in one chunk, by the CPU's default methods.

    The real reference is far slower, and test_answers.py holds such rows to it.
    """

    def __init__(self, kem):
        self.kem = kem

    def __getattr__(self, name):
        def on_bytes(*rows):
            options = {"check": False} if len(rows) > 1 else {}
            with ops.use_method("native"):
                result = getattr(self.kem, name)(*map(from_bytes, rows), **options)
            if isinstance(result, tuple):
                return tuple(map(to_bytes, result))
            return to_bytes(result) if result.dim() else bool(result)

        return on_bytes


@on_backends([backend for backend in REAL if not backend.slow])
def test_any_batch_layout_and_chunk_size_gives_the_results_of_single_rows(backend, kem):
    options = {"device": backend.device, "max_examples": 4}
    for chunk in (1, 5, 1000) if max(FACTS[kem.name].sizes) < 2**14 else (2,):
        with budget_for(chunk):
            seed = zlib.crc32(f"{backend} {kem.name} {chunk}".encode())
            testing.check_kem(kem, RowByRow(kem), seed=seed, **options)


@on_backends([backend for backend in REAL if not backend.slow])
def test_shared_keys_and_odd_layouts_over_several_chunks_change_no_byte(backend, kem):
    keys, seed = exchange(kem, 2, 1), exchange(kem, 2, 3).seed
    with ops.use_method("native"):
        expected = kem.encapsulate_from_seed(keys.public_key.expand(2, 3, -1).contiguous(), seed)
    pk, sk, seed = (t.to(backend.device) for t in (keys.public_key, keys.secret_key, seed))
    with budget_for(2):
        ss, ct = kem.encapsulate_from_seed(offset(pk), spread(seed))
        assert torch.equal(kem.decapsulate(spread(sk), offset(ct)), ss)
    assert all(map(torch.equal, (ss.cpu(), ct.cpu()), expected))


@every_scheme
@pytest.mark.parametrize("batch", [(), 0, 3, (2, 3), [2, 0], torch.Size([1]), np.int64(2)], ids=str)
def test_a_batch_is_an_int_or_a_shape(kem, device, batch):
    shape = tuple(np.atleast_1d(batch).astype(int))
    pk, sk = kem.keygen(batch, device=device)
    assert (pk.shape, sk.shape) == ((*shape, kem.public_key_bytes), (*shape, kem.secret_key_bytes))
    one = kem.keygen(device=device)
    for keys, sent in ((sk, kem.encapsulate(pk)), (one[1], kem.encapsulate(one[0], batch=batch))):
        assert sent.shared_secret.shape == (*shape, kem.shared_secret_bytes)
        assert torch.equal(kem.decapsulate(keys, sent.ciphertext), sent.shared_secret)


@every_family
def test_one_ciphertext_broadcasts_against_many_keys(kem, device):
    honest = exchange(kem, 3, device=device)
    with budget_for(2):
        secrets = kem.decapsulate(honest.secret_key[:, None], honest.ciphertext)
    assert torch.equal(secrets.diagonal().T, honest.shared_secret)
    assert distinct(secrets)


@every_family
@pytest.mark.parametrize("chunk", [2, 1000])
def test_every_operand_may_be_expanded(kem, device, chunk):
    *_, sk, ss, ct = exchange(kem, device=device)
    calls = [(kem.decapsulate, ct, ss)]
    if has_hazmat(kem):
        inner = ct[: kem.hazmat.ciphertext_bytes]
        calls.append((kem.hazmat.decrypt, inner, kem.hazmat.decrypt(sk, inner)))
    for of_key, of_row in (((5,), ()), ((), (5,)), ((5,), (5,)), ((2, 1), (3,))):
        keys, batch = sk.expand(*of_key, -1), torch.broadcast_shapes(of_key, of_row)
        for call, rows, result in calls:
            with budget_for(chunk):
                assert torch.equal(call(keys, rows.expand(*of_row, -1)), result.expand(*batch, -1))


@every_family
@pytest.mark.parametrize("chunk", [4, 1000])
@pytest.mark.parametrize("expanded", [False, True])
def test_a_shared_key_is_checked_and_expanded_once(kem, chunk, expanded):
    keys = exchange(kem, 3, 1)

    def work(count, rows):
        pk, sk = (key[:count].expand(-1, rows if expanded else 1, -1) for key in keys[2:4])
        with budget_for(chunk):
            return work_done(lambda: kem.decapsulate(sk, kem.encapsulate(pk, batch=rows)[1]))

    # The work is so much for each key plus so much for each row, and some is for the key alone.
    two, three, many = work(1, 2), work(1, 3), work(3, 12)
    per_row = {kernel: three[kernel] - two[kernel] for kernel in two}
    assert many == {kernel: 3 * (two[kernel] + 10 * per_row[kernel]) for kernel in two}
    per_key = sum(two.values()) - 2 * sum(per_row.values())
    assert per_key > min(kem.public_key_bytes, 6000)  # McEliece expands only its secret key.


def peak_scratch(call):
    """The most bytes alive at once in tensors that the call allocates but does not return."""
    alive, history, empty = {}, [], torch.empty

    def tracking(*args, **kwargs):
        tensor = empty(*args, **kwargs)
        alive[address := tensor.data_ptr()] = tensor.nbytes
        weakref.finalize(tensor.untyped_storage(), alive.pop, address, None)
        history.append(sum(alive.values()))
        return tensor

    with mock.patch.object(torch, "empty", tracking):
        results = call()
    return max(history) - sum(
        t.nbytes for t in (results if isinstance(results, tuple) else [results])
    )


@every_scheme
@pytest.mark.parametrize(
    ("method", "lay"), [("native", offset), ("native", torch.clone), ("composed", offset)]
)
def test_scratch_stays_within_the_budget(kem, method, lay):
    rows = 96 if max(FACTS[kem.name].sizes) < 2**14 else 20
    seed, _, pk, sk, _, ct = map(lay, exchange(kem, rows))
    calls = [
        lambda: kem.keygen(rows),
        lambda: kem.keygen_from_seed(seed),
        lambda: kem.encapsulate(pk),
        lambda: kem.encapsulate(pk[0], batch=rows),
        lambda: kem.decapsulate(sk, ct),
        lambda: kem.decapsulate(sk[0], ct),
    ]
    for call in calls:
        with ops.use_method(method):
            with budget_for(1):
                one_row = peak_scratch(call)
            with budget_for(rows):
                budget = (one_row + peak_scratch(call)) // 2
            with mock.patch.object(chunks, "scratch_budget", return_value=budget):
                assert one_row < peak_scratch(call) <= budget


@pytest.mark.parametrize("threads", [1, 2, 1024])
def test_a_cpus_budget_keeps_the_promise(threads):
    with mock.patch.object(torch, "get_num_threads", return_value=threads):
        plan = mock.Mock(on_gpu=False, chunk=2**10, call_bytes=2**20)
        assert chunks.scratch_budget(plan, 2**30, 2**30) < 256 << 20


def test_each_gpus_budget_follows_its_own_memory():
    mib = {2048: 256, 8192: 1024, 16_000: 1920, 81_000: 1920, 288_000: 1920}
    cards = {mock.Mock(total_memory=total << 20): budget << 20 for total, budget in mib.items()}
    with mock.patch.object(torch.cuda, "get_device_properties", lambda card: card):
        for card, budget in cards.items():
            plans = (mock.Mock(on_gpu=True, device=card, chunk=chunk) for chunk in (1, 2**10, 0.25))
            assert list(map(chunks.scratch_budget, plans)) == [budget, budget, budget // 4]


@pytest.mark.parametrize("keys", [(1,), (40_000,)], ids=["one key", "own keys"])
@pytest.mark.parametrize(("fitting", "rows"), [(1000, 1000), (1280, 1280), (3839, 2560)])
def test_a_gpus_chunks_are_whole_waves_if_one_fits(keys, fitting, rows):
    card = mock.Mock(multi_processor_count=10)
    plan = mock.Mock(on_gpu=True, device=card, key_bytes=0, row_bytes=8)
    with mock.patch.object(torch.cuda, "get_device_properties", lambda card: card):
        slices = [index[0] for index, *_ in chunks._chunks(plan, (40_000,), keys, 8 * fitting)]
    assert slices == [slice(at, min(at + rows, 40_000)) for at in range(0, 40_000, rows)]


@pytest.mark.usefixtures("stepwise")
def test_a_large_shared_key_leaves_room_for_its_rows():
    kem = torchpqc.kem("FrodoKEM-1344-AES")
    pk = kem.keygen().public_key
    with (
        mock.patch.object(torch, "get_num_threads", return_value=1),
        mock.patch.object(native, "launch", wraps=native.launch) as launch,
    ):
        kem.encapsulate(pk, batch=16)
    assert [call.args[0] for call in launch.call_args_list].count("random_rows") == 1


@settings(max_examples=200)
@given(st.lists(st.integers(1, 7), max_size=4), st.integers(-1, 60))
def test_pieces_cover_a_shape_once(shape, limit):
    covered = np.zeros(shape, dtype=int)
    for index in pieces(tuple(shape), limit):
        covered[index] += 1
        assert math.prod(covered[index].shape) <= max(limit, 1)
    assert (covered == 1).all()
