"""Cuts a batch into pieces whose scratch is bounded, expanding each key only once."""

import itertools
import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from .._runtime import settings as _settings
from .._runtime.native import ALIGNMENT
from .._runtime.secrets import Wiping
from .._runtime.shapes import Shape
from ..families.scheme import Scheme, Step

Index = tuple[slice, ...]

_LANES = 16  # Of the widest vector.


def scratch_budget(device: torch.device, key_bytes: int = 0, row_bytes: int = 0) -> int:
    """Bytes of scratch for one call, short of the promised 2 GiB and 256 MiB by a margin.

    A CPU thread gets enough to hide the host's work, yet little enough to stay near its cache. Only
    for heavy rows does it get more: room for one in each lane of a vector, beside a shared key.
    """
    usual = most = 1920 << 20
    if device.type != "cuda":
        threads, most = torch.get_num_threads(), 224 << 20
        usual = key_bytes + threads * max(4 << 20, _LANES * row_bytes)
    return int(min(usual * _settings.in_force().chunk, most))


def pieces(shape: Shape, limit: int) -> list[Index]:
    """Slices that cover a shape in pieces of at most `limit` rows, or of one.

    The first is as large as it can be, so that scratch stops growing where chunks begin.
    """
    cuts = []
    for size in reversed(shape):
        step = min(max(limit, 1), size)
        cuts.append([slice(at, at + step) for at in range(0, size, step)])
        limit = limit // size if step == size else 1
    return list(itertools.product(*reversed(cuts)))


def cut(tensors: Sequence[Tensor], batch: Shape, index: Index) -> list[Tensor]:
    """Each tensor's part of a piece. What is broadcast stays whole."""
    parts = []
    for tensor in tensors:
        sizes = tensor.shape[:-1]
        cuts = zip(sizes, index[len(batch) - len(sizes) :], strict=True)
        parts.append(tensor[tuple(slice(None) if size == 1 else part for size, part in cuts)])
    return parts


def _is_awkward(tensor: Tensor) -> bool:
    *steps, within_row = tensor.stride()
    return within_row != 1 or math.gcd(tensor.data_ptr(), *steps) % ALIGNMENT != 0


def run(
    scheme: Scheme,
    batch: Shape,
    key: Tensor | None,
    expand: Callable[..., Step],
    tensors: Sequence[Tensor],
) -> None:
    """Calls expand(key)(*tensors) piece by piece. The tensors have the whole batch shape.

    Without a key, every row counts as having its own. The caller has a Wiping scope open.
    """
    if not (rows := math.prod(batch)):
        return
    key_bytes, row_bytes = (
        (scheme.keygen_scratch_bytes(), 0) if key is None else scheme.scratch_bytes()
    )
    # An op may copy an awkward operand. No op reads more than the key, or than the rest.
    if key is not None and (_is_awkward(key) if scheme.copies_keys else key.stride(-1) != 1):
        key_bytes += key.shape[-1]
    row_bytes += sum(tensor.shape[-1] for tensor in tensors if _is_awkward(tensor))
    row_bytes += 1  # It is a divisor below, and keygen's may be zero.
    keys = batch if key is None else (1,) * (len(batch) + 1 - key.dim()) + tuple(key.shape[:-1])
    sizes = (key_bytes, row_bytes) if math.prod(keys) < rows else (0, key_bytes + row_bytes)
    budget = scratch_budget(tensors[-1].device, *sizes)
    if math.prod(keys) * key_bytes + rows * row_bytes <= budget:
        expand(key)(*tensors)
        return

    # Take as many keys as fit with all of their rows. If not even one does, cut its rows too.
    shared = tuple(size if own == 1 else 1 for size, own in zip(batch, keys, strict=True))
    row_pieces = pieces(shared, (budget - key_bytes) // row_bytes)
    for key_piece in pieces(keys, budget // (key_bytes + math.prod(shared) * row_bytes)):
        with Wiping():
            step = expand(None if key is None else cut([key], batch, key_piece)[0])
            for row_piece in row_pieces:
                both = zip(keys, key_piece, row_piece, strict=True)
                index = tuple(of_rows if own == 1 else of_keys for own, of_keys, of_rows in both)
                with Wiping():
                    step(*cut(tensors, batch, index))
            del step  # It holds the expanded keys, and the next ones need the room.


def run_check(check: Step, rows: Tensor, ok: Tensor) -> None:
    """Calls check(rows, ok) piece by piece. The caller has a Wiping scope open.

    A check may copy its rows and keep a digest of each, which the budget's margin absorbs.
    """
    limit = scratch_budget(ok.device) // (rows.shape[-1] + 64)
    if ok.numel() <= limit:
        check(rows, ok)
        return
    for index in pieces(tuple(ok.shape), limit):
        with Wiping():
            check(rows[index], ok[index])
