"""A packed matrix over GF(2) times packed vectors.

With a matrix for each vector, the work is to read the matrices once. With one matrix for many
vectors it is a matrix product, which runs on the integer tensor cores.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from .rows import Rows, as_words, launch, own_rows, programs, row_start, rows_of
from .words import load_bits, stacked

_MIN_SHARED = 16  # Vectors under one matrix, from which the tensor cores serve.
_TILE = 128, 256, 16  # Vectors, rows of the matrix, and words of each at a time.


@triton.jit
def _stream(
    out: tl.tensor, matrix: Rows, vector: Rows, height: int, first: int, WIDTH: tl.constexpr
) -> None:
    """32 bits of one result. A thread takes every 32nd word of those 32 rows of the matrix."""
    BITS: tl.constexpr = matrix.data.dtype.element_ty.primitive_bitwidth
    row, group, size = tl.program_id(0).to(tl.int64), tl.program_id(1), (height + 7) // 8
    bit, string = tl.arange(0, 32)[:, None], row_start(vector, row)
    i = 32 * group + bit
    lines = row_start(matrix, row) + i.to(tl.int64) * matrix.strides[0]
    sums = tl.full((32, 32), 0, tl.uint32)
    for start in tl.range(0, (WIDTH + BITS - 1) // BITS, 32, loop_unroll_factor=3):
        word = start + tl.arange(0, 32)[None, :]
        inside = (i < height) & (BITS * word < WIDTH)
        entries = tl.load(lines + word.to(tl.int64) * matrix.strides[1], inside, 0).to(tl.uint32)
        bits = load_bits(string, vector.strides[0], first + BITS * word, first + WIDTH, BITS)
        sums ^= entries & bits
    for level in tl.static_range(5):  # Bit 0 becomes the parity of the word.
        sums ^= sums >> (1 << level)
    parities = tl.xor_sum(tl.sum((sums & 1) << bit, 0), 0)
    four = tl.arange(0, 4)
    byte = 4 * group + four
    result = parities >> 8 * four ^ load_bits(string, vector.strides[0], 8 * byte, first, 8)
    tl.store(out + row * size + byte, result.to(tl.uint8), byte < size)


@triton.jit
def _quarters(words: tl.tensor, BITS: tl.constexpr) -> tl.tensor:
    """Four int8 for each word, whose lowest bits are those that start its quarters."""
    quarters = ()
    for i in tl.static_range(4):
        quarters += (tl.reshape(words >> BITS // 4 * i, (words.numel,)).to(tl.int8),)
    return tl.reshape(stacked(quarters), (words.shape[0], 4 * words.shape[1]))


@triton.jit(do_not_specialize=["rows"])
def _multiply(
    out: tl.tensor,
    matrix: Rows,
    vector: Rows,
    height: int,
    rows: int,
    FIRST: tl.constexpr,
    WIDTH: tl.constexpr,
    VECTORS: tl.constexpr,
    LINES: tl.constexpr,
    STEP: tl.constexpr,
) -> None:
    """The parity of a sum of products depends on their lowest bits alone, so shifted words serve
    as planes of bits without a mask. A sum has at most 2^16 terms of at most 2^14.
    """
    BITS: tl.constexpr = matrix.data.dtype.element_ty.primitive_bitwidth
    row, i = own_rows(VECTORS)[:, None], tl.program_id(1) * LINES + tl.arange(0, LINES)[:, None]
    strings = row_start(vector, tl.minimum(row, rows - 1))
    lines = matrix.data + i.to(tl.int64) * matrix.strides[0]
    sums = tl.full((VECTORS, LINES), 0, tl.int32)
    for start in range(0, (WIDTH + BITS - 1) // BITS, STEP):
        word = start + tl.arange(0, STEP)[None, :]
        inside = (i < height) & (BITS * word < WIDTH)
        entries = tl.load(lines + word.to(tl.int64) * matrix.strides[1], inside, 0).to(tl.uint32)
        bits = load_bits(strings, vector.strides[0], FIRST + BITS * word, FIRST + WIDTH, BITS)
        for plane in range(BITS // 4):
            a, b = _quarters(bits >> plane, BITS), _quarters(entries >> plane, BITS)
            sums = tl.dot(a, tl.trans(b), sums, out_dtype=tl.int32)
    parities = tl.reshape(sums & 1, (VECTORS, LINES // 8, 8))
    result = tl.sum(parities << tl.arange(0, 8)[None, None, :], 2).to(tl.uint32)
    size = (height + 7) // 8
    byte = tl.program_id(1) * LINES // 8 + tl.arange(0, LINES // 8)[None, :]
    result ^= load_bits(strings, vector.strides[0], 8 * byte, FIRST, 8)
    tl.store(out + row * size + byte, result.to(tl.uint8), (row < rows) & (byte < size))


def product(out: Tensor, matrix: Tensor, vector: Tensor, *, width: int, first: int) -> None:
    """The matrix meets the vector's bits from `first` on. Those before are added to the result."""
    batch, height, rows = out.shape[:-1], matrix.shape[-2], out.shape[:-1].numel()
    matrices = rows_of(as_words(matrix, torch.int32), batch, 2)
    args = out, matrices, rows_of(vector, batch), height
    if rows >= _MIN_SHARED and not any(matrices.pitches):
        grid = programs(rows, _TILE[0]), programs(height, _TILE[1])
        launch(_multiply, grid, *args, rows, first, width, *_TILE, warps=8)
    else:
        launch(_stream, (rows, programs(height, 32)), *args, first, width, warps=1)
