"""Products modulo x^256 + 1 on the integer tensor cores.

With f[i + 256] = -f[i] for both factors, the product of a and s is

    c[32 I + 8 e + r] = the sum over d < 8 and k < 32 of a[32 (I - d) + 8 e + k] s[32 d + r - k].

So block I of the result is a sum of products of a window of a, with a row for each e, and a block
of the Toeplitz matrix of s, with a column for each r. The 8 windows load as aligned vectors, the 8
Toeplitz blocks are small gathers, and all stay in registers for their 64 products. The windows of
four rows of the matrix are stacked, which makes each product one instruction of 16 by 32 by 8.

A program is one warp. Each thread loads just the entries that the instruction wants from it.
"""

import triton
import triton.language as tl
from torch import Tensor

from .rows import Rows, launch, programs, row_start, rows_of
from .words import stacked

_OUTPUTS = tl.constexpr(4)  # Rows of the matrix in one program.


@triton.jit
def _toeplitz(s: tl.tensor, stride: tl.tensor, D: tl.constexpr) -> tl.tensor:
    """Block D, as int8 [k, r]. A coefficient is its low six bits, with their sign.

    Thread t loads the entries with r = t // 4 and k = 8 (t mod 4) + i, for i below 8.
    """
    thread, entries = tl.arange(0, 32), ()
    for i in tl.static_range(8):
        at = 32 * D + thread // 4 - thread % 4 * 8 - i
        entry = (
            tl.load(s + (at & 255 if D == 0 else at).to(tl.int64) * stride).to(tl.int32) << 26 >> 26
        )
        entries += ((tl.where(at < 0, -entry, entry) if D == 0 else entry).to(tl.int8),)
    return tl.trans(tl.reshape(stacked(entries), (8, 32)))


@triton.jit
def _block(windows: tl.tuple, toeplitz: tl.tuple, BLOCK: tl.constexpr) -> tl.tensor:
    """A block of the product. The windows before the first are the last ones, negated."""
    sums = tl.full((16, 8), 0, tl.int32)
    for d in tl.static_range(BLOCK + 1, 8):
        sums = tl.dot(windows[BLOCK - d + 8], toeplitz[d], sums, out_dtype=tl.int32)
    sums = -sums
    for d in tl.static_range(BLOCK + 1):
        sums = tl.dot(windows[BLOCK - d], toeplitz[d], sums, out_dtype=tl.int32)
    return sums


@triton.jit
def _tmvp(
    out: tl.tensor, matrix: Rows, vector: Rows, mask: int, HEIGHT: tl.constexpr, TERMS: tl.constexpr
) -> None:
    GROUPS: tl.constexpr = (HEIGHT + _OUTPUTS - 1) // _OUTPUTS
    row, line = (tl.program_id(0) // GROUPS).to(tl.int64), tl.arange(0, 16)[:, None]
    output, shift = tl.program_id(0) % GROUPS * _OUTPUTS + line // 4, line % 4 * 8
    a = row_start(matrix, row) + tl.minimum(output, HEIGHT - 1).to(tl.int64) * matrix.strides[0]
    s = row_start(vector, row)
    blocks = (tl.full((16, 8), 0, tl.int32),) * 8
    for _ in tl.range(TERMS, num_stages=1):
        toeplitz, low, high, sums = (), (), (), ()
        for i in tl.static_range(8):
            toeplitz += (_toeplitz(s, vector.strides[1], i),)
            at = 32 * i + shift + tl.arange(0, 32)[None, :]
            wide = tl.load(a + (at % 256).to(tl.int64) * matrix.strides[2])
            wide = tl.where(at < 256, wide, -wide) if i == 7 else wide
            low += (wide.to(tl.int8),)  # Two signed bytes make it, modulo 2^16.
            high += ((wide + 128 >> 8).to(tl.int8),)
        for i in tl.static_range(8):
            sums += (blocks[i] + _block(low, toeplitz, i) + (_block(high, toeplitz, i) << 8),)
        blocks = sums
        a += matrix.strides[1]
        s += vector.strides[0]
    to = out + (row * HEIGHT + output) * 256 + shift + tl.arange(0, 8)[None, :]
    for i in tl.static_range(8):
        tl.store(to + 32 * i, (blocks[i] & mask).to(tl.int16), output < HEIGHT)


def product(out: Tensor, matrix: Tensor, vector: Tensor, *, bits: int, transposed: bool) -> None:
    if transposed:
        matrix = matrix.transpose(-2, -3)
    batch, (height, terms) = out.shape[:-2], matrix.shape[-3:-1]
    args = rows_of(matrix, batch, 3), rows_of(vector, batch, 2), 2**bits - 1, height, terms
    launch(_tmvp, (batch.numel() * programs(height, _OUTPUTS.value),), out, *args, warps=1)
