"""Rates that the host limits: by its threads, and by Python's bytes."""

import concurrent.futures
import functools
import multiprocessing
import statistics
import threading
from collections.abc import Iterator

import torch

from torchpqc import KEM, Encapsulation, from_bytes, to_bytes

from . import clock
from .options import Options
from .results import Figure
from .workloads import OWN_KEYS, Workload, Workloads

_CPU = torch.device("cpu")
# Classic McEliece's encapsulation is bound by memory, since it reads a large key once.
_THREADED = {"ML-KEM-768": OWN_KEYS, "Classic-McEliece-348864f": ("encapsulate",)}
_ROWS_PER_THREAD = 512, 2048
_SPAN, _BARRIER_TIMEOUT = 0.3, 600  # Seconds.


def _rate(work: Workload) -> float:
    times = clock.samples(work.call, _CPU, work.check, clock.effort.get().min_runs, _SPAN)
    return work.rows / statistics.median(times)


def _rate_of_process(
    scheme: str, name: str, rows: int, effort: clock.Effort, start: threading.Barrier
) -> float:
    """The barrier makes the processes run side by side, and keeps one from taking two turns."""
    torch.set_num_threads(1)
    clock.effort.set(effort)
    work = Workloads(KEM(scheme), _CPU)(name, rows)
    work.call()
    start.wait(_BARRIER_TIMEOUT)
    return _rate(work)


def _threaded(options: Options, threads: int) -> Iterator[tuple[KEM, Workload]]:
    for kem in options.kems(list(_THREADED)):
        workloads = Workloads(kem, _CPU)
        for name in filter(options.wants, _THREADED.get(kem.name, OWN_KEYS)):
            limits = (options.rows(0, threads * rows, _CPU) for rows in _ROWS_PER_THREAD)
            for rows in sorted({options.batch or workloads.max_rows(name, n) for n in limits}):
                yield kem, workloads(name, rows)


def _threads_against_processes(options: Options) -> Iterator[Figure]:
    """One call on all threads, and as many processes of one thread that divide its rows."""
    threads, context = torch.get_num_threads(), multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__])
    with (
        context.Manager() as manager,
        concurrent.futures.ProcessPoolExecutor(threads, context) as pool,
    ):
        start = manager.Barrier(threads)
        for kem, work in _threaded(options, threads):
            together = _rate(work)
            task = kem.name, work.name, -(-work.rows // threads), clock.effort.get(), start
            turns = [pool.submit(_rate_of_process, *task) for _ in range(threads)]
            apart = sum(turn.result() for turn in turns)
            figure = functools.partial(Figure, f"{kem.name}, {work.name}", table="threads")
            yield figure(f"{threads} threads", work.rows, together, "/s")
            yield figure(f"{threads} processes", work.rows, apart, "/s")
            yield figure("ratio", work.rows, together / apart, "x")


def _through_bytes(own: Workloads, rows: int) -> Iterator[Workload]:
    """Encapsulation from a list of bytes to lists of bytes, and its two conversions alone."""
    kem, device, (pk, sk) = own.kem, own.device, own.keys(rows)
    keys, sent = to_bytes(pk), kem.encapsulate(pk)

    def opens(lists: list[list[bytes]]) -> bool:
        return own.opens(sk, Encapsulation(*(from_bytes(each, device) for each in lists)))

    def whole() -> list[list[bytes]]:
        return list(map(to_bytes, kem.encapsulate(from_bytes(keys, device))))

    yield Workload("encapsulate", rows, device, whole, opens)
    yield Workload("from_bytes", rows, device, lambda: from_bytes(keys, device), pk.equal)
    yield Workload("to_bytes", rows, device, lambda: list(map(to_bytes, sent)), opens)


def limits(options: Options) -> Iterator[Figure]:
    yield from _threads_against_processes(options)
    for kem in options.kems(["ML-KEM-768"]) if options.wants("encapsulate") else ():
        own = Workloads(kem, options.device)
        for work in _through_bytes(own, options.batch or own.max_rows("encapsulate", 8192)):
            yield work.rate(f"{kem.name}, lists of bytes")
