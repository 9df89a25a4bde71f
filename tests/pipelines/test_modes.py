"""Every call of every family, and every op, in torch's ambient modes, threads and streams."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch.utils._pytree import tree_leaves, tree_map

import torchpqc
from torchpqc import ops
from torchpqc._engine import plans

from ..support.programs import KemProgram, OpsProgram
from ..support.schemes import RETRYING, SMALLEST, distinct, exchange

PROGRAMS = {name: KemProgram(name) for name in SMALLEST} | {"ops": OpsProgram(with_out=True)}
every_program = pytest.mark.parametrize("program", PROGRAMS.values(), ids=PROGRAMS)


@contextlib.contextmanager
def setting(change, value, before):
    change(value)
    try:
        yield
    finally:
        change(before)


def unusual_modes(device):
    """Deterministic mode also fills new tensors, and swaps the kernels of indexing."""
    return [
        torch.inference_mode(),
        torch.autocast(device),
        torch.device("meta" if device == "cpu" else "cpu"),
        setting(torch.set_default_dtype, torch.float64, torch.float32),
        setting(torch.use_deterministic_algorithms, True, False),
    ]


@pytest.mark.parametrize(
    "program", [*PROGRAMS.values(), KemProgram(RETRYING)], ids=[*PROGRAMS, RETRYING]
)
def test_no_mode_changes_a_result_or_spoils_a_plan(program, device):
    inputs, results = program.inputs(2, device), []
    plans.get.cache_clear()
    with contextlib.ExitStack() as stack:
        for mode in unusual_modes(device):
            stack.enter_context(mode)
        results += [program(*inputs), program(*inputs)]
    results.append(program(*inputs))
    assert distinct(*(program.check(inputs, result) for result in results))


def test_the_default_device_is_that_of_new_tensors_alone(kem, device):
    for default, other in ((device, "meta"), ("meta", device)):
        with torch.device(default):
            made = [*kem.keygen(), kem.keygen_seed(), torchpqc.from_bytes(b"ab")]
            elsewhere = kem.encapsulate(kem.keygen(device=other).public_key)
        assert {tensor.device.type for tensor in made} == {default}
        assert {tensor.device.type for tensor in elsewhere} == {other}


@every_program
def test_threads_record_and_replay_at_once(program, device):
    inputs = program.inputs(2, device)
    plans.get.cache_clear()
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda _: program(*inputs), range(4)))
    assert distinct(*(program.check(inputs, result) for result in results))


@pytest.mark.cuda
@every_program
def test_a_side_stream_orders_every_call(program):
    inputs = program.inputs(2, "cuda")
    late = tree_map(torch.zeros_like, inputs)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(200_000_000)
        for target, source in zip(tree_leaves(late), tree_leaves(inputs), strict=True):
            target.copy_(source)
        results = program(*late)
    torch.cuda.synchronize()
    assert distinct(program.check(inputs, results))


@pytest.mark.cuda
def test_a_graph_of_every_op_replays_on_new_input():
    program = PROGRAMS["ops"]
    inputs = program.inputs(3, "cuda")
    program(*inputs)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        results = program(*inputs)
    for tensor in tree_leaves(inputs):
        tensor.copy_(tensor.roll(1, 0))
    graph.replay()
    program.check(inputs, results)


@every_program
def test_every_call_works_under_vmap_with_fresh_randomness(program, device):
    inputs = program.inputs(2, device)
    dims = tree_map(lambda tensor: 0 if tensor.dim() > 1 else None, inputs)
    twice = tree_map(
        lambda tensor: torch.stack([tensor] * 2) if tensor.dim() > 1 else tensor, inputs
    )
    results = torch.vmap(program, dims, randomness="different")(*twice)
    halves = [tree_map(lambda tensor, i=i: tensor[i], results) for i in range(2)]
    assert distinct(*(program.check(inputs, half) for half in halves))


def test_vmap_shares_a_draw_when_told_to(kem):
    def draw(_):
        return kem.keygen().public_key, kem.keygen_seed()

    assert all(torch.equal(*rows) for rows in torch.vmap(draw, randomness="same")(torch.ones(2)))


@pytest.mark.parametrize(
    "overwrite", [torchpqc.fill_random_, lambda rows: ops.sha3_256(rows.clone(), out=rows)]
)
def test_autograd_notices_an_overwritten_tensor(overwrite):
    rows = torch.ones(32, dtype=torch.uint8)
    loss = (torch.ones(32, requires_grad=True) * rows).sum()
    overwrite(rows)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_each_operation_is_a_named_range_of_the_profiler(kem, device):
    program = KemProgram(kem.name)
    inputs, x = program.inputs(2, device), exchange(kem, 2, device=device)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        program(*inputs)
        kem.encapsulate_from_seed(x.public_key, x.seed, check=False)
    outermost = {event.name for event in profile.events() if event.cpu_parent is None}
    names = ["keygen", "keygen_from_seed", "hazmat_encrypt", "hazmat_decrypt", "fill_random_"]
    names += [f"check_{field}" for field in ("public_key", "secret_key", "ciphertext")]
    for name in ("encapsulate", "encapsulate_from_seed", "decapsulate"):
        names += [name, f"{name}_unchecked"]
    assert {n for n in outermost if "torchpqc" in n} == {f"torchpqc::{name}" for name in names}
