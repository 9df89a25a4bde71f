"""Runs a plan on a batch, in chunks whose scratch is bounded, expanding each key only once."""

import functools
import math
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from .._runtime.memory import with_huge_pages
from .._runtime.secrets import zero
from .._runtime.shapes import Index, Shape, cut, pieces, shape_of
from . import tiles
from .plans import Plan

# An op may count parts of a row as rows, and a kernel takes fewer than 2^31 of those.
_MAX_CHUNK_ROWS = 2**24


@functools.cache
def _gpu_limit(device: torch.device) -> int:
    """An eighth of the card, which leaves a small one room for the caller's own tensors."""
    total: int = torch.cuda.get_device_properties(device).total_memory
    return min(total // 8, 1920 << 20)


@functools.cache
def _wave(device: torch.device) -> int:
    """The rows that give one warp to each of a GPU's schedulers, at a thread for each row."""
    multiprocessors: int = torch.cuda.get_device_properties(device).multi_processor_count
    return 4 * 32 * multiprocessors


def scratch_budget(plan: Plan, key_bytes: int = 0, row_bytes: int = 0) -> int:
    """Bytes of scratch for one call, short of the promised 2 GiB and 256 MiB by a margin.

    A CPU thread gets enough to hide the host's work, yet little enough to stay near its cache. Only
    for heavy rows does it get more: room for one in each lane of a vector, beside a shared key.
    """
    if plan.on_gpu:
        usual = limit = _gpu_limit(plan.device)
    else:
        threads, limit = torch.get_num_threads(), 224 << 20
        for_thread = max(4 << 20, plan.call_bytes + tiles.LANES * row_bytes)
        usual = plan.call_bytes + key_bytes + threads * for_thread
    return int(min(usual * plan.chunk, limit))


def _arena(plan: Plan, needed: int, budget: int) -> Tensor:
    """Room for all of the call if the budget and the device allow it, and at least for one row.

    On a GPU its size is a power of two, so that batches of many sizes get the same few blocks from
    the caching allocator.
    """
    one_row = plan.call_bytes + plan.key_bytes + plan.row_bytes
    size = min(1 << needed.bit_length() if plan.on_gpu else needed, max(budget, one_row))
    while True:
        try:
            return with_huge_pages(torch.empty(size, dtype=torch.uint8, device=plan.device))
        except torch.OutOfMemoryError:
            if size == one_row:
                raise
            size = needed if size > needed else max(size // 2, one_row)


def _chunks(
    plan: Plan, batch: Shape, keys: Shape, room: int
) -> Iterator[tuple[Index, Shape, bool]]:
    """Each chunk's index, the shape of its keys, and whether those are new.

    It takes as many keys as fit with all of their rows. If not even one does, it cuts its rows too.
    """

    def limit(fitting: int, rows_in_each: int = 1) -> int:
        """How many rows or keys a chunk takes, of so many that fit.

        A GPU gets whole waves, since a long hash takes as long as its busiest scheduler.
        """
        most = min(fitting, _MAX_CHUNK_ROWS // rows_in_each)
        wave = _wave(plan.device) if plan.on_gpu and rows_in_each == 1 else 1
        return most if most < wave else most // wave * wave

    under_key = tuple(size if own == 1 else 1 for size, own in zip(batch, keys, strict=True))
    rows, row_bytes = math.prod(under_key), plan.row_bytes or 1
    row_pieces = pieces(under_key, limit((room - plan.key_bytes) // row_bytes))
    key_limit = limit(room // (plan.key_bytes + rows * row_bytes), rows)
    for key_piece in pieces(keys, key_limit):
        for turn, row_piece in enumerate(row_pieces):
            both = zip(keys, key_piece, row_piece, strict=True)
            index = tuple(of_rows if own == 1 else of_keys for own, of_keys, of_rows in both)
            yield index, shape_of(key_piece), turn == 0


def run(
    plan: Plan, arguments: Sequence[Tensor], batch: Shape, keys: Shape, budget: int | None = None
) -> bool:
    """Returns whether all input checks passed. If not, some rows may be left out.

    The batch is not empty. `keys` is the shape of the distinct keys, with the batch's rank.
    """
    rows, key_count = math.prod(batch), math.prod(keys)
    if budget is None:
        shared = plan.key_bytes if key_count < rows else 0
        budget = scratch_budget(plan, shared, plan.key_bytes + plan.row_bytes - shared)
    tiling = tiles.choose(plan, batch, keys, budget) if plan.can_tile else None
    needed = plan.call_bytes + key_count * plan.key_bytes + rows * plan.row_bytes
    arena = _arena(plan, tiling.arena_bytes if tiling else needed, budget)
    room, run_chunk, wiped = arena.numel(), plan.native.run, False
    try:
        if tiling and tiling.arena_bytes <= room:
            passed = plan.native.run_tiles(
                arena, arguments, batch, keys, tiling.dim, tiling.max_size, tiling.threads
            )
            wiped = True
            return passed
        if needed <= room and rows <= _MAX_CHUNK_ROWS:
            passed = run_chunk(
                arena, arguments, batch, keys, rows, key_count, True, True, plan.run_step
            )
            wiped = True
            return passed
        chunks = list(_chunks(plan, batch, keys, room - plan.call_bytes))
        largest = math.prod(shape_of(chunks[0][0])), math.prod(chunks[0][1])
        for number, (index, own_keys, new_keys) in enumerate(chunks, 1):
            parts, last = cut(arguments, batch, index), number == len(chunks)
            if not run_chunk(
                arena, parts, shape_of(index), own_keys, *largest, new_keys, last, plan.run_step
            ):
                return False
        wiped = True
        return True
    finally:
        if not wiped:  # A plan wipes only after its last chunk or tile.
            zero([arena])
