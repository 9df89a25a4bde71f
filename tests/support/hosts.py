"""Builds the test hosts of tests/host, which run kernels with no torch in the process.

| Tool | What it runs |
| --- | --- |
| sanitized | The CUDA sources, under AddressSanitizer and UBSan |
| races | The CUDA sources, under the race detector of races.cpp |
| memcheck | Those and the shipped CPU kernels, under Valgrind, with every operand secret |

`of_plans` is a program of its own, which runs the CPU's tiles and copies under the sanitizers.
"""

import functools
import subprocess

import pytest

import native_build
from native_build import CSRC, CXX, ROOT, Build, Compiler

from .host import Host
from .tools import missing, program

SOURCES = ROOT / "tests" / "host"
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
FLAGS = {
    "sanitized": ["-O1", *SANITIZERS, "-DTORCHPQC_SANITIZED"],
    "races": ["-O1", "-fsanitize=thread"],
    "memcheck": ["-O2", "-DTORCHPQC_MEMCHECK"],
    "plain": ["-O2"],
}
LEFT_OUT = {"secret.cpp", "system_random.cpp"}  # main.cpp has its own.
LEFT_OUT |= {"host_copy.cpp", "layout.cpp", "plan.cpp", "tiles.cpp"}  # Only plans.cpp needs these.


def command(tool):
    """It compiles a CUDA source, or one of tests/host, as host code."""
    options = ["-xc++", "-g1", "-mpclmul", "-mpopcnt", "-Wno-unknown-pragmas", f"-I{SOURCES}"]
    return Compiler(CXX.command, [*FLAGS[tool], *options]).host_command(with_cuda=True)


def link_flags(tool):
    return ["-no-pie", *SANITIZERS] if tool == "sanitized" else ["-no-pie"]


def runner(tool):
    if tool != "memcheck":
        return []
    stop = ["--error-exitcode=1", "--exit-on-first-error=yes", "--partial-loads-ok=no"]
    return [program("valgrind"), "--quiet", *stop]


def bindings():
    return [source for source in native_build.host_sources() if source.name not in LEFT_OUT]


def require(tool):
    if "kAvx2" not in CXX.instruction_sets:
        pytest.skip("the test host's fibers need x86-64")
    runner(tool)
    if tool == "sanitized":
        probe = [*CXX.command, *SANITIZERS, "-xc++", "-", "-o", "/dev/null"]
        if subprocess.run(probe, input=b"int main() {}", capture_output=True).returncode:
            missing("the C++ compiler lacks its sanitizer libraries")


@functools.cache
def all_but_cpu_kernels(tool):
    require(tool)
    build = Build()

    def compiled(sources, tool):
        return [build.compile(s, command(tool), suffix=f".{tool}.o") for s in sorted(sources)]

    found = compiled([*CSRC.glob("*/cuda.cu"), SOURCES / "mirror.cu"], tool)
    own = [SOURCES / "main.cpp", SOURCES / "fibers.cpp"]
    found += (
        compiled([*own, SOURCES / "races.cpp"], "plain") if tool == "races" else compiled(own, tool)
    )
    if tool == "sanitized":
        found += compiled(bindings(), tool)
    else:  # These are the extension's own objects.
        found += [build.compile(source, CXX.host_command(with_cuda=True)) for source in bindings()]
    build.run()
    return found


@functools.cache
def objects(tool):
    kernels = native_build.cpu_kernels(build := Build())
    build.run()
    return all_but_cpu_kernels(tool) + kernels


@functools.cache
def shared(tool):
    """The host of the unchanged sources. It starts again after a fault."""
    build = Build()
    executable = build.link(f"host-{tool}", CXX.command, objects(tool), link_flags(tool))
    build.run()
    return Host(executable, runner(tool))


@functools.cache
def of_plans():
    """The executable of plans.cpp, which has a kernel of its own and no CUDA."""
    require("sanitized")
    names = "call", "host_copy", "layout", "plan", "stack", "tiles", "without_cuda"
    sources = [CSRC / "runtime" / f"{name}.cpp" for name in names]
    sources += [CSRC / "common" / "secret.cpp", SOURCES / "plans.cpp"]
    options = [*FLAGS["sanitized"], "-g1", "-D_GLIBCXX_ASSERTIONS"]
    build, compiler = Build(), Compiler(CXX.command, options).host_command(with_cuda=False)
    parts = [build.compile(source, compiler, suffix=".plans.o") for source in sources]
    executable = build.link(
        "host-plans", CXX.command, parts, ["-pthread", *link_flags("sanitized")]
    )
    build.run()
    return executable
