"""A matrix of int8 times a wide one modulo q, as three products of int8 limbs."""

import triton
import triton.language as tl
from torch import Tensor

from .rows import on_device, row_offsets

SIDE = tl.constexpr(64)  # Of a tile, in all three directions.


@triton.jit
def _product(
    out: tl.tensor,
    out_line: int,
    out_column: int,
    small: tl.tensor,
    small_offsets: tl.tensor,
    small_line: int,
    small_step: int,
    matrix: tl.tensor,
    matrix_offsets: tl.tensor,
    matrix_step: int,
    matrix_column: int,
    lines: int,
    width: int,
    DEPTH: tl.constexpr,
    Q: tl.constexpr,
) -> None:
    row, tile = tl.program_id(0).to(tl.int64), tl.arange(0, SIDE).to(tl.int64)
    line, column = tl.program_id(1) * SIDE + tile[:, None], tl.program_id(2) * SIDE + tile[None, :]
    small += tl.load(small_offsets + row) + line * small_line
    matrix += tl.load(matrix_offsets + row) + column * matrix_column
    sums = tl.full((SIDE, SIDE), 0, tl.int32)
    for first in range(0, DEPTH, SIDE):
        across, down = first + tile[None, :], first + tile[:, None]
        a = tl.load(small + across * small_step, (line < lines) & (across < DEPTH), 0)
        b = tl.load(matrix + down * matrix_step, (column < width) & (down < DEPTH), 0)
        b = (b % Q + Q) % Q
        for limb in tl.static_range(3):
            sums += tl.dot(a, (b >> 7 * limb & 127).to(tl.int8)) * (1 << 7 * limb)
        sums = (sums % Q + Q) % Q
    to = out + row * lines * width + line * out_line + column * out_column
    tl.store(to, sums, (line < lines) & (column < width))


def product(out: Tensor, small: Tensor, matrix: Tensor, *, q: int, transposed: bool) -> None:
    if not out.numel():
        return
    if transposed:
        out, matrix = out.mT, matrix.mT
    batch, (lines, width) = out.shape[:-2], out.shape[-2:]
    of_small, of_matrix = ((x, row_offsets(x, batch, 2), *x.stride()[-2:]) for x in (small, matrix))
    with on_device(out):
        grid = batch.numel(), triton.cdiv(lines, SIDE.value), triton.cdiv(width, SIDE.value)
        sizes = lines, width, small.shape[-1], q
        _product[grid](out, *out.stride()[-2:], *of_small, *of_matrix, *sizes)
