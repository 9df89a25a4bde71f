"""Looks for an operation's secrets in the memory that torch's allocator hands out next."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from unittest import mock

import torch
from torch import Tensor

from torchpqc import KEM
from torchpqc.ops import _native, _plans
from torchpqc.ops._shapes import as_tuple
from torchpqc.staging import zero

from .plan import Outcome, Plan

_MOST_MARKS = 4096  # Of each kind, from each buffer.
_SMALL_BLOCK = 1 << 20  # The allocator serves requests up to this size from a pool of their own.
# A mark stands for one word, or for eight, since a word of sparse or small secrets tells nothing.
# It counts if so many of its bytes differ from the one before, and so is no accident.
_LEAST_CHANGES = {1: 7, 8: 14}


def _groups(tensor: Tensor, words: int) -> Tensor:
    data = tensor.reshape(-1).view(torch.uint8)
    return data[: len(data) // (8 * words) * 8 * words].view(-1, 8 * words)


def _marks(groups: Tensor) -> Tensor:
    marks, *others = groups.view(torch.int64).unbind(-1)
    for word in others:
        marks = (marks ^ marks >> 29) * 0x2545F4914F6CDD1D + word
    return marks


def _telling(secrets: Sequence[Tensor]) -> Tensor:
    found = []
    for words, least in _LEAST_CHANGES.items():
        for groups in (_groups(secret, words) for secret in secrets):
            groups = groups[:: len(groups) // _MOST_MARKS + 1].cpu()
            varied = groups.sort().values if words == 1 else groups
            found.append(_marks(groups[(varied.diff() != 0).sum(-1) >= least]))
    return torch.cat(found)


@contextlib.contextmanager
def _without_wiping(spared: list[Tensor] | None = None) -> Iterator[None]:
    """Adds some marks of all that would have been wiped to `spared`."""
    launch = _native.launch

    def skipping(kernel: str, outputs: Sequence[Tensor], *rest: Any) -> int:
        if kernel != "wipe":
            return launch(kernel, outputs, *rest)
        if spared is not None:
            spared.append(_telling(outputs))
        return 0

    with (
        mock.patch.object(_native, "launch", skipping),
        mock.patch.object(_plans, "_slot", side_effect=lambda *_: []),
    ):
        yield


def _free_blocks(device: torch.device) -> list[Tensor]:
    """Allocates all that the allocator has cached for the current stream."""
    taken: list[Tensor] = []
    owner = device.index, torch.cuda.current_stream(device).cuda_stream, (0, 0)
    while sizes := [
        min(block["size"], _SMALL_BLOCK) if segment["segment_type"] == "small" else block["size"]
        for segment in torch.cuda.memory_snapshot()
        if (segment["device"], segment["stream"], tuple(segment["segment_pool_id"])) == owner
        for block in segment["blocks"]
        if block["state"] == "inactive"
        and (segment["segment_type"] == "small" or block["size"] > _SMALL_BLOCK)
    ]:
        taken += (torch.empty(size, dtype=torch.uint8, device=device) for size in sorted(sizes))
    return taken


def _found_after(call: Callable[[], Any], secrets: Tensor) -> int:
    """How many marks of fresh memory are among the secrets, while the call's results still live."""
    zero(_free_blocks(secrets.device))
    torch.cuda.empty_cache()
    results = call()
    found = 0
    pieces = (piece for block in _free_blocks(secrets.device) for piece in block.split(2**27))
    for piece in list(pieces):
        marks = torch.cat([_marks(_groups(piece, words)) for words in _LEAST_CHANGES])
        found += int((secrets[torch.searchsorted(secrets[:-1], marks)] == marks).sum())
    zero(as_tuple(results))
    return found


def _calls(plan: Plan, kem: KEM) -> Iterator[tuple[Callable[[], Any], list[Tensor]]]:
    """Each with the secrets that it is given or returns."""
    rows = 5 if kem.ciphertext_bytes < 2**22 else 1
    key_seed, seed = (
        plan.bytes(rows, n) for n in (kem.keygen_seed_bytes, kem.encapsulation_seed_bytes)
    )
    pk, sk = kem.keygen_from_seed(key_seed)
    yield functools.partial(kem.keygen_from_seed, key_seed), [key_seed]
    for keys in dict.fromkeys((rows, 1)):
        ss, ct = kem.encapsulate_from_seed(pk[:keys], seed)
        yield functools.partial(kem.encapsulate_from_seed, pk[:keys], seed), [seed, ss]
        yield functools.partial(kem.decapsulate, sk[:keys], ct), [seed, ss]


def leftovers(plan: Plan) -> Iterator[Outcome]:
    for kem in plan.kems():
        wiped: list[int] = []
        unwiped = []
        for call, known in _calls(plan, kem):
            with _without_wiping(words := [_telling(known)]):
                zero(as_tuple(call()))
            secrets = torch.cat(words).unique().to(plan.device)
            with _without_wiping():
                unwiped.append(_found_after(call, secrets))
            _plans._slot.cache_clear()
            wiped += (_found_after(call, secrets) for _ in range(2))  # The second from a plan.
        detail = (
            f"{sum(wiped)} marks of secrets left, and without wiping at least {min(unwiped)} a call"
        )
        yield Outcome(kem.name, not any(wiped) and all(unwiped), detail)
