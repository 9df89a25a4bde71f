"""How long a call takes."""

import statistics
import time
from collections.abc import Callable
from contextvars import ContextVar
from typing import NamedTuple, TypeVar

import torch

from torchpqc._runtime.secrets import zero
from torchpqc._runtime.shapes import as_tuple

T = TypeVar("T")


class Effort(NamedTuple):
    min_runs: int
    patience: float  # Multiplies every time that a measurement allows itself.


FULL, QUICK = Effort(9, 1), Effort(3, 0.1)
effort = ContextVar("effort", default=FULL)

_WARM_UPS = 2  # The first traces a plan, and the second finds the allocator ready.
_ENOUGH_SECONDS = {"cuda": 0.02, "cpu": 0.15}


def once(call: Callable[[], T], device: torch.device, from_idle: bool = True) -> tuple[float, T]:
    """Seconds from an idle device to the end of the call's work, so the host's time counts too."""
    if device.type == "cpu":
        start = time.perf_counter()
        result = call()
        return time.perf_counter() - start, result
    before, after = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    if from_idle:
        torch.cuda.synchronize(device)
    before.record()
    result = call()
    after.record()
    after.synchronize()
    return before.elapsed_time(after) / 1000, result


def samples(
    call: Callable[[], T], device: torch.device, check: Callable[[T], bool], runs: int, span: float
) -> list[float]:
    """The seconds of that many calls, or of more to fill the span. The last must pass the check."""
    for _ in range(_WARM_UPS):
        call()
    times: list[float] = []
    left = span * effort.get().patience
    while True:
        seconds, result = once(call, device)
        times.append(seconds)
        left -= seconds
        if len(times) >= runs and left <= 0:
            break
        del result
    if not check(result):
        raise RuntimeError("a timed call gave a wrong result")
    # The next method may get this memory, and must not pass on what it finds there.
    zero(each for each in as_tuple(result) if isinstance(each, torch.Tensor))
    return times


def median(call: Callable[[], T], device: torch.device, check: Callable[[T], bool]) -> float:
    runs, span = effort.get().min_runs, _ENOUGH_SECONDS[device.type]
    return statistics.median(samples(call, device, check, runs, span))


def sweep(batch: int) -> list[int]:
    """Powers of two up to 1,024, where the papers measure, then those of eight, and the batch."""
    shifts = (shift for shift in range((batch - 1).bit_length()) if shift <= 10 or shift % 3 == 0)
    return [*(1 << shift for shift in shifts), batch]


def replayed(call: Callable[[], T]) -> Callable[[], T]:
    """The same call as the replay of a CUDA graph."""
    call()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        result = call()

    def replay() -> T:
        graph.replay()
        return result

    return replay
