"""Each compiler that docs/install.md names gives the right bytes, in constant time."""

import contextlib
import functools

import pytest
import torch

import native_build
from native_build import CSRC, ROOT, Build, Compiler, cuda
from torchpqc import _C, from_bytes, to_bytes

from ..csrc.test_constant_time import CHECKED, machine_divisions
from ..support import hosts
from ..support.cases import CASES
from ..support.everything import run_every_kernel
from ..support.facts import FACTS
from ..support.host import Host
from ..support.nist import encapsulate_officially, nist_digest, nist_seeds
from ..support.schemes import SMALLEST
from ..support.tools import nvcc, program

FOLDER = ROOT / "build" / "portability"
ARM = "aarch64-linux-gnu-g++"
X86 = ["g++-11", "g++-15", "clang++-16", "clang++-21"]
# A second look for leaks, at a level that no build uses. -w lifts the limit on a stack frame, which
# GCC exceeds there in one AVX-512 kernel.
LESS_OPTIMISED = ["c++ -O2 -w", "clang++-16 -O2"]


def each(names):
    params = [pytest.param(name, marks=[pytest.mark.slow] * (name != ARM)) for name in names]
    return pytest.mark.parametrize("name", params)


@functools.cache
def compiler(name):
    command, *overrides = name.split()
    return Compiler([program(command)], overrides)


def build_of(name):
    return Build(FOLDER / name.replace(" ", ""))


@functools.cache
def kernels(name):
    objects = native_build.cpu_kernels(build := build_of(name), compiler(name))
    build.run()
    return objects


def linked(name, executable, objects, flags):
    build = build_of(name)
    path = build.link(executable, compiler(name).command, [*objects, *kernels(name)], flags)
    build.run()
    return path


@functools.cache
def host_code(name):
    """The bindings, whose speed does not matter here."""
    build = build_of(name)
    command = Compiler(compiler(name).command, ["-O0"]).host_command(with_cuda=False)
    objects = [build.compile(source, command) for source in hosts.bindings()]
    own = [f"-I{hosts.SOURCES}", "-DTORCHPQC_CHECK_DEPTH"]
    objects.append(build.compile(hosts.SOURCES / "main.cpp", command + own))
    build.run()
    return objects


def instruction_sets(name):
    return [0] if name == ARM else list(_C.instruction_sets.values())


@contextlib.contextmanager
def serving(name, isa):
    """Runs every kernel in a host that this compiler alone has built, and checks its stack."""
    executable = linked(
        name, "host-plain", host_code(name), ["-static"] if name == ARM else ["-Wl,-z,now"]
    )
    runner = [program("qemu-aarch64")] if name == ARM else []
    with contextlib.closing(Host(executable, runner)) as host, host.serving(isa):
        yield host


@each([ARM, *X86])
@pytest.mark.parametrize("kem", SMALLEST, indirect=True)
def test_every_family_gives_its_known_answer(name, kem):
    records, keygen_seeds, seeds = nist_seeds(kem, 1)
    for isa in instruction_sets(name):
        with serving(name, isa) as host:
            pk, sk = kem.keygen_from_seed(from_bytes(keygen_seeds))
            ss, ct = encapsulate_officially(kem, pk, from_bytes(seeds))
            assert torch.equal(kem.decapsulate(sk, ct), ss)
        assert "sponge" in host.kernels_run
        assert nist_digest(kem, records, *map(to_bytes, (pk, sk, ct, ss))) == FACTS[kem.name].first


@each([ARM, *X86])
def test_every_op_gives_the_bytes_of_the_shipped_kernels(name):
    inputs = [case.inputs((3,), "cpu") for case in CASES]
    expected = [case.results(*tensors) for case, tensors in zip(CASES, inputs, strict=True)]
    for isa in instruction_sets(name):
        with serving(name, isa):
            for case, tensors, results in zip(CASES, inputs, expected, strict=True):
                assert all(map(torch.equal, case.results(*tensors), results)), (case, isa)


@each([*X86, *LESS_OPTIMISED])
@pytest.mark.parametrize("isa", CHECKED.values(), ids=CHECKED)
def test_no_kernel_branches_or_indexes_on_its_operands(name, isa):
    executable = linked(name, "host-memcheck", hosts.all_but_cpu_kernels("memcheck"), ["-no-pie"])
    with contextlib.closing(Host(executable, hosts.runner("memcheck"))) as host, host.serving(isa):
        run_every_kernel()
    assert host.kernels_run == set(_C.kernels)


@each([*X86, *LESS_OPTIMISED])
def test_no_kernel_divides(name):
    assert [found for path in kernels(name) for found in machine_divisions(path)] == []


@pytest.mark.slow
@pytest.mark.parametrize("name", [ARM, *X86])
def test_the_rest_of_the_extension_compiles(name):
    build = build_of(name)
    command = Compiler(compiler(name).command, ["-O0"]).host_command(with_cuda=True)
    objects = native_build.python_module(build, command, "", [])
    objects += [
        build.compile(s, command) for s in native_build.host_sources() if s.name in hosts.LEFT_OUT
    ]
    if name != ARM:
        beside = cuda.command(nvcc(), compiler(name))
        for source in ("runtime/graph.cu", "bytes/cuda.cu"):
            objects.append(cuda.kernel_object(build, beside, CSRC / source, ["8.0"]))
    build.run()
    assert all(path.stat().st_size for path in objects)
