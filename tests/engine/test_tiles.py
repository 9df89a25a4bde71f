"""Tiles on a CPU's threads change no byte, and keep the promises that chunks keep."""

import contextlib
import ctypes
import math
import signal
from unittest import mock

import pytest
import torch

import torchpqc
from torchpqc import InvalidInputError, ops
from torchpqc._engine import chunks, jobs, tiles
from torchpqc._engine.declaration import Declaration, Field
from torchpqc._engine.recorders import Mode
from torchpqc.composition import constant

from ..support.facts import FACTS
from ..support.layouts import offset, spread
from ..support.memory import allocations, holding_secrets, public_words
from ..support.schemes import distinct, every_family, exchange, seeded

ROWS = 101  # No multiple of the threads or of a vector's lanes.


@pytest.fixture(autouse=True, params=[1, 3], ids=["1 thread", "3 threads"])
def threads(request):
    before = torch.get_num_threads()
    torch.set_num_threads(request.param)
    yield request.param
    torch.set_num_threads(before)


def with_tiling(call):
    """The result, and the tiling of the call's last plan."""
    chosen, choose = [None], tiles.choose
    with mock.patch.object(tiles, "choose", lambda *a: chosen.append(choose(*a)) or chosen[-1]):
        return call(), chosen[-1]


def tiled(call):
    result, tiling = with_tiling(call)
    assert tiling
    return result


def untiled(call):
    with mock.patch.object(tiles, "choose", return_value=None):
        return call()


@contextlib.contextmanager
def on_timer(handler, delay, interval=0):
    """The timer counts the seconds for which the process computes."""
    before = signal.signal(signal.SIGPROF, handler)
    try:
        signal.setitimer(signal.ITIMER_PROF, delay, interval)
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, before)


def plan_of(call):
    """The plan, its arguments, the batch and the keys."""
    with mock.patch.object(chunks, "run", wraps=chunks.run) as run:
        call()
    return run.call_args.args


@every_family
@pytest.mark.parametrize("own_keys", [True, False], ids=["own keys", "one key"])
def test_every_family_gives_the_same_bytes(kem, own_keys):
    rows = torch.arange(49) % 5 if own_keys else 0
    pk, sk = (keys[rows] for keys in exchange(kem, 5)[2:4])
    seed = seeded((49,), kem.encapsulation_seed_bytes)
    ss, ct = tiled(lambda: kem.encapsulate_from_seed(pk, seed))
    assert all(map(torch.equal, (ss, ct), untiled(lambda: kem.encapsulate_from_seed(pk, seed))))
    assert torch.equal(tiled(lambda: kem.decapsulate(sk, ct)), ss)
    assert torch.equal(tiled(lambda: kem.decapsulate(kem.prepare_secret_key(sk), ct)), ss)


@pytest.mark.parametrize(
    ("keys", "batch"),
    [
        ((ROWS, 1), (ROWS, 3)),
        ((3, 1), (3, ROWS)),
        ((3,), (ROWS, 3)),
        ((ROWS,), (2, ROWS)),
        ((2, ROWS, 1), (2, ROWS, 2)),
        ((700,), (700,)),
        ((20, 1), (20, 20)),
        ((20,), (20, 20)),
        ((7, 1, 5), (7, 3, 5)),
    ],
    ids=str,
)
def test_keys_broadcast_along_the_tiles_or_across_them(kem, keys, batch):
    x, seed = exchange(kem, *keys), offset(seeded(batch, kem.encapsulation_seed_bytes))
    expected = untiled(lambda: kem.encapsulate_from_seed(x.public_key, seed))
    for pk in (offset(x.public_key), x.public_key.expand(*batch, -1)):
        ss, ct = tiled(lambda pk=pk: kem.encapsulate_from_seed(pk, seed))
        assert all(map(torch.equal, (ss, ct), expected))
    assert torch.equal(tiled(lambda: kem.decapsulate(x.secret_key, ct)), ss)


@pytest.mark.parametrize(
    ("batch", "min_size"), [((48,), 16), ((3, 18), 6), ((12, 4), 4), ((3, 3, 3, 3), 1)], ids=str
)
def test_a_batch_takes_tiles_once_each_thread_has_a_vector_of_rows(kem, batch, min_size):
    plan, *_ = plan_of(lambda: kem.keygen(2))
    torch.set_num_threads(3)
    assert tiles.choose(plan, batch, batch, 1 << 30).max_size == min_size
    torch.set_num_threads(4)
    assert tiles.choose(plan, batch, batch, 1 << 30) is None


