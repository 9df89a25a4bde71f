"""Steps that a plan lets run side by side give the same bytes in any order."""

import functools
import random
import re
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import torchpqc
from harness.memory import host_bytes
from torchpqc import InvalidInputError
from torchpqc._engine import plans, streams
from torchpqc._runtime.memory import Footprint
from torchpqc._runtime.native import CONSTANTS
from torchpqc._runtime.settings import Settings, Using

from ..support.facts import FACTS, SHIPPED
from ..support.schemes import MODEST, budget_for, every_family, exchange, keygen_waits

# A GPU runs up to this many rows as a graph, and more on streams.
GRAPH_ROWS = CONSTANTS["max_graph_rows"]
LIGHT = ("ML-KEM-768", "X-Wing", "Saber", "HQC-1-v5.1")
every_scheme_and_both_ways = pytest.mark.parametrize(
    ("kem", "rows"),
    [
        *((name, 5) for name in SHIPPED if name in MODEST),
        *((name, GRAPH_ROWS + 1) for name in LIGHT),
    ],
    indirect=["kem"],
)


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
def test_every_allowed_order_gives_the_same_bytes(kem, chunk, pick, monkeypatch):
    x, lay_out, moved = exchange(kem, 3), plans._lay_out, []
    expected = operations(kem, x)

    def reordered(trace):
        buffers, launches = lay_out(trace)
        order = an_order(streams.assign(launches, 4)[0], pick)
        moved.append(order != sorted(order))
        return buffers, [launches[i] for i in order]

    monkeypatch.setattr(plans, "_lay_out", reordered)
    monkeypatch.setattr(plans, "get", plans.build)
    with budget_for(chunk):
        assert all(map(torch.equal, operations(kem, x), expected))
    assert any(moved) or pick is not max


def launches_of(call):
    """Those of each plan that the call uses, with the wipe."""
    with (
        mock.patch.object(plans, "get", plans.build),
        mock.patch.object(streams, "assign", wraps=streams.assign) as assign,
    ):
        call()
    return [each.args[0] for each in assign.call_args_list]


@every_family
def test_the_wipe_follows_all_uses_of_secrets_and_the_callers_stream_follows_everything(kem):
    for launches in launches_of(lambda: operations(kem, exchange(kem, 2))):
        placements, joins = streams.assign(launches, 4)
        done, last_of = [], {}
        for i, (stream, waits) in enumerate(placements):
            earlier = [*waits, last_of[stream]] if stream in last_of else waits
            done.append({i}.union(*(done[j] for j in earlier)))
            last_of[stream] = i
        assert set().union(*(done[j] for j in (last_of[0], *joins))) == set(range(len(launches)))
        secret = {view.buffer for view in launches[-1].outputs}
        users = [
            i for i, x in enumerate(launches) if secret & {v.buffer for v in x.outputs + x.inputs}
        ]
        assert launches[-1].work == "wipe"
        assert set(users) <= done[-1]


def test_the_hash_of_a_key_and_its_matrix_share_no_stream(kem):
    x = exchange(kem, 2)
    (launches,) = launches_of(lambda: kem.encapsulate_from_seed(x.public_key, x.seed))
    assert [launch.work for launch in launches[:2]] == ["sponge", "sample_uniform"]
    assert streams.assign(launches, 4)[0][:2] == [(0, []), (1, [])]
    assert streams.assign(launches, 1)[0][:2] == [(0, []), (0, [])]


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
@every_scheme_and_both_ways
def test_a_call_on_a_side_stream_waits_for_its_producer_and_holds_up_its_consumer(kem, rows):
    x = exchange(kem, rows, device="cuda")
    with Using(Settings(streams=1)):
        expected = operations(kem, x)
    operations(kem, late := x._make(map(torch.clone, x)))
    for tensor in late:
        tensor.zero_()
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(50_000_000)
        for tensor, source in zip(late, x, strict=True):
            tensor.copy_(source)
        assert all(map(torch.equal, operations(kem, late), expected))


@pytest.mark.cuda
@every_scheme_and_both_ways
@pytest.mark.parametrize("chunk", [2, 2000])
def test_a_call_reads_each_verdict_after_its_check(kem, rows, chunk):
    """The memory still holds the last call's verdicts, and the row changes while the host waits."""
    x = exchange(kem, rows, device="cuda")
    if not FACTS[kem.name].spoilers:
        pytest.skip("it has no input check")
    for field, spoil in FACTS[kem.name].spoilers.items():
        late, spoiled = x._make(map(torch.clone, x)), getattr(x, field).clone()
        spoil(spoiled[-1])
        call = functools.partial(kem.decapsulate, late.secret_key, late.ciphertext)
        if field == "public_key":
            call = functools.partial(kem.encapsulate_from_seed, late.public_key, late.seed)
        with budget_for(chunk):
            for _ in range(2):
                call()
            torch.cuda._sleep(50_000_000)
            getattr(late, field).copy_(spoiled)
            with pytest.raises(InvalidInputError) as error:
                call()
        assert (error.value.argument, error.value.rows) == (field, [rows - 1])


