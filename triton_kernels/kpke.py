"""The polynomial arithmetic of K-PKE (FIPS 203, 5), with every intermediate value in registers.

A program takes ROWS rows of the batch, and a vector of polynomials is a tuple. The last program
repeats the batch's last row, and so stores the same bytes more than once.
"""

import triton
import triton.language as tl
from torch import Tensor

from . import ntt
from .encode import compress, decompress, pack, unpack
from .rows import Rows, launch, own_rows, programs, row_start, rows_of
from .sample import binomial

# One row in a warp measures fastest. The interpreter's time goes by programs, however large.
ROWS = 16 if triton.knobs.runtime.interpret else 1


@triton.jit
def _noise(noise: Rows, row: tl.tensor, i: int, ETA: tl.constexpr) -> tl.tensor:
    start = row_start(noise, row) + tl.cast(i, tl.int64) * noise.strides[0]
    return binomial(start, noise.strides[1], ETA)


@triton.jit
def _packed(data: Rows, row: tl.tensor, byte: int, BITS: tl.constexpr) -> tl.tensor:
    start = row_start(data, row) + tl.cast(byte, tl.int64) * data.strides[0]
    return unpack(start, data.strides[0], BITS)


@triton.jit
def _noise_vector(
    noise: Rows, row: tl.tensor, table: tl.tensor, K: tl.constexpr, ETA: tl.constexpr
) -> tl.tuple:
    """The NTTs of K polynomials of noise. The tuple shifts, so that one loop serves them all."""
    vector = (tl.full((row.shape[0], 256), 0, tl.int32),) * K
    for i in range(K):
        vector = vector[1:] + (ntt.forward(_noise(noise, row, i, ETA), table),)
    return vector


@triton.jit
def _row_times(
    matrix: Rows, row: tl.tensor, i: int, vector: tl.tuple, table: tl.tensor
) -> tl.tensor:
    """Row i of the matrix times the vector."""
    entry = row_start(matrix, row) + tl.cast(i, tl.int64) * matrix.strides[0]
    sums = tl.full(vector[0].shape, 0, tl.int32)
    for j in tl.static_range(len(vector)):
        sums = ntt.multiply_add(sums, ntt.load(entry, matrix.strides[2]), vector[j], table)
        entry += matrix.strides[1]
    return sums


@triton.jit(do_not_specialize=["rows"])
def _keygen(
    t: tl.tensor,
    s: tl.tensor,
    matrix: Rows,
    noise: Rows,
    table: tl.tensor,
    rows: int,
    K: tl.constexpr,
    ETA1: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    row = tl.minimum(own_rows(ROWS), rows - 1)
    s_hat = _noise_vector(noise, row, table, K, ETA1)
    for i in tl.static_range(K):
        pack(s + (row * K + i) * 384, s_hat[i], 12)
    for i in range(K):
        e_hat = ntt.forward(_noise(noise, row, K + i, ETA1), table)
        t_hat = ntt.reduce(_row_times(matrix, row, i, s_hat, table) + e_hat)
        pack(t + (row * K + i) * 384, t_hat, 12)


@triton.jit(do_not_specialize=["rows"])
def _encrypt(
    out: tl.tensor,
    matrix: Rows,
    t: Rows,
    message: Rows,
    y: Rows,
    e: Rows,
    table: tl.tensor,
    rows: int,
    K: tl.constexpr,
    ETA1: tl.constexpr,
    ETA2: tl.constexpr,
    DU: tl.constexpr,
    DV: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    row = tl.minimum(own_rows(ROWS), rows - 1)
    c = out + row * 32 * (K * DU + DV)
    y_hat = _noise_vector(y, row, table, K, ETA1)
    for i in range(K):
        u = ntt.inverse(_row_times(matrix, row, i, y_hat, table), table) + _noise(e, row, i, ETA2)
        pack(c + 32 * DU * i, compress(ntt.reduce(u), DU), DU)
    v = tl.full((ROWS, 256), 0, tl.int32)
    for i in tl.static_range(K):
        v = ntt.multiply_add(v, _packed(t, row, 384 * i, 12), y_hat[i], table)
    v = ntt.inverse(v, table) + _noise(e, row, K, ETA2) + decompress(_packed(message, row, 0, 1), 1)
    pack(c + 32 * DU * K, compress(ntt.reduce(v), DV), DV)


@triton.jit(do_not_specialize=["rows"])
def _decrypt(
    out: tl.tensor,
    s: Rows,
    c: Rows,
    table: tl.tensor,
    rows: int,
    K: tl.constexpr,
    DU: tl.constexpr,
    DV: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    row = tl.minimum(own_rows(ROWS), rows - 1)
    sums = tl.full((ROWS, 256), 0, tl.int32)
    for i in range(K):
        u_hat = ntt.forward(decompress(_packed(c, row, 32 * DU * i, DU), DU), table)
        sums = ntt.multiply_add(sums, _packed(s, row, 384 * i, 12), u_hat, table)
    w = decompress(_packed(c, row, 32 * DU * K, DV), DV) - ntt.inverse(sums, table)
    pack(out + row * 32, compress(ntt.reduce(w), 1), 1)


def _launch(kernel: object, out: Tensor, operands: list[object], *params: int) -> None:
    rows = out.shape[:-1].numel()
    args = *operands, ntt.twiddles(out.device), rows, *params, ROWS
    launch(kernel, (programs(rows, ROWS),), out, *args, warps=1)


def keygen(t: Tensor, s: Tensor, matrix: Tensor, noise: Tensor, *, k: int, eta1: int) -> None:
    batch = t.shape[:-1]
    _launch(_keygen, t, [s, rows_of(matrix, batch, 3), rows_of(noise, batch, 2)], k, eta1)


def encrypt(out: Tensor, *inputs: Tensor, k: int, eta1: int, eta2: int, du: int, dv: int) -> None:
    """The inputs are the matrix, t, the message, y and e."""
    ranked = zip(inputs, (3, 1, 1, 2, 2), strict=True)
    operands: list[object] = [rows_of(x, out.shape[:-1], rank) for x, rank in ranked]
    _launch(_encrypt, out, operands, k, eta1, eta2, du, dv)


def decrypt(out: Tensor, s: Tensor, c: Tensor, *, k: int, du: int, dv: int) -> None:
    _launch(_decrypt, out, [rows_of(x, out.shape[:-1]) for x in (s, c)], k, du, dv)
