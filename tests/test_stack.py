"""CPU kernels leave nothing on the stack that depends on their operands."""

import subprocess
import sys

from native_build import ROOT

SCRIPT = r"""
import ctypes, re
import numpy as np, torch
from torchpqc import _C
from tests.support.cases import BY_OP, Case, u8
torch.set_num_threads(1)

def stack():
    ends = re.search(r"(\w+)-(\w+) .*\[stack", open("/proc/self/maps").read()).groups()
    low, high = (int(end, 16) for end in ends)
    return np.frombuffer(ctypes.string_at(low, high - low), np.uint64)[::-1]

def leaves_a_trace(call, operands, changes):
    # Flips between two sets of values. Addresses and counters may follow the flips, but only what
    # comes from the values follows the set.
    flips, seen = [0, 0, 1, 0, 1, 1, 1, 0, 1], []
    for flip in flips:
        for operand, change in zip(operands, changes):
            operand ^= change * flip
        call(*operands)
        seen.append(stack())
    words = np.stack([each[: len(seen[1])] for each in seen[1:]])
    return ((words == words[np.cumsum(flips[1:]) % 2]).all(0) & (words[0] != words[1])).any()

def leaky(a, b):
    ctypes.CDLL(None).snprintf(None, 0, b"%x" * 1000, *a[0, :1000].tolist())

large = Case("gf2_mul", u8(2209), u8(2209), 17669)
print("control", leaves_a_trace(leaky, *[large.inputs((2,), seed=seed) for seed in (0, 9)]))
for case in [large, *(cases[0] for cases in BY_OP.values())]:
    for method in _C.instruction_sets:
        choices = [case.inputs((2,), seed=seed) for seed in (0, 9)]
        print(case.op, method, leaves_a_trace(lambda *x: case(*x, method=method), *choices))
"""


def test_no_cpu_kernel_leaves_a_trace():
    run = subprocess.run([sys.executable, "-c", SCRIPT], cwd=ROOT, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    traces = [line for line in run.stdout.splitlines() if "False" not in line]
    assert traces == ["control True"], traces
