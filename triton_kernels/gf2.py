"""Products in GF(2)[x] / (x^n - 1), by iterative Karatsuba over a carry-less multiplier.

A vector is cut into digits of 2^LEVELS words of 64 bits. With b written twice, on either side of
bit 0, the product needs no reduction: term i is the sum over j of a[j] b[i - j], and has two
digits. Digit i of the result is the lower half of term i plus the upper half of term i - 1.

Each thread computes one term. It splits both digits into 3^LEVELS words, and multiplies those in
pairs. Karatsuba's merging is linear, so the thread sums over j first and merges only once.

The work area of a row holds a, then b twice, and then the terms from -1 on.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.backends.nvidia.compiler import get_ptxas

from .rows import Rows, launch, own_rows, programs, row_start, rows_of
from .words import columns, load_bits

LEVELS = 2  # With a third, both multipliers measure slower.
_WORDS = 256  # Of 32 bits, that one program of the first or the last kernel takes.
_HOLES = tl.constexpr(0x1111111111111111)


@triton.jit
def _carryless_32(a: tl.tensor, b: tl.tensor, holes: tl.tensor) -> tl.tensor:
    """Multiplies the lower halves as integers. Keeping every fourth bit leaves room for the
    carries, since at most eight ones meet in a column.

    `holes` is the lower half of _HOLES. Were it a constant, the products would have 64-bit factors.
    """
    xs, ys, product = (), (), tl.full(a.shape, 0, tl.uint64)
    for i in tl.static_range(4):
        xs += ((a.to(tl.uint32) & holes.to(tl.uint32) << i).to(tl.uint64),)
        ys += ((b.to(tl.uint32) & holes.to(tl.uint32) << i).to(tl.uint64),)
    for column in tl.static_range(4):
        sums = xs[0] * ys[column]
        for i in tl.static_range(1, 4):
            sums ^= xs[i] * ys[(column + 4 - i) % 4]
        product |= sums & _HOLES << column
    return product


@triton.jit
def _multiply_add(
    sums: tl.tuple, a: tl.tensor, b: tl.tensor, holes: tl.tensor, CLMAD: tl.constexpr
) -> tl.tuple:
    """Adds the carry-less product of two words to a pair of words."""
    if CLMAD:
        text: tl.constexpr = "clmad.lo.u64 $0, $2, $3, $4; clmad.hi.u64 $1, $2, $3, $5;"
        return tl.inline_asm_elementwise(
            text, "=&l,=l,l,l,l,l", (a, b) + sums, (tl.uint64, tl.uint64), is_pure=True, pack=1
        )
    else:  # One more level of Karatsuba.
        low, high = _carryless_32(a, b, holes), _carryless_32(a >> 32, b >> 32, holes)
        middle = _carryless_32(a ^ a >> 32, b ^ b >> 32, holes) ^ low ^ high
        return sums[0] ^ low ^ middle << 32, sums[1] ^ high ^ middle >> 32


@triton.jit
def _xor(a: tl.tuple, b: tl.tuple) -> tl.tuple:
    sums = ()
    for i in tl.static_range(len(a)):
        sums += (a[i] ^ b[i],)
    return sums


@triton.jit
def _split(parts: tl.tuple) -> tl.tuple:
    """One level: each part gives its lower half, the sum of its halves, and its upper half."""
    HALF: tl.constexpr = len(parts[0]) // 2
    thirds = ()
    for i in tl.static_range(len(parts)):
        low, high = parts[i][:HALF], parts[i][HALF:]
        thirds += (low, _xor(low, high), high)
    return thirds


@triton.jit
def _merge(thirds: tl.tuple) -> tl.tuple:
    """One level: the products of the three parts that `_split` made give that of the whole."""
    HALF: tl.constexpr = len(thirds[0]) // 2
    parts = ()
    for i in tl.static_range(0, len(thirds), 3):
        low, high = thirds[i], thirds[i + 2]
        middle = _xor(thirds[i + 1], _xor(low, high))
        parts += (low[:HALF] + _xor(low[HALF:] + high[:HALF], middle) + high[HALF:],)
    return parts


@triton.jit
def _split_digit(digit: tl.tensor, wanted: tl.tensor, LEVELS: tl.constexpr) -> tl.tuple:
    words = ()
    for i in tl.static_range(0, 1 << LEVELS, 2):  # Sixteen bytes at a time.
        words += columns(tl.load(digit[:, None] + i + tl.arange(0, 2)[None, :], wanted[:, None], 0))
    parts = (words,)
    for _ in tl.static_range(LEVELS):
        parts = _split(parts)
    return parts


@triton.jit
def _xor_neighbours(x: tl.tensor, COUNT: tl.constexpr) -> tl.tensor:
    """Adds up runs of elements until COUNT remain. The interpreter is slow at `tl.xor_sum`."""
    if x.shape[0] > COUNT:
        even, odd = tl.split(tl.reshape(x, (x.shape[0] // 2, 2)))
        return _xor_neighbours(even ^ odd, COUNT)
    else:
        return x


@triton.jit(do_not_specialize=["rows"])
def _terms(
    work: tl.tensor,
    rows: int,
    holes: int,
    DIGITS: tl.constexpr,
    LEVELS: tl.constexpr,
    CLMAD: tl.constexpr,
    TERMS: tl.constexpr,
    SHARERS: tl.constexpr,
) -> None:
    """A program computes TERMS terms.

    SHARERS is 1 on a GPU. In the interpreter, whose time goes by operations however long their
    vectors are, that many threads share the sum over j of a term.
    """
    index = own_rows(TERMS * SHARERS)
    term, sharer = index // SHARERS, index % SHARERS
    row, i = term // (DIGITS + 1), term % (DIGITS + 1) - 1
    a = work + (row * (5 * DIGITS + 2) << LEVELS)
    b = a + (2 * DIGITS + i << LEVELS)
    sums = ((tl.full(index.shape, 0, tl.uint64),) * 2,) * 3**LEVELS
    for first in range(0, DIGITS, SHARERS):
        j = first + sharer
        wanted = (row < rows) & (j < DIGITS)
        x = _split_digit(a + (j << LEVELS), wanted, LEVELS)
        y = _split_digit(b - (j << LEVELS), wanted, LEVELS)
        products = ()
        for part in tl.static_range(3**LEVELS):
            products += (_multiply_add(sums[part], x[part][0], y[part][0], holes, CLMAD),)
        sums = products
    for _ in tl.static_range(LEVELS):
        sums = _merge(sums)
    term = own_rows(TERMS)
    row, i = term // (DIGITS + 1), term % (DIGITS + 1)
    to = work + (row * (5 * DIGITS + 2) + 3 * DIGITS + 2 * i << LEVELS)
    for word in tl.static_range(2 << LEVELS):
        tl.store(to + word, _xor_neighbours(sums[0][word], TERMS), row < rows)


@triton.jit
def _stage(
    work: tl.tensor, a: Rows, b: Rows, n: int, pitch: int, SIZE: tl.constexpr, WORDS: tl.constexpr
) -> None:
    """Copies the factors to the work area, where each copy has SIZE aligned words of 32 bits."""
    row, word = tl.program_id(0).to(tl.int64), tl.program_id(1) * WORDS + tl.arange(0, WORDS)
    to, of_a, of_b = work + row * pitch + word, row_start(a, row), row_start(b, row)
    tl.store(to, load_bits(of_a, a.strides[0], 32 * word, n, 32), word < SIZE)
    tl.store(to + SIZE, load_bits(of_b, b.strides[0], 32 * (word - SIZE) + n, n, 32), word < SIZE)
    tl.store(to + 2 * SIZE, load_bits(of_b, b.strides[0], 32 * word, n, 32), word < SIZE)


@triton.jit
def _finish(
    out: tl.tensor,
    terms: Rows,
    addend: Rows,
    addend_bytes: int,
    size: int,
    n: int,
    DIGIT: tl.constexpr,
    BYTES: tl.constexpr,
) -> None:
    """Adds up the overlapping terms, whose digits have DIGIT bytes, and the addend."""
    row, byte = tl.program_id(0).to(tl.int64), tl.program_id(1) * BYTES + tl.arange(0, BYTES)
    upper = row_start(terms, row) + byte + (byte // DIGIT + 1) * DIGIT
    result = tl.load(upper, byte < size) ^ tl.load(upper + DIGIT, byte < size)
    added = row_start(addend, row) + byte.to(tl.int64) * addend.strides[0]
    result ^= tl.load(added, byte < addend_bytes, 0)
    kept = (1 << tl.minimum(tl.maximum(n - 8 * byte, 0), 8)) - 1
    tl.store(out + row * size + byte, result & kept.to(tl.uint8), byte < size)


def has_clmad(tensor: Tensor) -> bool:
    """Whether the assembler that Triton uses for this tensor's card knows the instruction."""
    if triton.knobs.runtime.interpret:
        return False
    with torch.cuda.device_of(tensor):
        assembler = get_ptxas(triton.runtime.driver.active.get_current_target().arch)
    return tuple(map(int, assembler.version.split("."))) >= (13, 3)


