"""The scratch of an operation: its peak in torch's allocator, less its inputs and results."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.profiler import ProfilerActivity, profile

from torchpqc import KEM

from .results import Figure
from .workloads import one_key, own_keys


def _peak(call: Callable[[], Any], device: torch.device) -> tuple[int, Any]:
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_allocated(device)
        result = call()
        return torch.cuda.max_memory_allocated(device) - before, result
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as profiler:
        result = call()
    trace: Any = profiler.profiler
    events = sorted(trace.kineto_results.events(), key=lambda event: event.start_ns())
    changes = (event.nbytes() for event in events if event.name() == "[memory]")
    return max(itertools.accumulate(changes)), result


def scratch(kem: KEM, device: torch.device, batch: int) -> Iterator[Figure]:
    for workloads in (own_keys, one_key):
        for name, call, check in workloads(kem, batch, device):
            peak, result = _peak(call, device)
            if not check(result):
                raise RuntimeError(f"{kem.name}: {name} gave a wrong result")
            returned = sum(t.nbytes for t in (result if isinstance(result, tuple) else [result]))
            del result
            yield Figure(kem.name, name, batch, peak - returned, "B")
