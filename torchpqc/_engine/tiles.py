"""Divides a batch on a CPU into tiles: a few rows, which one thread takes through a whole plan."""

import math
from typing import NamedTuple

import torch

from .._runtime.native import CONSTANTS
from .._runtime.shapes import Shape
from .plans import Plan

LANES: int = CONSTANTS["cpu_grain"]  # The rows that fill the widest vector.
# The scratch of a tile. It leaves room for the tile's arguments in a core's second-level cache.
_TILE_BYTES = 512 << 10
_MIN_ROW_BYTES = 64  # Bounds the rows of a tile that needs next to no scratch.


class Tiling(NamedTuple):
    """A tile has at most `max_size` indices of the batch dimension `dim`, and all of the others."""

    dim: int
    max_size: int
    threads: int
    arena_bytes: int


def choose(plan: Plan, batch: Shape, keys: Shape, budget: int) -> Tiling | None:
    """None unless the batch and the budget let every thread fill its vectors.

    Otherwise it is better to divide each kernel among the threads, which can also split a row.
    """
    threads, size = torch.get_num_threads(), max(batch, default=1)
    if size < LANES * threads:
        return None
    dim = batch.index(size)
    key_bytes, row_bytes = math.prod(keys) * plan.key_bytes, max(plan.row_bytes, _MIN_ROW_BYTES)
    shared = key_bytes if keys[dim] == 1 else 0
    fixed = shared + (threads + 1) * plan.call_bytes
    per_index = (key_bytes - shared + math.prod(batch) * row_bytes) // size
    wanted = min(int(_TILE_BYTES * plan.chunk) // per_index, size // (2 * threads))
    fitting = (budget - fixed) // (threads * per_index)
    if fitting < LANES:
        return None
    max_size = max(min(wanted, fitting) // LANES, 1) * LANES
    return Tiling(dim, max_size, threads, fixed + threads * max_size * per_index)
