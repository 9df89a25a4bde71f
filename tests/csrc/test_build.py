"""The choices of native_build.py, and what keeps one binary safe on every CPU."""

import subprocess

import pytest

import native_build

from ..support.tools import cuobjdump, nvcc, program


@pytest.mark.parametrize(
    ("asked", "built"),
    [
        ("9.0", ["9.0"]),
        (" 8.0;8.6 9.0a,12.0+PTX; ", ["8.0", "8.6", "9.0a", "12.0+PTX"]),
        ("7.0;7.5;8.0;8.0;Hopper+PTX", ["8.0", "9.0+PTX"]),
    ],
)
def test_the_architecture_list_is_honoured(monkeypatch, asked, built):
    monkeypatch.setenv("TORCH_CUDA_ARCH_LIST", asked)
    assert native_build.architectures() == built


@pytest.mark.parametrize(("asked", "error"), [("7.5", "8.0 or newer"), ("sm_90", "like 9.0")])
def test_a_wrong_architecture_list(monkeypatch, asked, error):
    monkeypatch.setenv("TORCH_CUDA_ARCH_LIST", asked)
    with pytest.raises(SystemExit, match=error):
        native_build.architectures()


@pytest.mark.parametrize(
    ("answer", "built"),
    [("8.6 9.0 8.6", ["8.6", "9.0"]), ("7.5", ["8.0", "9.0+PTX"]), ("failed", ["8.0", "9.0+PTX"])],
)
def test_the_default_is_the_gpus_present(monkeypatch, tmp_path, answer, built):
    (tool := tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\nprintf '%s\\n' {answer}\n")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("TORCH_CUDA_ARCH_LIST", raising=False)
    assert native_build.architectures() == built


def test_the_choice_of_nvcc(monkeypatch):
    monkeypatch.setenv("TORCHPQC_NVCC", "no-such-nvcc")
    monkeypatch.setenv("TORCHPQC_CPU_ONLY", "1")
    assert native_build.find_nvcc() is None
    monkeypatch.setenv("TORCHPQC_CPU_ONLY", "0")
    with pytest.raises(SystemExit, match="'no-such-nvcc', which is not a program"):
        native_build.find_nvcc()


@pytest.mark.host
def test_the_runtime_is_found_behind_a_wrapper(tmp_path):
    (wrapper := tmp_path / "nvcc").write_text(f'#!/bin/sh\nexec "{nvcc()}" "$@"\n')
    wrapper.chmod(0o755)
    folders = native_build.library_folders(wrapper)
    assert any((folder / "libcudart_static.a").exists() for folder in folders)


CRAMPED = """
__global__ void __launch_bounds__(128, 16) cramped(int* x, int n) {
  int held[64];
  for (int i = 0; i < 64; ++i) held[i] = x[threadIdx.x + 128 * i];
  while (n--) for (int i = 0; i < 64; ++i) held[i] *= held[(i + 1) % 64];
  for (int i = 0; i < 64; ++i) x[threadIdx.x + 128 * i] = held[i];
}
"""


@pytest.mark.host
@pytest.mark.parametrize(("rule", "spills"), [("compile", True), ("cuda", False)])
def test_a_kernel_that_would_spill_gets_more_registers(tmp_path, rule, spills):
    (source := tmp_path / "cramped.cu").write_text(CRAMPED)
    build = native_build.Build(tmp_path / "build")
    command = [*native_build.nvcc_command(nvcc()), "-c", "-arch=sm_80"]
    built = build.compile(source, command, rule=rule)
    build.run()
    assert ("STACK:0 " not in cuobjdump(built, "--dump-resource-usage")) == spills


@pytest.mark.host
def test_local_memory_that_no_register_can_replace_gives_a_warning(tmp_path, capfd):
    (source := tmp_path / "indexed.cu").write_text(CRAMPED.replace("(i + 1) % 64", "n % 64"))
    build = native_build.Build(tmp_path / "build")
    build.compile(source, [*native_build.nvcc_command(nvcc()), "-c", "-arch=sm_80"], rule="cuda")
    build.run()
    assert "Local memory used" in capfd.readouterr().out


@pytest.mark.host
def test_instruction_sets_share_no_code():
    """The linker keeps one copy of a weak function, which might be the AVX-512 one."""
    objects = native_build.cpu_kernels(build := native_build.Build())
    build.run()
    command = [program("nm"), "--defined-only", "--demangle", *objects]
    symbols = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "::cpu<" in symbols
    assert [line for line in symbols.splitlines() if " W " in line and "Isa" not in line] == []
