"""Scratch memory that is wiped, and the one place where a tensor's values steer Python."""

from contextvars import ContextVar

import torch
from torch import Tensor

from . import _native

_BUFFERS_PER_LAUNCH = 16
_recorded: ContextVar[list[Tensor] | None] = ContextVar("torchpqc scratch", default=None)


class Wiping:
    """A scope that keeps the scratch allocated in it, and zeroes all of it on the way out."""

    __slots__ = ("_scratch", "_token")

    def __enter__(self) -> None:
        self._scratch: list[Tensor] = []
        self._token = _recorded.set(self._scratch)

    def __exit__(self, *_: object) -> None:
        _recorded.reset(self._token)
        wipe(self._scratch)
        self._scratch.clear()


def is_wiping() -> bool:
    return _recorded.get() is not None


def scratch(shape: tuple[int, ...], dtype: torch.dtype, device: torch.device) -> Tensor:
    """An uninitialised tensor that the enclosing scope, if there is one, will wipe."""
    tensor = torch.empty(shape, dtype=dtype, device=device)
    if (recorded := _recorded.get()) is not None:
        recorded.append(tensor)
    return tensor


def wipe(tensors: list[Tensor]) -> None:
    """Zeroes contiguous tensors of one device, in the order of the current stream."""
    for first in range(0, len(tensors), _BUFFERS_PER_LAUNCH):
        _native.launch("wipe", tensors[first : first + _BUFFERS_PER_LAUNCH])


def declassify(verdict: Tensor, reason: str) -> bool:
    """Reads one bool, which syncs. The reason why it may be known is for the reader."""
    return bool(verdict)
