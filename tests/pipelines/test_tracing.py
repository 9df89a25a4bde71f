"""Every call of every family, and every op, under torch.compile, torch.export and fake tensors."""

import io

import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._pytree import tree_leaves, tree_map

import torchpqc
from torchpqc import ops
from torchpqc._engine import plans
from torchpqc._runtime import native

from ..support.facts import FACTS
from ..support.programs import KemProgram, OpsProgram
from ..support.schemes import SMALLEST, distinct, exchange

PROGRAMS = {name: KemProgram(name) for name in SMALLEST} | {"ops": OpsProgram()}
WITH_OUT = {"ops with out": OpsProgram(with_out=True)}


def programs(chosen):
    return pytest.mark.parametrize("program", chosen.values(), ids=chosen)


@pytest.fixture(autouse=True)
def _fresh_compiler():
    torch.compiler.reset()


class Function(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def reloaded(exported):
    torch.export.save(exported, file := io.BytesIO())
    return torch.export.load(io.BytesIO(file.getvalue())).module()


def run_and_check(program, function, batches, device="cpu"):
    """Each run gets its rows in another order, so that a stale result shows."""
    draws = []
    for turn, rows in enumerate(batches):
        torch.compiler.cudagraph_mark_step_begin()
        inputs = program.inputs(rows, device)
        turned = tree_map(lambda t, by=turn: t.roll(by, 0) if t.dim() > 1 else t, inputs)
        results = tree_map(lambda t, by=turn: t.roll(-by, 0), function(*turned))
        draws.append(program.check(inputs, results))
    assert distinct(*draws)


@programs({name: PROGRAMS[name] for name in SMALLEST} | WITH_OUT)
def test_one_graph_serves_every_batch(program):
    backend = CompileCounterWithBackend("eager")
    compiled = torch.compile(program, backend=backend, fullgraph=True)

    def marked(*inputs):
        for tensor in tree_leaves(inputs):
            if tensor.dim() > 1:
                torch._dynamo.mark_dynamic(tensor, 0)
        return compiled(*inputs)

    run_and_check(program, marked, (2, 3, 3))
    assert backend.frame_count == 1


def test_everything_may_be_dynamic_and_batches_of_0_and_1_work(kem):
    program, backend = KemProgram(kem.name), CompileCounterWithBackend("aot_eager")
    compiled = torch.compile(program, backend=backend, fullgraph=True, dynamic=True)
    run_and_check(program, compiled, (2, 3, 40))
    assert backend.frame_count == 1
    run_and_check(program, compiled, (1, 0))


@pytest.mark.cuda
@pytest.mark.filterwarnings("ignore:The CUDA Graph is empty")
@programs(PROGRAMS)
def test_reduce_overhead_replays_no_stale_result(program):
    compiled = torch.compile(program, mode="reduce-overhead", fullgraph=True)
    run_and_check(program, compiled, (3,) * 4, "cuda")


# Strict export traces as torch.compile does, so one family with coins and one without suffice.
@pytest.mark.parametrize(
    ("name", "strict"),
    [(name, False) for name in PROGRAMS]
    + [(name, True) for name in ("ML-KEM-512", "Classic-McEliece-348864f", "ops")],
)
def test_an_exported_program_reloads_with_a_dynamic_batch(name, strict):
    program = PROGRAMS[name]
    inputs, rows = program.inputs(2), torch.export.Dim("rows")
    shapes = tree_map(lambda tensor: {0: rows} if tensor.dim() > 1 else None, inputs)
    exported = torch.export.export(program, inputs, dynamic_shapes=shapes, strict=strict)
    run_and_check(program, reloaded(exported), (3, 3, 1))


@pytest.mark.parametrize("strict", [False, True])
def test_an_exported_program_returns_named_results_and_checks_input(kem, device, strict):
    def both(pk):
        return kem.keygen(2, device=pk.device), kem.encapsulate(pk), kem.encapsulate(pk)

    pk = exchange(kem, 3, device=device).public_key
    exported = torch.export.export(Function(both), (pk,), strict=strict)
    module = reloaded(exported.run_decompositions())
    runs = [module(pk), module(pk)]
    assert [*map(type, runs[0])] == [torchpqc.KeyPair, *[torchpqc.Encapsulation] * 2]
    assert distinct(*(result[0][:, :32] for run in runs for result in run))
    FACTS[kem.name].spoilers["public_key"](pk[1])
    with pytest.raises(torchpqc.InvalidInputError, match="1 of 3 rows"):
        module(pk)


def test_a_constant_from_bytes_survives_export():
    zeros = torch.zeros(2, dtype=torch.uint8)
    program = Function(lambda x: x + torchpqc.from_bytes(b"ab"))
    module = torch.export.export(program, (zeros,), strict=False).module()
    assert [torchpqc.to_bytes(module(zeros)) for _ in range(2)] == [b"ab"] * 2


def test_no_compiler_sees_the_wipes_of_a_conversion():
    backend = CompileCounterWithBackend("eager")
    convert = torch.compile(lambda b: torchpqc.to_bytes(torchpqc.from_bytes(b)), backend=backend)
    assert convert([b"ab", b"cd"]) == [b"ab", b"cd"]
    assert backend.op_count == 0


def test_compiled_code_can_drop_bad_rows(kem):
    @torch.compile(backend="aot_eager", fullgraph=True)
    def send(pk):
        ok = kem.check_public_key(pk)
        return ok, kem.encapsulate(pk[ok], check=False)

    x = exchange(kem, 3)
    FACTS[kem.name].spoilers["public_key"](x.public_key[1])
    ok, (ss, ct) = send(x.public_key)
    assert ok.tolist() == [True, False, True]
    assert torch.equal(kem.decapsulate(x.secret_key[ok], ct), ss)


def test_only_a_handler_outside_compiled_code_catches_invalid_input(kem):
    @torch.compile(backend="eager")
    def send(pk):
        try:
            return kem.encapsulate(pk)
        except torchpqc.InvalidInputError:
            return None

    pk = exchange(kem, 3).public_key
    FACTS[kem.name].spoilers["public_key"](pk[1])
    with pytest.raises(torchpqc.InvalidInputError):
        send(pk)


def test_use_method_reaches_into_a_compiled_call(kem, monkeypatch):
    compiled = torch.compile(kem.keygen_from_seed, backend="aot_eager", fullgraph=True)
    seed, launch, used = exchange(kem, 3).keygen_seed, native._launch, set()
    compiled(seed)
    monkeypatch.setattr(plans, "get", plans.get_stepwise)
    monkeypatch.setattr(native, "_launch", lambda *args: used.add(args[-1]) or launch(*args))
    with ops.use_method("portable"):
        compiled(seed)
    assert native.INSTRUCTION_SETS["portable"] in used


@programs(PROGRAMS | WITH_OUT)
def test_fake_and_meta_tensors_give_the_real_layouts(program):
    def layouts(results):
        return [(t.shape, t.dtype, t.numel() and t.stride()) for t in tree_leaves(results)]

    inputs = program.inputs(2)
    with FakeTensorMode() as mode:
        fake = program(*tree_map(mode.from_tensor, inputs))
    meta = program(*tree_map(lambda tensor: tensor.to("meta"), inputs))
    assert layouts(fake) == layouts(meta) == layouts(program(*inputs))


def test_a_tracer_of_real_tensors_sees_the_op_behind_out():
    data, out = torch.zeros(2, 5, dtype=torch.uint8), torch.zeros(2, 32, dtype=torch.uint8)
    graph = make_fx(lambda data, out: ops.sha3_256(data, out=out))(data, out).graph
    names = [str(node.target) for node in graph.nodes if "torchpqc" in str(node.target)]
    assert names == ["torchpqc.sha3_256.default"]


def test_a_traced_fill_refuses_rows_that_share_memory():
    with FakeTensorMode(), pytest.raises(ValueError, match="rows that share no memory"):
        torchpqc.fill_random_(torch.empty(32, dtype=torch.uint8).expand(3, 32))
