"""Between Python's bytes and rows of tensors."""

import array
import math
import statistics
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch._C import _functorch
from torch._compile import _disable_dynamo
from torch._subclasses.fake_tensor import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor
from torch.utils._python_dispatch import _disable_current_modes

from . import _C
from ._engine.validation import require_bytes
from ._runtime.arguments import require_int, view_of
from ._runtime.devices import parsed_device, require_device
from ._runtime.dispatch import is_in_a_mode
from ._runtime.secrets import zero

Bytes = bytes | bytearray | memoryview
_MAX_ITEM_BYTES = 2**31 - 1  # Of a NumPy dtype.
# Below these sizes pinning gains nothing. Above them, torch would keep too much pinned for reuse.
_PINNED_BYTES = range(64 << 10, (32 << 20) + 1)


def _flatten(data: Any, path: str, rows: list[Bytes]) -> list[int]:
    """Collects the rows of nested sequences, each with bytes as items. Returns the batch shape."""
    if isinstance(data, Bytes):
        view = view_of(path, data)
        rows.append(view.cast("B") if view.c_contiguous and view.nbytes else view.tobytes())
        return []
    if isinstance(data, str | array.array) or not isinstance(data, Sequence):
        hint = ". Decode text first, with bytes.fromhex say" if isinstance(data, str) else ""
        if isinstance(data, np.ndarray) and data.dtype == np.uint8:
            hint = ". Convert it with torch.tensor"
        raise TypeError(
            f"{path}: expected bytes or a sequence of them, got {type(data).__name__}{hint}"
        )
    if set(map(type, data)) <= {bytes, bytearray}:  # The usual case takes no loop in Python.
        rows += data
        return [len(data)]
    shapes = [_flatten(item, f"{path}[{i}]", rows) for i, item in enumerate(data)]
    for i, shape in enumerate(shapes):
        if shape != shapes[0]:
            raise ValueError(f"{path}[{i}]: expected the batch shape {shapes[0]}, got {shape}")
    return [len(shapes), *shapes[0]]


def _common_length(rows: list[Bytes], batch: list[int], length: int | None) -> int:
    """An error blames the first row that differs from `length`, or else from most others."""
    lengths = set(map(len, rows))
    if length is None:
        length = statistics.mode(map(len, rows)) if len(lengths) > 1 else max(lengths, default=0)
    if lengths - {length}:
        odd = next(i for i, row in enumerate(rows) if len(row) != length)
        path = "".join(f"[{i}]" for i in np.unravel_index(odd, batch))
        raise ValueError(f"data{path}: expected {length} bytes, got {len(rows[odd])}")
    return length


def _is_plain(tensor: Tensor) -> bool:
    """Whether only torch's own kernels see the ops on it, and no tracer, transform or subclass."""
    wrapped = _functorch.is_functorch_wrapped_tensor(tensor)
    return type(tensor) is Tensor and not wrapped and not is_in_a_mode()


def _staging_for(tensor: Tensor) -> Tensor:
    """Host memory of its shape. A GPU copies pinned memory faster, and its pages never fault."""
    pinned = tensor.is_cuda and tensor.numel() in _PINNED_BYTES
    return torch.empty(tensor.shape, dtype=torch.uint8, device="cpu", pin_memory=pinned)


