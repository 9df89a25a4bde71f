"""Rates and latencies of whole KEM operations."""

import contextlib
import functools
import hashlib
from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from torchpqc import KEM

from . import clock
from .peers import peers
from .results import Figure
from .workloads import Workload, capturable, one_key, own_keys

_PEER_ROWS = 32  # They take a row at a time, so few rows only help them: their keys stay in cache.
_MOST_BATCHED_BYTES = 2**23  # Of a ciphertext.
_SQUEEZED_BYTES = 150_000_000


def _rate(subject: str, work: Workload, batch: int, device: torch.device) -> Figure:
    seconds = clock.median(work.call, device, work.check)
    return Figure(subject, work.name, batch, batch / seconds, "/s")


def throughput(kem: KEM, device: torch.device, batch: int) -> Iterator[Figure]:
    for work in (*own_keys(kem, batch, device), *one_key(kem, batch, device)):
        yield _rate(kem.name, work, batch, device)


def by_operation(*shifts: int) -> Callable[[KEM, torch.device, int], Iterator[Figure]]:
    """`throughput`, with the batch shifted down by so much for each of its five operations."""

    def measure(kem: KEM, device: torch.device, batch: int) -> Iterator[Figure]:
        places = [(own_keys, 0), (own_keys, 1), (own_keys, 2), (one_key, 0), (one_key, 1)]
        for (workloads, place), shift in zip(places, shifts, strict=True):
            work = workloads(kem, rows := max(batch >> shift, 1), device)[place]
            yield _rate(kem.name, work._replace(name=f"{work.name}, {rows:,} rows"), rows, device)

    return measure


def exchanges(kem: KEM, device: torch.device, batch: int) -> Iterator[Figure]:
    """The time of all three operations, alone and for each row of a batch, where that is bearable.

    A CPU uses two threads, and is set beside the time of `hashlib` for a stream of SHAKE128.
    """

    def seconds(rows: int) -> float:
        def exchange() -> tuple[Tensor, Tensor]:
            pk, sk = kem.keygen(rows, device=device)
            ss, ct = kem.encapsulate(pk)
            return ss, kem.decapsulate(sk, ct)

        return clock.median(exchange, device, lambda secrets: torch.equal(*secrets)) / rows

    if device.type == "cuda":
        yield Figure(kem.name, "one exchange", batch, seconds(1), "s")
        if kem.ciphertext_bytes <= _MOST_BATCHED_BYTES:
            yield Figure(kem.name, "each in a batch", batch, seconds(batch), "s")
    elif kem.ciphertext_bytes <= _MOST_BATCHED_BYTES // 4:
        with _threads(2):
            yield Figure(kem.name, "each in a batch", batch, seconds(batch), "s")
        if kem.name == "LWE-4096":
            squeeze = functools.partial(hashlib.shake_128().digest, _SQUEEZED_BYTES)
            took = clock.median(squeeze, device, lambda data: len(data) == _SQUEEZED_BYTES)
            yield Figure(kem.name, "hashlib, 150 MB", batch, took, "s")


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
