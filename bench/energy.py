"""The GPU's energy for a row, from the counter that NVML reads. The host's is not included."""

import sys
import threading
import time
from collections.abc import Callable, Iterator

import torch

from . import clock
from .options import Options
from .results import Figure
from .workloads import EACH_FAMILY, OWN_KEYS, Workload, Workloads

_SETTLING, _WINDOW, _POLL = 0.2, 0.6, 0.005  # Seconds. The counter moves some ten times a second.


def watts(millijoules: Callable[[], int], busy: Callable[[], None]) -> float:
    """The mean power between the counter's first and last steps while `busy` runs."""
    steps: list[tuple[float, int]] = []
    stop = threading.Event()

    def watch() -> None:
        last = millijoules()
        while not stop.wait(_POLL):
            if (now := millijoules()) != last:
                steps.append((time.perf_counter(), last := now))

    (watcher := threading.Thread(target=watch)).start()
    try:
        busy()
    finally:
        stop.set()
        watcher.join()
    if len(steps) < 2:
        raise RuntimeError("the GPU's energy counter did not move")
    return (steps[-1][1] - steps[0][1]) / 1000 / (steps[-1][0] - steps[0][0])


def _joules(work: Workload, millijoules: Callable[[], int]) -> tuple[float, float]:
    """For a row, and for a second."""
    rates = []

    def run(seconds: float) -> None:
        start, calls = time.perf_counter(), 0
        while time.perf_counter() < start + seconds:
            clock.once(work.call, work.device)
            calls += 1
        rates.append(calls * work.rows / (time.perf_counter() - start))

    run(_SETTLING)
    power = watts(millijoules, lambda: run(_WINDOW))
    if not work.check(work.call()):
        raise RuntimeError("a timed call gave a wrong result")
    return power / rates[-1], power


def per_row(options: Options) -> Iterator[Figure]:
    import pynvml

    try:
        pynvml.nvmlInit()
        uuid = torch.cuda.get_device_properties(options.device).uuid
        card = pynvml.nvmlDeviceGetHandleByUUID(f"GPU-{uuid}")
        pynvml.nvmlDeviceGetTotalEnergyConsumption(card)
    except pynvml.NVMLError as error:
        print(f"No energy figures, since NVML has no counter here: {error}", file=sys.stderr)
        return
    for kem in options.kems(EACH_FAMILY[:1] if options.quick else [*EACH_FAMILY, "LWE-32768"]):
        workloads = Workloads(kem, options.device)
        for name in filter(options.wants, OWN_KEYS):
            work = (workloads if options.batch else workloads.saturating)(
                name, options.rows(262_144, 1)
            )
            joules, power = _joules(work, lambda: pynvml.nvmlDeviceGetTotalEnergyConsumption(card))
            yield Figure(kem.name, name, work.rows, joules, "J", f"{power:.0f} W")
