"""Steps that a plan lets run side by side give the same bytes in any order."""

import functools
import random
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import torchpqc
from torchpqc import _C, InvalidInputError
from torchpqc._engine import plans
from torchpqc._engine import streams as _streams
from torchpqc._runtime import native
from torchpqc._runtime.memory import Footprint
from torchpqc._runtime.settings import Settings, Using

from ..support.facts import FACTS
from ..support.schemes import budget_for, every_family, every_scheme, exchange, keygen_waits


def operations(kem, x):
    return [
        *(() if keygen_waits(kem) else kem.keygen_from_seed(x.keygen_seed)),
        *kem.encapsulate_from_seed(x.public_key, x.seed),
        *kem.encapsulate_from_seed(x.public_key[:1], x.seed),
        kem.decapsulate(x.secret_key, x.ciphertext),
    ]


def an_order(placements, pick):
    """One of those that the streams allow."""
    order, left = [], list(range(len(placements)))
    while left:
        heads = {placements[i].stream: i for i in reversed(left)}.values()
        order.append(pick([i for i in heads if set(placements[i].waits) <= set(order)]))
        left.remove(order[-1])
    return order


@every_family
@pytest.mark.parametrize("chunk", [2, 1000])
@pytest.mark.parametrize(
    "pick", [max, lambda ready: random.Random(sum(ready)).choice(ready)], ids=["latest", "any"]
)
def test_every_allowed_order_gives_the_same_bytes(kem, chunk, pick):
    x, plan, moved = exchange(kem, 3), plans._Plan, []

    def reordered(steps, arena_bytes, _, verdicts):
        order = an_order(_streams.place(steps, 4), pick)
        moved.append(order != sorted(order))
        return plan([steps[i] for i in order], arena_bytes, 1, verdicts)

    plans._slot.cache_clear()
    with budget_for(kem, chunk), mock.patch.object(plans, "_Plan", reordered):
        expected = operations(kem, x)
        assert all(map(torch.equal, operations(kem, x), expected))
    plans._slot.cache_clear()
    assert any(moved) or chunk == 2 or pick is not max


def test_the_hash_of_a_key_and_its_matrix_share_no_stream(kem):
    x = exchange(kem, 2)
    plans._slot.cache_clear()
    with mock.patch.object(plans, "_Plan", wraps=plans._Plan) as plan:
        kem.encapsulate_from_seed(x.public_key, x.seed, check=False)
    steps = plan.call_args.args[0]
    assert [_C.kernels[step.kernel] for step in steps[:2]] == ["sponge", "sample_uniform"]
    assert _streams.place(steps, 4)[:2] == [(0, []), (1, [])]
    assert _streams.place(steps, 1)[:2] == [(0, []), (0, [])]


LAYOUT = st.tuples(st.integers(0, 40), st.lists(st.tuples(*[st.integers(0, 12)] * 2), max_size=3))


@settings(max_examples=500)
@given(LAYOUT, LAYOUT, st.sampled_from([torch.uint8, torch.int16]))
def test_footprints_that_are_apart_share_no_byte(first, second, dtype):
    memory = torch.zeros(500, dtype=dtype)
    a, b = (
        memory.as_strided([size for size, _ in dims], [stride for _, stride in dims], offset)
        for offset, dims in (first, second)
    )
    a.fill_(1)
    assert Footprint.of(a).overlaps(Footprint.of(b)) or not b.any()


@pytest.mark.cuda
@every_scheme
def test_a_replay_on_a_side_stream_waits_for_its_producer_and_holds_up_its_consumer(kem):
    x = exchange(kem, 5, device="cuda")
    with Using(Settings(streams=1)):
        expected = operations(kem, x)
    operations(kem, late := x._make(map(torch.clone, x)))
    for tensor in late:
        tensor.zero_()
    torch.cuda.synchronize()
    with (
        torch.cuda.stream(torch.cuda.Stream()),
        mock.patch.object(native, "replay", wraps=native.replay) as replay,
    ):
        torch.cuda._sleep(50_000_000)
        for tensor, source in zip(late, x, strict=True):
            tensor.copy_(source)
        assert all(map(torch.equal, operations(kem, late), expected))
    assert any(call.args[0][0] for call in replay.call_args_list)


@pytest.mark.cuda
@every_scheme
@pytest.mark.parametrize("chunk", [2, 1000])
def test_a_replay_reads_each_verdict_after_its_check(kem, chunk):
    """The memory still holds the last call's verdicts, and the row changes while the host waits."""
    x = exchange(kem, 5, device="cuda")
    if not FACTS[kem.name].spoilers:
        pytest.skip("it has no input check")
    for field, spoil in FACTS[kem.name].spoilers.items():
        late, spoiled = x._make(map(torch.clone, x)), getattr(x, field).clone()
        spoil(spoiled[-1])
        call = functools.partial(kem.decapsulate, late.secret_key, late.ciphertext)
        if field == "public_key":
            call = functools.partial(kem.encapsulate_from_seed, late.public_key, late.seed)
        with budget_for(kem, chunk):
            for _ in range(2):
                call()
            torch.cuda._sleep(50_000_000)
            getattr(late, field).copy_(spoiled)
            with pytest.raises(InvalidInputError) as error:
                call()
        assert (error.value.argument, error.value.rows) == (field, [4])


@pytest.mark.cuda
def test_a_checked_replay_returns_before_its_work_is_done():
    kem = torchpqc.kem("LWE-131072")  # For the long work that follows its short check.
    pk, sk = kem.keygen(device="cuda")
    kem.encapsulate(pk)
    ss, ct = kem.encapsulate(pk)
    assert not torch.cuda.current_stream().query()
    assert torch.equal(kem.decapsulate(sk, ct), ss)


def test_threads_on_one_stream_get_their_own_verdicts(kem, device):
    pk = exchange(kem, 4, device=device).public_key

    def refused(row):
        keys = pk.clone()
        if row < len(keys):
            FACTS[kem.name].spoilers["public_key"](keys[row])
        try:
            kem.encapsulate(keys)
        except InvalidInputError as error:
            return error.rows
        return []

    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(refused, [*range(7)] * 40))
    assert found == [[0], [1], [2], [3], [], [], []] * 40


@pytest.mark.cuda
@every_family
def test_a_graph_holds_the_streams(kem):
    x = exchange(kem, 5, device="cuda")
    seed = torch.zeros_like(x.seed)

    def both_sides():
        ss, ct = kem.encapsulate_from_seed(x.public_key, seed, check=False)
        return ss, kem.decapsulate(x.secret_key, ct, check=False)

    both_sides()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph(), stream=torch.cuda.Stream()):
        secrets = both_sides()
    seed.copy_(x.seed)
    graph.replay()
    assert [torch.equal(secret, x.shared_secret) for secret in secrets] == [True, True]
