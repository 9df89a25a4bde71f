"""A KEM operation from host memory to host memory, for batches of any length."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import torch
from torch import Tensor
from torch.utils._pytree import tree_flatten, tree_map, tree_unflatten

from .._engine import jobs, refusals, validation
from .._engine.declaration import Role
from .._engine.prepared import PreparedKey
from .._runtime.devices import working_device
from .._runtime.memory import Footprint, shares_memory
from .._runtime.secrets import declassify, zero
from .._runtime.shapes import Shape, as_tuple, outline, unexpanded
from ..base import KEM, keyed_operation
from ..families.operations import OPERATIONS
from . import staging

R = TypeVar("R")

_METHODS = ("keygen", "keygen_from_seed", "encapsulate", "encapsulate_from_seed", "decapsulate")


def _identify(operation: Any) -> tuple[KEM, str]:
    kem, name = getattr(operation, "__self__", None), getattr(operation, "__name__", "")
    if not isinstance(kem, KEM) or name not in _METHODS:
        expected = ", ".join(f"kem.{each}" for each in _METHODS)
        raise TypeError(
            f"operation: expected one of {expected}, got {name or type(operation).__name__}"
        )
    return kem, name


def _require_host(name: str, tensor: Tensor) -> None:
    validation.require_bytes(name, tensor)
    if tensor.device.type != "cpu" or type(tensor) is not Tensor:
        got = f"one on {tensor.device}" if type(tensor) is Tensor else f"a {type(tensor).__name__}"
        raise ValueError(f"{name}: expected a tensor in host memory, got {got}")


def _outputs(out: object, shapes: Sequence[Tensor], inputs: Sequence[Tensor]) -> list[Tensor]:
    if out is None:
        return [torch.empty(like.shape, dtype=torch.uint8, device="cpu") for like in shapes]
    outputs: list[Any] = list(out) if isinstance(out, tuple | list) else [out]
    if len(outputs) != len(shapes):
        raise TypeError(f"out: expected {len(shapes)} tensors, got {len(outputs)}")
    for i, (tensor, like) in enumerate(zip(outputs, shapes, strict=True)):
        name = f"out[{i}]" if len(shapes) > 1 else "out"
        _require_host(name, tensor)
        if tensor.shape != like.shape:
            raise ValueError(f"{name}: expected shape {list(like.shape)}, got {list(tensor.shape)}")
        if tensor.is_inference() and not torch.is_inference_mode_enabled():
            raise ValueError(f"{name}: an inference tensor can be written only in inference mode")
        others = map(Footprint.of, (*inputs, *outputs[:i]))
        if shares_memory(tensor) or any(map(Footprint.of(tensor).overlaps, others)):
            raise ValueError(f"{name}: expected memory of its own, but it overlaps other rows")
    return outputs


def stream(
    operation: Callable[..., R],
    *inputs: Tensor | PreparedKey,
    device: torch.device | str | None = None,
    out: R | Sequence[Tensor] | None = None,
    **options: Any,
) -> R:
    """Does operation(*inputs, **options) on a device, for tensors that stay in host memory.

    The operation is a KEM's method, such as `kem.encapsulate`. The batch may have any length: it
    passes through in pieces, and the results are complete on return. Pinned inputs and a pinned
    `out` need no copy on the host. A prepared key may be on the device already.
    After an error in the work, `out` holds zeros.
    """
    (kem, name), device = _identify(operation), working_device(device)
    checked = OPERATIONS[name]
    if len(inputs) != len(checked.inputs):
        expected = " and ".join(field.name for field in checked.inputs) or "no tensors, and batch="
        raise TypeError(f"{name}: expected {expected} by position, got {len(inputs)} arguments")
    for field, value in zip(checked.inputs, inputs, strict=True):
        if not isinstance(value, PreparedKey):
            _require_host(field.name, value)
        elif value.device not in (device, torch.device("cpu")):
            raise ValueError(
                f"{field.name}: expected a prepared key on the CPU or on {device}, got one on "
                f"{value.device}"
            )
    refusals.refuse_capture(device, "stream waits for its copies", advice="Call it beforehand")

    # On meta tensors, the method itself checks the arguments and gives the shapes.
    shapes: Any = operation(
        *tree_map(outline, inputs), **options, **({} if inputs else {"device": "meta"})
    )
    tensors, structure = tree_flatten(inputs)
    outputs = _outputs(out, as_tuple(shapes), tensors)
    batch = tuple(outputs[0].shape[:-1])
    if inputs and checked.inputs[0].role is Role.KEY:
        checked = keyed_operation(name, inputs[0], options.get("check", True))

    # The verdicts travel as more results, since waiting for each piece's would stall the rest.
    declaration = checked.declare(kem.name)
    fields = jobs.checked_fields(declaration, checked.mode)
    verdicts = [torch.empty((*batch, 1), dtype=torch.uint8, device="cpu") for _ in fields]
    if 0 in batch:  # No piece would carry the keys to their check.
        jobs.require_valid(declaration, checked.mode, tensors)

    def compute(parts: Sequence[Tensor], rows: Shape) -> Sequence[Tensor]:
        """It goes through the KEM's own methods, which a subclass may have overridden."""
        arguments = tree_unflatten(parts, structure)
        given: dict[str, Any] = {"check": False} if declaration.has_key else {}
        if checked.mode.draws:
            given |= {"batch": rows} if parts else {"batch": rows, "device": device}
        oks = [getattr(kem, f"check_{f.name}")(arguments[i]).expand(rows) for i, f in fields]
        oks = [ok.contiguous().view(torch.uint8).unsqueeze(-1) for ok in oks]
        return *as_tuple(operation(*arguments, **given)), *oks

    try:
        staging.run(list(map(unexpanded, tensors)), compute, [*outputs, *verdicts], device)
        for (i, field), verdict in zip(fields, verdicts, strict=True):
            if not declassify(verdict, "the verdict of an input check is public"):
                ok = refusals.by_argument(verdict.squeeze(-1).bool(), tensors[i])
                raise refusals.invalid_rows(declaration, field.name, ok)
    except BaseException:
        zero(outputs)
        raise
    result: R = shapes._make(outputs) if len(outputs) > 1 else cast(Any, outputs[0])
    return result