@pytest.mark.parametrize("keys", [(), (128, 1), (128, 128)], ids=str)
def test_a_square_batch_takes_tiles_within_the_usual_budget(keys):
    kem = torchpqc.kem("Saber")  # Its rows need so much scratch that 16 times 128 exceed a tile.
    pk = exchange(kem).public_key.repeat(*keys, 1)
    assert with_tiling(lambda: kem.encapsulate(pk, batch=(128, 128)))[1].max_size < tiles.LANES


def test_a_team_that_is_smaller_than_asked_for_does_every_row(kem):
    x = exchange(kem, 200)
    plan, _, batch, keys = plan_of(lambda: kem.decapsulate(x.secret_key, x.ciphertext))
    with mock.patch.object(torch, "get_num_threads", return_value=7):
        ss = torch.zeros_like(x.shared_secret)
        arguments = [x.secret_key, x.ciphertext, ss]
        assert with_tiling(lambda: chunks.run(plan, arguments, batch, keys))[1].threads == 7
    assert torch.equal(ss, x.shared_secret)


def test_a_context_that_all_rows_share_reaches_every_tile():
    suite = torchpqc.hpke.Suite("X-Wing", "HKDF-SHA256", "ChaCha20-Poly1305")
    x, text = exchange(suite.kem), seeded((ROWS,), 33)
    message = tiled(lambda: suite.seal(x.public_key, text, info=b"shared"))
    for way in (tiled, untiled):
        assert way(lambda: suite.open(x.secret_key, message, info=b"shared")).equal(text)


def test_every_tile_draws_its_own_randomness(kem):
    pk = exchange(kem).public_key
    assert distinct(*(tiled(lambda: kem.encapsulate(pk, batch=700))[0] for _ in range(2)))
    assert distinct(*(tiled(lambda: kem.keygen((2, ROWS)))[0] for _ in range(2)))


@pytest.mark.parametrize(
    ("keys", "row"), [((ROWS,), 0), ((ROWS,), 50), ((ROWS,), ROWS - 1), ((2, 1), 1)], ids=str
)
def test_one_bad_key_fails_the_call_and_leaves_no_secret(kem, keys, row):
    x = exchange(kem, *keys)
    ct = kem.encapsulate(x.public_key, batch=ROWS).ciphertext
    assert with_tiling(lambda: kem.decapsulate(x.secret_key, ct))[1]
    FACTS[kem.name].spoilers["secret_key"](x.secret_key.flatten(0, -2)[row])
    with allocations() as kept, pytest.raises(InvalidInputError) as caught:
        kem.decapsulate(x.secret_key, ct)
    assert caught.value.rows == [row]
    assert not holding_secrets(kept, untiled(lambda: public_words(kem, x.public_key)))


@pytest.mark.parametrize("keys", [(ROWS,), (1,)], ids=["own keys", "one key"])
@pytest.mark.parametrize("method", ["native", "composed"])
def test_the_scratch_of_every_thread_is_wiped(kem, keys, method):
    x = exchange(kem, *keys)
    ct = kem.encapsulate(x.public_key, batch=ROWS).ciphertext
    with ops.use_method(method):
        with allocations() as kept:
            tiled(lambda: kem.decapsulate(x.secret_key, ct))
        _, arena = kept
        assert not holding_secrets([arena], untiled(lambda: public_words(kem, x.public_key)))


def test_the_arena_is_wiped_when_a_worker_throws(kem):
    """The kernel that writes the ciphertext refuses it, after others have worked on the seeds."""
    pk = exchange(kem, ROWS).public_key
    plan, (_, ss, ct), batch, keys = plan_of(lambda: kem.encapsulate(pk))
    with (
        allocations() as kept,
        mock.patch.object(tiles, "choose", wraps=tiles.choose) as choose,
        pytest.raises(ValueError, match="less aligned"),
    ):
        chunks.run(plan, [pk, ss, offset(ct)], batch, keys)
    arena = kept[-1]
    assert len(arena) == tiles.choose(*choose.call_args.args).arena_bytes
    assert not arena.any()


def slow_call(rows):
    """Gives the call, its result, which holds zeros until then, and what each row should hold."""
    kem = torchpqc.kem("FrodoKEM-640-SHAKE")
    x = exchange(kem)
    plan, *_, keys = plan_of(lambda: kem.decapsulate(x.secret_key, x.ciphertext.expand(2, -1)))
    ss = x.shared_secret.new_zeros(rows, kem.shared_secret_bytes)
    arguments = [x.secret_key, x.ciphertext, ss]
    return lambda: chunks.run(plan, arguments, (rows,), keys), ss, x.shared_secret


