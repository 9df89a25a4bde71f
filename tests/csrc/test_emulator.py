"""The emulator finds the faults it is there for, and every kernel goes through it."""

import hashlib
import re

import pytest
import torch

from native_build import CSRC
from torchpqc import _C, to_bytes
from torchpqc._runtime import native

from ..support import host, hosts, planted
from ..support.cases import BY_OP, u8
from ..support.everything import kernel_functions, run_every_kernel
from ..support.host import KernelFaultError

pytestmark = pytest.mark.host


@pytest.fixture
def emulator():
    with hosts.shared("sanitized").serving(*host.BOTH_ORDERS) as serving:
        yield serving


def test_the_cases_reach_every_kernel(emulator):
    emulator.kernels_run.clear()
    run_every_kernel(host.CUDA_METHODS)
    assert emulator.kernels_run == set(_C.kernels)
    declared = sum(path.read_text().count("__global__") for path in CSRC.glob("*/*.cu*"))
    assert len(kernel_functions()) == declared
    assert emulator.functions_run() >= kernel_functions()


@pytest.mark.parametrize(
    ("op", "file", "old", "new", "report"),
    [
        ("concat", "bytes/cuda.cu", "at = lane; at < bytes", "at = lane; at <= bytes", "poison"),
        ("concat", "bytes/cuda.cu", "(16, bytes, addresses...)", "(16, bytes)", "misaligned"),
        (
            "pack",
            "encode/warp.cuh",
            "return;\n      __syncwarp();",
            "return;",
            "order of the threads",
        ),
        (
            "equal",
            "bytes/cuda.cu",
            "  return mask_if_zero(or_lanes",
            "  if (threadIdx.x == 5) return 0;\n  return mask_if_zero(or_lanes",
            "not all threads reach this barrier",
        ),
    ],
    ids=["off by one", "misaligned vector", "removed barrier", "skipped shuffle"],
)
def test_a_planted_fault_is_found(tmp_path, op, file, old, new, report):
    copy = planted.edited(tmp_path, file, old, new)
    with (
        planted.serving("sanitized", copy, re.sub("/.*", "/cuda.cu", file)),
        pytest.raises(KernelFaultError, match=report),
    ):
        run_every_kernel(cases=BY_OP[op])


def mirrored(rows, waiting):
    native.launch("mirror", [out := torch.empty_like(rows)], [rows], {"waiting": waiting})
    return out


def test_a_block_barrier_orders_all_threads(emulator):
    rows = u8(128).random((3,), 0)
    assert torch.equal(mirrored(rows, 128), rows.flip(-1))
    with pytest.raises(KernelFaultError, match="order of the threads"):
        mirrored(rows, 0)
    for waiting in (1, 64, 127):
        with pytest.raises(KernelFaultError, match=r"mirror.cu:\d+: not all threads reach"):
            mirrored(rows, waiting)


@pytest.mark.parametrize("backend", [host.FORWARD, *_C.instruction_sets.values()])
@pytest.mark.parametrize(
    ("length", "pitch", "together"),
    [
        (32, 32, 4),
        (7, 7, 4),
        (33, 33, 2),
        (64, 64, 2),
        (32, 48, 1),
        (65, 65, 1),
        (141, 141, 1),
        (544, 544, 1),
    ],
)
def test_random_rows_are_shake256_of_the_key_and_a_counter(backend, length, pitch, together):
    rows = torch.empty(515, pitch, dtype=torch.uint8)[:, :length]
    with hosts.shared("sanitized").serving(backend):
        native.launch("random_rows", [rows])
    for i, piece in enumerate(rows.split(together)):
        stream = hashlib.shake_256(bytes(range(32)) + i.to_bytes(8, "little"))
        assert b"".join(to_bytes(piece)) == stream.digest(piece.numel())
