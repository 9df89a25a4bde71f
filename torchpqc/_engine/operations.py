"""Each KEM operation as one torch op, whose body is the scheme's composition.

A compiler therefore cannot turn a mask into a branch or drop a wipe, and the batch stays dynamic.
"""

import functools
from collections import OrderedDict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from .._runtime import settings as _settings
from .._runtime.library import define
from .._runtime.shapes import Shape, broadcast, mapped_first, unexpanded
from ..families import SCHEMES
from ..families.scheme import Scheme
from . import chunks, plans, randomness, validation
from .jobs import Job, allocate

_SEEDS = ("keygen_seed", "encapsulation_seed", "coins")
_CHECKABLE = ("public_key", "secret_key", "ciphertext")

# By all that `parse` looks at, for arguments that have passed it.
_jobs: OrderedDict[Hashable, Job] = OrderedDict()


@dataclass(frozen=True)
class Operation:
    """The op takes (token if it draws, *inputs, scheme, batch if it draws)."""

    name: str
    algorithm: str  # The method of Scheme.
    inputs: tuple[str, ...]  # Fields of a scheme, with the key first if there is one.
    outputs: tuple[str, ...]
    drawn: str | None = None  # The seed that the op draws for itself.
    checked: bool = False
    waits: bool = False  # For the device, other than for a check.

    def register(self) -> Any:
        tensors = [f"Tensor {validation.argument_name(field)}" for field in self.inputs]
        arguments = [*tensors, "str scheme"]
        tags: tuple[torch.Tag, ...] = (
            (torch.Tag.cudagraph_unsafe,) if self.checked or self.waits else ()
        )
        if self.drawn:
            arguments, tags = ["Tensor(a!) token", *arguments, "SymInt[] batch"], randomness.DRAWS
        results = "(Tensor, Tensor)" if len(self.outputs) == 2 else "Tensor"
        schema = f"{self.name}({', '.join(arguments)}) -> {results}"
        return define(schema, self.run, self.fake, self.mapped, tags)

    def parse(self, args: Sequence[Any]) -> tuple[Scheme, Sequence[Tensor], Shape, torch.device]:
        """Checks all that can be checked without reading a value."""
        uniform: Sequence[Any] = args[1:] if self.drawn else (*args, ())
        *tensors, name, batch = uniform
        if name not in SCHEMES:
            raise ValueError(f"scheme: expected one of torchpqc.schemes(), got {name!r}")
        scheme, batch = SCHEMES[name], tuple(validation.batch_shape(batch) if batch else ())
        device = (tensors or args)[0].device
        for field, tensor in zip(self.inputs, tensors, strict=True):
            name = validation.argument_name(field)
            validation.require_bytes(name, tensor)
            validation.require_size(scheme, field, tensor)
            if tensor.device != device:
                raise ValueError(
                    f"{name}: expected a tensor on {device}, like {self.inputs[0]}, "
                    f"got one on {tensor.device}. Move one of them with .to()"
                )
            own = tuple(tensor.shape)[:-1]
            if (joint := broadcast(batch, own)) is None:
                other = "batch" if self.drawn else "the arguments before it"
                raise ValueError(
                    f"{name}: expected a batch shape that broadcasts with {list(batch)}, from "
                    f"{other}, got {list(own)}. For many rows under each key, use key[:, None]"
                )
            batch = joint
            if field in _SEEDS and scheme.size(field):  # They come last, so the batch is complete.
                validation.require_own_rows(name, tensor, batch)
        return scheme, tensors, batch, device

    def fake(self, *args: Any) -> Any:
        scheme, _, batch, device = self.parse(args)
        return _returned(allocate([(*batch, scheme.size(field)) for field in self.outputs], device))

    def run(self, *args: Any) -> Any:
        tensors = args[1:-2] if self.drawn else args[:-1]
        others = (args[0].device, args[-2], *args[-1]) if self.drawn else args[-1:]
        key = self.name, others, *[(t.shape, t.stride(), t.dtype, t.device) for t in tensors]
        if (job := _jobs.get(key)) is None:
            job = _jobs[key] = self.job(args)
            if len(_jobs) > plans.MAX_KEPT:
                _jobs.popitem(last=False)
        return _returned(job.run(tensors))

    def job(self, args: Sequence[Any]) -> Job:
        scheme, tensors, batch, device = self.parse(args)
        inputs = dict(zip(self.inputs, tensors, strict=True))
        return Job(
            scheme, self.algorithm, inputs, self.outputs, batch, device, self.drawn, self.checked
        )

    def mapped(self, info: Any, dims: Sequence[Any], *args: Any) -> tuple[Any, int]:
        """The vmap rule: the mapped dimension is one more of the batch."""
        op, count = getattr(torch.ops.torchpqc, self.name), len(self.inputs)
        if not self.drawn:
            tensors, _ = mapped_first(args[:count], dims[:count], [1] * count)
            return op(*tensors, args[-1]), 0
        token, *tensors, scheme, batch = args
        tensors, rank = mapped_first(tensors, dims[1 : 1 + count], [1] * count, len(batch))
        return op(token, *tensors, scheme, [info.batch_size, *[1] * (rank - len(batch)), *batch]), 0


class InputCheck(Operation):
    """Gives a bool for each row of its one input."""

    def fake(self, *args: Any) -> Tensor:
        _, _, batch, device = self.parse(args)
        return torch.empty(batch, dtype=torch.bool, device=device)

    def run(self, *args: Any) -> Tensor:
        scheme, (tensor,), batch, device = self.parse(args)
        if self.inputs[0] not in scheme.checks:
            return torch.ones(batch, dtype=torch.bool, device=device)
        check, rows = scheme.checks[self.inputs[0]].step, unexpanded(tensor)
        (ok,) = allocate([rows.shape[:-1]], device, torch.bool)
        label = self.name, scheme, rows.shape, rows.stride(), device, chunks.scratch_budget(device)
        composition = functools.partial(chunks.run_check, check, rows, ok)
        plans.run(label, _settings.in_force(), composition, [ok, rows])
        return ok.expand(batch).contiguous()


def _returned(outputs: list[Tensor]) -> Any:
    return outputs[0] if len(outputs) == 1 else tuple(outputs)


def _operations() -> list[Operation]:
    keys, encapsulation = ("public_key", "secret_key"), ("shared_secret", "ciphertext")
    seeded, sealed = ("public_key", "encapsulation_seed"), ("public_key", "message", "coins")
    checkable = [
        Operation("encapsulate", "encapsulate", seeded[:1], encapsulation, drawn=seeded[1]),
        Operation("encapsulate_from_seed", "encapsulate", seeded, encapsulation),
        Operation("decapsulate", "decapsulate", ("secret_key", "ciphertext"), ("shared_secret",)),
    ]
    return [
        Operation("keygen", "keygen", (), keys, drawn="keygen_seed"),
        Operation("keygen_from_seed", "keygen", ("keygen_seed",), keys),
        Operation("keygen_from_seed_waiting", "keygen", ("keygen_seed",), keys, waits=True),
        *(replace(operation, checked=True) for operation in checkable),
        *(replace(operation, name=f"{operation.name}_unchecked") for operation in checkable),
        Operation("hazmat_encrypt", "encrypt", sealed, ("inner_ciphertext",)),
        Operation("hazmat_decrypt", "decrypt", ("secret_key", "inner_ciphertext"), ("message",)),
        *(InputCheck(f"check_{field}", "check", (field,), ()) for field in _CHECKABLE),
    ]


OPERATIONS = {operation.name: operation.register() for operation in _operations()}
CHECKED = {operation.name for operation in _operations() if operation.checked}
