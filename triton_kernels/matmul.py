"""A matrix of int8 times one of int32 modulo q, on the integer tensor cores.

A wide entry is split into signed bytes, its limbs, and each limb has a product of its own. Only the
final sums are reduced. Modulo a power of two up to 2^16, the upper two limbs do not count.
"""

import triton
import triton.language as tl
from torch import Tensor

from .rows import Rows, launch, programs, row_start, rows_of

_MAX_SIDE = 64  # Of a tile.


@triton.jit
def _product(
    out: tl.tensor,
    small: Rows,
    matrix: Rows,
    STRIDES: tl.constexpr,
    HEIGHT: tl.constexpr,
    WIDTH: tl.constexpr,
    DEPTH: tl.constexpr,
    Q: tl.constexpr,
    TILE: tl.constexpr,
) -> None:
    """STRIDES has two each for out, small and matrix. Unless it knows them exactly, Triton loads
    no vectors from a narrow matrix.
    """
    LIMBS: tl.constexpr = 2 if 2**16 % Q == 0 else 4
    row, step = tl.program_id(0).to(tl.int64), tl.arange(0, TILE[2]).to(tl.int64)
    i = tl.program_id(1) * TILE[0] + tl.arange(0, TILE[0]).to(tl.int64)[:, None]
    j = tl.program_id(2) * TILE[1] + tl.arange(0, TILE[1]).to(tl.int64)[None, :]
    lines = row_start(small, row) + i * STRIDES[2]
    columns = row_start(matrix, row) + j * STRIDES[5]
    # 2^17 products of -128 by -128 make 2^31, which is one too many for an int32.
    sums = (tl.full((TILE[0], TILE[1]), -1, tl.int32),) * LIMBS
    for first in range(0, DEPTH, TILE[2]):
        across, down = first + step[None, :], first + step[:, None]
        a = tl.load(lines + across * STRIDES[3], (i < HEIGHT) & (across < DEPTH), 0)
        b = tl.load(columns + down * STRIDES[4], (j < WIDTH) & (down < DEPTH), 0)
        if LIMBS == 4:  # Signed bytes cannot make the very largest entries.
            b = tl.where(b > 0, b - 2**30 // Q * Q, b)
        limbs = ()
        for limb in tl.static_range(LIMBS):
            limbs += (tl.dot(a, b.to(tl.int8), sums[limb], out_dtype=tl.int32),)
            b = b + 128 >> 8
        sums = limbs
    total = tl.full((TILE[0], TILE[1]), 2**57 // Q * Q, tl.int64)  # It keeps the total positive.
    for limb in tl.static_range(LIMBS):
        total += sums[limb].to(tl.int64) + 1 << 8 * limb
    to = out + row * HEIGHT * WIDTH + i * STRIDES[0] + j * STRIDES[1]
    tl.store(to, (total.to(tl.uint64) % Q).to(tl.int32), (i < HEIGHT) & (j < WIDTH))


def _side(size: int, least: int) -> int:
    return min(max(1 << (size - 1).bit_length(), least), _MAX_SIDE)


def product(out: Tensor, small: Tensor, matrix: Tensor, *, q: int, transposed: bool) -> None:
    if transposed:
        out, matrix = out.mT, matrix.mT
    batch, (height, width) = out.shape[:-2], out.shape[-2:]
    smalls, matrices = rows_of(small, batch, 2), rows_of(matrix, batch, 2)
    strides = out.stride()[-2:] + smalls.strides + matrices.strides
    lines, columns = _side(height, 16), _side(width, 8)  # The tensor cores take no less.
    step, warps = (128, 1) if lines * columns <= 256 else (64, 4)
    grid = batch.numel(), programs(height, lines), programs(width, columns)
    shape = strides, height, width, small.shape[-1], q, (lines, columns, step)
    launch(_product, grid, out, smalls, matrices, *shape, warps=warps)
