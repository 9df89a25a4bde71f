"""No branch, address or division in a kernel depends on a secret. See docs/security.md."""

import re
import subprocess

import pytest
import torch

import native_build
from native_build import CSRC, CXX, Build
from torchpqc import _C

from ..support import host, hosts, planted, ptx
from ..support.cases import BY_OP
from ..support.everything import kernel_functions, run_every_kernel
from ..support.host import KernelFaultError
from ..support.schemes import every_family, exchange
from ..support.tools import program

pytestmark = pytest.mark.host

CHECKED = {name: isa for name, isa in _C.instruction_sets.items() if name != "avx512"}
every_build = pytest.mark.parametrize(
    "backend_id", [*CHECKED.values(), host.FORWARD], ids=[*CHECKED, "cuda"]
)


@every_build
def test_no_kernel_branches_or_indexes_on_its_operands(backend_id):
    on_gpu = backend_id == host.FORWARD
    with hosts.shared("memcheck").serving(backend_id) as valgrind:
        valgrind.kernels_run.clear()
        run_every_kernel(host.CUDA_METHODS if on_gpu else ())
        assert valgrind.kernels_run == set(_C.kernels)
        assert not on_gpu or valgrind.functions_run() >= kernel_functions()


@every_build
@every_family
def test_nor_with_the_sizes_and_layouts_of_a_scheme(backend_id, kem):
    x = exchange(kem)
    with hosts.shared("memcheck").serving(backend_id):
        pk, sk = kem.keygen_from_seed(x.keygen_seed)
        assert torch.equal(kem.encapsulate_from_seed(pk, x.seed).ciphertext, x.ciphertext)
        assert torch.equal(kem.decapsulate(sk, x.ciphertext), x.shared_secret)


@pytest.mark.parametrize(
    ("op", "source", "file", "old", "new"),
    [
        (
            "equal",
            "bytes/cpu.cpp",
            "bytes/simd.h",
            "difference |= a[at] ^ b[at];",
            "if (a[at] != b[at]) return 0;",
        ),
        (
            "select_if_equal",
            "bytes/cuda.cu",
            "bytes/cuda.cu",
            "choose(mask, read(piece, yes + at), read(piece, no + at))",
            "read(piece, yes + ((no - yes) & ~int64_t(int32_t(mask))) + at)",
        ),
        (
            "kpke_reencrypt",
            "kpke/cuda.cu",
            "encode/ciphertext.cuh",
            "selection.out[warp.row][warp.lane] = (yes & mask) | (no & ~mask);",
            "selection.out[warp.row][warp.lane] = no; if (mask) __syncwarp();",
        ),
        ("sample_uniform", "sample/cpu.cpp", "common/secret.h", "mark_public(&value,", "(void)(0,"),
    ],
    ids=["early exit", "secret address", "branch on the verdict", "no declassify"],
)
def test_a_planted_leak_is_found(tmp_path, op, source, file, old, new):
    with (
        planted.serving("memcheck", planted.edited(tmp_path, file, old, new), source),
        pytest.raises(KernelFaultError, match="uninitialised value"),
    ):
        run_every_kernel(cases=BY_OP[op])


def sources_with(pattern):
    files = (path for path in CSRC.rglob("*") if path.is_file())
    return {str(path.relative_to(CSRC)) for path in files if re.search(pattern, path.read_text())}


# How many statements of each file choose by the width of a vector. Each has been read: it compares
# that width with a size or an index, and both of its ways are also taken under AVX2.
CHOICES_BY_WIDTH = {
    "aead/cpu.cpp": 2,  # Whole steps of the MAC, and the last tile.
    "codes/cpu.cpp": 1,  # The last symbols.
    "common/simd.h": 4,  # The width itself, AVX2's rotation, and the lanes of two shuffles.
    "common/thread_group_simd.h": 1,  # The rows of a thread group.
    "gf2/cpu.cpp": 1,  # The size at which the product stops splitting.
    "goppa/fft.h": 2,  # Its kStep is a level of the FFT, and only shares a name with a width.
    "keccak/simd.h": 1,  # A full set of states.
    "kpke/cpu.cpp": 1,  # The last rows.
    "matrix/cpu.cpp": 1,  # The end of a matrix.
    "modular/arithmetic.h": 1,  # The alignment of a type.
    "poly/simd.h": 4,  # The layers of the NTT that stay inside a vector.
    "products/cpu.cpp": 1,  # The sums that are held in registers.
    "residues/cpu.cpp": 1,  # The offset of a load.
    "sha2/cpu.cpp": 1,  # The last rows.
    "sha2/sha2.h": 14,  # Its Word has 32 or 64 bits, whatever the width of a vector.
    "toeplitz/simd.h": 2,  # The size at which the product stops splitting.
    "weight/cpu.cpp": 1,  # The end of a row.
}


