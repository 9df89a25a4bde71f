"""Strategies for batch shapes, memory layouts and corrupted rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Literal

import torch
from hypothesis import strategies as st
from torch import Tensor

from .._engine.validation import batch_shape
from .._runtime.arguments import require_choice, require_int
from .._runtime.call import MAX_ROW_BYTES
from .._runtime.shapes import Shape

_GAP = 0x5A  # It fills the memory between the elements of a layout, and fits every dtype.
_ORDERS = ("kept", "swapped batch", "reversed")

Corruption = Callable[[Tensor], Tensor]


def batch_shapes() -> st.SearchStrategy[Shape]:
    """Returns a strategy for batch shapes of 0 to 27 rows. They shrink to (), a single row."""
    return st.one_of(
        st.lists(st.integers(1, 3), max_size=3).map(tuple),
        st.sampled_from([(0,), (2, 0), (0, 1, 2), (5,), (9,), (17,), (2, 7), (5, 4), (2, 2, 2, 2)]),
    )


def broadcastable(batch: int | Sequence[int]) -> st.SearchStrategy[Shape]:
    """Generates the batch shapes of an operand that broadcasts, such as a shared key.

    Args:
        batch: The size or shape of the whole batch.

    Returns:
        A strategy for shapes that broadcast to `batch`. They shrink to `batch` itself.
    """
    shape = batch_shape(batch)
    sizes = st.tuples(*(st.sampled_from([size, size, 1]) for size in shape))
    dropped = st.sampled_from([0] * (2 * len(shape) + 1) + [*range(1, len(shape) + 1)])
    return st.builds(lambda own, count: own[count:], sizes, dropped)


@dataclass(frozen=True, repr=False)
class Layout:
    """A memory layout. `layout(tensor)` is a copy that has these strides and this offset.

    Attributes:
        offset: The elements of the storage before the first of the tensor.
        step: The stride of the innermost dimension.
        padding: The elements that follow each run of the innermost dimension.
        outer_step: 2 leaves out every other slice of the outermost dimension, and so on.
        order: The order of the dimensions in memory: "kept", "reversed", or "swapped batch", which
            exchanges the first two of three or more.
    """

    __module__ = "torchpqc.testing"  # Pickles give the public name.

    offset: int = 0
    step: int = 1
    padding: int = 0
    outer_step: int = 1
    order: Literal["kept", "swapped batch", "reversed"] = "kept"

    def __post_init__(self) -> None:
        for name, minimum in {"offset": 0, "step": 1, "padding": 0, "outer_step": 1}.items():
            require_int(name, getattr(self, name), minimum, MAX_ROW_BYTES)
        require_choice("order", self.order, _ORDERS)

    def __repr__(self) -> str:
        own = ((each, getattr(self, each.name)) for each in fields(self))
        return f"Layout({', '.join(f'{each.name}={x!r}' for each, x in own if x != each.default)})"

    def __call__(self, tensor: Tensor) -> Tensor:
        """Copies a tensor into this layout.

        Args:
            tensor: A tensor of any shape and dtype.

        Returns:
            A tensor with the same values, shape and device, and this layout's strides and offset.
        """
        dims = list(range(tensor.dim()))  # From the outermost to the innermost.
        if self.order == "reversed":
            dims.reverse()
        elif self.order == "swapped batch" and len(dims) > 2:
            dims[:2] = 1, 0
        strides, extent = [0] * len(dims), self.step
        for dim in reversed(dims):
            strides[dim] = extent * (self.outer_step if dim == dims[0] else 1)
            extent = strides[dim] * tensor.shape[dim] + (self.padding if dim == dims[-1] else 0)
        storage = tensor.new_full((self.offset + extent,), _GAP)
        return storage.as_strided(tensor.shape, strides, self.offset).copy_(tensor)


def layouts() -> st.SearchStrategy[Layout]:
    """Returns a strategy for Layouts, with gaps and misalignment. They shrink to the dense one."""
    # Most keep a row whole and many keep it aligned, since a kernel reads only those in place.
    return st.builds(
        Layout,
        offset=st.sampled_from([0, 0, 0, 0, 1, 2, 4, 8, 16, 32]),
        step=st.sampled_from([1, 1, 1, 1, 1, 1, 1, 2]),
        padding=st.sampled_from([0, 0, 0, 0, 3, 8, 32]),
        outer_step=st.sampled_from([1, 1, 1, 2]),
        order=st.sampled_from(["kept"] * 5 + ["swapped batch"] * 2 + ["reversed"]),
    )


@dataclass(frozen=True)
class _Flip:
    byte: int
    bit: int

    def __repr__(self) -> str:
        return f"<flip bit {self.bit} of byte {self.byte}>"

    def __call__(self, rows: Tensor) -> Tensor:
        rows = rows.clone(memory_format=torch.contiguous_format)
        rows[..., self.byte] ^= 1 << self.bit
        return rows


@dataclass(frozen=True)
class _Fill:
    start: int
    stop: int
    value: int

    def __repr__(self) -> str:
        return f"<set bytes {self.start}:{self.stop} to {self.value:#04x}>"

    def __call__(self, rows: Tensor) -> Tensor:
        rows = rows.clone(memory_format=torch.contiguous_format)
        rows[..., self.start : self.stop] = self.value
        return rows


def corruptions(size: int) -> st.SearchStrategy[Corruption]:
    """Generates ways to corrupt rows, such as ciphertexts.

    A corruption flips a bit, or sets a range of bytes to 0x00 or 0xff, which they may have been
    already. Both ends of a row are favoured.

    Args:
        size: The number of bytes in a row, at least 1.

    Returns:
        A strategy for functions that take uint8 [..., size] and return a corrupted copy. They
        shrink to a flip of the first bit.
    """
    size = require_int("size", size, 1, MAX_ROW_BYTES)
    positions = st.integers(0, size - 1) | st.sampled_from([0, size - 1])
    ranges = st.lists(positions, min_size=2, max_size=2).map(sorted)
    return st.one_of(
        st.builds(_Flip, positions, st.integers(0, 7)),
        st.builds(
            lambda ends, x: _Fill(ends[0], ends[1] + 1, x), ranges, st.sampled_from([0, 255])
        ),
    )
