"""Arithmetic in ML-KEM's ring: the NTT of FIPS 203, its inverse and its products.

A program holds ROWS polynomials as int32 [ROWS, 256]. Each layer views them as blocks of two
halves, and leaves it to Triton to bring the halves into one thread. Coefficients are signed and
reduced lazily. A constant w comes with its quotient round(2^16 w / q), for Shoup's product.
"""

import functools

import torch
import triton
import triton.language as tl
from torch import Tensor

from .rows import Rows, launch, own_rows, programs, row_start, rows_of

Q = tl.constexpr(3329)
ROWS, WARPS = 4, 1  # In one program.
_RECIPROCAL = tl.constexpr(20159)  # 2^26 / q, rounded.
_BACKWARDS, _GAMMAS, _QUOTIENTS = map(tl.constexpr, (128, 256, 384))  # Positions in the table.


@functools.cache
def twiddles(device: torch.device) -> Tensor:
    """The zetas of FIPS 203, the zetas backwards and the gammas, centred on 0. Then quotients."""
    q, reversed_bits = Q.value, [int(f"{i:07b}"[::-1], 2) for i in range(128)]
    exponents = reversed_bits + reversed_bits[::-1] + [2 * i + 1 for i in reversed_bits]
    powers = [(pow(17, exponent, q) + q // 2) % q - q // 2 for exponent in exponents]
    quotients = [round(2**16 * power / q) for power in powers]
    return torch.tensor(powers + quotients, dtype=torch.int32, device=device)


@triton.jit
def reduce(x: tl.tensor) -> tl.tensor:
    """In: |x| <= 75,000, for which the quotient is exact. Out: 0 <= result < q."""
    return x - (x * _RECIPROCAL + _RECIPROCAL // 2 >> 26) * Q


@triton.jit
def narrow(x: tl.tensor) -> tl.tensor:
    """In: |x| <= 2^28. Out: -q < result < 3q."""
    return x - ((x >> 12) * _RECIPROCAL >> 14) * Q


@triton.jit
def _times(x: tl.tensor, twiddle: tl.tensor) -> tl.tensor:
    """In: |x| < 2^16, and a pointer into the table. Out: -q / 2 < result < 3q / 2."""
    return x * tl.load(twiddle) - (x * tl.load(twiddle + _QUOTIENTS) >> 16) * Q


@triton.jit
def _halves(f: tl.tensor, BLOCKS: tl.constexpr) -> tl.tuple:
    blocks = tl.reshape(f, (f.shape[0], BLOCKS, 2, 128 // BLOCKS))
    return tl.split(tl.permute(blocks, (0, 1, 3, 2)))


@triton.jit
def _whole(low: tl.tensor, high: tl.tensor) -> tl.tensor:
    return tl.reshape(tl.permute(tl.join(low, high), (0, 1, 3, 2)), (low.shape[0], 256))


@triton.jit
def forward(f: tl.tensor, table: tl.tensor) -> tl.tensor:
    """In: |f| <= 2^15, to which each layer adds less than 3q / 2. Out: 0 <= result < q."""
    for layer in tl.static_range(7):
        low, high = _halves(f, 1 << layer)
        product = _times(high, table + tl.arange(1 << layer, 2 << layer)[None, :, None])
        f = _whole(low + product, low - product)
    return reduce(f)


@triton.jit
def inverse(f: tl.tensor, table: tl.tensor) -> tl.tensor:
    """In: |f| <= 2^15. Out: 0 <= result < q."""
    f = -26 * f - (-512 * f >> 16) * Q  # Shoup's product by 1 / 128, which stays below 5q / 4.
    for layer in tl.static_range(7):
        low, high = _halves(f, 64 >> layer)
        zeta = table + _BACKWARDS + 128 - (128 >> layer) + tl.arange(0, 64 >> layer)[None, :, None]
        sums = reduce(low + high) if layer == 3 else low + high  # They have doubled up to 20q.
        f = _whole(sums, _times(high - low, zeta))
    return reduce(f)


@triton.jit
def multiply_add(sums: tl.tensor, a: tl.tensor, b: tl.tensor, table: tl.tensor) -> tl.tensor:
    """sums + a b in the NTT domain. In: |a| <= 2^15, 0 <= b < q. The sums stay in (-q, 3q).

    For so small a factor, `_times` stays below 1.1q. Two products are thus below 2^28 - 3q.
    """
    a0, a1 = _halves(a, 128)
    b0, b1 = _halves(b, 128)
    gamma = table + _GAMMAS + tl.arange(0, 128)[None, :, None]
    return narrow(sums + _whole(a0 * b0 + a1 * _times(b1, gamma), a0 * b1 + a1 * b0))


@triton.jit
def load(start: tl.tensor, stride: tl.tensor) -> tl.tensor:
    return tl.load(start[:, None] + tl.arange(0, 256).to(tl.int64)[None, :] * stride).to(tl.int32)


@triton.jit
def store(out: tl.tensor, row: tl.tensor, rows: int, f: tl.tensor) -> None:
    to = out + row[:, None] * 256 + tl.arange(0, 256)[None, :]
    tl.store(to, f.to(tl.int16), row[:, None] < rows)


@triton.jit(do_not_specialize=["rows"])
def _transform(
    out: tl.tensor, f: Rows, table: tl.tensor, rows: int, INVERSE: tl.constexpr, ROWS: tl.constexpr
) -> None:
    row = own_rows(ROWS)
    values = load(row_start(f, tl.minimum(row, rows - 1)), f.strides[0])
    store(out, row, rows, inverse(values, table) if INVERSE else forward(values, table))


@triton.jit(do_not_specialize=["rows"])
def _dot(
    out: tl.tensor,
    a: Rows,
    b: Rows,
    table: tl.tensor,
    rows: int,
    TERMS: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    row = own_rows(ROWS)
    a_term = row_start(a, tl.minimum(row, rows - 1))
    b_term = row_start(b, tl.minimum(row, rows - 1))
    sums = tl.full((ROWS, 256), 0, tl.int32)
    for _ in range(TERMS):
        factor = reduce(load(b_term, b.strides[1]))
        sums = multiply_add(sums, load(a_term, a.strides[1]), factor, table)
        a_term += a.strides[0]
        b_term += b.strides[0]
    store(out, row, rows, reduce(sums))


def transform(out: Tensor, f: Tensor, *, inverse: bool) -> None:
    rows = out.numel() // 256
    args = rows_of(f, out.shape[:-1]), twiddles(out.device), rows, inverse, ROWS
    launch(_transform, (programs(rows, ROWS),), out, *args, warps=WARPS)


def dot(out: Tensor, a: Tensor, b: Tensor, *, summed: bool) -> None:
    if not summed:
        a, b = a.unsqueeze(-2), b.unsqueeze(-2)
    rows, operands = out.numel() // 256, [rows_of(x, out.shape[:-1], 2) for x in (a, b)]
    args = *operands, twiddles(out.device), rows, a.shape[-2], ROWS
    launch(_dot, (programs(rows, ROWS),), out, *args, warps=WARPS)
