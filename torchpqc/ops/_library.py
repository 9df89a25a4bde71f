"""Turns a Python function into a torch.library op with a fake kernel and a vmap rule."""

import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, TypeVar

import torch
from torch import Tensor

from ._call import SHAPES_ONLY, require_parts
from ._methods import EXTRA_METHODS
from ._secrets import is_wiping
from ._shapes import mapped_first

P = ParamSpec("P")
R = TypeVar("R")
Function = Callable[..., Any]

_library = torch.library.Library("torchpqc", "FRAGMENT")
_KINDS: dict[str, tuple[tuple[type, ...], str]] = {
    "Tensor": ((Tensor,), "a tensor"),
    "int": ((int, torch.SymInt), "an int"),
    "Optional[int]": ((int, torch.SymInt, type(None)), "an int or None"),
    "bool": ((bool,), "a bool"),
    "Optional[str]": ((str, type(None)), "a str or None"),
}


def define(
    schema: str, body: Function, fake: Function, vmap: Function, tags: Sequence[torch.Tag] = ()
) -> Any:
    """Registers an op whose body runs as written on the CPU and the GPU, and returns it."""
    name = schema.partition("(")[0]
    untraced = functools.cache(lambda: torch.compiler.disable(body))

    def kernel(*args: Any, **kwargs: Any) -> Any:
        # Under a frame that it has skipped, Dynamo would go on to compile the body. Importing it
        # takes a second, and where nobody has, there is nothing to stop.
        return (untraced() if "torch._dynamo" in sys.modules else body)(*args, **kwargs)

    _library.define(schema, tags=(torch.Tag.pt2_compliant_tag, *tags))
    for backend in ("CPU", "CUDA"):
        _library.impl(name, kernel, backend)
    torch.library.register_fake(f"torchpqc::{name}", fake, lib=_library)
    torch.library.register_vmap(f"torchpqc::{name}", vmap, lib=_library)
    return getattr(torch.ops.torchpqc, name).default


def op(
    signature: str, *, methods: tuple[str, ...] = (), row_ranks: tuple[int, ...] = ()
) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Makes a public op of a function that takes `method` and `out`, and works through a Call.

    `methods` are those besides the native kernels, and `row_ranks` the dimensions in a row of each
    tensor, where any has more than one. A leading Tensor[] stands for *args.
    """

    def register(function: Callable[P, R]) -> Callable[P, R]:
        name = function.__name__
        body: Function = function
        EXTRA_METHODS[name] = methods
        variadic = signature.startswith("(Tensor[]")

        def real(*args: Any, **kwargs: Any) -> Any:
            return body(*(args[0] if variadic else args), **kwargs)

        def fake(*args: Any, **kwargs: Any) -> Any:
            return real(*args, **{**kwargs, "method": SHAPES_ONLY})

        def vmap(_: Any, dims: Any, *args: Any, **kwargs: Any) -> Any:
            tensors = args[0] if variadic else [arg for arg in args if isinstance(arg, Tensor)]
            dims = dims[0] if variadic else dims[: len(tensors)]
            moved, _ = mapped_first(tensors, dims, row_ranks or [1] * len(tensors))
            operands = [moved] if variadic else [*moved, *args[len(moved) :]]
            return registered(*operands, **kwargs), 0

        registered = define(name + signature, real, fake, vmap)
        check = _Signature(name, registered._schema.arguments[variadic:], variadic).check

        @functools.wraps(function)
        def public(*args: Any, **kwargs: Any) -> Any:
            if not torch.compiler.is_dynamo_compiling() and is_wiping():
                return body(*args, **kwargs)  # Inside a KEM, and so below the dispatcher already.
            out = kwargs.pop("out", None)
            check(args, kwargs)
            if out is None:
                return registered(*([list(args)] if variadic else args), **kwargs)
            outs = out if isinstance(out, tuple) else (out,)
            for tensor in outs:
                _check_kind(name, "out", tensor, _KINDS["Tensor"])
            if type(outs[0]) is Tensor and not (torch.compiler.is_compiling() or outs[0].is_meta):
                return body(*args, **kwargs, out=out)
            results = public(*args, **kwargs)
            for tensor, result in zip(outs, results if outs is out else (results,), strict=True):
                tensor.copy_(result)
            return out

        return public

    return register


class _Signature:
    """Finds what the dispatcher would refuse with a RuntimeError about the schema."""

    def __init__(self, op: str, parameters: Sequence[Any], variadic: bool) -> None:
        self.op, self.variadic = op, variadic
        self.kinds = {each.name: _KINDS[str(each.type)] for each in parameters}
        self.positional = [each.name for each in parameters if not each.kwarg_only]
        self.required = [each.name for each in parameters if not each.has_default_value()]

    def check(self, args: Sequence[Any], kwargs: dict[str, Any]) -> None:
        given = dict(zip(self.positional, args, strict=False), **kwargs)
        for name in self.required:
            if name not in given:
                raise TypeError(f"{self.op}: missing the argument {name}=")
        for name, value in given.items():
            if name not in self.kinds:
                raise TypeError(f"{self.op}: unexpected argument {name}=")
            _check_kind(self.op, name, value, self.kinds[name])
        if not self.variadic and len(args) > len(self.positional):
            raise TypeError(f"{self.op}: too many arguments for ({', '.join(self.positional)})")
        if self.variadic:
            require_parts(self.op, args)
            for part in args:
                _check_kind(self.op, "parts", part, _KINDS["Tensor"])


def _check_kind(op: str, name: str, value: object, kind: tuple[tuple[type, ...], str]) -> None:
    if not isinstance(value, kind[0]):
        raise TypeError(f"{op}: {name}: expected {kind[1]}, got {type(value).__name__}")
