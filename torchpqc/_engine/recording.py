"""Writes down the launches of a composition, with each operand as a place in a buffer."""

import functools
from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from .._runtime.memory import Footprint
from .._runtime.shapes import Shape

_MAX_STEPS = 500  # More come from many chunks, whose work hides the host's.
_ARENA, _ARENA_STEP = 0, 256

current: ContextVar["Recording | None"] = ContextVar("torchpqc recording", default=None)


@dataclass
class Operand:
    buffer: int
    offset: int
    dtype: torch.dtype
    shape: Shape
    strides: Shape

    @functools.cached_property
    def footprint(self) -> Footprint:
        return Footprint.at(self.offset, self.shape, self.strides, self.dtype.itemsize)


class Launch(NamedTuple):
    kernel: int
    isa: int
    params: Sequence[int]
    outputs: list[Operand]
    inputs: list[Operand]


class _Region(NamedTuple):
    addresses: range
    buffer: int
    offset: int


def _addresses(tensor: Tensor) -> range:
    start, span, _, _ = Footprint.of(tensor)
    return range(start, start + span)


class Recording:
    """A scope. Afterwards `steps` is the plan, or empty if no plan can hold what happened."""

    def __init__(self, tensors: Sequence[Tensor]) -> None:
        self.steps: list[Launch] = []
        self.arena_bytes = 0
        self._regions = [_Region(_addresses(t), i, 0) for i, t in enumerate(tensors, _ARENA + 1)]
        self._top = 0
        self._scopes: list[tuple[int, int]] = []

    def __enter__(self) -> "Recording":
        self._token = current.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        current.reset(self._token)

    def open_scope(self) -> None:
        self._scopes.append((len(self._regions), self._top))

    def close_scope(self) -> None:
        """Scratch ends with its scope, so the arena is a stack."""
        kept, self._top = self._scopes.pop()
        del self._regions[kept:]

    def scratch(self, tensor: Tensor) -> None:
        start = tensor.data_ptr()
        self._regions.append(_Region(range(start, start + tensor.nbytes), _ARENA, self._top))
        self._top += -(-tensor.nbytes // _ARENA_STEP) * _ARENA_STEP
        self.arena_bytes = max(self.arena_bytes, self._top)

    def launch(
        self,
        kernel: int,
        isa: int,
        params: Sequence[int],
        outputs: Sequence[Tensor],
        inputs: Sequence[Tensor],
    ) -> None:
        step = Launch(kernel, isa, params, [], [])
        for operands, tensors in ((step.outputs, outputs), (step.inputs, inputs)):
            for tensor in tensors:
                if (place := self._locate(tensor)) is None:
                    return abandon()
                operands.append(Operand(*place, tensor.dtype, tensor.shape, tensor.stride()))
        self.steps.append(step)
        if len(self.steps) > _MAX_STEPS:
            abandon()

    def _locate(self, tensor: Tensor) -> tuple[int, int] | None:
        """The buffer and the offset, unless the tensor is a stranger or the buffers interleave."""
        if not tensor.numel():
            return _ARENA, 0
        address = tensor.data_ptr()
        found = [region for region in self._regions if address in region.addresses]
        if len(found) != 1:
            return None
        return found[0].buffer, found[0].offset + address - found[0].addresses.start


def abandon() -> None:
    """Whatever reads or writes a tensor other than by a native kernel must call this."""
    if recording := current.get():
        recording.steps.clear()
        current.set(None)
