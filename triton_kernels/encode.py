"""Polynomials as ML-KEM packs and compresses them (FIPS 203, 4.2.1).

Eight coefficients of d bits fill d bytes. A thread takes such groups, so every shift is constant.
"""

import triton
import triton.language as tl
from torch import Tensor

from .ntt import ROWS, WARPS, Q
from .rows import Rows, launch, own_rows, programs, row_start, rows_of
from .words import columns, field, stacked


@triton.jit
def _groups(start: tl.tensor, step: tl.tensor) -> tl.tensor:
    """Points to each of the 32 groups of each row."""
    groups = start[:, None] + tl.arange(0, 32).to(tl.int64)[None, :] * step
    return tl.reshape(groups, (32 * start.shape[0],))


@triton.jit
def unpack(start: tl.tensor, stride: tl.tensor, BITS: tl.constexpr) -> tl.tensor:
    """ByteDecode, without its reduction: int32 [rows, 256] from the bytes at each pointer."""
    byte = _groups(start, BITS * tl.cast(stride, tl.int64))
    data, values = (), ()
    for _ in tl.static_range(BITS):
        data += (tl.load(byte).to(tl.int32),)
        byte += stride
    for i in tl.static_range(8):
        values += (field(data, 8, i * BITS, BITS),)
    return tl.reshape(stacked(values), (start.shape[0], 256))


@triton.jit
def pack(start: tl.tensor, f: tl.tensor, BITS: tl.constexpr) -> None:
    """ByteEncode, of coefficients in [0, 2^BITS)."""
    values, byte = columns(tl.reshape(f, (32 * f.shape[0], 8))), _groups(start, BITS)
    for i in tl.static_range(BITS):
        tl.store(byte + i, field(values, BITS, 8 * i, 8).to(tl.uint8))


@triton.jit
def compress(f: tl.tensor, BITS: tl.constexpr) -> tl.tensor:
    """In: 0 <= f < q and BITS <= 11. The dividend is below 2^23, where the quotient is exact."""
    dividend = ((f << BITS) + Q // 2).to(tl.uint32)
    quotient = tl.umulhi(dividend, tl.full(f.shape, 2**35 // Q + 1, tl.uint32)) >> 3
    return quotient.to(tl.int32) & (1 << BITS) - 1


@triton.jit
def decompress(f: tl.tensor, BITS: tl.constexpr) -> tl.tensor:
    return f * Q + (1 << BITS - 1) >> BITS


@triton.jit(do_not_specialize=["rows"])
def _is_reduced(
    out: tl.tensor, data: Rows, rows: int, COUNT: tl.constexpr, ROWS: tl.constexpr
) -> None:
    row = own_rows(ROWS)
    start = row_start(data, tl.minimum(row, rows - 1))
    largest = tl.full((ROWS, 256), 0, tl.int32)
    for _ in range(COUNT):
        largest = tl.maximum(largest, unpack(start, data.strides[0], 12))
        start += 384 * tl.cast(data.strides[0], tl.int64)
    tl.store(out + row, tl.max(largest, 1) < Q, row < rows)


def is_reduced(out: Tensor, data: Tensor) -> None:
    args = rows_of(data, out.shape), out.numel(), data.shape[-1] // 384, ROWS
    launch(_is_reduced, (programs(out.numel(), ROWS),), out, *args, warps=WARPS)
