"""The NTT of any ring Z_q[x] / (x^n + 1) with q below 2^31. Every value is a uint32 in [0, q).

A program keeps whole polynomials in registers. Each layer views them as blocks of two halves, and
leaves it to Triton to bring the halves together. Products by a constant w are Shoup's: they take w
beside its quotient floor(w 2^32 / q), and the table of twiddle factors holds such pairs.
"""

import triton
import triton.language as tl
from torch import Tensor

from .rows import Rows, launch, own_rows, programs, row_start, rows_of

_COEFFICIENTS = 2048  # In one program, unless one polynomial has more.
_IN_WARP = 512


@triton.jit
def _fold(x: tl.tensor, q: tl.tensor) -> tl.tensor:
    """In: 0 <= x < 2q. x - q wraps round to more than x exactly if x < q."""
    return tl.minimum(x, x - q)


@triton.jit
def _times(x: tl.tensor, w: tl.tensor, quotient: tl.tensor, q: tl.tensor) -> tl.tensor:
    """In: any uint32 x, so that the estimate of floor(x w / q) is short by at most 1."""
    x, quotient = tl.broadcast(x, quotient)
    return _fold(x * w - tl.umulhi(x, quotient) * q, q)


@triton.jit
def _scale(x: tl.tensor, factor: tl.tuple, q: tl.tensor) -> tl.tensor:
    return _times(x, tl.cast(factor[0], tl.uint32), tl.cast(factor[1], tl.uint32), q)


@triton.jit
def _load(operand: Rows, row: tl.tensor, offset: tl.tensor, N: tl.constexpr) -> tl.tensor:
    """Any uint32 of each coefficient's residue. `offset` is a multiple of q from 2^31 on."""
    index = tl.arange(0, N).to(tl.int64)[None, :]
    f = tl.load(row_start(operand, row)[:, None] + index * operand.strides[0])
    return f.to(tl.uint32) + ((f >> 31).to(tl.uint32) & tl.cast(offset, tl.uint32))


@triton.jit
def _layer(
    f: tl.tensor, twiddles: tl.tensor, q: tl.tensor, BLOCKS: tl.constexpr, INVERSE: tl.constexpr
) -> tl.tensor:
    halves = tl.reshape(f, (f.shape[0], BLOCKS, 2, f.shape[1] // BLOCKS // 2))
    low, high = tl.split(tl.permute(halves, (0, 1, 3, 2)))
    block = tl.arange(0, BLOCKS)[None, :, None]
    pair = twiddles + 2 * (2 * BLOCKS - 1 - block if INVERSE else BLOCKS + block)
    w, quotient = tl.load(pair).to(tl.uint32), tl.load(pair + 1).to(tl.uint32)
    if INVERSE:
        low, high = _fold(low + high, q), _times(high - low + q, w, quotient, q)
    else:
        product = _times(high, w, quotient, q)
        low, high = _fold(low + product, q), _fold(low - product + q, q)
    return tl.reshape(tl.permute(tl.join(low, high), (0, 1, 3, 2)), f.shape)


@triton.jit
def _layers(
    f: tl.tensor, twiddles: tl.tensor, q: tl.tensor, LOG_N: tl.constexpr, INVERSE: tl.constexpr
) -> tl.tensor:
    for i in tl.static_range(LOG_N):
        f = _layer(f, twiddles, q, 1 << (LOG_N - 1 - i if INVERSE else i), INVERSE)
    return f


@triton.jit(do_not_specialize=["rows"])
def _ring(
    out: tl.tensor,
    operands: tl.tuple,
    twiddles: tl.tensor,
    constants: tl.tuple,
    rows: int,
    LOG_N: tl.constexpr,
    ROWS: tl.constexpr,
    FORWARD: tl.constexpr,
    INVERSE: tl.constexpr,
) -> None:
    """With both directions, it multiplies the transforms of two operands between them."""
    N: tl.constexpr = 1 << LOG_N
    modulus, offset, one, radix, n_inverse = constants
    q = tl.cast(modulus, tl.uint32)
    row = own_rows(ROWS)
    source = tl.minimum(row, rows - 1)
    f = _load(operands[0], source, offset, N)
    if FORWARD:
        f = _layers(_scale(f, one, q), twiddles, q, LOG_N, False)
    if FORWARD and INVERSE:
        g = _load(operands[1], source, offset, N)
        g = _layers(_scale(g, one, q), twiddles, q, LOG_N, False)
        f = _scale(f * g, one, q) + _scale(tl.umulhi(f, g), radix, q)
    if INVERSE:
        f = _layers(_scale(f, n_inverse, q), twiddles, q, LOG_N, True)
    to = out + row[:, None] * N + tl.arange(0, N)[None, :]
    tl.store(to, f.to(tl.int32), mask=row[:, None] < rows)


def _launch(
    out: Tensor, inputs: list[Tensor], twiddles: Tensor, q: int, log_n: int, *directions: bool
) -> None:
    rows, operands = out.numel() >> log_n, tuple(rows_of(x, out.shape[:-1]) for x in inputs)
    factors = [(w, (w << 32) // q) for w in (1, 2**32 % q, pow(2, -log_n, q))]
    constants = q, 2**31 + -(2**31) % q, *factors
    in_program = max(_COEFFICIENTS >> log_n, 1)
    args = operands, twiddles, constants, rows, log_n, in_program, *directions
    warps = (in_program << log_n) // _IN_WARP
    launch(_ring, (programs(rows, in_program),), out, *args, warps=warps)


def transform(out: Tensor, f: Tensor, twiddles: Tensor, q: int, log_n: int, inverse: bool) -> None:
    _launch(out, [f], twiddles, q, log_n, not inverse, inverse)


def multiply(out: Tensor, a: Tensor, b: Tensor, twiddles: Tensor, q: int, log_n: int) -> None:
    _launch(out, [a, b], twiddles, q, log_n, True, True)
