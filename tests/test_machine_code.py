"""The kernels use the instructions that their methods are named for."""

import functools
import subprocess

import pytest

import native_build

from .support.tools import missing, nvcc

pytestmark = pytest.mark.host


@pytest.mark.parametrize(
    ("primitive", "function", "instruction"),
    [
        ("tmvp", "tmvpINS0_11TensorCores", "IMMA"),
        ("tmvp", "TwoWayINS0_11TensorCores", "IMMA"),
        ("tmvp", "tmvpINS0_5Cores", "IDP.2A"),
        ("saber", "saber_", "IMMA"),
    ],
)
def test_the_sass_shows(primitive, function, instruction):
    functions = [code for name, code in disassembled(primitive).items() if function in name]
    assert functions
    assert all(instruction in code for code in functions)


@functools.cache
def disassembled(primitive):
    build, compiler = native_build.Build(), nvcc()
    if not (disassembler := compiler.with_name("nvdisasm")).exists():
        missing("nvdisasm is not beside nvcc")
    command = [*native_build.nvcc_command(compiler), "--cubin", "-arch=sm_90"]
    cubin = build.compile(native_build.CSRC / primitive / "cuda.cu", command, ".cubin")
    build.run()
    listing = subprocess.run(
        [disassembler, "-c", cubin], capture_output=True, text=True, check=True
    )
    return dict(part.split(":", 1) for part in listing.stdout.split("\n.text.")[1:])
