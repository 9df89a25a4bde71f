"""How long a call takes."""

import statistics
import time
from collections.abc import Callable
from typing import TypeVar

import torch

T = TypeVar("T")

WARM_UPS = 3
LEAST_RUNS, MOST_RUNS = 9, 301
ENOUGH_SECONDS = {"cuda": 0.05, "cpu": 1}


def once(call: Callable[[], T], device: torch.device) -> tuple[float, T]:
    """Seconds from an idle device to the end of the call's work, so the host's share counts too."""
    if device.type == "cpu":
        start = time.perf_counter()
        result = call()
        return time.perf_counter() - start, result
    before, after = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    torch.cuda.synchronize(device)
    before.record()
    result = call()
    after.record()
    after.synchronize()
    return before.elapsed_time(after) / 1000, result


def median(call: Callable[[], T], device: torch.device, check: Callable[[T], bool]) -> float:
    """The median seconds of a call. The result of its last run must pass the check."""
    for _ in range(WARM_UPS):
        call()
    times: list[float] = []
    enough = ENOUGH_SECONDS[device.type]
    while True:
        seconds, result = once(call, device)
        times.append(seconds)
        if len(times) >= (LEAST_RUNS if sum(times) > enough else MOST_RUNS):
            break
        del result
    if not check(result):
        raise RuntimeError("a timed call gave a wrong result")
    return statistics.median(times)


def sweep(batch: int) -> list[int]:
    """The powers of four below a batch, and the batch."""
    return [*(1 << shift for shift in range(0, (batch - 1).bit_length(), 2)), batch]


def replayed(call: Callable[[], T]) -> Callable[[], T]:
    """The same call as the replay of a CUDA graph."""
    call()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        result = call()

    def replay() -> T:
        graph.replay()
        return result

    return replay