def choices_by_width(csrc):
    paths = [
        *csrc.glob("*/cpu.cpp"),
        *(p for p in csrc.glob("*/*.h") if p.parent.name != "runtime"),
    ]
    statements = {
        str(path.relative_to(csrc)): re.split("[;{}]", re.sub(r"//.*|\s", " ", path.read_text()))
        for path in paths
    }
    everything = ";".join(each for found in statements.values() for each in found)
    names, known = {"kVectorBytes", "kIsa", "kLanes", r"sizeof\((?:[IU]\d\d|Pairs|Word|V)"}, set()
    while names != known:  # Constants that derive from the width count too.
        known, width = names, rf"\b(?:{'|'.join(names)})\b"
        declared = re.findall(r"constexpr [^;(=]*=[^;]*", everything)
        names = known | set(re.findall(rf"(\w+) += [^,;]*{width}", ";".join(declared)))
    choice = re.compile(rf"(?=.*(?:\b(?:if|switch|while)\b| \? |conditional_t)).*{width}")
    counts = {file: sum(bool(choice.match(s)) for s in found) for file, found in statements.items()}
    return {file: count for file, count in counts.items() if count}


def test_all_that_is_particular_to_avx512_is_listed():
    """Valgrind cannot run it. It differs from AVX2 in the width of a vector and in its wrappers."""
    assert sources_with(r"__AVX512|_mm512|__m512") == {"common/simd.h"}
    assert all(path.startswith(("common/", "runtime/")) for path in sources_with("kAvx512"))
    assert choices_by_width(CSRC) == CHOICES_BY_WIDTH


@pytest.mark.parametrize(
    "leak",
    [
        "if (a[at] &&\n kVectorBytes > 32) return 0;",
        "if (sizeof(U64) & 64 && a[at]) return 0;",
        "if (kWidth / 32 && a[at]) return 0;",
        "constexpr bool wide =\n kVectorBytes > 32; if (wide && a[at]) return 0;",
    ],
)
def test_a_planted_exit_for_avx512_alone_is_found(tmp_path, leak):
    copy = planted.edited(tmp_path, "bytes/simd.h", "difference |= a[at] ^ b[at];", leak)
    assert choices_by_width(copy)["bytes/simd.h"] == 1
    assert "bytes/simd.h" not in CHOICES_BY_WIDTH


def test_declassify_is_the_only_way_out():
    assert sources_with("mark_public") == {"common/secret.h", "common/secret.cpp"}
    assert sources_with(r"\bdeclassify\(") == {
        "aead/kernels.h",
        "runtime/layout.cpp",
        "common/secret.h",
        "products/kernels.h",
        "residues/cuda.cu",
        "sample/kernels.h",
        "weight/kernels.h",
    }


def test_the_checks_see_all_device_code():
    assert sources_with(r"\basm\b") == {"common/ptx.cuh", "common/secret.h", "common/simd.h"}
    assert sources_with(r"__CUDA_ARCH__|__CUDACC__") == {
        "common/base.h",
        "common/secret.h",
        "products/resident.cuh",  # For its launch bounds alone.
    }


def machine_divisions(path):
    command = [program("objdump"), "--disassemble", "--reloc", "--no-show-raw-insn", path]
    code = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "ret" in code
    return re.findall(r"\t(?:[isu]?div|[vf]i?div)\w*\s.*|__u?(?:div|mod)\w+", code)


def ptx_divisions(code):
    assert ".entry" in code
    return re.findall(r"\b(?:div|rem|rcp)\.\w+.*", code)


def test_no_cpu_kernel_divides():
    objects = native_build.cpu_kernels(build := Build())
    build.run()
    assert {path: machine_divisions(path) for path in objects} == {path: [] for path in objects}


def test_no_cuda_kernel_divides():
    code = ptx.of_all_kernels()
    assert all(name in code for name in kernel_functions())
    assert ptx_divisions(code) == []


def test_a_planted_division_is_found(tmp_path):
    old = "const uint32_t group ="
    copy = planted.edited(tmp_path, "common/kernel.h", old, f"{old} row / uint32_t(jump) +")
    command = CXX.kernel_command("kPortable")
    assert machine_divisions(planted.compiled(copy, "bytes/cpu.cpp", command))
    assert ptx_divisions(planted.compiled(copy, "bytes/cuda.cu", ptx.command()).read_text())
