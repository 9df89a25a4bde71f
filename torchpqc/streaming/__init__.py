"""A KEM operation from host memory to host memory, for batches of any length."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import torch
from torch import Tensor

from .. import errors
from .._engine import validation
from .._runtime.devices import working_device
from .._runtime.memory import Footprint, shares_memory
from .._runtime.secrets import declassify, zero
from .._runtime.shapes import Shape, as_tuple, outline, unexpanded
from ..base import KEM
from ..families import SCHEMES
from . import staging

R = TypeVar("R")

_ARGUMENTS = {
    "keygen": (),
    "keygen_from_seed": ("seed",),
    "encapsulate": ("public_key",),
    "encapsulate_from_seed": ("public_key", "seed"),
    "decapsulate": ("secret_key", "ciphertext"),
}


def _identify(operation: Any) -> tuple[KEM, str]:
    kem, name = getattr(operation, "__self__", None), getattr(operation, "__name__", "")
    if not isinstance(kem, KEM) or name not in _ARGUMENTS:
        expected = ", ".join(f"kem.{each}" for each in _ARGUMENTS)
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
    *inputs: Tensor,
    device: torch.device | str | None = None,
    out: R | Sequence[Tensor] | None = None,
    **options: Any,
) -> R:
    """Does operation(*inputs, **options) on a device, for tensors that stay in host memory.

    The operation is a KEM's method, such as `kem.encapsulate`. The batch may have any length: it
    passes through in pieces, and the results are complete on return. Pinned inputs and a pinned
    `out` need no copy on the host. After an error in the work, `out` holds zeros.
    """
    (kem, name), device = _identify(operation), working_device(device)
    arguments = _ARGUMENTS[name]
    if len(inputs) != len(arguments):
        expected = " and ".join(arguments) or "no tensors, and batch="
        raise TypeError(f"{name}: expected {expected} by position, got {len(inputs)} arguments")
    for argument, tensor in zip(arguments, inputs, strict=True):
        _require_host(argument, tensor)
    errors.refuse_capture(device, "stream waits for its copies", advice="Call it beforehand")

    def call(tensors: Sequence[Tensor], where: torch.device, **given: Any) -> Any:
        return operation(*tensors, **given, **({} if tensors else {"device": where}))

    shapes = call(list(map(outline, inputs)), torch.device("meta"), **options)
    outputs = _outputs(out, as_tuple(shapes), inputs)
    batch = tuple(outputs[0].shape[:-1])

    if 0 in batch:  # No piece would carry the keys to their check.
        call(inputs, torch.device("cpu"), **options)

    # The verdicts travel as more results, since waiting for each piece's would stall the rest.
    checks = SCHEMES[kem.name].checks if options.get("check", True) else {}
    checked = [(i, argument) for i, argument in enumerate(arguments) if argument in checks]
    verdicts = [torch.empty((*batch, 1), dtype=torch.uint8, device="cpu") for _ in checked]

    def compute(tensors: Sequence[Tensor], rows: Shape) -> Sequence[Tensor]:
        given: dict[str, Any] = {} if "keygen" in name else {"check": False}
        given |= {"batch": rows} if name in ("keygen", "encapsulate") else {}
        oks = [getattr(kem, f"check_{argument}")(tensors[i]) for i, argument in checked]
        oks = [ok.expand(rows).contiguous().view(torch.uint8).unsqueeze(-1) for ok in oks]
        return *as_tuple(call(tensors, device, **given)), *oks

    try:
        staging.run(list(map(unexpanded, inputs)), compute, [*outputs, *verdicts], device)
        for (i, argument), verdict in zip(checked, verdicts, strict=True):
            if not declassify(verdict, "the verdict of an input check is public"):
                own = inputs[i].shape[:-1]
                ok = (verdict.squeeze(-1) == 0).sum_to_size(own) == 0
                raise errors.invalid_rows(SCHEMES[kem.name], argument, ok)
    except BaseException:
        zero(outputs)
        raise
    result: R = shapes._make(outputs) if len(outputs) > 1 else cast(Any, outputs[0])
    return result
