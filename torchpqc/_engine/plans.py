"""Records the launches of a composition, and later repeats them in one call.

Python takes longer to set up an op than a GPU takes to run it on a thousand rows. But which kernels
a composition launches, and on which parts of its tensors, depends on layouts and never on values.
So a plan holds no data, only that schedule, with all scratch laid out in one arena.
"""

import functools
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from .._runtime import native
from .._runtime import settings as _settings
from .._runtime.methods import forced_method
from .._runtime.native import ALIGNMENT
from .._runtime.secrets import Wiping, wipe
from . import streams as _streams
from .recording import Launch, Recording

MAX_KEPT = 1024
_DTYPES = {torch.uint8: 0, torch.int16: 1, torch.bool: 2, torch.int8: 3, torch.int32: 4}


@dataclass
class _Plan:
    steps: list[Launch]
    arena_bytes: int
    streams: int
    verdicts: range  # Of the buffers.

    @functools.cached_property
    def words(self) -> Tensor:
        """The form that csrc/runtime/plan.h reads. A shape that comes only once never needs it."""
        placements = _streams.place(self.steps, self.streams)
        words = [int(any(placement.stream for placement in placements))]
        writes = (any(out.buffer in self.verdicts for out in step.outputs) for step in self.steps)
        checks = [i for i, is_check in enumerate(writes) if is_check and words[0]]
        words += (len(self.verdicts), *self.verdicts, len(checks), *checks)
        awaited = {j for placement in placements for j in placement.waits}.union(checks)
        for i, (step, (stream, waits)) in enumerate(zip(self.steps, placements, strict=True)):
            words += (stream, len(waits), *waits, i + 1 if i in awaited else 0)
            words += (step.kernel, step.isa, len(step.params), *map(int, step.params))
            for operands in (step.outputs, step.inputs):
                words.append(len(operands))
                for each in operands:
                    words += (each.buffer, each.offset, _DTYPES[each.dtype])
                    words += (len(each.shape), *each.shape, len(each.shape), *each.strides)
        return torch.tensor(words, device="cpu")


@functools.lru_cache(maxsize=MAX_KEPT)
def _slot(*_: Hashable) -> list[_Plan]:
    """Holds the plan for these circumstances, once there is one."""
    return []


def run(
    label: Hashable,
    settings: _settings.Settings,
    composition: Callable[[], None],
    tensors: Sequence[Tensor],
    verdicts: Sequence[Tensor] = (),
) -> bool:
    """Does what the composition would in a Wiping scope, with these settings in force.

    It may use ops, views, scratch, the tensors and the verdicts of its input checks. The label must
    tell all else about it, with the device and the layouts. Returns True if it has seen that all
    verdicts are true. A plan on several streams sees that without waiting for its other work.
    """
    buffers = [*tensors, *verdicts]
    device = buffers[0].device
    slot = _slot(label, settings, forced_method(), *[t.data_ptr() % ALIGNMENT for t in buffers])
    if not slot:
        with _settings.Using(settings), Recording(buffers) as recording, Wiping():
            composition()
        if recording.steps:
            streams = settings.streams if device.type == "cuda" else 1
            watched = range(1 + len(tensors), 1 + len(buffers))
            slot[:] = [_Plan(recording.steps, recording.arena_bytes, streams, watched)]
        return False
    plan = slot[0]
    arena = torch.empty(plan.arena_bytes, dtype=torch.uint8, device=device)
    try:
        passed: bool = native.replay(plan.words, [arena, *buffers])
    except BaseException:
        wipe([arena])  # The plan's own wipes may not have run.
        raise
    return passed
