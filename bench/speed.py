"""Rates and latencies of whole KEM operations."""

import contextlib
from collections.abc import Iterator

import torch

from torchpqc import KEM

from . import clock
from .peers import peers
from .results import Figure
from .workloads import Workload, capturable, one_key, own_keys

_PEER_ROWS = 32  # They take a row at a time, so few rows only help them: their keys stay in cache.


def _rate(subject: str, work: Workload, batch: int, device: torch.device) -> Figure:
    seconds = clock.median(work.call, device, work.check)
    return Figure(subject, work.name, batch, batch / seconds, "/s")


def throughput(kem: KEM, device: torch.device, batch: int) -> Iterator[Figure]:
    for work in (*own_keys(kem, batch, device), *one_key(kem, batch, device)):
        yield _rate(kem.name, work, batch, device)


def large_keys(kem: KEM, device: torch.device, batch: int) -> Iterator[Figure]:
    """Far fewer rows where each has its own key, and a number that suits each operation."""
    for workloads, shifts in ((own_keys, (9, 7, 7)), (one_key, (0, 2))):
        for place, shift in enumerate(shifts):
            work = workloads(kem, rows := max(batch >> shift, 1), device)[place]
            yield _rate(kem.name, work._replace(name=f"{work.name}, {rows:,} rows"), rows, device)


def batches(kem: KEM, device: torch.device, batch: int) -> Iterator[Figure]:
    for rows in clock.sweep(batch):
        for work in own_keys(kem, rows, device):
            yield _rate(kem.name, work, rows, device)


def latency(kem: KEM, device: torch.device, batch: int) -> Iterator[Figure]:
    for name, call, check in own_keys(kem, batch, device):
        yield Figure(kem.name, name, batch, clock.median(call, device, check), "s")
    for name, call, check in capturable(kem, batch, device):
        seconds = clock.median(clock.replayed(call), device, check)
        yield Figure(kem.name, f"{name}, graph", batch, seconds, "s")


@contextlib.contextmanager
def _threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def against_peers(kem: KEM, device: torch.device, batch: int) -> Iterator[Figure]:
    """Own keys on one and two CPU threads, and other libraries on one."""
    for count, label in ((1, "1 thread"), (2, "2 threads")):
        with _threads(count):
            for work in own_keys(kem, batch, device):
                yield _rate(f"{kem.name}, {label}", work, batch, device)
    rows = min(batch, _PEER_ROWS)
    for package, workloads in peers(kem.name, rows).items():
        for work in workloads:
            yield _rate(f"{kem.name}, {package}", work, rows, device)