def test_a_signal_stops_all_threads_and_the_arena_is_wiped():
    """The call would last for many rounds of the threads."""
    run, ss, _ = slow_call(1 << 18)
    with (
        allocations() as kept,
        pytest.raises(KeyboardInterrupt),
        on_timer(signal.default_int_handler, 0.05),
    ):
        run()
    assert ss.any(-1).sum() < len(ss)
    assert not any(map(torch.any, kept))


def test_a_handler_runs_outside_the_parallel_region_and_the_call_goes_on():
    """Inside the region, the child of a fork would wait for ever for the other threads."""
    in_parallel, seen = ctypes.CDLL(torch._C.__file__).omp_in_parallel, []

    def handler(*_):
        if 0 < ss.any(-1).sum() < len(ss):
            seen.append(in_parallel())
            torch.set_num_threads(1)

    for rows in (1 << n for n in range(10, 19)):  # One of these outlasts a round of the threads.
        run, ss, expected = slow_call(rows)
        with on_timer(handler, 0.05, 0.05):
            run()
        assert (ss == expected).all()
        if seen:
            break
    assert set(seen) == {0}


def test_a_plan_with_a_step_in_python_takes_no_tiles(kem):
    x = exchange(kem, ROWS)
    ss, tiling = with_tiling(lambda: kem.decapsulate(spread(x.secret_key), x.ciphertext))
    assert tiling is None
    assert torch.equal(ss, x.shared_secret)


def test_shared_scratch_that_changes_between_the_steps_of_rows_takes_no_tiles():
    def step(rows, out):
        label = ops.concat(constant(rows, b"a"))
        ops.concat(label, rows, out=out[..., :2])
        ops.concat(constant(rows, b"b"), out=label)
        ops.concat(label, rows, out=out[..., 2:])

    fields = (Field("rows", size=1),), (Field("result", size=4),)
    declaration, rows = Declaration("test", "test", *fields, lambda: step), seeded((ROWS,), 1)
    (out,) = jobs.run(declaration, Mode(), [rows], (ROWS,), rows.device)
    assert torchpqc.to_bytes(out[:, ::2]) == [b"ab"] * ROWS


def test_the_arena_of_tiles_does_not_grow_with_the_batch(kem, threads):
    plan, *_ = plan_of(lambda: kem.keygen(2))
    small, large = (tiles.choose(plan, (rows,), (rows,), 1 << 30) for rows in (2**12, 2**36))
    assert small == large
    assert large.arena_bytes <= threads << 20


@pytest.mark.parametrize("batch", [(4096,), (4096, 3), (128, 128)], ids=str)
def test_tiles_shrink_to_the_budget_until_they_would_not_fill_a_vector(kem, batch):
    plan, *_ = plan_of(lambda: kem.keygen(2))
    budget, sizes = 1 << 30, []
    while tiling := tiles.choose(plan, batch, batch, budget):
        assert tiling.arena_bytes <= budget
        sizes.append(tiling.max_size)
        budget = tiling.arena_bytes - 1
    assert sizes[-1] == math.ceil(tiles.LANES / math.prod(batch[1:]))


def test_a_plan_refuses_tiles_that_do_not_fit(kem):
    pk = exchange(kem, ROWS).public_key
    plan, (_, ss, ct), batch, keys = plan_of(lambda: kem.encapsulate(pk))
    arena = pk.new_empty(4 << 20)
    for message, *args in [
        ("arena is too small", arena[:4096], [pk, ss, ct], batch, keys, 0, 16, 3),
        ("less aligned", arena, [offset(pk), ss, ct], batch, keys, 0, 16, 3),
        ("too few rows", arena, [pk, ss[:50], ct], batch, keys, 0, 16, 3),
        ("do not broadcast", arena, [pk, ss, ct], batch, (2,), 0, 16, 3),
        ("do not fit the batch", arena, [pk, ss, ct], batch, keys, 1, 16, 3),
        ("do not fit the batch", arena, [pk, ss, ct], batch, keys, 0, 0, 3),
        ("do not fit the batch", arena, [pk, ss, ct], batch, keys, 0, 16, 0),
    ]:
        with pytest.raises(ValueError, match=message):
            plan.native.run_tiles(*args)
