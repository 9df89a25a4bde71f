"""How a Triton kernel finds the rows of an operand without copying it."""

import contextlib
from collections.abc import Sequence

import torch
from torch import Tensor


def row_offsets(tensor: Tensor, batch: Sequence[int], row_rank: int) -> Tensor:
    """For each row of the batch, the element of the broadcast tensor at which it starts."""
    strides = tensor.expand(*batch, *tensor.shape[-row_rank:]).stride()
    offsets = torch.zeros((), dtype=torch.int64, device=tensor.device)
    for size, stride in zip(batch, strides, strict=False):
        offsets = offsets.unsqueeze(-1) + torch.arange(size, device=tensor.device) * stride
    return offsets.view(-1)


def row_multiple(tensor: Tensor, row_rank: int) -> int:
    """8 if all row offsets are multiples of it, which allows vector loads, and else 1."""
    return 1 if any(stride % 8 for stride in tensor.stride()[:-row_rank]) else 8


def on_device(tensor: Tensor) -> contextlib.AbstractContextManager[object]:
    """Triton launches on the current device, whatever its arguments are on."""
    return torch.cuda.device(tensor.device) if tensor.is_cuda else contextlib.nullcontext()
