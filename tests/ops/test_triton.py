"""What is particular to the Triton methods. The tests of each op check their results."""

import json
import os
import subprocess
import sys
from unittest import mock

import pytest
import torch

import torchpqc
from native_build import ROOT
from torchpqc import ops
from torchpqc._engine import plans

from ..support.schemes import exchange

triton = pytest.importorskip("triton")
tl = triton.language
Q = 3329

# The interpreter accepts code that the compiler does not, so this compiles for a GPU as well.
COMPILE_ONLY = """
import collections, json, sys
from unittest import mock
import triton
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia.compiler import get_ptxas
from torchpqc import ops
from torchpqc._runtime import methods as _methods
from tests.support.cases import BY_OP

driver = mock.Mock()
driver.get_current_device.return_value = 0
triton.runtime.driver.set_active(driver)
run, found = triton.JITFunction.run, collections.defaultdict(str)

def compile_only(*args, **kwargs):
    found[name] += run(*args, **kwargs | {"warmup": True}).asm["ptx"]

triton.JITFunction.run = compile_only
_methods._runs_on = lambda method, device: True
driver.get_current_target.return_value = GPUTarget("cuda", arch := int(sys.argv[1]), 32)
for name in sys.argv[2:] or BY_OP:
    case = BY_OP[name][0]
    if "triton" in ops.methods("cpu", name) and not name.startswith("saber"):
        first, *others = case.inputs((3, 1))  # The others broadcast along a dimension of their own.
        case(first, *(each.transpose(0, 1) for each in others), method="triton")
name, case = "one matrix", BY_OP["syndrome"][0]
matrices, vectors = case.inputs((20,))
case(matrices[0], vectors, method="triton")
json.dump([found, get_ptxas(arch).version], sys.stdout)
"""


def compiled(folder, arch, *names):
    """The PTX of each op, and the assembler's version."""
    env = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(folder)}
    command = [sys.executable, "-c", COMPILE_ONLY, str(arch), *names]
    run = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")
    return json.loads(run.stdout)


def test_the_kernels_compile_to_vector_loads_and_tensor_core_products(tmp_path):
    ptx, _ = compiled(tmp_path, 80)
    assert ptx.keys() >= {"sha3_256", "sample_uniform", "kpke_encrypt", "gf2_mul", "syndrome"}
    for op in ("ntt", "intt", "ntt_mul", "ntt_dot", "ntt_mod", "polymul_mod", "tmvp", "gf2_mul"):
        assert "ld.global.v" in ptx[op], op
    assert [op for op in sorted(ptx) if "mma.sync" in ptx[op]] == [
        "matmul_mod",
        "one matrix",
        "tmvp",
    ]


def test_clmad_multiplies_exactly_where_the_assembler_has_it(tmp_path):
    ptx, version = compiled(tmp_path, 90, "gf2_mul")
    assert ("clmad.hi" in ptx["gf2_mul"]) == (tuple(map(int, version.split("."))) >= (13, 3))


@pytest.mark.parametrize("operation", ["keygen", "encapsulate", "decapsulate"])
def test_ml_kem_leaves_only_randomness_copies_and_comparisons_to_native_kernels(operation, device):
    if "triton" not in ops.methods(device):
        pytest.skip("Triton does not run here")
    kem = torchpqc.kem("ML-KEM-768")
    x = exchange(kem, 2, device=device)
    arguments = {
        "keygen": {"device": device},
        "encapsulate": {"public_key": x.public_key},
        "decapsulate": {"secret_key": x.secret_key, "ciphertext": x.ciphertext},
    }
    with (
        mock.patch.object(plans, "get", plans.build),
        mock.patch.object(plans, "Plan", side_effect=InterruptedError) as plan,
        ops.use_method("triton"),
        pytest.raises(InterruptedError),
    ):
        getattr(kem, operation)(**arguments[operation])
    works = [launch.work for launch in plan.call_args.args[0].launches]
    assert sum(map(callable, works)) >= 5
    native = {work for work in works if isinstance(work, str)}
    assert native <= {"random_rows", "concat", "equal", "select_if_equal"}


@pytest.mark.cuda
def test_prf_may_have_more_streams_than_an_int32_counts():
    seed = torch.zeros(32, dtype=torch.uint8, device="cuda")
    streams = ops.prf(seed.expand(2**23 + 1, 32), count=256, length=1, method="triton")
    assert streams[-2:].equal(ops.prf(seed.expand(2, 32), count=256, length=1))


@triton.jit
def apply(out, x, FUNCTION: tl.constexpr, BITS: tl.constexpr):
    at = tl.program_id(0) * 4096 + tl.arange(0, 4096)
    if BITS:
        tl.store(out + at, FUNCTION(tl.load(x + at), BITS))
    else:
        tl.store(out + at, FUNCTION(tl.load(x + at)))


@pytest.mark.filterwarnings("ignore:TRITON_DEFAULT_FP_FUSION")
def test_reductions_keep_their_stated_bounds():
    from torchpqc.triton_kernels import encode, ntt

    def applied(function, x, bits=0):
        padded = (
            x.repeat(2 + 4096 // len(x)).int().to("cuda" if torch.cuda.is_available() else "cpu")
        )
        apply[(triton.cdiv(len(x), 4096),)](out := torch.empty_like(padded), padded, function, bits)
        return out[: len(x)].cpu()

    x = torch.arange(-75_000, 75_001)
    assert applied(ntt.reduce, x).tolist() == (x % Q).tolist()
    # Within a run of 4,096 inputs the quotient is the same, so the ends of each are the extremes.
    starts = torch.arange(-(2**28), 2**28, 4096)
    narrowed = applied(ntt.narrow, x := torch.cat([starts, starts + 4095]))
    assert -Q < narrowed.min() <= narrowed.max() < 3 * Q
    assert not ((narrowed - x) % Q).any()
    for bits in (1, 4, 5, 10, 11):
        exact = [(2 * (value << bits) + Q) // (2 * Q) % 2**bits for value in range(Q)]
        assert applied(encode.compress, torch.arange(Q), bits).tolist() == exact
