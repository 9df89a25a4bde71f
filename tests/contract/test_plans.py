"""A call that is repeated from a plan cannot be told from one that runs its composition."""

import contextlib
import weakref
from unittest import mock

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.utils._python_dispatch import TorchDispatchMode

from torchpqc import InvalidInputError, ops
from torchpqc._engine import chunks, plans
from torchpqc._runtime import native
from torchpqc._runtime.secrets import Wiping

from ..support.facts import FACTS
from ..support.layouts import LAYOUTS
from ..support.schemes import (
    budget_for,
    distinct,
    every_family,
    every_scheme,
    exchange,
    keygen_waits,
)


@pytest.fixture(autouse=True)
def _no_plans_yet():
    plans._slot.cache_clear()


def spying(name):
    return mock.patch.object(native, name, wraps=getattr(native, name))


def operations(kem, x):
    return [
        *(() if keygen_waits(kem) else kem.keygen_from_seed(x.keygen_seed)),
        *kem.encapsulate_from_seed(x.public_key, x.seed),
        *kem.encapsulate_from_seed(x.public_key[:1], x.seed),
        kem.decapsulate(x.secret_key, x.ciphertext),
        kem.decapsulate(x.secret_key[:, None], x.ciphertext),
        kem.check_secret_key(x.secret_key),
    ]


@every_scheme
@pytest.mark.parametrize("chunk", [2, 1000])
def test_a_plan_serves_other_data(kem, device, chunk):
    x = exchange(kem, 2, 3, device=device)
    first, second = (x._make(tensor[i].clone() for tensor in x) for i in range(2))
    with budget_for(kem, chunk):
        expected = operations(kem, second)
        plans._slot.cache_clear()
        operations(kem, first)
        with spying("launch") as launch:
            results = operations(kem, second)
    assert not launch.called
    assert all(map(torch.equal, results, expected))


@every_family
def test_each_layout_and_method_has_its_own_plan_or_none(kem, device):
    x = exchange(kem, 3, device=device)
    expected = operations(kem, x)
    side_by_side = torch.cat(x, -1).split([tensor.shape[-1] for tensor in x], -1)
    for tensors in (side_by_side, *([lay(tensor) for tensor in x] for lay in LAYOUTS.values())):
        for _ in range(2):
            assert all(map(torch.equal, operations(kem, x._make(tensors)), expected))
    with ops.use_method("composed"), spying("launch") as launch:
        kem.keygen_from_seed(x.keygen_seed)
    assert launch.called


def test_a_call_that_passed_excuses_no_other_of_the_same_shape(kem):
    x = exchange(kem, 2)
    encapsulate = torch.ops.torchpqc.encapsulate_from_seed
    encapsulate(x.public_key, x.seed, kem.name)
    with pytest.raises(TypeError, match="expected dtype uint8"):
        encapsulate(x.public_key, x.seed.view(torch.int8), kem.name)
    with pytest.raises(ValueError, match="share no memory"):
        encapsulate(x.public_key, x.seed[0].expand_as(x.seed), kem.name)
    with pytest.raises(ValueError, match="expected shape"):
        encapsulate(x.public_key, x.seed, "Saber")


def test_refused_calls_push_out_no_plan(kem):
    x = exchange(kem, 2)
    kem.decapsulate(x.secret_key, x.ciphertext)
    for size in range(plans.MAX_KEPT + 1):
        with pytest.raises(ValueError, match="expected shape"):
            kem.decapsulate(x.secret_key, x.ciphertext[0, :1].expand(size, 1))
    with spying("replay") as replay:
        kem.decapsulate(x.secret_key, x.ciphertext)
    assert replay.called


def test_a_plan_keeps_no_tensor_alive(kem):
    x = exchange(kem, 2)
    key = x.secret_key.repeat(7, 1, 1)
    watched = [weakref.ref(t) for t in (key, kem.decapsulate(key, x.ciphertext))]
    del key
    assert [ref() for ref in watched] == [None, None]


def test_arguments_that_share_memory_teach_no_plan(kem):
    x, hazmat = exchange(kem, 2), kem.hazmat
    expected = hazmat.encrypt(x.public_key, x.seed, x.shared_secret)
    plans._slot.cache_clear()
    hazmat.encrypt(x.public_key, x.seed, x.seed)
    assert torch.equal(hazmat.encrypt(x.public_key, x.seed, x.shared_secret), expected)


