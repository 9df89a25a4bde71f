"""When a call may skip torch's dispatcher, which costs as much as several launches.

The masks below list what is known to be harmless, and not what is known to trace. A mode or a kind
of tensor that torch adds later therefore gets the registered op.
"""

import functools
import traceback
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor
from torch._compile import _disable_dynamo
from torch.fx import _symbolic_trace


def _all_keys_but(*names: str) -> int:
    keys = (torch._C.DispatchKeySet(getattr(torch._C.DispatchKey, name)) for name in names)
    return ~functools.reduce(lambda bits, key: bits | key.raw_repr(), keys, 0)


_frame_hook = torch._C._dynamo.eval_frame.get_eval_frame_callback
_MODE_KEYS = _all_keys_but("BackendSelect", "ADInplaceOrView")
_UNUSUAL_KEYS = _all_keys_but(
    "CPU", "CUDA", "AutogradCPU", "AutogradCUDA", "AutocastCPU", "AutocastCUDA", "ADInplaceOrView"
)


def is_in_a_mode() -> bool:
    """Whether a dispatch mode, vmap, functionalization or torch.jit.trace is on in this thread."""
    return bool(torch._C._dispatch_tls_local_include_set().raw_repr() & _MODE_KEYS)


def can_skip(values: Iterable[object], *, even_if_watched: bool = False) -> bool:
    """Whether the dispatcher would do nothing for these operands but call our kernel.

    The profiler only watches an op, and so does a function mode such as a default device.
    """
    if torch.compiler.is_compiling() or _symbolic_trace.is_fx_symbolic_tracing():
        return False
    if is_in_a_mode():
        return False
    for value in values:
        if type(value) is not Tensor or torch._C._dispatch_keys(value).raw_repr() & _UNUSUAL_KEYS:
            return False
    watched = torch._C._is_torch_function_mode_enabled() or torch._C._autograd._profiler_enabled()
    return even_if_watched or not watched


def is_traced_blindly() -> bool:
    """Whether this thread is in torch.fx.symbolic_trace, which keeps any real result as a constant.

    Tracers that are built on it, such as make_fx, see each op through a dispatch mode.
    """
    if torch.compiler.is_compiling() or not _symbolic_trace.is_fx_symbolic_tracing():
        return False
    if is_in_a_mode():
        return False
    tracing = _symbolic_trace.Tracer.trace.__code__  # Some torches have one flag for all threads.
    return any(frame.f_code is tracing for frame, _ in traceback.walk_stack(None))


def is_dtensor(value: object) -> bool:
    """Tells without importing torch.distributed.tensor, which is slow to load."""
    return type(value) is not Tensor and isinstance(value, Tensor) and hasattr(value, "device_mesh")


def uncompiled(body: Callable[..., Any]) -> Callable[..., Any]:
    """The same function, which Dynamo leaves alone even under a frame that it has skipped."""
    disabled = _disable_dynamo(functools.partial(body))  # A bound method takes no attribute.

    def call(*args: Any, **kwargs: Any) -> Any:
        # Disabling Dynamo costs microseconds, and the first time a second to import it.
        active = torch.compiler.is_dynamo_compiling() or _frame_hook() is not None
        return (disabled if active else body)(*args, **kwargs)

    return call
