"""ML-KEM's samplers (FIPS 203, 4.2.2)."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from . import keccak, ntt
from .encode import unpack
from .ntt import Q
from .rows import Rows, as_words, launch, own_rows, programs, row_start, rows_of
from .words import field

_STATES = 32  # One warp, since a program goes on until the last of its polynomials is full.


@triton.jit(do_not_specialize=["states"])
def _uniform(
    out: tl.tensor,
    seed: Rows,
    constants: tl.tensor,
    states: int,
    K: tl.constexpr,
    TRANSPOSED: tl.constexpr,
    STATES: tl.constexpr,
) -> None:
    """Each thread fills one polynomial. It queues what it accepts, and stores whole words."""
    WORD: tl.constexpr = out.dtype.element_ty.primitive_bitwidth
    PER_WORD: tl.constexpr = WORD // 16
    index = own_rows(STATES)
    row, i, j = tl.minimum(index, states - 1) // (K * K), index // K % K, index % K
    tail = (i | j << 8 if TRANSPOSED else j | i << 8) | 0x1F << 16
    state = keccak.absorb(keccak.zero_state(STATES), seed, row, 0, 32, 4)
    state = keccak.xor_lane(keccak.xor_lane(state, 4, tail.to(tl.uint64)), 20, keccak.LAST_BIT)

    to = out + index * (256 // PER_WORD) - 1
    count = tl.where(index < states, 0, 256).to(tl.uint32)
    queue = tl.full((STATES,), 0, tl.uint64)
    while tl.min(count) < 256:
        state = keccak.permute(state, constants)
        lanes = state[:21]
        for _ in range(7):
            for n in tl.static_range(16):  # The candidates in three lanes.
                candidate = field(lanes, 64, 12 * n, 12).to(tl.uint32)
                accepted = candidate < Q
                queue = tl.where(accepted, queue >> 16 | candidate.to(tl.uint64) << 48, queue)
                count += accepted.to(tl.uint32)
                word = (queue >> 64 - WORD).to(out.dtype.element_ty)
                full = accepted & (count % PER_WORD == 0) & (count <= 256)
                tl.store(to + (count // PER_WORD).to(tl.int64), word, full)
            lanes = lanes[3:] + lanes[:3]


@triton.jit
def binomial(start: tl.tensor, stride: tl.tensor, ETA: tl.constexpr) -> tl.tensor:
    """int32 [rows, 256] in [-ETA, ETA], from the 64 ETA bytes at each pointer."""
    bits = unpack(start, stride, 2 * ETA)
    counts = tl.full(bits.shape, 0, tl.int32)  # Of both halves at once.
    for i in tl.static_range(ETA):
        counts += bits >> i & (1 | 1 << ETA)
    return (counts & (1 << ETA) - 1) - (counts >> ETA)


@triton.jit(do_not_specialize=["rows"])
def _binomial(out: tl.tensor, data: Rows, rows: int, ETA: tl.constexpr, ROWS: tl.constexpr) -> None:
    row = own_rows(ROWS)
    start = row_start(data, tl.minimum(row, rows - 1))
    ntt.store(out, row, rows, binomial(start, data.strides[0], ETA))


def sample_uniform(out: Tensor, seed: Tensor, *, transposed: bool) -> None:
    states, seeds = out.numel() // 256, rows_of(as_words(seed, torch.int64), out.shape[:-3])
    args = seeds, keccak.round_constants(out.device), states, out.shape[-2], transposed, _STATES
    launch(_uniform, (programs(states, _STATES),), as_words(out, torch.int64), *args, warps=1)


def sample_binomial(out: Tensor, data: Tensor, *, eta: int) -> None:
    rows = out.numel() // 256
    args = rows_of(data, out.shape[:-1]), rows, eta, ntt.ROWS
    launch(_binomial, (programs(rows, ntt.ROWS),), out, *args, warps=ntt.WARPS)
