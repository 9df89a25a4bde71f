"""A packed matrix over GF(2) times a packed vector, a byte at a time."""

import triton
import triton.language as tl
from torch import Tensor

from .rows import on_device, row_offsets

BYTES = tl.constexpr(8)  # Of the result, in one program.
STEP = tl.constexpr(64)  # Bytes of each row of the matrix that it takes at a time.


@triton.jit
def _bits(vector: tl.tensor, stride: int, first: int, count: int, byte: tl.tensor) -> tl.tensor:
    """Bytes of the `count` bits that start at bit `first`, with zeros after them."""
    at, end = (first >> 3) + byte.to(tl.int64), (first + count + 7) >> 3
    low = tl.load(vector + at * stride, mask=at < end, other=0).to(tl.int32)
    high = tl.load(vector + (at + 1) * stride, mask=at + 1 < end, other=0).to(tl.int32)
    return (low | high << 8) >> (first & 7) & (
        1 << tl.minimum(tl.maximum(count - 8 * byte, 0), 8)
    ) - 1


@triton.jit
def _product(
    out: tl.tensor,
    matrix: tl.tensor,
    matrix_offsets: tl.tensor,
    line_stride: int,
    byte_stride: int,
    vector: tl.tensor,
    vector_offsets: tl.tensor,
    vector_stride: int,
    height: int,
    first: int,
    WIDTH: tl.constexpr,
) -> None:
    row = tl.program_id(0).to(tl.int64)
    line = tl.program_id(1) * 8 * BYTES + tl.arange(0, 8 * BYTES)
    matrix += tl.load(matrix_offsets + row) + line[:, None].to(tl.int64) * line_stride
    vector += tl.load(vector_offsets + row)
    sums = tl.full((8 * BYTES, STEP), 0, tl.int32)
    for start in range(0, (WIDTH + 7) // 8, STEP):
        byte = start + tl.arange(0, STEP)[None, :]
        inside = (line[:, None] < height) & (8 * byte < WIDTH)
        entries = tl.load(matrix + byte.to(tl.int64) * byte_stride, mask=inside, other=0)
        sums ^= entries.to(tl.int32) & _bits(vector, vector_stride, first, WIDTH, byte)
    for level in tl.static_range(3):
        sums ^= sums >> (1 << level)
    parity = tl.sum(sums & 1, 1)
    byte, size = tl.program_id(1) * BYTES + tl.arange(0, BYTES), (height + 7) >> 3
    result = tl.sum(tl.reshape((parity & 1) << (line & 7), (BYTES, 8)), 1)
    result ^= _bits(vector, vector_stride, 0, first, byte)
    tl.store(out + row * size + byte, result.to(tl.uint8), mask=byte < size)


def product(out: Tensor, matrix: Tensor, vector: Tensor, *, width: int, first: int) -> None:
    if not out.numel():
        return
    batch = out.shape[:-1]
    of_matrix = matrix, row_offsets(matrix, batch, 2), *matrix.stride()[-2:]
    of_vector = vector, row_offsets(vector, batch, 1), vector.stride(-1)
    with on_device(out):
        grid = batch.numel(), triton.cdiv(out.shape[-1], BYTES.value)
        _product[grid](out, *of_matrix, *of_vector, matrix.shape[-2], first, width)
