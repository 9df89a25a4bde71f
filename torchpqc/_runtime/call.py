"""One call of an op: checks its operands, allocates its results and runs the chosen method."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from .._engine import recording as _recording
from . import native
from . import settings as _settings
from .methods import choose, use_method
from .secrets import Wiping, scratch
from .shapes import Shape, broadcast, unexpanded

SHAPES_ONLY = "shapes only"  # The method of a fake kernel.
MAX_ROW_BYTES = 2**28
_MAX_ROWS = 2**31 - 1
_MAX_PARTS = 4


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


class Call:
    """Takes the inputs first, in the kernel's order, then the outputs."""

    __slots__ = ("_inputs", "_outputs", "_ranks", "batch", "device", "method", "op")

    def __init__(self, op: str, method: str | None, first: Tensor) -> None:
        self.op = op
        self.device = device = first.device
        self.method = SHAPES_ONLY if method is SHAPES_ONLY else choose(op, method, device)
        self.batch: Shape = ()
        self._inputs: list[Tensor] = []
        self._outputs: list[Tensor] = []
        self._ranks: list[int] = []

    def integer(self, name: str, value: int, least: int, most: int) -> int:
        if not least <= value <= most:
            raise ValueError(f"{self.op}: {name}: expected {least} to {most}, got {value}")
        return value

    def multiple(self, name: str, size: int, step: int) -> int:
        """How many times `step` goes into the bytes of a row."""
        if size % step:
            raise ValueError(
                f"{self.op}: {name}: expected a multiple of {step} bytes a row, got {size}"
            )
        return size // step

    def choice(self, methods: Sequence[str], default: int) -> int:
        """The place of this call's method among those that one kernel offers."""
        return methods.index(self.method) if self.method in methods else default

    def input(self, name: str, tensor: Tensor, dtype: torch.dtype, *row: int | None) -> int:
        """Takes an operand whose shape ends in `row`, and returns the size of its last None."""
        self._check_kind(name, tensor, dtype)
        shape, free = tuple(tensor.shape), 0
        rank = len(shape) - len(row)
        for dim, expected in enumerate(row, rank):
            if rank < 0 or (expected is not None and shape[dim] != expected):
                wanted = ", ".join("n" if size is None else str(size) for size in row)
                raise ValueError(
                    f"{self.op}: {name}: expected shape [..., {wanted}], got {list(shape)}"
                )
            if expected is None:
                free = shape[dim]
        batch = broadcast(self.batch, shape[:rank])
        if batch is None:
            raise ValueError(
                f"{self.op}: {name}: expected a batch that broadcasts with {list(self.batch)}, "
                f"got {list(shape[:rank])}"
            )
        self.batch = batch
        self._inputs.append(tensor)
        self._ranks.append(len(row))
        return free

    def output(
        self, out: Tensor | None, dtype: torch.dtype, *row: int, public: bool = False
    ) -> Tensor:
        """The caller's `out`, or a new tensor, which a KEM wipes unless it is public."""
        shape = self.batch + row
        if self.method is not SHAPES_ONLY and math.prod(self.batch) > _MAX_ROWS:
            raise ValueError(f"{self.op}: expected at most 2^31 - 1 rows, got {list(self.batch)}")
        if out is not None:
            self._check_kind("out", out, dtype)
            if out.shape != shape:
                raise ValueError(
                    f"{self.op}: out: expected shape {list(shape)}, got {list(out.shape)}"
                )
        else:
            out = scratch(shape, dtype, self.device, public)
        self._outputs.append(out)
        return out

    def is_small(self, states_per_row: float) -> bool:
        """Whether its Keccak states are too few to fill a GPU with a thread each."""
        if self.method is SHAPES_ONLY:  # An answer would bound a dynamic batch.
            return False
        return math.prod(self.batch) * states_per_row < _settings.in_force().few_states

    def launch(self, kernel: str, *params: int) -> None:
        """Runs a native kernel. Operands that it cannot use in place pass through wiped copies."""
        if self.method is SHAPES_ONLY:
            return
        unusable = native.launch(kernel, self._outputs, self._inputs, params, self.method)
        if not unusable:
            return
        _recording.abandon()
        with Wiping():
            outputs = [
                self._like(out) if unusable >> bit & 1 else out
                for bit, out in enumerate(self._outputs)
            ]
            inputs = list(self._inputs)
            for i, rank in enumerate(self._ranks):
                if unusable >> (len(outputs) + i) & 1:
                    original = unexpanded(inputs[i], rank)
                    inputs[i] = self._like(original).copy_(original)
            if native.launch(kernel, outputs, inputs, params, self.method):
                raise RuntimeError(f"{self.op}: torch's allocator returned unaligned memory")
            for out, staged in zip(self._outputs, outputs, strict=True):
                if staged is not out:
                    out.copy_(staged)

    def run(self, function: Callable[..., None], *params: int) -> None:
        """Runs function(output, *inputs, *params), with a contiguous output of its own."""
        _recording.abandon()
        (out,) = self._outputs
        storage = out.untyped_storage().data_ptr()
        shared = any(tensor.untyped_storage().data_ptr() == storage for tensor in self._inputs)
        if out.is_contiguous() and not shared:
            return function(out, *self._inputs, *params)
        with Wiping():
            function(staged := self._like(out), *self._inputs, *params)
            out.copy_(staged)

    def compose(self, function: Callable[..., None], *params: object) -> None:
        """Runs function(*params, *inputs, *outputs), made of other ops, with this call's method."""
        with use_method(self.method), Wiping():
            function(*params, *self._inputs, *self._outputs)

    def _like(self, tensor: Tensor) -> Tensor:
        return scratch(tuple(tensor.shape), tensor.dtype, self.device)

    def _check_kind(self, name: str, tensor: Tensor, dtype: torch.dtype) -> None:
        if tensor.dtype != dtype:
            raise TypeError(
                f"{self.op}: {name}: expected dtype {dtype_name(dtype)}, "
                f"got {dtype_name(tensor.dtype)}"
            )
        if tensor.device != self.device:
            raise ValueError(
                f"{self.op}: {name}: expected a tensor on {self.device}, like the first operand, "
                f"got one on {tensor.device}"
            )


def require_parts(op: str, parts: Sequence[Tensor]) -> None:
    if not 1 <= len(parts) <= _MAX_PARTS:
        raise ValueError(f"{op}: parts: expected 1 to {_MAX_PARTS} tensors, got {len(parts)}")


def take_parts(op: str, method: str | None, parts: Sequence[Tensor]) -> tuple[Call, int]:
    """A call whose inputs are the parts of a string of bytes, and that string's length."""
    require_parts(op, parts)
    call, length = Call(op, method, parts[0]), 0
    for i, part in enumerate(parts):
        length += call.input(f"parts[{i}]", part, torch.uint8, None)
    return call, length


def require_like(op: str, out: Tensor, result: Tensor) -> None:
    """Checks an `out` that the result will be copied to."""
    call = Call(op, SHAPES_ONLY, result)
    call.output(out, result.dtype, *result.shape)
