"""The checks of what `stream` reads from host memory and writes to it."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._engine import refusals, validation
from .._engine.declaration import Declaration
from .._engine.prepared import PreparedKey
from .._runtime.arguments import require_dense
from .._runtime.memory import Footprint, shares_memory, with_huge_pages
from .._runtime.secrets import declassify


def require_host(name: str, tensor: Tensor) -> None:
    require_dense(name, tensor)
    if type(tensor) is not Tensor:
        got = type(tensor).__name__
        raise ValueError(f"{name}: expected a plain tensor in host memory, got a {got}")
    if tensor.device.type != "cpu":
        raise ValueError(f"{name}: expected a tensor in host memory, got one on {tensor.device}")


def require_input(name: str, value: Tensor | PreparedKey, device: torch.device) -> None:
    if not isinstance(value, PreparedKey):
        validation.require_bytes(name, value)
        require_host(name, value)
    elif value.device not in (device, torch.device("cpu")):
        raise ValueError(
            f"{name}: expected a prepared key on the CPU or on {device}, got one on {value.device}"
        )


def outputs(out: object, shapes: Sequence[Tensor], inputs: Sequence[Tensor]) -> list[Tensor]:
    """The caller's `out`, or new tensors like those meta tensors."""
    if out is None:
        return [with_huge_pages(torch.empty(t.shape, dtype=t.dtype, device="cpu")) for t in shapes]
    given: list[Any] = list(out) if isinstance(out, tuple | list) else [out]
    if len(given) != len(shapes):
        raise TypeError(f"out: expected {len(shapes)} tensors, got {len(given)}")
    for i, (tensor, like) in enumerate(zip(given, shapes, strict=True)):
        name = f"out[{i}]" if len(shapes) > 1 else "out"
        if like.dtype != torch.bool:
            validation.require_bytes(name, tensor, is_written=True)
        elif not isinstance(tensor, Tensor) or tensor.dtype != torch.bool:
            got = tensor.dtype if isinstance(tensor, Tensor) else type(tensor).__name__
            raise TypeError(f"{name}: expected a bool tensor for the verdicts, got {got}")
        require_host(name, tensor)
        if tensor.shape != like.shape:
            raise ValueError(f"{name}: expected shape {list(like.shape)}, got {list(tensor.shape)}")
        if tensor.is_inference() and not torch.is_inference_mode_enabled():
            raise ValueError(f"{name}: an inference tensor can be written only in inference mode")
        others = map(Footprint.of, (*inputs, *given[:i]))
        if shares_memory(tensor) or any(map(Footprint.of(tensor).overlaps, others)):
            raise ValueError(f"{name}: expected memory of its own, but it overlaps other rows")
    return given


def verdict_bytes(ok: Tensor, rows: Sequence[int]) -> Tensor:
    """A verdict as a row of one byte, in which form it can travel with the other results."""
    return ok.expand(rows).contiguous().view(torch.uint8).unsqueeze(-1)


def require_true(verdicts: Tensor, argument: Tensor, declaration: Declaration, name: str) -> None:
    """Takes those bytes for the whole batch, and blames the rows of the argument with that name."""
    if not declassify(verdicts, "a checked call reports the rows that fail"):
        ok = refusals.by_argument(verdicts.squeeze(-1).bool(), argument)
        raise refusals.invalid_rows(declaration, name, ok)
