"""One call of an op: checks its operands, allocates its results and runs the chosen method."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor

from .memory import Footprint
from .methods import choose
from .native import CONSTANTS
from .secrets import Cleanup
from .shapes import Shape, broadcast, cut, pieces, shape_of, unexpanded
from .workspace import EAGER, workspace_of

SHAPES_ONLY = "shapes only"  # The method of a fake kernel.
MAX_ROW_BYTES: int = CONSTANTS["max_row_bytes"]
MAX_ROWS: int = CONSTANTS["max_rows"]
_MAX_PARTS: int = CONSTANTS["max_parts"]
_MAX_WORK_BYTES = {"cuda": 1 << 30, "cpu": 64 << 20}

# Does an op's work on (outputs, inputs) and returns 0. Or it does nothing, and returns a bit for
# each operand, outputs first, that it can use only through a copy.
Attempt = Callable[[list[Tensor], list[Tensor]], int]


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


class Call:
    """Takes the inputs first, in the kernel's order, then the outputs."""

    def __init__(self, op: str, method: str | None, first: Tensor) -> None:
        self.op, self.device = op, first.device
        self.workspace = workspace = workspace_of(first)
        if method is not SHAPES_ONLY:
            method = choose(
                op, method, self.device, workspace.forced_method(), workspace.settings()
            )
        self.method, self.is_fake = method, method is SHAPES_ONLY
        self.batch: Shape = ()
        self.inputs: list[Tensor] = []
        self.outputs: list[Tensor] = []
        self.row_ranks: list[int] = []  # Of the inputs.
        self.work_bytes = 0  # For each row, of a wiped work area that follows the outputs.

    def integer(self, name: str, value: int, low: int, high: int) -> int:
        if not low <= value <= high:
            raise ValueError(f"{self.op}: {name}: expected {low} to {high}, got {value}")
        return value

    def multiple(self, name: str, size: int, step: int) -> int:
        """How many times `step` goes into the bytes of a row."""
        if size % step:
            raise ValueError(
                f"{self.op}: {name}: expected a multiple of {step} bytes a row, got {size}"
            )
        return size // step

    def method_among(self, methods: Sequence[str]) -> str:
        """This call's method if the kernel offers it, and else the kernel's own choice."""
        return self.method if self.method in methods else "native"

    def few_states(self) -> int:
        """The setting from which a kernel picks the threads that each Keccak state gets."""
        return min(self.workspace.settings().few_states, MAX_ROWS)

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
        self.inputs.append(tensor)
        self.row_ranks.append(len(row))
        return free

    def table(self, kernel: str, dtype: torch.dtype, size: int, **params: int) -> None:
        """Has a kernel fill one public row, and takes that as an operand that all rows share."""
        if not self.is_fake:
            row = self.workspace.table(kernel, size, dtype, self.device, params, self.method)
            self.input(kernel, row, dtype, size)

    def output(
        self, out: Tensor | None, dtype: torch.dtype, *row: int, public: bool = False
    ) -> Tensor:
        """The caller's `out`, or a new tensor, which a composition wipes unless it is public."""
        if self.workspace is not EAGER:
            self._require_aligned_batches()
        shape = self.batch + row
        if not self.is_fake and math.prod(self.batch) > MAX_ROWS:
            raise ValueError(f"{self.op}: expected at most 2^31 - 1 rows, got {list(self.batch)}")
        if out is not None:
            self._check_kind("out", out, dtype)
            if out.shape != shape:
                raise ValueError(
                    f"{self.op}: out: expected shape {list(shape)}, got {list(out.shape)}"
                )
        else:
            out = self.workspace.empty(shape, dtype, self.device, public)
        self.outputs.append(out)
        return out

    def _require_aligned_batches(self) -> None:
        """Broadcasting starts from the right, so a trace's batch could meet a row's dimensions."""
        for tensor, row_rank in zip(self.inputs, self.row_ranks, strict=True):
            batch = tensor.shape[: tensor.dim() - row_rank]
            if len(batch) != len(self.batch) and math.prod(batch[:2]) > 1:
                raise ValueError(
                    f"{self.op}: in a composition, expected operands with equally many leading "
                    f"dimensions, got {[list(each.shape) for each in self.inputs]}. Use unsqueeze "
                    "to say where the others belong, or different rows would mix"
                )

    def launch(self, kernel: str, **params: int | str | Sequence[int]) -> None:
        """Runs a kernel of csrc/, whose binding takes these parameters by name."""
        launch, method = self.workspace.launch, self.method
        self.perform(lambda outputs, inputs: launch(kernel, outputs, inputs, params, method))

    def run(self, function: Callable[..., None], **params: int | Sequence[int]) -> None:
        """Runs function(*outputs, *inputs, **params), with contiguous outputs of its own."""
        self.perform(functools.partial(self.workspace.run, functools.partial(function, **params)))

    def perform(self, attempt: Attempt) -> None:
        """Operands that the attempt cannot use in place pass through wiped copies."""
        if self.is_fake:
            return
        if not self.work_bytes:
            return self._perform(attempt, self.outputs, self.inputs)
        for batch, outputs, inputs in self._pieces():
            with Cleanup() as cleanup:
                shape = (*batch, self.work_bytes)
                work = self.workspace.temporary(cleanup, shape, torch.uint8, self.device)
                self._perform(attempt, [*outputs, work], inputs)

    def _pieces(self) -> Iterator[tuple[Shape, list[Tensor], list[Tensor]]]:
        """Cuts the operands so that the work area stays small. A plan does that for its own."""
        limit = _MAX_WORK_BYTES[self.device.type] // self.work_bytes
        if self.workspace is not EAGER or math.prod(self.batch) <= limit or self._may_alias():
            yield self.batch, self.outputs, self.inputs
            return
        ranks = [out.dim() - len(self.batch) for out in self.outputs]
        for index in pieces(self.batch, limit):
            outputs = cut(self.outputs, self.batch, index, ranks)
            yield shape_of(index), outputs, cut(self.inputs, self.batch, index, self.row_ranks)

    def _may_alias(self) -> bool:
        """If so, one piece could overwrite what the next reads."""
        pairs = itertools.product(self.outputs, self.inputs)
        return any(Footprint.of(out).overlaps(Footprint.of(operand)) for out, operand in pairs)

    def _perform(self, attempt: Attempt, outputs: list[Tensor], inputs: list[Tensor]) -> None:
        if not (unusable := attempt(outputs, inputs)):
            return
        with Cleanup() as cleanup:

            def like(tensor: Tensor) -> Tensor:
                shape = tuple(tensor.shape)
                return self.workspace.temporary(cleanup, shape, tensor.dtype, self.device)

            targets = [like(out) if unusable >> i & 1 else out for i, out in enumerate(outputs)]
            sources = list(inputs)
            for i, rank in enumerate(self.row_ranks):
                if unusable >> (len(outputs) + i) & 1:
                    original = unexpanded(sources[i], rank)
                    sources[i] = like(original)
                    self.workspace.copy(sources[i], original)
            if attempt(targets, sources):
                raise RuntimeError(f"{self.op}: torch's allocator returned unaligned memory")
            for out, target in zip(outputs, targets, strict=True):
                if target is not out:
                    self.workspace.copy(out, target)

    def _check_kind(self, name: str, tensor: Tensor, dtype: torch.dtype) -> None:
        if workspace_of(tensor) is not self.workspace:
            raise TypeError(
                f"{self.op}: got a tensor from outside a composition beside one from inside. A "
                "composition can use only its arguments, results of ops, its scratch and constants"
            )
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
