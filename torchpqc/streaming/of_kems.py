"""`stream` for the methods of a KEM."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_flatten, tree_map, tree_unflatten

from .._engine import jobs
from .._engine.declaration import Role
from .._runtime.secrets import zero
from .._runtime.shapes import Shape, as_tuple, outline, unexpanded
from ..base import keyed_operation
from ..families.operations import OPERATIONS
from . import host, staging

METHODS = ("keygen", "keygen_from_seed", "encapsulate", "encapsulate_from_seed", "decapsulate")


def run(
    operation: Any,
    inputs: Sequence[Any],
    device: torch.device,
    out: object,
    options: dict[str, Any],
) -> Any:
    kem, name = operation.__self__, operation.__name__
    checked = OPERATIONS[name]
    if len(inputs) != len(checked.inputs):
        expected = " and ".join(field.name for field in checked.inputs) or "no tensors, and batch="
        raise TypeError(f"{name}: expected {expected} by position, got {len(inputs)} arguments")
    for field, value in zip(checked.inputs, inputs, strict=True):
        host.require_input(field.name, value, device)

    # On meta tensors, the method itself checks the arguments and gives the shapes.
    shapes: Any = operation(
        *tree_map(outline, inputs), **options, **({} if inputs else {"device": "meta"})
    )
    tensors, structure = tree_flatten(inputs)
    outputs = host.outputs(out, as_tuple(shapes), tensors)
    batch, several = tuple(outputs[0].shape[:-1]), len(outputs) > 1
    if inputs and checked.inputs[0].role is Role.KEY:
        checked = keyed_operation(name, inputs[0], options.get("check", True))

    # The verdicts travel as more results, since waiting for each piece's would stall the rest.
    declaration = checked.declare(kem.name)
    fields = jobs.checked_fields(declaration, checked.mode)
    verdicts = [torch.empty((*batch, 1), dtype=torch.uint8, device="cpu") for _ in fields]
    if 0 in batch:  # No piece would carry the keys to their check.
        jobs.require_valid(declaration, checked.mode, tensors)

    def compute(parts: Sequence[Tensor], rows: Shape, results: list[Tensor]) -> None:
        """It goes through the KEM's own methods, which a subclass may have overridden."""
        arguments = tree_unflatten(parts, structure)
        given: dict[str, Any] = {"check": False} if declaration.has_key else {}
        if checked.mode.draws:
            given |= {"batch": rows} if parts else {"batch": rows, "device": device}
        oks = [getattr(kem, f"check_{f.name}")(arguments[i]) for i, f in fields]
        returned = operation(*arguments, **given)
        results += returned if several else [returned]
        results += [host.verdict_bytes(ok, rows) for ok in oks]

    try:
        staging.run(list(map(unexpanded, tensors)), compute, [*outputs, *verdicts], device)
        for (i, field), verdict in zip(fields, verdicts, strict=True):
            host.require_true(verdict, tensors[i], declaration, field.name)
        return shapes._make(outputs) if several else outputs[0]
    except BaseException:
        zero(outputs)
        raise
