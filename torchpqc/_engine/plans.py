"""Turns a trace into a plan, which C++ runs in one call, and keeps the plans that were used last.

A plan holds no data and no batch size. Its scratch lies in one arena, whose secret part the plan's
last step wipes.
"""

import functools
from collections.abc import Callable, Hashable, Sequence

import torch
from torch import Tensor

from .. import _C
from .._C import BufferKind, Scope, StepKind
from .._runtime import native
from .._runtime.settings import Settings
from . import streams
from .trace import Buffer, Launch, Trace, View

MAX_PLANS = 256
# Smaller buffers never share their memory, since that would order launches which could overlap.
_MIN_REUSED_BYTES = 16 << 10

# Composes on a new trace: recorder(trace, *details).
Recorder = Callable[..., object]


def _lay_out(trace: Trace) -> tuple[list[Buffer], list[Launch]]:
    """Drops unused scratch, and lets a large buffer take over the memory of a dead one."""
    last_use = {
        view.buffer: i
        for i, launch in enumerate(trace.launches)
        for view in (*launch.outputs, *launch.inputs)
    }
    slots = [buffer for buffer in trace.buffers if buffer.kind == BufferKind.ARGUMENT]
    tenants = [b for b, buffer in enumerate(trace.buffers) if buffer.kind == BufferKind.ARGUMENT]
    slot_of = {b: slot for slot, b in enumerate(tenants)}
    # A buffer in a larger slot has gaps between its rows, which only our own kernels can write.
    gaps_allowed = all(isinstance(launch.work, str) for launch in trace.launches)

    def can_take(buffer: Buffer, slot: int, now: int) -> bool:
        room = slots[slot]
        alike = room.kind == buffer.kind and room.scope == buffer.scope == Scope.ROW
        spare = room.row_bytes - buffer.row_bytes
        fits = spare == 0 or (spare > 0 and gaps_allowed and room.row_bytes % native.ALIGNMENT == 0)
        large = buffer.row_bytes >= _MIN_REUSED_BYTES
        return alike and fits and large and last_use[tenants[slot]] < now

    def placed(view: View, now: int) -> View:
        if (b := view.buffer) not in slot_of:
            free = [slot for slot in range(len(slots)) if can_take(trace.buffers[b], slot, now)]
            if free:
                slot_of[b] = slot = min(free, key=lambda slot: slots[slot].row_bytes)
                tenants[slot] = b
            else:
                slot_of[b] = len(slots)
                slots.append(trace.buffers[b])
                tenants.append(b)
        return view._replace(buffer=slot_of[b])

    launches = [
        launch._replace(
            outputs=[placed(view, i) for view in launch.outputs],
            inputs=[placed(view, i) for view in launch.inputs],
        )
        for i, launch in enumerate(trace.launches)
    ]
    return slots, launches


def _wipe(buffers: Sequence[Buffer]) -> list[Launch]:
    secret = [
        View(b, 0, torch.uint8, (buffer.row_bytes,), (1,))
        for b, buffer in enumerate(buffers)
        if buffer.kind == BufferKind.SECRET
    ]
    return [Launch(StepKind.WIPE, "wipe", secret, [])] if secret else []


def _run_in_python(
    launches: dict[int, Launch],
    index: int,
    operands: list[tuple[Tensor, int, list[int], list[int]]],
) -> None:
    """Does a step that C++ hands back, with each operand as a strided view of a byte tensor."""
    launch, tensors = launches[index], []
    for view, (base, offset, shape, strides) in zip(
        (*launch.outputs, *launch.inputs), operands, strict=False
    ):
        start = (base.storage_offset() + offset) // view.dtype.itemsize
        empty = base.new_empty(0, dtype=view.dtype)
        tensors.append(empty.set_(base.untyped_storage(), start, shape, strides))
    if not isinstance(launch.work, str):
        launch.work(*tensors)
        return
    count = len(tensors) - len(launch.inputs)
    if native.launch(
        launch.work, tensors[:count], tensors[count:], dict(launch.params), launch.method
    ):
        raise RuntimeError(f"{launch.work}: the plan does not fit its arguments")


class Plan:
    """`stepwise` has every kernel launched from Python, where a tool can watch or replace it."""

    def __init__(self, trace: Trace, stepwise: bool = False) -> None:
        self.device, self.on_gpu = trace.device, trace.device.type == "cuda"
        self.chunk = trace.settings().chunk
        buffers, launches = _lay_out(trace)
        launches += _wipe(buffers)
        in_python = {
            i: launch
            for i, launch in enumerate(launches)
            if stepwise or not isinstance(launch.work, str)
        }
        self.run_step = functools.partial(_run_in_python, in_python)
        # Torch and Triton launch on the caller's stream, whichever a step was given.
        count = trace.settings().streams if self.on_gpu and not in_python else 1
        placements, joins = streams.assign(launches, count)
        steps = [
            _C.Step(
                launch.kind,
                "" if i in in_python else str(launch.work),
                native.instruction_set(launch.method),
                dict(launch.params),
                [] if launch.kind == StepKind.WIPE else [_C.View(*view) for view in launch.outputs],
                [_C.View(*view) for view in launch.inputs],
                *placement,
            )
            for i, (launch, placement) in enumerate(zip(launches, placements, strict=True))
        ]
        self.native = _C.Plan(
            [_C.Buffer(b.kind, b.scope, b.row_bytes) for b in buffers], steps, joins
        )
        self.call_bytes, self.key_bytes, self.row_bytes = self.native.arena_bytes()
        self.can_tile = not self.on_gpu and self.native.can_tile()


def build(
    recorder: Recorder,
    device: torch.device,
    settings: Settings,
    forced_method: str | None,
    *details: Hashable,
    stepwise: bool = False,
) -> Plan:
    """Traces recorder(trace, *details), which must depend on nothing else."""
    recorder(trace := Trace(device, settings, forced_method), *details)
    return Plan(trace, stepwise)


# The one cache. It is written in C and takes no lock, so neither a fork nor a signal can catch it
# half way through a change.
get = functools.lru_cache(maxsize=MAX_PLANS)(build)
# What a test or a benchmark puts in its place, to see each launch as it happens.
get_stepwise = functools.partial(build, stepwise=True)
