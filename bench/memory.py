"""The scratch of an operation: its peak in torch's allocator, less its inputs and results."""

import itertools
from collections.abc import Callable
from typing import Any

import torch
from torch.profiler import ProfilerActivity, profile

from torchpqc._runtime.shapes import as_tuple


def scratch(call: Callable[[], Any], device: torch.device) -> int:
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_allocated(device)
        result = call()
        peak = torch.cuda.max_memory_allocated(device) - before
    else:
        with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as profiler:
            result = call()
        trace: Any = profiler.profiler
        events = sorted(trace.kineto_results.events(), key=lambda event: event.start_ns())
        peak = max(itertools.accumulate(e.nbytes() for e in events if e.name() == "[memory]"))
    return peak - sum(tensor.nbytes for tensor in as_tuple(result))
