"""Turns a Python function into a torch.library op with a fake kernel and a vmap rule."""

import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch._compile import _disable_dynamo

from .call import SHAPES_ONLY, require_like, require_parts
from .memory import shares_memory
from .methods import EXTRA_METHODS
from .secrets import is_wiping
from .shapes import mapped_first

P = ParamSpec("P")
R = TypeVar("R")
Function = Callable[..., Any]

_library = torch.library.Library("torchpqc", "FRAGMENT")
_KINDS: dict[str, tuple[tuple[type, ...], str]] = {
    "Tensor": ((Tensor,), "a tensor"),
    "int": ((int, torch.SymInt, np.integer), "an int"),
    "Optional[int]": ((int, torch.SymInt, np.integer, type(None)), "an int or None"),
    "bool": ((bool,), "a bool"),
    "List[int]": ((list, tuple), "a list of ints"),
    "str": ((str,), "a str"),
    "Optional[str]": ((str, type(None)), "a str or None"),
}


def define(
    schema: str, body: Function, fake: Function, vmap: Function, tags: Sequence[torch.Tag] = ()
) -> Any:
    """Registers an op whose body runs as written on the CPU and the GPU, and returns it."""
    name = schema.partition("(")[0]
    untraced = _disable_dynamo(functools.partial(body))  # A bound method takes no attribute.

    def kernel(*args: Any, **kwargs: Any) -> Any:
        # Under a frame that it has skipped, Dynamo would go on to compile the body. Importing it
        # takes a second, and where nobody has, there is nothing to stop.
        return (untraced if "torch._dynamo" in sys.modules else body)(*args, **kwargs)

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
        count = len(registered._schema.returns)

        @functools.wraps(function)
        def public(*args: Any, **kwargs: Any) -> Any:
            if not torch.compiler.is_dynamo_compiling() and is_wiping():
                return body(*args, **kwargs)  # Inside a KEM, and so below the dispatcher already.
            out = kwargs.pop("out", None)
            args, kwargs = check(args, kwargs)
            if out is None:
                return registered(*([list(args)] if variadic else args), **kwargs)
            outs = _outputs(name, out, count)
            if not _is_traced() and all(map(_is_plain, (*args, *outs))):
                torch.autograd.graph.increment_version(outs)
                return body(*args, **kwargs, out=out)
            results = public(*args, **kwargs)
            for tensor, result in zip(outs, results if count > 1 else (results,), strict=True):
                require_like(name, tensor, result)
                tensor.copy_(result)
            return out

        return public

    return register


def _outputs(op: str, out: Any, count: int) -> Sequence[Tensor]:
    if count > 1 and not (isinstance(out, tuple) and len(out) == count):
        raise TypeError(f"{op}: out: expected a tuple of {count} tensors, got {type(out).__name__}")
    outs: Sequence[Tensor] = out if count > 1 else (out,)
    for tensor in outs:
        _check_kind(op, "out", tensor, _KINDS["Tensor"])
        if shares_memory(tensor):
            raise ValueError(f"{op}: out: its rows overlap, with strides {list(tensor.stride())}")
    return outs


def is_dtensor(value: object) -> bool:
    """Tells without importing torch.distributed.tensor, which is slow to load."""
    return type(value) is not Tensor and isinstance(value, Tensor) and hasattr(value, "device_mesh")


def _is_traced() -> bool:
    """Whether a compiler or a dispatch mode, such as that of fake tensors, must see the op."""
    return torch.compiler.is_compiling() or torch._C._len_torch_dispatch_stack() > 0


def _is_plain(value: object) -> bool:
    """Whether a kernel can have it without the dispatcher's help."""
    if not isinstance(value, Tensor):
        return True
    mapped = torch._C._functorch.is_functorch_wrapped_tensor(value)
    return type(value) is Tensor and not (value.is_meta or mapped)


class _Signature:
    """Finds what the dispatcher would refuse with a RuntimeError about the schema."""

    def __init__(self, op: str, parameters: Sequence[Any], variadic: bool) -> None:
        self.op, self.variadic = op, variadic
        self.kinds = {each.name: _KINDS[str(each.type)] for each in parameters}
        self.positional = [each.name for each in parameters if not each.kwarg_only]
        self.required = [each.name for each in parameters if not each.has_default_value()]

    def check(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """Returns the arguments, with NumPy's integers as Python's."""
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
        return tuple(map(_native_int, args)), {k: _native_int(v) for k, v in kwargs.items()}


def _native_int(value: object) -> object:
    if isinstance(value, list | tuple):
        return list(map(_native_int, value))
    return int(value) if isinstance(value, np.integer) else value


def _check_kind(op: str, name: str, value: object, kind: tuple[tuple[type, ...], str]) -> None:
    if not isinstance(value, kind[0]):
        raise TypeError(f"{op}: {name}: expected {kind[1]}, got {type(value).__name__}")
    if is_dtensor(value):
        raise TypeError(f"{op}: {name}: expected a plain tensor, got a DTensor. Use .to_local()")
    for item in value if isinstance(value, list | tuple) else ():
        _check_kind(op, name, item, (_KINDS["int"][0], kind[1]))
