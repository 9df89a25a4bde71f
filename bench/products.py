"""Rates of the polynomial products, for each of their methods."""

import functools
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from torchpqc import ops, reference

from . import clock
from .results import Figure

_SABER_BITS = 13


def _methods(device: torch.device, op: str) -> list[str]:
    """Without "native", which is one of the others again."""
    return ops.methods(device, op)[1:]


def _ends_are_right(matrix: Tensor, vector: Tensor, result: Tensor) -> bool:
    rows = zip(*(tensor[[0, -1]].cpu().numpy() for tensor in (matrix, vector, result)), strict=True)
    return all(np.array_equal(reference.tmvp(a, s, _SABER_BITS), b) for a, s, b in rows)


def tmvp(device: torch.device, batch: int) -> Iterator[Figure]:
    """With the operands of Saber, different in every row."""
    vectors = torch.randint(-4, 5, (batch, 3, 256), dtype=torch.int16, device=device)
    for case, height in (("3 by 3 matrix", 3), ("inner product of 3", 1)):
        shape = (batch, height, 3, 256)
        matrices = torch.randint(2**_SABER_BITS, shape, dtype=torch.int16, device=device)
        for rows in clock.sweep(batch):
            operands = matrices[:rows], vectors[:rows]
            check = functools.partial(_ends_are_right, *operands)
            for method in _methods(device, "tmvp"):
                call = functools.partial(ops.tmvp, *operands, _SABER_BITS, method=method)
                yield Figure(method, case, rows, rows / clock.median(call, device, check), "/s")
