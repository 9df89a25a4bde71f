"""A matrix of int8 times one of int32 modulo q, on the integer tensor cores.

A wide entry is split into signed bytes, its limbs, and each limb has a product of its own. Only the
final sums are reduced. Modulo a power of two up to 2^16, the upper two limbs do not count.
"""

import triton
import triton.language as tl
from torch import Tensor

from .rows import Rows, launch, row_start, rows_of

_SIDE = 64  # The most rows and columns of a tile.
STEP, WARPS = 128, 1


@triton.jit
def _product(
    out: tl.tensor,
    out_strides: tl.tuple,
    small: Rows,
    matrix: Rows,
    HEIGHT: tl.constexpr,
    WIDTH: tl.constexpr,
    DEPTH: tl.constexpr,
    Q: tl.constexpr,
    TILE: tl.constexpr,
) -> None:
    LIMBS: tl.constexpr = 2 if 2**16 % Q == 0 else 4
    row, step = tl.program_id(0).to(tl.int64), tl.arange(0, TILE[2]).to(tl.int64)
    i = tl.program_id(1) * TILE[0] + tl.arange(0, TILE[0]).to(tl.int64)[:, None]
    j = tl.program_id(2) * TILE[1] + tl.arange(0, TILE[1]).to(tl.int64)[None, :]
    lines = row_start(small, row) + i * small.strides[0]
    columns = row_start(matrix, row) + j * matrix.strides[1]
    # 2^17 products of -128 by -128 make 2^31, which is one too many for an int32.
    sums = (tl.full((TILE[0], TILE[1]), -1, tl.int32),) * LIMBS
    for first in range(0, DEPTH, TILE[2]):
        across, down = first + step[None, :], first + step[:, None]
        a = tl.load(lines + across * small.strides[1], (i < HEIGHT) & (across < DEPTH), 0)
        b = tl.load(columns + down * matrix.strides[0], (j < WIDTH) & (down < DEPTH), 0)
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
    to = out + row * HEIGHT * WIDTH + i * out_strides[0] + j * out_strides[1]
    tl.store(to, (total.to(tl.uint64) % Q).to(tl.int32), (i < HEIGHT) & (j < WIDTH))


def _constant(strides: tuple[int, ...]) -> tuple[int, ...]:
    """Triton loads vectors from narrow matrices only if it knows their strides exactly."""
    return tuple(map(tl.constexpr, strides))


def product(out: Tensor, small: Tensor, matrix: Tensor, *, q: int, transposed: bool) -> None:
    if transposed:
        out, matrix = out.mT, matrix.mT
    batch, (height, width) = out.shape[:-2], out.shape[-2:]
    operands = [rows_of(x, batch, 2) for x in (small, matrix)]
    operands = [each._replace(strides=_constant(each.strides)) for each in operands]
    # The smallest tile of the tensor cores is 16 by 8.
    lines, columns = (
        min(triton.next_power_of_2(max(side)), _SIDE) for side in ((height, 16), (width, 8))
    )
    narrow = lines * columns <= 256
    launch(
        _product,
        (batch.numel(), triton.cdiv(height, lines), triton.cdiv(width, columns)),
        *(out, _constant(out.stride()[-2:]), *operands, height, width, small.shape[-1], q),
        (lines, columns, STEP if narrow else 64),
        warps=WARPS if narrow else 4,
    )