def test_a_plan_draws_afresh_and_checks_its_input(kem, device):
    pk = exchange(kem, 3, device=device).public_key
    with spying("replay") as replay:
        assert distinct(*(kem.encapsulate(pk).shared_secret for _ in range(3)))
        FACTS[kem.name].spoilers["public_key"](pk[1])
        with pytest.raises(InvalidInputError, match="1 of 3 rows"):
            kem.encapsulate(pk)
    assert replay.call_count == 3


@every_scheme
def test_what_is_left_in_the_arena_does_not_depend_on_secrets(kem, device):
    pk, sk = kem.keygen(3, device=device)
    empty, left = torch.empty, []
    for _ in range(3):
        with (
            mock.patch.object(torch, "empty", lambda *a, **k: empty(*a, **k).zero_()),
            spying("replay") as replay,
        ):
            kem.decapsulate(sk, kem.encapsulate(pk).ciphertext)
        left.append([call.args[1][0] for call in replay.call_args_list])
    assert [len(arenas) for arenas in left] == [0, 2, 2]
    assert all(map(torch.equal, left[1], left[2]))


def test_the_arena_is_wiped_when_a_plan_fails(kem, device):
    def failing(_, buffers):
        for buffer in buffers:
            buffer.fill_(1)
        raise KeyboardInterrupt

    kem.keygen(device=device)
    with (
        mock.patch.object(native, "replay", side_effect=failing) as replay,
        pytest.raises(KeyboardInterrupt),
    ):
        kem.keygen(device=device)
    assert [bool(buffer.any()) for buffer in replay.call_args.args[1]] == [False] * 3


@every_scheme
@pytest.mark.parametrize("method", ["native", "composed"])
def test_a_composition_touches_values_through_kernels_alone(kem, method):
    """Plans rely on this, and so does the constant-time check, which sees only kernels."""
    seen, x = set(), exchange(kem, 2)

    class Watching(TorchDispatchMode):
        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            if not op.is_view:
                seen.add(str(op))
            return op(*args, **kwargs or {})

    def watched(label, settings, composition, *buffers):
        with Watching(), Wiping():
            composition()

    with mock.patch.object(plans, "run", watched), ops.use_method(method):
        operations(kem, x)
        kem.encapsulate(x.public_key)
        assert seen == {"aten.empty.memory_format", "torchpqc._launch.default"}
        kem.keygen(2)
    # A retry joins its public verdicts, and moves the rows that they name.
    retry = {"zero_", "bitwise_or", "nonzero", "index", "index_select", "index_copy_"}
    others = {name.split(".")[1] for name in seen} - {"empty", "_launch"}
    assert others <= (retry if keygen_waits(kem) else set())


def test_very_many_chunks_are_not_kept(kem):
    with mock.patch.object(chunks, "scratch_budget", return_value=1), spying("replay") as replay:
        for _ in range(2):
            kem.keygen(200)
    assert not replay.called


def test_a_damaged_plan_stays_inside_its_buffers(kem):
    pk = kem.keygen(2).public_key
    with spying("replay") as replay:
        for _ in range(2):
            kem.encapsulate(pk)
    plan, buffers = replay.call_args.args
    sizes = [buffer.numel() for buffer in buffers]
    memory = torch.zeros(len(sizes), 3, 2**15, dtype=torch.uint8)
    guarded = [memory[i, 1, :size] for i, size in enumerate(sizes)]
    with pytest.raises(ValueError, match="leaves its buffer"):
        native.replay(plan, [*guarded[:-1], guarded[-1][:-1]])
    with pytest.raises(ValueError, match="damaged"):
        native.replay(plan[:-1], guarded)

    @settings(max_examples=500)
    @given(
        st.integers(0, len(plan) - 1), st.sampled_from([-1, 0, 1, 2, 16, 4096, 2**31, 2**63 - 1])
    )
    def check(at, value):
        damaged = plan.clone()
        damaged[at] = value
        with contextlib.suppress(ValueError):
            native.replay(damaged, guarded)
        for buffer in guarded:
            buffer.zero_()
        assert not memory.any()

    check()