def from_bytes(
    data: Bytes | Sequence[Any],
    device: torch.device | str | None = None,
    *,
    length: int | None = None,
) -> Tensor:
    """Copies Python bytes into a uint8 tensor.

    Args:
        data: bytes, a bytearray or a memoryview, or a sequence of equally long ones, which may be
            nested.
        device: Where to put the tensor, by default torch's default device.
        length: The length that every row must have. It also gives an empty batch its shape.

    Returns:
        uint8 [n] for one string of bytes, [rows, n] for a sequence, and so on when nested.

    Raises:
        TypeError: An item is neither bytes nor a sequence, such as a str.
        ValueError: The rows differ in length, or from `length`, or the nesting is ragged.
    """
    if torch.compiler.is_dynamo_compiling():
        return _from_bytes_untraced(data, device, length=length)
    if length is not None:
        length = require_int("length", length, 0, 2**63 - 1)
    if device is not None:
        device = parsed_device(device)
    rows: list[Bytes] = []
    batch = _flatten(data, "data", rows)
    shape = (*batch, _common_length(rows, batch, length))
    try:
        tensor = torch.empty(shape, dtype=torch.uint8, device=device)
    except Exception:  # Any backend may hold bytes, so only a failure is blamed on the device.
        require_device(device or "cpu")
        raise
    if not math.prod(shape):
        return tensor
    if not _is_plain(tensor):  # A tracer would miss the bytes that are written past torch.
        return torch.tensor(list(b"".join(rows)), dtype=torch.uint8, device=device).view(shape)
    if tensor.is_cpu:
        _C.join_bytes(tensor, rows)
        return tensor
    staged = _staging_for(tensor)
    try:
        _C.join_bytes(staged, rows)
        return tensor.copy_(staged)
    finally:
        zero([staged])


def _nested(rows: Any) -> Any:
    if rows.shape[-1] <= _MAX_ITEM_BYTES:  # NumPy gives each item of a void dtype as bytes.
        return np.ndarray(rows.shape[:-1], f"V{rows.shape[-1]}", rows).tolist()
    return rows.tobytes() if rows.ndim == 1 else [*map(_nested, rows)]


def _unwrapped(tensor: Tensor) -> Tensor:
    """The tensor that holds its bytes, under the wrappers of torch.func."""
    while _functorch.is_functorch_wrapped_tensor(tensor):
        if _functorch.is_batchedtensor(tensor):
            raise ValueError(
                "tensor: expected one that holds bytes, got one that vmap maps over. Call to_bytes "
                "on vmap's result"
            )
        if _functorch.is_functionaltensor(tensor):  # A write through another view may be pending.
            torch._sync(tensor)  # type: ignore[attr-defined, no-untyped-call]
        tensor = _functorch.get_unwrapped(tensor)
    if isinstance(tensor, FakeTensor | FunctionalTensor):
        raise ValueError(
            "tensor: expected one that holds bytes, got a fake one, as in torch.export. Call "
            "to_bytes outside the traced function"
        )
    return tensor


def _copied_rows(tensor: Tensor) -> Any:
    staged = _staging_for(tensor)
    try:
        return _nested(staged.copy_(tensor).numpy())
    finally:
        zero([staged])


def to_bytes(tensor: Tensor) -> Any:
    """Copies a tensor's rows into Python bytes, which cannot be wiped. It undoes `from_bytes`.

    Args:
        tensor: uint8 [..., n], on any device.

    Returns:
        bytes for a tensor [n], a list of bytes for [rows, n], and nested lists beyond that.

    Raises:
        TypeError: The tensor is not uint8, or is a DTensor.
        ValueError: It has no dimensions, or no bytes of its own: it is a meta or fake tensor,
            `vmap` maps over it, or `torch.export` traces it.
    """
    if torch.compiler.is_dynamo_compiling():
        return _to_bytes_untraced(tensor)
    require_bytes("tensor", tensor)
    if tensor.is_meta:
        raise ValueError("tensor: expected one that holds bytes, got a meta tensor")
    if _is_plain(tensor):
        return _copied_rows(tensor)
    tensor = _unwrapped(tensor)
    # A transform or a mode could put a tensor without memory in place of the staging.
    with torch._C._DisableFuncTorch(), _disable_current_modes():
        return _copied_rows(tensor)


# A compiler could drop the wipes. Unlike torch.compiler.disable, this imports none until called.
_from_bytes_untraced = _disable_dynamo(from_bytes)
_to_bytes_untraced = _disable_dynamo(to_bytes)
