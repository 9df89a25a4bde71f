"""The memory of an operation, and of the process."""

import contextlib
import ctypes
import gc
import itertools
import resource
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch.profiler import ProfilerActivity, profile

from torchpqc._runtime.shapes import as_tuple


@contextlib.contextmanager
def without_collections() -> Iterator[None]:
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@without_collections()  # Older tensors that were freed during the call would lower its peak.
def scratch(call: Callable[[], Any], device: torch.device) -> int:
    """The peak in torch's allocator, less the inputs and the results."""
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


class _MallocInfo(ctypes.Structure):
    _fields_ = (
        ("others", ctypes.c_size_t * 7),
        ("in_use", ctypes.c_size_t),
        ("rest", ctypes.c_size_t * 2),
    )


def host_bytes() -> tuple[int, int]:
    """Resident, and in use on glibc's heap."""
    gc.collect()
    heap, libc = 0, ctypes.CDLL(None)
    if hasattr(libc, "malloc_trim"):
        libc.malloc_trim(0)  # Free pages are no growth.
    if hasattr(libc, "mallinfo2"):
        libc.mallinfo2.restype = _MallocInfo
        heap = libc.mallinfo2().in_use
    resident = int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()
    return resident, heap
