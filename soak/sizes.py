"""Batches that are huge, too large, or called for ever."""

import ctypes
import gc
import itertools
import resource
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import torch

from bench import clock, memory
from bench.workloads import EACH_FAMILY, ONE_KEY, OWN_KEYS, Workloads, random_bytes
from torchpqc import KEM
from torchpqc._engine import chunks
from torchpqc.families import SCHEMES

from .scope import Outcome, Scope

_BOUNDARY = 2**32
_CALLS, _STRETCHES = 10_000, 5
_MAX_GROWTH, _MAX_HEAP = 4 << 20, 128 << 10
_VERDICT_BYTES, _ROUNDING = 2, 4 << 20  # For each row, and by the allocator.


def _lacks_room(scope: Scope, needed: int) -> bool:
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
    crossings = (edge // t.shape[-1] for t in (pk, sk, ct) for edge in (_BOUNDARY // 2, _BOUNDARY))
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
        rows = _BOUNDARY // min(size for size in sizes if 4 * size > max(sizes)) + 99
        if _lacks_room(scope, rows * sum(sizes)):
            yield Outcome(kem.name, None, "too little memory")
        else:
            detail = f"{rows:,} rows, up to {rows * max(sizes) / 2**30:.1f} GiB a tensor"
            yield Outcome(kem.name, _is_right_to_the_end(kem, rows, scope.device), detail)


def _cost(workloads: Workloads, name: str, rows: int) -> tuple[float, int]:
    work = workloads(name, rows)
    seconds = min(clock.samples(work.call, work.device, work.check, runs=2, span=0.1))
    return seconds, memory.scratch(work.call, work.device)


def _scales(scope: Scope, kem: KEM, name: str, scratch_bytes: int) -> Outcome:
    """From a batch that just needs chunks, if each row takes that much scratch."""
    workloads, subject = Workloads(kem, scope.device), f"{kem.name}, {name}"
    rows = chunks.scratch_budget(scope.device) // scratch_bytes + 1
    keys = workloads.bytes_moved("keygen") * (name in OWN_KEYS)
    needed = keys + 2 * kem.ciphertext_bytes * (name != "keygen")
    if _lacks_room(scope, 10 * rows * needed):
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
        scheme = SCHEMES[kem.name]
        yield _scales(scope, kem, "keygen", scheme.keygen_scratch_bytes())
        key_bytes, row_bytes = scheme.scratch_bytes()
        own = not scheme.keygen_waits  # Classic McEliece's own keys would never fit.
        for name in OWN_KEYS[1:] if own else ONE_KEY:
            yield _scales(scope, kem, name, row_bytes + key_bytes * own)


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


class _MallocInfo(ctypes.Structure):
    _fields_ = (
        ("others", ctypes.c_size_t * 7),
        ("in_use", ctypes.c_size_t),
        ("rest", ctypes.c_size_t * 2),
    )


def _memory(device: torch.device) -> list[int]:
    """Allocated and reserved on a GPU, resident on the host, and in use on glibc's heap."""
    gc.collect()
    heap, libc = 0, ctypes.CDLL(None)
    if hasattr(libc, "malloc_trim"):
        libc.malloc_trim(0)  # Free pages are no growth.
    if hasattr(libc, "mallinfo2"):
        libc.mallinfo2.restype = _MallocInfo
        heap = libc.mallinfo2().in_use
    resident = int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()
    if device.type != "cuda":
        return [0, 0, resident, heap]
    return [torch.cuda.memory_allocated(device), torch.cuda.memory_reserved(device), resident, heap]


def growth_of(scope: Scope, calls: Sequence[Callable[[], object]]) -> Outcome:
    marks, stretch = [], scope.count(_CALLS // _STRETCHES)
    for length in (3 * len(calls), *[stretch] * _STRETCHES):
        for call in itertools.islice(itertools.cycle(calls), length):
            call()
        scope.wait()
        marks.append(_memory(scope.device))
    steps = np.diff(marks, axis=0)
    allocated, reserved = steps[:, :2].sum(0)
    # A leak shows in every stretch. A rare path that makes torch load its kernels shows in one.
    resident, heap = _STRETCHES * np.median(steps[:, 2:], axis=0).astype(int)
    detail = (
        f"bytes allocated {allocated:+,}, reserved {reserved:+,}, "
        f"resident on the host {resident:+,}, on its heap {heap:+,}"
    )
    passed = allocated <= 0 and max(reserved, resident) <= _MAX_GROWTH and heap <= _MAX_HEAP
    return Outcome(f"{_STRETCHES * stretch:,} calls", bool(passed), detail)


def growth(scope: Scope) -> Iterator[Outcome]:
    families = [Workloads(kem, scope.device) for kem in scope.kems(EACH_FAMILY)]
    calls = [each(name, rows).call for each in families for name in OWN_KEYS for rows in (9, 2, 1)]
    yield growth_of(scope, calls)
