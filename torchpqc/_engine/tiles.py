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
    rows_per_index = math.prod(batch) // size
    min_size = -(-LANES // rows_per_index)
    if size < min_size * threads:
        return None
    dim = batch.index(size)
    key_bytes, row_bytes = math.prod(keys) * plan.key_bytes, max(plan.row_bytes, _MIN_ROW_BYTES)
    shared_key_bytes = key_bytes if keys[dim] == 1 else 0
    # The call's bytes include the padding between buffers, which each thread's part needs too.
    fixed_bytes = shared_key_bytes + (threads + 1) * plan.call_bytes
    index_bytes = (key_bytes - shared_key_bytes) // size + rows_per_index * row_bytes
    within_budget = (budget - fixed_bytes) // (threads * index_bytes)
    if within_budget < min_size:
        return None
    within_cache = int(_TILE_BYTES * plan.chunk) // index_bytes
    half_a_range = size // (2 * threads)  # With two tiles each, a fast thread can help a slow one.
    max_size = max(min(within_cache, half_a_range, within_budget), min_size)
    whole_vectors = LANES // math.gcd(LANES, rows_per_index)  # So many indices leave no lane idle.
    if max_size > whole_vectors:
        max_size -= max_size % whole_vectors
    return Tiling(dim, max_size, threads, fixed_bytes + threads * max_size * index_bytes)
