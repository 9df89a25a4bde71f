"""Rates of the polynomial products, for each of their methods."""

import functools
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from torchpqc import ops, reference, to_bytes

from . import clock
from .results import Figure
from .workloads import random_bytes

_SABER_BITS = 13
_HQC_BITS = 17669


def _methods(device: torch.device, op: str) -> list[str]:
    """Without "native", which is one of the others again."""
    interpreted = ["triton"] if device.type == "cpu" else []
    return [method for method in ops.methods(device, op)[1:] if method not in interpreted]


def _is_tmvp(matrix: Tensor, vector: Tensor, result: Tensor) -> bool:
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
            check = functools.partial(_is_tmvp, *operands)
            for method in _methods(device, "tmvp"):
                call = functools.partial(ops.tmvp, *operands, _SABER_BITS, method=method)
                yield Figure(method, case, rows, rows / clock.median(call, device, check), "/s")


def _is_gf2_mul(a: Tensor, b: Tensor, result: Tensor) -> bool:
    last: list[bytes] = [to_bytes(tensor[-1]) for tensor in (a, b, result)]
    return last[2] == reference.gf2_mul(last[0], last[1], _HQC_BITS)


def gf2_mul(device: torch.device, batch: int) -> Iterator[Figure]:
    """In the ring of HQC-1, at the batch, a 16th and a 256th of it."""
    a, b = (random_bytes(batch, (_HQC_BITS + 7) // 8, device) for _ in range(2))
    for method in _methods(device, "gf2_mul"):
        for rows in filter(None, (batch >> 8, batch >> 4, batch)):
            call = functools.partial(ops.gf2_mul, a[:rows], b[:rows], _HQC_BITS, method=method)
            seconds = clock.median(call, device, functools.partial(_is_gf2_mul, a[:rows], b[:rows]))
            yield Figure(method, f"{rows:,} rows", rows, rows / seconds, "/s")
