"""The wheel, the sdist and a git URL each install into a new environment, and work there.

`make test-dist` runs this on what `make wheel` left in dist/, and sets TORCH to a pip requirement.
Nothing here imports torchpqc, and every command runs outside the checkout.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
import venv
import zipfile
from pathlib import Path

import pytest

from native_build import ROOT, cuda

from ..support.tools import cuobjdump

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
(TORCH_RANGE,) = (each for each in PROJECT["dependencies"] if each.startswith("torch>="))
TORCHES = {"oldest": TORCH_RANGE.replace(">=", "=="), "newest": "torch"}

WHEEL_TESTS = [
    "tests/contract/test_answers.py::test_known_answers",
    "tests/hpke/test_answers.py::test_each_suite_gives_its_known_digest",
    "tests/age/test_format.py::test_known_answers",
    "tests/release",
    # The wheel is linked to libstdc++ in a way of its own, which C++ exceptions depend on.
    "tests/ops/test_op_errors.py",
]


class Environment:
    """A virtual environment with nothing in it but pip, and a folder to work in."""

    def __init__(self, folder):
        self.folder = folder
        venv.create(folder / "venv", with_pip=True)
        self.variables = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"}

    def hide_compilers(self):
        self.variables["PATH"] = str(self.folder / "venv/bin")
        self.variables.pop("CXX", None)

    def run(self, program, *arguments):
        command = [self.folder / "venv/bin" / program, *arguments]
        done = subprocess.run(
            command, cwd=self.folder, env=self.variables, capture_output=True, text=True
        )
        print(done.stdout, done.stderr)
        assert done.returncode == 0
        return done.stdout

    def install(self, *arguments):
        self.run("pip", "install", "--quiet", "--no-compile", *arguments)

    def check_demo_and_round_trip(self):
        self.run("torchpqc", "info")
        assert "Both sides agree on all" in self.run("torchpqc", "demo")
        self.run("python", shutil.copy(Path(__file__).with_name("round_trip.py"), self.folder))


@pytest.fixture
def environment():
    with tempfile.TemporaryDirectory() as folder:  # tmp_path would keep gigabytes of torch.
        yield Environment(Path(folder))


def built(pattern):
    found = list((ROOT / "dist").glob(pattern))
    assert len(found) == 1, f"expected one {pattern} in dist/: run `make wheel`"
    return found[0]


@pytest.fixture
def extension(tmp_path):
    with zipfile.ZipFile(built("*.whl")) as wheel:
        (name,) = (name for name in wheel.namelist() if re.search(r"\.so\b", name))
        return wheel.extract(name, tmp_path)


def test_the_wheel_has_every_kernel_for_each_default_gpu(extension, monkeypatch):
    monkeypatch.delenv("TORCHPQC_CPU_ONLY", raising=False)  # It is for the builds from source.
    kernels = {}
    for part in cuobjdump(extension, "--dump-resource-usage").split("arch = sm_")[1:]:
        kernels.setdefault(part.split()[0], set()).update(re.findall(r"Function (\w+):", part))
    assert len(kernels["90"]) > 100
    numbers = (re.sub(r"\D", "", gpu) for gpu in cuda.DEFAULT_GPUS)
    assert kernels == dict.fromkeys(numbers, kernels["90"])
    assert ".sm_120.ptx" in cuobjdump(extension, "--list-ptx")


def test_the_wheel_searches_no_folder_of_the_build_machine(extension):
    command = [Path(sys.executable).with_name("patchelf"), "--print-rpath", extension]
    assert subprocess.check_output(command, text=True).strip() == ""


@pytest.mark.parametrize("torch", TORCHES.values(), ids=TORCHES)
def test_the_wheel_needs_no_compiler_and_gives_the_known_answers(environment, torch):
    environment.hide_compilers()
    environment.install("--only-binary=:all:", torch, built("*.whl"))
    environment.check_demo_and_round_trip()

    environment.install("pytest", "hypothesis", "cryptography>=48")
    for name in ("tests", "harness", "native_build"):  # Without the package, which would win.
        shutil.copytree(ROOT / name, environment.folder / name)
    shutil.copy(ROOT / "pyproject.toml", environment.folder)
    environment.run("pytest", "-q", "-m", "not host and not slow", "-k", "not triton", *WHEEL_TESTS)


@pytest.mark.parametrize("source", ["sdist", "git"])
def test_a_build_from_source_installs_and_runs(environment, source):
    """pip isolates the build, as it does for a user. The git URL gives the last commit."""
    (constraints := environment.folder / "constraints.txt").write_text(os.environ["TORCH"])
    # pip reads the first for a build's environment until 26.2, and the second from 25.3 on.
    for name in ("PIP_CONSTRAINT", "PIP_BUILD_CONSTRAINT"):
        environment.variables[name] = f"{environment.variables.get(name, '')} {constraints}".strip()
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=ROOT, text=True).strip()
    sources = {"sdist": built("*.tar.gz"), "git": f"git+{ROOT.as_uri()}@{commit}"}
    environment.install(sources[source])
    environment.check_demo_and_round_trip()
