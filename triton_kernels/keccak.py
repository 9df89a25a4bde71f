"""The sponge of FIPS 202, with a state for each thread.

A state is a tuple of 25 uint64 vectors, with lane (x, y) at index x + 5y. Every index is constant,
so the lanes stay in registers and the step pi costs nothing.
"""

import functools
import itertools
from collections.abc import Sequence

import torch
import triton
import triton.language as tl
from torch import Tensor

from .rows import Rows, as_words, launch, own_rows, programs, row_start, rows_of

STATES, WARPS = 128, 4  # In one program.
LAST_BIT = tl.constexpr(1 << 63)  # Of the padding.
_ROTATIONS = tl.constexpr(
    (0, 1, 62, 28, 27, 36, 44, 6, 55, 20, 3, 10, 43, 25, 39, 41, 45, 15, 21, 8, 18, 2, 61, 56, 14)
)


@functools.cache
def round_constants(device: torch.device) -> Tensor:
    """Algorithms 5 and 6."""
    constants, register = [0] * 24, 1
    for step in range(24 * 7):
        constants[step // 7] |= (register & 1) << 2 ** (step % 7) - 1
        register = register << 1 ^ (register >> 7) * 0x171
    return torch.tensor(constants, dtype=torch.uint64, device=device)


@triton.jit
def _rho_pi(state: tl.tuple, effects: tl.tuple, Y: tl.constexpr) -> tl.tuple:
    """Plane Y after theta, rho and pi. Its lane x comes from lane (x + 3Y, x)."""
    plane = ()
    for x in tl.static_range(5):
        lane = state[(x + 3 * Y) % 5 + 5 * x] ^ effects[(x + 3 * Y) % 5]
        left = lane << _ROTATIONS[(x + 3 * Y) % 5 + 5 * x]
        plane += (left | lane >> (64 - _ROTATIONS[(x + 3 * Y) % 5 + 5 * x]) % 64,)
    return plane


@triton.jit
def permute(state: tl.tuple, constants: tl.tensor) -> tl.tuple:
    """Keccak-f[1600]."""
    for number in range(24):
        parities, effects, lanes = (), (), ()
        for x in tl.static_range(5):
            parities += (state[x] ^ state[x + 5] ^ state[x + 10] ^ state[x + 15] ^ state[x + 20],)
        for x in tl.static_range(5):
            after = parities[(x + 1) % 5]
            effects += (parities[(x + 4) % 5] ^ (after << 1 | after >> 63),)
        for y in tl.static_range(5):
            plane = _rho_pi(state, effects, y)
            for x in tl.static_range(5):
                lanes += (plane[x] ^ ~plane[(x + 1) % 5] & plane[(x + 2) % 5],)
        state = xor_lane(lanes, 0, tl.load(constants + number))
    return state


@triton.jit
def zero_state(STATES: tl.constexpr) -> tl.tuple:
    return (tl.full((STATES,), 0, tl.uint64),) * 25


@triton.jit
def xor_lane(state: tl.tuple, LANE: tl.constexpr, value: tl.tensor) -> tl.tuple:
    return state[:LANE] + (state[LANE] ^ value,) + state[LANE + 1 :]


@triton.jit
def absorb(
    state: tl.tuple, part: Rows, row: tl.tensor, first: int, size: int, LANES: tl.constexpr
) -> tl.tuple:
    """Adds the part's bytes from `first` on to the first LANES lanes.

    The part has `size` bytes and counts as zero outside them, so `first` may be negative.
    """
    UNIT: tl.constexpr = part.data.dtype.element_ty.primitive_bitwidth // 8
    start = row_start(part, row)
    for byte in range(0, 8, UNIT):
        lanes = ()
        for lane in tl.static_range(LANES):
            at = tl.full(row.shape, 8 * lane, tl.int32) + first + byte
            address = start + tl.cast(at // UNIT, tl.int64) * part.strides[0]
            value = tl.load(address, (at >= 0) & (at < size), 0).to(tl.uint64)
            lanes += (state[lane] ^ value << 8 * byte,)
        state = lanes + state[LANES:]
    return state


@triton.jit
def _absorb_byte(state: tl.tuple, byte: tl.tensor, at: tl.tensor, LANES: tl.constexpr) -> tl.tuple:
    """Adds a byte at this position, if that lies in the block."""
    value, lanes = byte.to(tl.uint64) << 8 * (at & 7).to(tl.uint64), ()
    for lane in tl.static_range(LANES):
        lanes += (state[lane] ^ tl.where(at >> 3 == lane, value, 0),)
    return lanes + state[LANES:]


@triton.jit
def _squeeze(state: tl.tuple, to: tl.tensor, size: tl.tensor, LANES: tl.constexpr) -> None:
    """Stores the first LANES lanes, but no more than `size` bytes."""
    UNIT: tl.constexpr = to.dtype.element_ty.primitive_bitwidth // 8
    for byte in range(0, 8, UNIT):
        for lane in tl.static_range(LANES):
            value = (state[lane] >> 8 * byte).to(to.dtype.element_ty)
            tl.store(to + (8 * lane + byte) // UNIT, value, 8 * lane + byte < size)


@triton.jit(do_not_specialize=["head", "tail", "size", "length", "streams", "states"])
def _sponge(
    out: tl.tensor,
    parts: tl.tuple,
    starts: tl.tuple,
    sizes: tl.tuple,
    constants: tl.tensor,
    head: int,
    tail: int,
    size: int,
    length: int,
    streams: int,
    states: tl.int64,
    TAIL_BYTES: tl.constexpr,
    RATE: tl.constexpr,
    STATES: tl.constexpr,
) -> None:
    """The parts lie at `starts` in the message, and the tail at `size`."""
    parts = parts[:]  # This turns their constants into values, which a loop keeps. See Rows.
    UNIT: tl.constexpr = out.dtype.element_ty.primitive_bitwidth // 8
    index = own_rows(STATES)
    row, tails = tl.minimum(index, states - 1) // streams, tail + index % streams
    state = xor_lane(zero_state(STATES), 0, tl.cast(head, tl.uint64))
    first = tl.full((), 0, tl.int32)
    while first < size + TAIL_BYTES:
        for i in tl.static_range(len(parts)):
            state = absorb(state, parts[i], row, first - starts[i], sizes[i], RATE // 8)
        if first + RATE > size:
            for i in tl.static_range(TAIL_BYTES):
                state = _absorb_byte(state, tails >> 8 * i & 255, size + i - first, RATE // 8)
        first += RATE
        if first >= size + TAIL_BYTES:
            state = xor_lane(state, RATE // 8 - 1, LAST_BIT)
        state = permute(state, constants)
    to, left = out + index * (length // UNIT), length
    while left > 0:
        _squeeze(state, to, tl.where(index < states, left, 0), RATE // 8)
        to += RATE // UNIT
        left -= RATE
        if left > 0:
            state = permute(state, constants)


def sponge(
    out: Tensor, *parts: Tensor, rate: int, head: Sequence[int], tail: Sequence[int], streams: int
) -> None:
    """Hashes head || parts || tail, where the head has at most one byte.

    The tail ends in the first byte of the padding. With `streams`, each row has that many
    results, for which the tail's first byte counts up.
    """
    batch, states = out.shape[: -2 if streams else -1], out.shape[:-1].numel()
    sizes = tuple(part.shape[-1] for part in parts)
    *starts, size = itertools.accumulate(sizes, initial=len(head))
    operands = tuple(
        rows_of(part if start % 8 else as_words(part, torch.int64), batch)
        for part, start in zip(parts, starts, strict=True)
    )
    launch(
        _sponge,
        (programs(states, STATES),),
        *(as_words(out, torch.int64), operands, tuple(starts), sizes, round_constants(out.device)),
        *(int.from_bytes(head), int.from_bytes(tail, "little"), size, out.shape[-1]),
        *(streams or 1, states, len(tail), rate, STATES),
        warps=WARPS,
    )
