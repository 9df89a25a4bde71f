"""Products modulo x^256 + 1 on the integer tensor cores.

With a[i + 256] = -a[i], and s zero outside 0 to 255, the product of a and s is

    c[32 I + 8 e + r] = the sum over d <= 8 and k < 32 of a[32 (I - d) + 8 e + k] s[32 d + r - k].

So block I of the result is a sum of products of a window of a, with a row for each e, and a block
of the Toeplitz matrix of s, with a column for each r. The 8 windows load as aligned vectors, the 9
Toeplitz blocks are small gathers, and all stay in registers for their 72 products. The windows of
four rows of the matrix are stacked, which makes each product one instruction of 16 by 32 by 8.
"""

import triton
import triton.language as tl
from torch import Tensor

from .rows import Rows, launch, row_start, rows_of

RUN = 8
OUTPUTS = 4


@triton.jit
def _block(windows: tl.tuple, toeplitz: tl.tuple, I: tl.constexpr) -> tl.tensor:
    """Block I of the product. Windows before the first are the last ones, negated."""
    sums = tl.dot(windows[I], toeplitz[8], out_dtype=tl.int32)
    for d in tl.static_range(I + 1, 8):
        sums = tl.dot(windows[I - d + 8], toeplitz[d], sums, out_dtype=tl.int32)
    sums = -sums
    for d in tl.static_range(I + 1):
        sums = tl.dot(windows[I - d], toeplitz[d], sums, out_dtype=tl.int32)
    return sums


@triton.jit
def _tmvp(
    out: tl.tensor,
    matrix: Rows,
    vector: Rows,
    mask: int,
    HEIGHT: tl.constexpr,
    TERMS: tl.constexpr,
    RUN: tl.constexpr,
    OUTPUTS: tl.constexpr,
) -> None:
    GROUPS: tl.constexpr = (HEIGHT + OUTPUTS - 1) // OUTPUTS
    SHIFTS: tl.constexpr = 32 // RUN
    row, line = (tl.program_id(0) // GROUPS).to(tl.int64), tl.arange(0, OUTPUTS * SHIFTS)[:, None]
    output, shift = tl.program_id(0) % GROUPS * OUTPUTS + line // SHIFTS, line % SHIFTS * RUN
    a = row_start(matrix, row) + tl.minimum(output, HEIGHT - 1).to(tl.int64) * matrix.strides[0]
    s = row_start(vector, row)
    k, r = tl.arange(0, 32), tl.arange(0, RUN)[None, :]
    blocks = (tl.full((OUTPUTS * SHIFTS, RUN), 0, tl.int32),) * 8
    for _ in range(TERMS):
        toeplitz, low, high, sums = (), (), (), ()
        for d in tl.static_range(9):
            at = 32 * d + r - k[:, None]
            small = tl.load(s + at.to(tl.int64) * vector.strides[1], (at >= 0) & (at < 256), 0)
            toeplitz += ((small << 2).to(tl.int8),)  # Four times its low six bits, with their sign.
        for i in tl.static_range(8):
            at = 32 * i + shift + k[None, :]
            wide = tl.load(a + (at % 256).to(tl.int64) * matrix.strides[2])
            wide = tl.where(at < 256, wide, -wide)
            low += (wide.to(tl.int8),)  # Two signed bytes make it, modulo 2^16.
            high += ((wide + 128 >> 8).to(tl.int8),)
        for i in tl.static_range(8):
            sums += (blocks[i] + _block(low, toeplitz, i) + (_block(high, toeplitz, i) << 8),)
        blocks = sums
        a += matrix.strides[1]
        s += vector.strides[0]
    to = out + (row * HEIGHT + output) * 256 + shift + r
    for i in tl.static_range(8):
        tl.store(to + 32 * i, (blocks[i] >> 2 & mask).to(tl.int16), output < HEIGHT)


def product(out: Tensor, matrix: Tensor, vector: Tensor, *, bits: int, transposed: bool) -> None:
    if transposed:
        matrix = matrix.transpose(-2, -3)
    batch, (height, terms) = out.shape[:-2], matrix.shape[-3:-1]
    args = rows_of(matrix, batch, 3), rows_of(vector, batch, 2), 2**bits - 1, height, terms
    launch(
        _tmvp, (batch.numel() * triton.cdiv(height, OUTPUTS),), out, *args, RUN, OUTPUTS, warps=1
    )
