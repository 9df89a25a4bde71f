"""Between Python's bytes and rows of tensors."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch._compile import _disable_dynamo

from ._engine.validation import require_bytes

Bytes = bytes | bytearray | memoryview


def _flatten(data: object, path: str, rows: list[tuple[str, memoryview]]) -> list[int]:
    """Collects the rows of nested sequences, and returns the shape of their batch."""
    if isinstance(data, Bytes):
        rows.append((path, memoryview(data)))
        return []
    if isinstance(data, str) or not isinstance(data, Sequence):
        hint = ". Decode text first, with bytes.fromhex say" if isinstance(data, str) else ""
        raise TypeError(
            f"{path}: expected bytes or a sequence of them, got {type(data).__name__}{hint}"
        )
    shapes = [_flatten(item, f"{path}[{i}]", rows) for i, item in enumerate(data)]
    for i, shape in enumerate(shapes):
        if shape != shapes[0]:
            raise ValueError(f"{path}[{i}]: expected the batch shape {shapes[0]}, got {shape}")
    return [len(shapes), *(shapes[0] if shapes else [])]


def from_bytes(
    data: Bytes | Sequence[Any],
    device: torch.device | str | None = None,
    *,
    length: int | None = None,
) -> Tensor:
    """A uint8 tensor: [n] from bytes, [rows, n] from a sequence of them, and so on when nested.

    All rows have the same length: that of the first, or `length`, which also shapes an empty batch.
    """
    if torch.compiler.is_dynamo_compiling():
        return _from_bytes_untraced(data, device, length=length)
    rows: list[tuple[str, memoryview]] = []
    batch = _flatten(data, "data", rows)
    if length is None:
        length = rows[0][1].nbytes if rows else 0
    for path, row in rows:
        if row.nbytes != length:
            raise ValueError(f"{path}: expected {length} bytes, got {row.nbytes}")
    tensor = torch.empty((*batch, length), dtype=torch.uint8, device=device)
    if tensor.numel():
        joined = bytearray().join(row if row.contiguous else row.tobytes() for _, row in rows)
        if type(tensor) is not Tensor:  # Under torch.export a wipe would zero a program's constant.
            return torch.tensor(list(joined), dtype=torch.uint8, device=device).view(tensor.shape)
        staged = torch.frombuffer(joined, dtype=torch.uint8)
        try:
            tensor.copy_(staged.view(tensor.shape))
        finally:
            staged.zero_()
    return tensor


def to_bytes(tensor: Tensor) -> Any:
    """The inverse of `from_bytes`: bytes from one row, and lists of them from a batch."""
    if torch.compiler.is_dynamo_compiling():
        return _to_bytes_untraced(tensor)
    require_bytes("tensor", tensor)
    staged = tensor.to("cpu", copy=True, memory_format=torch.contiguous_format)

    def nest(array: Any) -> Any:
        return array.tobytes() if array.ndim == 1 else [nest(item) for item in array]

    try:
        return nest(staged.numpy())
    finally:
        staged.zero_()


# A compiler could drop the wipes. Unlike torch.compiler.disable, this imports none until called.
_from_bytes_untraced = _disable_dynamo(from_bytes)
_to_bytes_untraced = _disable_dynamo(to_bytes)
