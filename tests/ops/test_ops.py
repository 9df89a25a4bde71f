"""What every op promises, checked on each case of support/cases.py."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.cases import Nonce
from torchpqc import _C, ops, reference
from torchpqc._runtime.methods import EXTRA_METHODS
from torchpqc.testing import batch_shapes, broadcastable

from ..support.backends import ALL, Backend
from ..support.cases import BY_OP
from ..support.layouts import laid_out

every_op = pytest.mark.parametrize("op", BY_OP)
every_op_and_backend = pytest.mark.parametrize(
    ("backend", "op"),
    [
        backend.param(op, label=op)
        for op in BY_OP
        for backend in ALL
        if backend.differs_for(op) and not backend.repeats_other_ops(op)
    ],
    indirect=["backend"],
)


@pytest.mark.parametrize("method", ["avx512", "avx2", "portable"])
def test_the_suite_covers_an_instruction_set(method):
    if method not in _C.instruction_sets:
        pytest.skip(f"this CPU lacks {method}, so none of those kernels is tested")
    assert Backend("cpu", method) in ALL


def test_every_op_is_exported_and_has_a_case_and_a_reference():
    assert set(EXTRA_METHODS) == set(BY_OP)
    public = set(BY_OP) - set(ops.fused.__all__)
    assert set(ops.__all__) - {"methods", "use_method"} == public
    assert set(reference.__all__) - {"kem"} == public
    assert reference.fused.__all__ == ops.fused.__all__


@every_op_and_backend
def test_matches_the_reference(backend, op):
    for case in BY_OP[op]:
        # More rows than a block or a CPU thread takes, and not a multiple of either.
        case.verify(*case.inputs((9 if backend.slow else 35,), backend.device))


@every_op_and_backend
def test_extreme_values_do_not_overflow(backend, op):
    for case in BY_OP[op]:
        tensors = case.inputs((8,), backend.device)
        for i, tensor in enumerate(t for t in tensors if t.dtype != torch.bool):
            low, high = torch.iinfo(tensor.dtype).min, torch.iinfo(tensor.dtype).max
            tensor.copy_(torch.where(tensor % 2 == 0, low, high))
            tensor[0], tensor[1], tensor[2], tensor[3] = low, high, (low, high)[i % 2], 0
            if tensor.dtype == torch.int16:
                tensor[4] = 3328
        case.verify(*tensors)


@every_op_and_backend
def test_any_batch_in_any_layout(backend, op):
    # On a GPU, Triton compiles anew for nearly every example.
    @settings(max_examples=5 if backend.slow or backend.method == "triton" else 15)
    @given(st.data(), st.sampled_from(BY_OP[op]), batch_shapes())
    def check(data, case, batch):
        tensors = []
        for i, row in enumerate(case.rows):
            own = batch if isinstance(row, Nonce) else data.draw(broadcastable(batch))
            tensor = row.random(own, i).to(backend.device)
            tensors.append(laid_out(data, tensor, expand_to=(*batch, *row.shape)))
        before = [tensor.clone() for tensor in tensors]
        results = case.results(*tensors)
        case.check(before, results)
        assert all(map(torch.equal, tensors, before))

        outs = tuple(laid_out(data, torch.ones_like(result)) for result in results)
        returned = case.results(*tensors, out=outs if len(outs) > 1 else outs[0])
        assert all(a is b for a, b in zip(returned, outs, strict=True))
        assert all(map(torch.equal, outs, results))

    check()


@every_op
def test_opcheck(op, device):
    case = BY_OP[op][0]
    registered = getattr(torch.ops.torchpqc, op).default
    tensors = case.inputs((3,), device)
    if registered._schema.arguments[0].name == "parts":
        tensors = [tensors]
    report = torch.library.opcheck(registered, (*tensors, *case.params), case.kwargs)
    assert set(report.values()) == {"SUCCESS"}


@every_op
def test_compiles_whole_with_a_dynamic_batch(op):
    case = BY_OP[op][0]
    function = BY_OP[op][0].function
    torch.compiler.reset()
    compiled = torch.compile(
        lambda *tensors: function(*tensors, *case.params, **case.kwargs),
        backend="aot_eager",
        fullgraph=True,
    )
    with torch._dynamo.config.patch(error_on_recompile=True):
        for rows in (5, 7):
            tensors = case.inputs((rows,))
            for tensor in tensors:
                torch._dynamo.mark_dynamic(tensor, 0)
            result = compiled(*tensors)
            case.check(tensors, result if isinstance(result, tuple) else (result,))


@every_op
def test_vmap_adds_a_batch_dimension(op):
    case = BY_OP[op][0]
    first, *others = case.inputs((2,))
    mapped = torch.stack([first[0], first[1], first[0] // 2], dim=-1)
    results = torch.vmap(lambda x: case.results(x, *others), in_dims=-1)(mapped)
    first = mapped.movedim(-1, 0)
    case.check([first.unsqueeze(1) if others else first, *others], results)


@every_op
def test_meta_tensors_give_the_shapes(op):
    for case in BY_OP[op]:
        real, meta = (case.results(*case.inputs((2, 3), device)) for device in ("cpu", "meta"))
        assert [(t.shape, t.dtype) for t in meta] == [(t.shape, t.dtype) for t in real]
