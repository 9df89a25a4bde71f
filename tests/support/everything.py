"""Calls that between them reach every kernel, for the checks that must leave none out."""

import re

import torch

import torchpqc
from native_build import CSRC
from torchpqc import ops
from torchpqc._runtime import native
from torchpqc._runtime.methods import EXTRA_METHODS

from .cases import CASES
from .layouts import offset


def kernel_functions():
    """The name of every __global__ function."""
    text = "".join(path.read_text() for path in CSRC.glob("*/*.cu*"))
    return set(re.findall(r"__global__ void\s+(?:__launch_bounds__\(.*?\)\s+)?(\w+)\(", text))


def composing_methods(op):
    """Those by which an op only calls others. "thread" and "warp" always pick a kernel."""
    methods = set(EXTRA_METHODS[op])
    return methods - {"thread", "warp"} if "composed" in methods else set()


def run_every_kernel(methods=(), cases=CASES, device="cpu", rows=2):
    """Each case by each of these methods that picks a kernel of its own, aligned and not."""
    for case in cases:
        own = set(EXTRA_METHODS[case.op]) - composing_methods(case.op)
        for method in [method for method in methods if method in own] or ["native"]:
            with ops.use_method(method):
                case(*case.inputs((rows,), device))
                if case is next(each for each in cases if each.op == case.op):
                    case(*map(offset, case.inputs((rows,), device)))
    for size in (48, 50):
        rows = torchpqc.fill_random_(torch.empty(size, dtype=torch.uint8, device=device))
        native.launch("constant", [rows], params={"bytes": range(size)})
        native.launch("wipe", [rows])
    limbs, out = torch.ones(2, 10, dtype=torch.int32, device=device), rows.new_empty(2, 32)
    for method in ("thread", "warp"):
        native.launch(
            "x25519_field_step", [out], [limbs] * 2, {"operation": "chain", "method": method}
        )
