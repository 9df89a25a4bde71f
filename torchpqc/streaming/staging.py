"""Passes host tensors through a device in pieces, with upload, work and download overlapping."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .. import _C
from .._runtime.secrets import Cleanup, zero
from .._runtime.shapes import Index, Shape, cut, pieces

# Computes a piece from its inputs and its batch shape, on the current stream. It adds the results
# to the list, which is wiped, before it makes another call: any call may fail or be interrupted.
Compute = Callable[[Sequence[Tensor], Shape, list[Tensor]], None]

_SLOTS = 3  # One piece goes up, one is computed and one comes down.
_PIECES, _MIN_BYTES, _MAX_BYTES = 24, 16 << 20, 128 << 20


def piece_bytes(total: float) -> float:
    """The first upload and the last download overlap with nothing, so pieces should be many.

    Yet each must fill the GPU, and outlast the host's work for the next.
    """
    return min(max(total / _PIECES, _MIN_BYTES), _MAX_BYTES)


@functools.cache
def _copy_streams(device: torch.device) -> tuple[Any, Any]:
    if device.type == "cpu":
        return torch.cpu.Stream(), torch.cpu.Stream()
    return torch.cuda.Stream(device), torch.cuda.Stream(device)


def _front(buffer: Tensor, like: Tensor) -> Tensor:
    return buffer[: like.numel()].view(like.shape)


def _copy_on_host(target: Tensor, source: Tensor) -> None:
    """Pieces are too large for the caches, and torch's copy would read the target into them."""
    if all(tensor.is_contiguous() and not tensor.is_neg() for tensor in (target, source)):
        _C.copy_on_host(target, source)
        torch.autograd.graph.increment_version(target)
    else:
        target.copy_(source)


class _Slot:
    """Room for one piece on its way, as large as the given one."""

    def __init__(
        self, device: torch.device, inputs: Sequence[Tensor], outputs: Sequence[Tensor]
    ) -> None:
        self.backend, self.is_gpu = torch.get_device_module(device), device.type == "cuda"
        self.streams = self.backend.current_stream(device), *_copy_streams(device)
        self.sizes = [tensor.numel() for tensor in (*inputs, *outputs)]
        self.on_device = {  # A prepared key may be on the GPU already.
            i: tensor.new_empty(tensor.numel(), device=device)
            for i, tensor in enumerate(inputs)
            if tensor.is_cpu
        }
        self.pinned: dict[int, Tensor] = {}
        self.results: list[Tensor] = []
        self.arriving: list[tuple[Tensor, Tensor]] = []
        self.done = self.backend.Event()
        self.follow(*self.streams[:2])  # Earlier kernels may still use what the allocator gave.

    def follow(self, earlier: Any, later: Any) -> None:
        (event := self.backend.Event()).record(earlier)
        event.wait(later)

    def reachable(self, index: int, tensor: Tensor) -> Tensor:
        """The tensor if the GPU can copy it by itself, or else room in a pinned buffer."""
        if self.is_gpu and tensor.is_contiguous() and tensor.is_pinned():
            return tensor
        if index not in self.pinned:
            self.pinned[index] = tensor.new_empty(self.sizes[index], pin_memory=self.is_gpu)
        return _front(self.pinned[index], tensor)

    def start(self, inputs: Sequence[Tensor], compute: Compute, outputs: Sequence[Tensor]) -> None:
        main, up, down = self.streams
        uploaded = list(inputs)
        with self.backend.stream(up):
            for i, buffer in self.on_device.items():
                uploaded[i] = _front(buffer, tensor := inputs[i])
                if (staged := self.reachable(i, tensor)) is not tensor:
                    _copy_on_host(staged, tensor)
                uploaded[i].copy_(staged, non_blocking=True)
        self.follow(up, main)
        compute(uploaded, tuple(outputs[0].shape[:-1]), self.results)
        self.follow(main, down)
        with self.backend.stream(down):
            for i, (result, out) in enumerate(zip(self.results, outputs, strict=True)):
                if (staged := self.reachable(len(inputs) + i, out)) is not out:
                    self.arriving.append((out, staged))
                staged.copy_(result, non_blocking=True)
        self.done.record(down)

    def finish(self) -> None:
        self.done.synchronize()
        for out, staged in self.arriving:
            _copy_on_host(out, staged)
        zero(self.results)
        self.results.clear()
        self.arriving.clear()

    def close_with(self, cleanup: Cleanup) -> None:
        """Each step happens even if an earlier one fails, and they run last first."""
        # Stream.synchronize is written in Python, where an interrupt could skip it.
        waits = [
            functools.partial(torch._C._CudaStreamBase.synchronize, s)
            for s in self.streams
            if self.is_gpu
        ]
        for wait in waits[:1]:
            cleanup.callback(wait)
        for tensors in (self.results, self.on_device.values(), self.pinned.values()):
            cleanup.callback(zero, tensors)
        for wait in waits:
            cleanup.callback(wait)


def run(
    inputs: Sequence[Tensor], compute: Compute, outputs: Sequence[Tensor], device: torch.device
) -> None:
    """The outputs have the whole batch shape, and the inputs broadcast to it."""
    batch = tuple(outputs[0].shape[:-1])
    if not (rows := math.prod(batch)):
        return
    # An input that is broadcast along the last dimension sends one row for all of that.
    costs = (t.shape[-1] / (1 if t.shape[-2:-1] == batch[-1:] else batch[-1]) for t in inputs)
    row_bytes = sum(costs) + sum(out.shape[-1] for out in outputs)
    indices = pieces(batch, int(piece_bytes(rows * row_bytes) / row_bytes))
    if device.type == "cuda":  # The caller's own copies may still be filling the inputs.
        torch.cuda.current_stream(device).synchronize()

    def piece(index: Index) -> tuple[list[Tensor], list[Tensor]]:
        return cut(inputs, batch, index), [out[index] for out in outputs]

    slots = [_Slot(device, *piece(indices[0])) for _ in indices[:_SLOTS]]
    with Cleanup() as cleanup:
        for slot in slots:
            slot.close_with(cleanup)
        for turn, (parts, targets) in enumerate(map(piece, indices)):
            (slot := slots[turn % _SLOTS]).finish()
            slot.start(parts, compute, targets)
        for slot in slots:
            slot.finish()
