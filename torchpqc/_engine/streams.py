"""Spreads the steps of a plan over streams, so that those which share no memory can overlap.

A small batch fills a fraction of a GPU, and its time is that of the longest chain of kernels.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from .recording import Launch, Operand

MAX_MARKS = 64  # Streams::kMaxMarks. A longer plan has many chunks, which each fill the GPU.


class Placement(NamedTuple):
    stream: int
    waits: list[int]  # For these earlier steps of other streams.


def _touch(some: Sequence[Operand], others: Sequence[Operand]) -> bool:
    pairs = itertools.product(some, others)
    return any(a.buffer == b.buffer and a.footprint.overlaps(b.footprint) for a, b in pairs)


def _must_follow(step: Launch, earlier: Launch) -> bool:
    reads_result = _touch(step.inputs, earlier.outputs)
    return reads_result or _touch(step.outputs, earlier.outputs + earlier.inputs)


def place(steps: Sequence[Launch], streams: int) -> list[Placement]:
    if streams == 1 or len(steps) > MAX_MARKS:
        return [Placement(0, [])] * len(steps)
    placements: list[Placement] = []
    done_with: list[set[int]] = []  # For each step, those that are complete when it is.
    done_in: list[set[int]] = [set() for _ in range(streams)]  # The same for each stream so far.
    for i, step in enumerate(steps):
        needs = [j for j in reversed(range(i)) if _must_follow(step, steps[j])]
        ancestors = set[int]().union(*(done_with[j] for j in needs))
        # The stream that adds the least needless waiting, and then the one that is furthest on.
        costs = [(len(done - ancestors), -len(done)) for done in done_in]
        stream, waits = costs.index(min(costs)), []
        for j in needs:
            if j not in done_in[stream]:
                waits.append(j)
                done_in[stream] |= done_with[j]
        done_in[stream].add(i)
        done_with.append(set(done_in[stream]))
        placements.append(Placement(stream, waits))
    return placements
