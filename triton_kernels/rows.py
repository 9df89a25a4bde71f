"""How a Triton kernel is launched, and finds the rows of an operand without copying it.

An operand's strides reach a kernel in a tuple. Triton then makes a stride of 1 a constant, which is
what lets it load whole vectors. The annotation `int` would prevent that, and allow only 32 bits.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor


class Rows(NamedTuple):
    """An operand, broadcast to the batch. In a kernel, `data` points to its first element."""

    data: Any
    strides: tuple[int, ...]  # Within a row.
    sizes: tuple[int, ...]  # Of the batch dimensions, from the innermost on, without the outermost.
    pitches: tuple[int, ...]  # The strides of all batch dimensions, in that order.
    # Inside a loop, Triton 3.6 forgets the constants of a nested tuple, such as a stride of 1,
    # unless the outer tuple ends in a constant of its own.
    end: tl.constexpr = tl.constexpr(0)


def rows_of(tensor: Tensor, batch: Sequence[int], row_rank: int = 1) -> Rows:
    """Merges batch dimensions, so that evenly spaced rows need no division."""
    shape = (*batch, *tensor.shape[-row_rank:])
    strides = (tensor if tensor.shape == shape else tensor.expand(shape)).stride()
    sizes: list[int] = []
    pitches: list[int] = []
    for size, stride in zip(reversed(batch), reversed(strides[: len(batch)]), strict=True):
        if sizes and stride == sizes[-1] * pitches[-1]:
            sizes[-1] *= size
        elif size != 1:
            sizes.append(size)
            pitches.append(stride)
    return Rows(tensor, strides[len(batch) :], tuple(sizes[:-1]), tuple(pitches or [0]))


def as_words(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    """A view with wider elements if the tensor's rows are aligned for them, and else the tensor.

    A kernel reads the width from its pointer's type, so one source serves both.
    """
    step, size = dtype.itemsize // tensor.itemsize, tensor.shape[-1]
    offsets = size, tensor.storage_offset(), *tensor.stride()[:-1]
    aligned = tensor.data_ptr() % dtype.itemsize == 0 and not any(x % step for x in offsets)
    return tensor.view(dtype) if size and aligned and tensor.stride(-1) == 1 else tensor


def programs(count: int, each: int) -> int:
    """How many cover the count. `triton.cdiv` would add microseconds to every call."""
    return -(-count // each)


def launch(kernel: Any, grid: tuple[int, ...], out: Tensor, *args: object, warps: int) -> None:
    """Runs kernel(out, *args) on the device of `out`, and not on the current one."""
    if out.numel():
        with torch.cuda.device_of(out):
            # No kernel has floats, but Triton 3.9 warns unless this option is given.
            kernel[grid](out, *args, num_warps=warps, enable_fp_fusion=False)


@triton.jit
def own_rows(COUNT: tl.constexpr) -> tl.tensor:
    """The int64 numbers of this program's rows. The last program's may lie past the batch."""
    return tl.program_id(0).to(tl.int64) * COUNT + tl.arange(0, COUNT)


@triton.jit
def row_start(rows: Rows, row: tl.tensor) -> tl.tensor:
    """Points to each of these int64 rows of the batch."""
    start = rows.data
    for dim in tl.static_range(len(rows.sizes)):
        start += row % rows.sizes[dim] * rows.pitches[dim]
        row //= rows.sizes[dim]
    return start + row * rows.pitches[len(rows.sizes)]
