"""Records the launches of a composition, and later repeats them in one call.

Python takes longer to set up an op than a GPU takes to run it on a thousand rows. But which kernels
a composition launches, and on which parts of its tensors, depends on layouts and never on values.
So a plan holds no data, only that schedule, with all scratch laid out in one arena.
"""

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from . import _native
from ._methods import forced_method
from ._recording import Recording
from ._secrets import Wiping, wipe


class _Plan(NamedTuple):
    steps: Tensor
    arena_bytes: int


@functools.lru_cache(maxsize=1024)
def _slot(*_: Hashable) -> list[_Plan]:
    """Holds the plan for these circumstances, once there is one."""
    return []


def run(label: Hashable, composition: Callable[[], None], tensors: Sequence[Tensor]) -> None:
    """Does what the composition would in a Wiping scope.

    It may use ops, views, scratch and these tensors, and the label must tell all else about it.
    """
    device = tensors[0].device
    layouts = [(t.shape, t.stride(), t.data_ptr() % _native.ALIGNMENT) for t in tensors]
    slot = _slot(label, forced_method(), device, *layouts)
    if not slot:
        with Recording(tensors) as recording, Wiping():
            composition()
        if steps := recording.steps:
            slot[:] = [_Plan(torch.tensor(steps, device="cpu"), recording.arena_bytes)]
        return
    plan = slot[0]
    arena = torch.empty(plan.arena_bytes, dtype=torch.uint8, device=device)
    try:
        _native.replay(plan.steps, [arena, *tensors])
    except BaseException:
        wipe([arena])  # The plan's own wipes may not have run.
        raise
