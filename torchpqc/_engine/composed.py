"""The methods of an op that are made of other ops."""

import math
from collections.abc import Callable, Hashable

import torch
from torch import Tensor

from .._C import Scope
from .._runtime.call import Call
from .._runtime.shapes import Shape, unexpanded
from .._runtime.workspace import unusable_outputs
from . import chunks, plans
from .trace import Trace, alignment_of

# An operand's row, its dtype, its alignment, and whether it is an output.
_Operand = tuple[Shape, torch.dtype, int, bool]


def _record(
    trace: Trace, function: Callable[..., None], params: Hashable, *operands: _Operand
) -> None:
    rows = [
        trace.argument(Scope.ROW, row, alignment, dtype, is_output=is_output)
        for row, dtype, alignment, is_output in operands
    ]
    function(params, *rows)


def compose(call: Call, function: Callable[..., None], params: Hashable) -> None:
    """Runs function(params, *inputs, *outputs) with the call's method as every op's default.

    Inside a composition its launches join that plan. Otherwise it gets a plan of its own.
    """
    if isinstance(trace := call.workspace, Trace):
        outer, trace.forced = trace.forced, call.method
        function(params, *call.inputs, *call.outputs)
        trace.forced = outer
        return

    def attempt(outputs: list[Tensor], inputs: list[Tensor]) -> int:
        if not math.prod(call.batch):
            return 0
        unusable = unusable_outputs(outputs, inputs)
        for i, (tensor, rank) in enumerate(zip(inputs, call.row_ranks, strict=True), len(outputs)):
            unusable |= (not unexpanded(tensor, rank).is_contiguous()) << i
        if unusable:
            return unusable
        ranks = [*call.row_ranks, *(out.dim() - len(call.batch) for out in outputs)]
        arguments, operands = [], []
        for i, (tensor, rank) in enumerate(zip((*inputs, *outputs), ranks, strict=True)):
            arguments.append(rows := tensor.flatten(-rank).view(torch.uint8))
            row = tuple(tensor.shape[-rank:])
            operands.append((row, tensor.dtype, alignment_of(rows), i >= len(inputs)))
        settings = call.workspace.settings()
        plan = plans.get(_record, call.device, settings, call.method, function, params, *operands)
        chunks.run(plan, arguments, call.batch, call.batch)
        return 0

    call.perform(attempt)
