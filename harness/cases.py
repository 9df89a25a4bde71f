"""A call of an op, described by the rows that it takes."""

from collections.abc import Sequence
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from torchpqc import ops, reference, to_bytes
from torchpqc._runtime.shapes import as_tuple


class Row(NamedTuple):
    dtype: torch.dtype
    shape: tuple[int, ...]

    def random(self, batch: Sequence[int], seed: int) -> Tensor:
        generator = torch.Generator().manual_seed(seed)
        low, high = torch.iinfo(self.dtype).min, torch.iinfo(self.dtype).max
        shape = (*batch, *self.shape)
        return torch.randint(low, high + 1, shape, generator=generator, dtype=self.dtype)

    def accepts(self, row: Any) -> bool:
        return True


class Permutation(Row):
    """A permutation as two-byte indices. An op that takes one promises nothing for other rows."""

    def random(self, batch: Sequence[int], seed: int) -> Tensor:
        generator = torch.Generator().manual_seed(seed)
        keys = torch.rand(*batch, self.shape[0] // 2, generator=generator)
        return keys.argsort().to(torch.int16).view(torch.uint8)

    def accepts(self, row: Any) -> bool:
        return len(np.unique(np.frombuffer(row, "<u2") % (len(row) // 2))) == len(row) // 2


class Nonce(Row):
    """A nonce, which an op refuses to broadcast under a shared key."""


class Length(Row):
    """The length of a text of about 100 bytes. Some lengths are negative or too large."""

    def random(self, batch: Sequence[int], seed: int) -> Tensor:
        return torch.randint(-5, 110, (*batch,), generator=torch.Generator().manual_seed(seed))


class Verdicts(Row):
    def random(self, batch: Sequence[int], seed: int) -> Tensor:
        return (
            torch.rand((*batch, *self.shape), generator=torch.Generator().manual_seed(seed)) < 0.8
        )


NONCE, LENGTH = Nonce(torch.uint8, (12,)), Length(torch.int64, ())
VERDICTS = Verdicts(torch.bool, (2,))


def u8(*shape: int) -> Row:
    return Row(torch.uint8, shape)


def i16(*shape: int) -> Row:
    return Row(torch.int16, shape)


def i8(*shape: int) -> Row:
    return Row(torch.int8, shape)


def i32(*shape: int) -> Row:
    return Row(torch.int32, shape)


def plain(value: Any) -> Any:
    """A result of an op or of its reference as nested lists, for exact comparison."""
    if isinstance(value, Tensor | np.ndarray):
        return value.tolist()
    return [plain(item) for item in value] if isinstance(value, bytes | list | tuple) else value


def _named(package: ModuleType, op: str) -> Any:
    return getattr(package.fused if op in package.fused.__all__ else package, op)


class Case:
    def __init__(self, op: str, *args: Any, **kwargs: Any) -> None:
        self.op, self.kwargs = op, kwargs
        self.rows = [arg for arg in args if isinstance(arg, Row)]
        self.params = args[len(self.rows) :]

    def __repr__(self) -> str:
        return f"{self.op}{[row.shape for row in self.rows]}{self.params}{self.kwargs}"

    def inputs(
        self, batch: Sequence[int], device: torch.device | str = "cpu", seed: int = 0
    ) -> list[Tensor]:
        inputs = [row.random(batch, seed + i) for i, row in enumerate(self.rows)]
        if self.op.endswith("_open"):  # Random rows would all be forgeries.
            key, nonce, sealed, *rest = inputs
            inputs[2] = getattr(ops, self.op.replace("_open", "_seal"))(
                key, nonce, sealed[..., 16:], *rest
            )
        if self.op.endswith("_reencrypt"):  # Random rows would all be rejected.
            encrypt = _named(ops, self.op.replace("_reencrypt", "_encrypt"))
            with ops.use_method("native"):  # The caller's method may need a GPU.
                valid = encrypt(*inputs[3:], *self.params, **self.kwargs)
            inputs[0] = torch.where(inputs[0][..., :1] < 128, valid, inputs[0])
        return [tensor.to(device) for tensor in inputs]

    @property
    def function(self) -> Any:
        return _named(ops, self.op)

    def __call__(self, *inputs: Tensor, **kwargs: Any) -> Any:
        return self.function(*inputs, *self.params, **self.kwargs, **kwargs)

    def results(self, *inputs: Tensor, **kwargs: Any) -> tuple[Tensor, ...]:
        return as_tuple(self(*inputs, **kwargs))

    def expected(self, inputs: Sequence[Tensor]) -> Any:
        """The reference's `plain` results for one row of each input, if the op promises any."""
        rows = [to_bytes(r) if r.dtype == torch.uint8 else r.cpu().numpy() for r in inputs]
        if not all(kind.accepts(row) for kind, row in zip(self.rows, rows, strict=True)):
            return None
        return plain(as_tuple(_named(reference, self.op)(*rows, *self.params, **self.kwargs)))
