"""Which bytes a tensor occupies, and how the system should back them."""

import ctypes
import math
import mmap
from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor

_HUGE_PAGE_BYTES = 2 << 20
_LIBC = ctypes.CDLL(None)


def with_huge_pages(tensor: Tensor) -> Tensor:
    """Asks the system to back a new tensor in host memory with huge pages, if it has them.

    Faulting in small pages, and freeing them, can take longer than computing what they hold.
    """
    if tensor.is_cpu and tensor.nbytes >= _HUGE_PAGE_BYTES:
        # Leaving out the first or last page would split the allocator's mapping, and a process may
        # have only so many. The advice does no harm to other data in those pages.
        lead = tensor.data_ptr() % mmap.PAGESIZE
        start = ctypes.c_void_p(tensor.data_ptr() - lead)
        _LIBC.madvise(start, ctypes.c_size_t(lead + tensor.nbytes), mmap.MADV_HUGEPAGE)
    return tensor


def shares_memory(tensor: Tensor) -> bool:
    """Whether two of its elements may be one. Only an exotic interleaving gives a wrong yes."""
    if tensor.is_contiguous():
        return False
    span = 1
    for stride, size in sorted(zip(tensor.stride(), tensor.shape, strict=True)):
        if size > 1 and stride < span:
            return True
        span += stride * (size - 1)
    return False


class Footprint(NamedTuple):
    """Where a tensor lies: within `span` bytes, in the first `width` of every `period`."""

    start: int
    span: int
    width: int
    period: int

    @classmethod
    def at(cls, start: int, shape: Sequence[int], strides: Sequence[int], item: int) -> "Footprint":
        span, width, period = item, item, 0
        for stride, size in sorted(zip(strides, shape, strict=True)):
            span += stride * item * (size - 1)
            if stride * item <= width:
                width = span
            elif size > 1:
                period = math.gcd(period, stride * item)
        return cls(start, span if all(shape) else 0, width, period)

    @classmethod
    def of(cls, tensor: Tensor) -> "Footprint":
        return cls.at(tensor.data_ptr(), tensor.shape, tensor.stride(), tensor.element_size())

    def overlaps(self, other: "Footprint") -> bool:
        """May say yes wrongly, but knows that different columns of one tensor are apart."""
        gap = other.start - self.start
        if not (self.span and other.span and -other.span < gap < self.span):
            return False
        period = math.gcd(self.period, other.period)
        return not (period and self.width <= gap % period <= period - other.width)
