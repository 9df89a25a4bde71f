"""Batch shapes: how they broadcast, and what vmap does to them."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

Shape = tuple[int, ...]


def broadcast(a: Shape, b: Shape) -> Shape | None:
    """The common shape, if there is one. torch.broadcast_shapes costs more than a kernel launch."""
    if len(a) < len(b):
        a, b = b, a
    if not b or (len(a) == len(b) and a == b):
        return a
    shape = list(a)
    for dim, size in enumerate(b, len(a) - len(b)):
        if shape[dim] == 1:
            shape[dim] = size
        elif size != 1 and size != shape[dim]:
            return None
    return tuple(shape)


def as_tuple(results: Any) -> tuple[Any, ...]:
    """An op's results, whether it has one or several."""
    return results if isinstance(results, tuple) else (results,)


def outline(tensor: Tensor) -> Tensor:
    """A meta tensor of the same layout, on which a call gives its errors and its shapes."""
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")


def unexpanded(tensor: Tensor, row_rank: int = 1) -> Tensor:
    """A view in which the batch dimensions of stride 0 have size 1."""
    strides = tensor.stride()
    if 0 in strides:
        for dim in range(len(strides) - row_rank):
            if strides[dim] == 0 and tensor.shape[dim] > 1:
                tensor = tensor.narrow(dim, 0, 1)
    return tensor


def mapped_first(
    tensors: Sequence[Tensor], dims: Sequence[int | None], row_ranks: Sequence[int], rank: int = 0
) -> tuple[list[Tensor], int]:
    """Turns vmap's dimension into the first of the batch. Returns the rank of the rest too."""
    operands = list(zip(tensors, dims, row_ranks, strict=True))
    ranks = [tensor.dim() - (dim is not None) - row_rank for tensor, dim, row_rank in operands]
    if min(ranks, default=0) < 0:
        raise ValueError("vmap can map over batch dimensions only, not those of a row")
    rank = max([rank, *ranks])
    moved = [
        tensor if dim is None else tensor.movedim(dim, 0)[(slice(None), *[None] * (rank - own))]
        for (tensor, dim, _), own in zip(operands, ranks, strict=True)
    ]
    return moved, rank
