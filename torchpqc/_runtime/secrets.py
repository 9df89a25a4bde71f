"""Scratch memory that is wiped, and the one place where a tensor's values steer Python."""

from collections.abc import Iterable
from contextvars import ContextVar

import torch
from torch import Tensor

from .._engine import recording as _recording
from . import native

_BUFFERS_PER_LAUNCH = 16
_scope: ContextVar["Wiping | None"] = ContextVar("torchpqc scratch", default=None)


class Wiping:
    """A scope that owns the scratch allocated in it, and zeroes what is secret on the way out."""

    __slots__ = ("_token", "public", "secret")

    def __enter__(self) -> None:
        self.secret: list[Tensor] = []
        self.public: list[Tensor] = []
        self._token = _scope.set(self)
        if recording := _recording.current.get():
            recording.open_scope()

    def __exit__(self, *_: object) -> None:
        _scope.reset(self._token)
        wipe(self.secret)
        del self.secret, self.public
        if recording := _recording.current.get():
            recording.close_scope()


def is_wiping() -> bool:
    return _scope.get() is not None


def scratch(
    shape: tuple[int, ...], dtype: torch.dtype, device: torch.device, public: bool = False
) -> Tensor:
    """An uninitialised tensor that belongs to the enclosing scope, if there is one."""
    tensor = torch.empty(shape, dtype=dtype, device=device)
    if scope := _scope.get():
        (scope.public if public else scope.secret).append(tensor)
        if recording := _recording.current.get():
            recording.scratch(tensor)
    return tensor


def wipe(tensors: list[Tensor]) -> None:
    """Zeroes contiguous tensors of one device, in the order of the current stream."""
    for first in range(0, len(tensors), _BUFFERS_PER_LAUNCH):
        native.launch("wipe", tensors[first : first + _BUFFERS_PER_LAUNCH])


def zero(tensors: Iterable[Tensor]) -> None:
    """Zeroes results of any layout and device. Unlike `wipe`, it cannot be part of a plan."""
    for tensor in tensors:
        tensor.zero_()


def declassify(verdicts: Tensor, reason: str) -> bool:
    """Whether all are true, which syncs. The reason why that may be known is for the reader."""
    _recording.abandon()
    return bool(verdicts.all())


def declassify_rows(verdicts: Tensor, reason: str) -> Tensor:
    """The indices of the verdicts that are true, on their device. It syncs too."""
    _recording.abandon()
    return verdicts.nonzero().view(-1)