def _digits(n: int) -> int:
    return -(-n // (64 << LEVELS))


def work_bytes(n: int) -> int:
    return (5 * _digits(n) + 2) * (8 << LEVELS)


def product(
    out: Tensor, work: Tensor, a: Tensor, b: Tensor, addend: Tensor | None = None, *, n: int
) -> None:
    if not out.numel():
        return
    batch, size, digits, digit = out.shape[:-1], out.shape[-1], _digits(n), 8 << LEVELS
    rows, words = batch.numel(), digits * digit // 4
    args = rows_of(a, batch), rows_of(b, batch), n, work.shape[-1] // 4, words, _WORDS
    launch(_stage, (rows, programs(words, _WORDS)), work.view(torch.uint32), *args, warps=4)

    terms, sharers = (512, 32) if triton.knobs.runtime.interpret else (128, 1)
    grid = (programs(rows * (digits + 1), terms),)
    shape = rows, _HOLES.value >> 32, digits, LEVELS, has_clmad(out), terms, sharers
    launch(_terms, grid, work.view(torch.uint64), *shape, warps=4)

    added = (rows_of(a, batch), 0) if addend is None else (rows_of(addend, batch), size)
    last = rows_of(work[..., 3 * digits * digit :], batch), *added, size, n, digit, 4 * _WORDS
    launch(_finish, (rows, programs(size, 4 * _WORDS)), out, *last, warps=4)
