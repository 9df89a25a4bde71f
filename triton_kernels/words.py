"""Words in registers, and in strings of bits.

Triton cannot index a tensor, but it can index a tuple of tensors by constants. So a tuple of
vectors that have an element for each thread serves as each thread's array of registers.
"""

import triton
import triton.language as tl


@triton.jit
def columns(x: tl.tensor) -> tl.tuple:
    """The columns of a matrix, as a tuple of vectors."""
    if x.shape[1] == 1:
        return (tl.reshape(x, (x.shape[0],)),)
    else:  # Without the else, Triton would compile this after that return as well.
        halves = tl.reshape(x, (x.shape[0], 2, x.shape[1] // 2))
        left, right = tl.split(tl.permute(halves, (0, 2, 1)))
        return columns(left) + columns(right)


@triton.jit
def _joined(vectors: tl.tuple) -> tl.tensor:
    if len(vectors) == 1:
        return vectors[0]
    else:
        return tl.join(_joined(vectors[::2]), _joined(vectors[1::2]))


@triton.jit
def stacked(vectors: tl.tuple) -> tl.tensor:
    """The matrix that has these columns, whose number is a power of two."""
    return tl.reshape(_joined(vectors), (vectors[0].shape[0], len(vectors)))


@triton.jit
def field(
    words: tl.tuple, WORD: tl.constexpr, FIRST: tl.constexpr, BITS: tl.constexpr
) -> tl.tensor:
    """BITS bits from bit FIRST on, of a little-endian string of words of WORD bits each."""
    value = words[FIRST // WORD] >> FIRST % WORD
    for i in tl.static_range(FIRST // WORD + 1, (FIRST + BITS - 1) // WORD + 1):
        value |= words[i] << i * WORD - FIRST
    return value & (1 << BITS) - 1


@triton.jit
def load_bits(
    string: tl.tensor, stride: tl.tensor, first: tl.tensor, end: tl.tensor, BITS: tl.constexpr
) -> tl.tensor:
    """8 or 32 bits from bit `first` on. The string of bytes is zero before bit 0 and from `end`."""
    TYPE: tl.constexpr = tl.int32 if BITS == 8 else tl.int64
    value = tl.full(first.shape, 0, TYPE)
    for i in tl.static_range(BITS // 8 + 1):
        byte = (first >> 3) + i
        inside = (byte >= 0) & (8 * byte < end)
        value |= tl.load(string + byte.to(tl.int64) * stride, inside, 0).to(TYPE) << 8 * i
    count = tl.minimum(tl.maximum(end - first, 0), BITS).to(TYPE)
    return (value >> (first & 7) & (1 << count) - 1).to(tl.uint32)
