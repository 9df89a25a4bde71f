"""Batches that are huge, too large, or called for ever."""

import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from unittest import mock

import numpy as np
import torch

from bench import clock
from bench.workloads import EACH_FAMILY, ONE_KEY, OWN_KEYS, Workloads, random_bytes
from harness import memory
from torchpqc import KEM
from torchpqc._engine import chunks
from torchpqc.families import SCHEMES

from .scope import Outcome, Scope

BOUNDARY = 2**32
_CALLS, _INTERVALS = 10_000, 5
_MAX_GROWTH, _MAX_HEAP = 4 << 20, 128 << 10
_VERDICT_BYTES, _ROUNDING = 2, 4 << 20  # For each row, and by the allocator.


def lacks_room(scope: Scope, needed: int) -> bool:
    if scope.device.type != "cuda":
        return False
    torch.cuda.empty_cache()
    return torch.cuda.mem_get_info(scope.device)[0] < needed + (4 << 30)


def _is_right_to_the_end(kem: KEM, rows: int, device: torch.device) -> bool:
    key_seed = kem.keygen_seed(rows, device=device)
    seed = random_bytes(rows, kem.encapsulation_seed_bytes, device)
    pk, sk = kem.keygen_from_seed(key_seed)
    ss, ct = kem.encapsulate_from_seed(pk, seed)
    wrong = int((kem.decapsulate(sk, ct) != ss).any(-1).sum())
    # The rows at which an offset passes 2^31 and 2^32, and the last, each made again by itself.
    crossings = (edge // t.shape[-1] for t in (pk, sk, ct) for edge in (BOUNDARY // 2, BOUNDARY))
    picked = [row for row in (*crossings, rows - 2) if row < rows - 1]
    picked += [row + 1 for row in picked]
    keys = kem.keygen_from_seed(key_seed[picked])
    again = *keys, *kem.encapsulate_from_seed(keys.public_key, seed[picked])
    same = all(
        whole[picked].equal(part) for whole, part in zip((pk, sk, ss, ct), again, strict=True)
    )
    return same and wrong <= SCHEMES[kem.name].failures_to_expect(rows)


def past_4_gib(scope: Scope) -> Iterator[Outcome]:
    for kem in scope.kems(EACH_FAMILY):
        sizes = kem.public_key_bytes, kem.secret_key_bytes, kem.ciphertext_bytes
        rows = BOUNDARY // min(size for size in sizes if 4 * size > max(sizes)) + 99
        if lacks_room(scope, rows * sum(sizes)):
            yield Outcome(kem.name, None, "too little memory")
        else:
            detail = f"{rows:,} rows, up to {rows * max(sizes) / 2**30:.1f} GiB a tensor"
            yield Outcome(kem.name, _is_right_to_the_end(kem, rows, scope.device), detail)


def _cost(workloads: Workloads, name: str, rows: int) -> tuple[float, int]:
    work = workloads(name, rows)
    seconds = min(clock.samples(work.call, work.device, work.check, runs=2, span=0.1))
    return seconds, memory.scratch(work.call, work.device)


def _scales(scope: Scope, kem: KEM, name: str) -> Outcome:
    """Compares the smallest batch that needs chunks with one of ten times the rows."""
    workloads, subject = Workloads(kem, scope.device), f"{kem.name}, {name}"
    with mock.patch.object(chunks, "scratch_budget", wraps=chunks.scratch_budget) as budget:
        call = workloads(name, 2).call
        budget.reset_mock()
        call()
    plan, key_bytes, row_bytes = budget.call_args.args
    rows = chunks.scratch_budget(plan, key_bytes, row_bytes) // row_bytes + 1
    needed = workloads.bytes_moved("keygen") if name in OWN_KEYS else 0
    if name != "keygen":
        needed += 2 * kem.ciphertext_bytes
    if lacks_room(scope, 10 * rows * needed):
        return Outcome(subject, None, "too little memory")
    large, small = (_cost(workloads, name, n) for n in (10 * rows, rows))
    allowed = small[1] + 10 * rows * _VERDICT_BYTES + _ROUNDING
    detail = (
        f"{rows:,} rows to ten times: {large[0] / small[0]:.1f} times the time, "
        f"{small[1] >> 20} to {large[1] >> 20} MiB of scratch"
    )
    return Outcome(subject, large[0] <= 11 * small[0] and large[1] <= allowed, detail)


def scaling(scope: Scope) -> Iterator[Outcome]:
    for kem in scope.kems(EACH_FAMILY):
        own = not SCHEMES[kem.name].keygen_waits  # Classic McEliece's own keys would never fit.
        for name in OWN_KEYS if own else ("keygen", *ONE_KEY):
            yield _scales(scope, kem, name)


def _seconds_to_refuse(call: Callable[[], object]) -> float:
    start = time.monotonic()
    try:
        call()
    except torch.OutOfMemoryError:
        return time.monotonic() - start
    return float("inf")


def _too_large(kem: KEM, device: torch.device) -> Outcome:
    workloads = Workloads(kem, device)
    rows, (pk, sk) = torch.cuda.mem_get_info(device)[1] // 8, workloads.keys(1)
    ct = kem.encapsulate(pk).ciphertext.expand(rows, -1)
    calls = (
        lambda: kem.keygen(rows, device=device),
        lambda: kem.encapsulate(pk, batch=rows),
        lambda: kem.decapsulate(sk, ct),
    )
    seconds = max(map(_seconds_to_refuse, calls))
    passed = seconds < 2 and workloads.work(kem.keygen(3, device=device))
    return Outcome(kem.name, passed, f"refused within {seconds * 1000:.1f} ms")


def out_of_memory(scope: Scope) -> Iterator[Outcome]:
    torch.cuda.empty_cache()
    return (_too_large(kem, scope.device) for kem in scope.kems())


def _memory(device: torch.device) -> list[int]:
    """Allocated and reserved on a GPU, resident on the host, and in use on glibc's heap."""
    resident, heap = memory.host_bytes()
    if device.type != "cuda":
        return [0, 0, resident, heap]
    return [torch.cuda.memory_allocated(device), torch.cuda.memory_reserved(device), resident, heap]


def growth_of(scope: Scope, calls: Sequence[Callable[[], object]]) -> Outcome:
    readings, interval = [], scope.count(_CALLS // _INTERVALS)
    for length in (3 * len(calls), *[interval] * _INTERVALS):
        for call in itertools.islice(itertools.cycle(calls), length):
            call()
        scope.wait()
        readings.append(_memory(scope.device))
    steps = np.diff(readings, axis=0)
    allocated, reserved = steps[:, :2].sum(0)
    # A leak shows in every interval. A rare path that makes torch load its kernels shows in one.
    resident, heap = _INTERVALS * np.median(steps[:, 2:], axis=0).astype(int)
    detail = (
        f"bytes allocated {allocated:+,}, reserved {reserved:+,}, "
        f"resident on the host {resident:+,}, on its heap {heap:+,}"
    )
    passed = allocated <= 0 and max(reserved, resident) <= _MAX_GROWTH and heap <= _MAX_HEAP
    return Outcome(f"{_INTERVALS * interval:,} calls", bool(passed), detail)


def growth(scope: Scope) -> Iterator[Outcome]:
    families = [Workloads(kem, scope.device) for kem in scope.kems(EACH_FAMILY)]
    calls = [each(name, rows).call for each in families for name in OWN_KEYS for rows in (9, 2, 1)]
    yield growth_of(scope, calls)