@pytest.mark.cuda
def test_calls_that_still_wait_in_the_stream_keep_their_own_operands(kem):
    """They share one graph, whose arguments each call replaces."""
    x = exchange(kem, 40, device="cuda")
    kem.decapsulate(x.secret_key[:2], x.ciphertext[:2], check=False)
    torch.cuda._sleep(50_000_000)
    parts = [slice(start, 2 * start + 2) for start in range(19)]
    results = [kem.decapsulate(x.secret_key[p], x.ciphertext[p], check=False) for p in parts]
    assert all(torch.equal(ss, x.shared_secret[p]) for ss, p in zip(results, parts, strict=True))


@pytest.mark.cuda
def test_a_small_batch_is_one_graph_after_its_draw_and_a_large_one_is_not(kem):
    def launches(rows):
        pk = exchange(kem, rows, device="cuda").public_key
        kem.encapsulate(pk)
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
            kem.encapsulate(pk)
            torch.cuda.synchronize()
        events = sorted(profile.events(), key=lambda event: event.time_range.start)
        return [event.name for event in events if re.match(r"cuda\w*Launch", event.name)]

    assert launches(GRAPH_ROWS) == ["cudaLaunchKernel", "cudaGraphLaunch"]
    assert set(launches(GRAPH_ROWS + 1)) == {"cudaLaunchKernel"}


@every_family
def test_the_draw_comes_first_so_that_no_graph_keeps_its_key(kem):
    pk = exchange(kem, 2).public_key
    for key in (pk, kem.prepare_public_key(pk)):
        (launches,) = launches_of(functools.partial(kem.encapsulate, key))
        assert [i for i, launch in enumerate(launches) if launch.work == "random_rows"] == [0]


@pytest.mark.cuda
def test_a_checked_call_returns_before_its_work_is_done():
    kem = torchpqc.kem("LWE-131072")  # For the long work that follows its short check.
    pk, sk = kem.keygen(device="cuda")
    kem.encapsulate(pk)
    ss, ct = kem.encapsulate(pk)
    assert not torch.cuda.current_stream().query()
    assert torch.equal(kem.decapsulate(sk, ct), ss)


@pytest.mark.cuda
@pytest.mark.parametrize("rows", [16_384, 16_385, 100_000])
def test_more_verdicts_than_the_pinned_memory_holds(kem, rows):
    pk = exchange(kem, device="cuda").public_key.repeat(rows, 1)
    kem.encapsulate(pk)
    FACTS[kem.name].spoilers["public_key"](pk[-1])
    with pytest.raises(InvalidInputError, match=f": {rows - 1}\\."):
        kem.encapsulate(pk)


@pytest.mark.cuda
@pytest.mark.parametrize("rows", [2, GRAPH_ROWS + 1])
def test_short_lived_streams_leave_no_graphs_or_side_streams_behind(kem, rows):
    runtime, x = pytest.importorskip("cuda.bindings.runtime"), exchange(kem, rows, device="cuda")

    def on_new_streams(count):
        for _ in range(count):
            _, handle = runtime.cudaStreamCreate()
            with torch.cuda.stream(torch.cuda.ExternalStream(int(handle))):
                assert torch.equal(kem.decapsulate(x.secret_key, x.ciphertext), x.shared_secret)
            torch.cuda.empty_cache()
            runtime.cudaStreamDestroy(handle)
        return host_bytes()[0]

    before = on_new_streams(100)
    assert on_new_streams(1000) - before < 8 << 20  # The pinned memory of each is 16 KiB.


@pytest.mark.cuda
def test_the_default_stream_still_waits_for_a_blocking_one(kem):
    """Side streams skip their first wait if the caller's stream is idle, as this one only seems."""
    runtime = pytest.importorskip("cuda.bindings.runtime")
    x = exchange(kem, GRAPH_ROWS + 1, device="cuda")
    late = torch.zeros_like(x.secret_key)
    kem.decapsulate(late, x.ciphertext, check=False)
    _, handle = runtime.cudaStreamCreate()
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.ExternalStream(int(handle))):
        torch.cuda._sleep(200_000_000)
        late.copy_(x.secret_key)
    assert torch.equal(kem.decapsulate(late, x.ciphertext, check=False), x.shared_secret)
    runtime.cudaStreamDestroy(handle)


@pytest.mark.cuda
def test_many_captures_and_a_call_from_another_thread_during_each(kem):
    x, other = exchange(kem, 2, device="cuda"), torch.cuda.Stream()

    def decapsulate():
        return kem.decapsulate(x.secret_key, x.ciphertext, check=False)

    def elsewhere():
        with torch.cuda.stream(other):
            return decapsulate()

    graphs, results = [torch.cuda.CUDAGraph() for _ in range(40)], []
    with ThreadPoolExecutor(1) as pool:
        for graph in graphs:
            with torch.cuda.graph(graph, capture_error_mode="thread_local"):
                results += [decapsulate(), pool.submit(elsewhere).result(), decapsulate()]
    for graph in graphs:
        graph.replay()
    torch.cuda.synchronize()
    assert all(torch.equal(result, x.shared_secret) for result in results)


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
