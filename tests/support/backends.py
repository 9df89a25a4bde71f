"""Every way to run an op here: a device and a method, or the CUDA sources in the emulator."""

import contextlib
from typing import NamedTuple

import pytest
import torch

from torchpqc import ops
from torchpqc._runtime.methods import EXTRA_METHODS

from . import host, hosts
from .everything import composing_methods

NATIVE = ("native", "avx512", "avx2", "portable")


class Backend(NamedTuple):
    device: str
    method: str
    emulated: bool = False

    def __str__(self):
        return f"{'emulated' if self.emulated else self.device}-{self.method}"

    @property
    def interpreted(self):
        return (self.device, self.method) == ("cpu", "triton")

    @property
    def slow(self):
        return self.emulated or self.interpreted

    def differs_for(self, op):
        """Whether the op runs code here that no other back end of the list reaches."""
        first_emulated = self.emulated and self.method == "thread"
        return first_emulated or self.method in (*NATIVE, *EXTRA_METHODS[op])

    def repeats_other_ops(self, op):
        """Whether the op only calls others here, and slowly. Known answers cover that."""
        if self.interpreted and op.startswith("kpke"):  # These have Triton kernels of their own.
            return False
        return self.slow and self.method in composing_methods(op)

    @contextlib.contextmanager
    def active(self):
        with contextlib.ExitStack() as stack:
            if self.emulated:
                stack.enter_context(hosts.shared("sanitized").serving(*host.BOTH_ORDERS))
            stack.enter_context(ops.use_method(self.method))
            yield

    def param(self, *values, label="", marks=()):
        marks = (
            [*marks]
            + [pytest.mark.cuda] * (self.device == "cuda")
            + [pytest.mark.host] * self.emulated
        )
        return pytest.param(self, *values, id=f"{self}-{label}".rstrip("-"), marks=marks)


# On the CPU, "native" is the first instruction set over again.
REAL = [Backend("cpu", method) for method in ops.methods("cpu")[1:]]
if torch.cuda.is_available():
    REAL += [Backend("cuda", method) for method in ops.methods("cuda")]
ALL = [*REAL, *(Backend("cpu", method, emulated=True) for method in host.CUDA_METHODS)]


def on_every_backend(*op_names):
    """Runs a test, with its `backend` active, wherever one of these ops has code of its own."""
    chosen = [
        b.param()
        for b in ALL
        if any(b.differs_for(op) and not b.repeats_other_ops(op) for op in op_names)
    ]
    return pytest.mark.parametrize("backend", chosen, indirect=True)
