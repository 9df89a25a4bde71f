"""Rates and latencies of whole KEM operations."""

import contextlib
import functools
from collections.abc import Iterator

import numpy as np
import torch

import torchpqc
from harness import memory
from torchpqc import ops

from . import ceilings, clock
from .options import Options
from .peers import peers
from .results import Figure
from .workloads import EACH_FAMILY, ONE_KEY, OWN_KEYS, SHORT_ROWS, Workload, Workloads, with_threads

_MAX_CPU_CIPHERTEXT = 2**21  # A longer one takes a CPU seconds.
# They take a row at a time, so few rows only help them: their keys stay in cache.
_PEER_ROWS, _PEER_BYTES = 16, 2**18
_LATENCY_RUNS, _LATENCY_SPAN = 200, 0.2


def _against_floor(
    workloads: Workloads, work: Workload, rate: Figure, limits: dict[str, ceilings.Limit]
) -> Iterator[Figure]:
    launches, moved = ceilings.launches(work.call), work.rows * workloads.bytes_moved(work.name)
    unit, floor = ceilings.floor(launches, moved, limits)
    yield rate._replace(value=floor * rate.value / work.rows, unit="%", note=unit, table="ceiling")
    if work.name in OWN_KEYS and workloads.kem.name in EACH_FAMILY:
        kernel, excess = next(iter(ceilings.excess(launches, unit, limits[unit]).items()))
        figure = functools.partial(Figure, f"{rate.subject}, {work.name}", table="kernels")
        yield figure("time for a row", work.rows, 1 / rate.value, "s")
        yield figure("floor", work.rows, floor / work.rows, "s", unit)
        yield figure("largest excess", work.rows, excess / work.rows, "s", f"`{kernel}`")


def throughput(options: Options) -> Iterator[Figure]:
    """Each call's rate, that rate as a fraction of its ceiling, and its peak memory."""
    if not any(map(options.wants, OWN_KEYS)):
        return
    device, limits = options.device, ceilings.of(options.device)
    usual = [
        name
        for name in (EACH_FAMILY if options.quick else torchpqc.schemes())
        if device.type == "cuda" or torchpqc.kem(name).ciphertext_bytes <= _MAX_CPU_CIPHERTEXT
    ]
    for kem in options.kems(usual):
        workloads = Workloads(kem, device)
        for method in options.among(ops.methods(device)) if options.methods else ["native"]:
            subject = kem.name if method == "native" else f"{kem.name}, {method}"
            for name in filter(options.wants, (*OWN_KEYS, *ONE_KEY)):
                max_rows = options.rows(262_144 if name in OWN_KEYS else 1_048_576, 4096)
                with ops.use_method(method) if options.methods else contextlib.nullcontext():
                    work = (workloads if options.batch else workloads.saturating)(name, max_rows)
                    yield (rate := work.rate(subject))
                    yield from _against_floor(workloads, work, rate, limits)
                    peak = memory.scratch(work.call, device)
                    yield rate._replace(value=peak, unit="B", table="memory")
                del work
    for unit, limit in limits.items():
        yield Figure(
            unit,
            "ceiling",
            1,
            limit.rate,
            "B/s" if unit == "memory" else "/s",
            limit.source,
            "hardware",
        )


def batches(options: Options) -> Iterator[Figure]:
    for kem in options.kems(SHORT_ROWS):
        workloads = Workloads(kem, options.device)
        for name in filter(options.wants, OWN_KEYS):
            limit = options.batch or workloads.max_rows(name, options.rows(262_144, 16_384))
            for rows in [*(1 << shift for shift in range((limit - 1).bit_length())), limit]:
                yield workloads(name, rows).rate(kem.name)


def latency(options: Options) -> Iterator[Figure]:
    device, rows = options.device, options.batch or (128 if options.device.type == "cuda" else 1)
    runs = max(int(_LATENCY_RUNS * clock.effort.get().patience), 1)
    for kem in options.kems(EACH_FAMILY):
        workloads = Workloads(kem, device)
        for name in filter(options.wants, OWN_KEYS):
            calls = {"": workloads(name, rows)}
            if device.type == "cuda" and (seeded := workloads.capturable(name, rows)):
                calls[", graph"] = seeded._replace(call=clock.replayed(seeded.call))
            for label, work in calls.items():
                times = clock.samples(work.call, device, work.check, runs, _LATENCY_SPAN)
                for percentile in (50, 99) if label else (50, 90, 99):
                    value = float(np.percentile(times, percentile))
                    yield Figure(f"{kem.name}, {name}", f"p{percentile}{label}", rows, value, "s")


def against_peers(options: Options) -> Iterator[Figure]:
    """Own keys on the GPU, on all CPU threads and on one, and other libraries on one."""
    threads, cpu = torch.get_num_threads(), torch.device("cpu")
    setups = [(label, device, threads, "native") for label, device in options.devices().items()]
    if threads > 1:
        setups.append(("CPU, 1 thread", cpu, 1, "native"))
    if "avx512" in ops.methods(cpu):
        setups.append(("CPU, 1 thread, AVX2", cpu, 1, "avx2"))
    for kem in options.kems(EACH_FAMILY[:-1]):
        on = {device: Workloads(kem, device) for _, device, _, _ in setups}
        for label, device, count, method in setups:
            limit = options.rows(262_144, 2048 * count, device)
            with with_threads(count), ops.use_method(method):
                for name in filter(options.wants, OWN_KEYS):
                    work = (on[device] if options.batch else on[device].saturating)(name, limit)
                    yield work.rate(f"{kem.name}, {label}")
        rows = min(options.batch or _PEER_ROWS, _PEER_ROWS, _PEER_BYTES // kem.public_key_bytes + 1)
        for package, theirs in peers(kem.name, rows).items():
            for work in options.chosen(theirs):
                yield work.rate(f"{kem.name}, {package}")
