"""Imports point only downwards."""

import ast
import re

import pytest

from native_build import ROOT

# From the bottom. A module may import those of its own layer and of any below it.
LAYERS = [
    {"_C", "errors", "triton_kernels"},
    {"_runtime"},
    {"_engine"},
    {"ops", "composition"},
    {"families"},
    {"base", "convert"},
    {"hpke"},
    {"age", "keyfiles", "streaming", "testing", "tuning"},
    {"__init__", "__main__", "_keygen"},
]
LEVELS = {name: level for level, names in enumerate(LAYERS) for name in names}
PACKAGE = ROOT / "torchpqc"
SOURCES = sorted({*PACKAGE.rglob("*.py"), *(PACKAGE / "triton_kernels").glob("*.py")})


def imported_by(path, text):
    """The first name after torchpqc in each of its imports, lazy ones too."""
    package = ["torchpqc", *path.relative_to(PACKAGE).parts[:-1]]
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            modules = [alias.name.split(".") for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            start = package[: len(package) + 1 - node.level] if node.level else []
            start += node.module.split(".") if node.module else []
            modules = [[*start, alias.name] for alias in node.names]
        else:
            continue
        yield from ([*parts, "__init__"][1] for parts in modules if parts[0] == "torchpqc")


def upward_imports(path, text):
    own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
    names = set(imported_by(path, text)) - {own}
    if own == "reference":  # It shares no code with the rest.
        return names
    top = len(LAYERS) - 1
    return {name for name in names if LEVELS.get(name, top) > LEVELS[own]}


def test_no_module_imports_one_above_it():
    found = {str(path): upward_imports(path, path.read_text()) for path in SOURCES}
    assert len(found) > 80
    assert {path: names for path, names in found.items() if names} == {}


@pytest.mark.parametrize(
    "line",
    ["from ..families import x", "from .. import ops", "import torchpqc.base", "import torchpqc"],
)
def test_an_upward_import_would_show(line):
    assert upward_imports(PACKAGE / "_engine" / "jobs.py", f"def lazy():\n    {line}")


def test_only_the_tests_of_the_benchmark_import_it():
    sources = [*(ROOT / "tests").rglob("*.py"), *(ROOT / "harness").glob("*.py")]
    statement = re.compile(r"^\s*(from|import) bench\b", re.MULTILINE)
    importers = {path.name for path in sources if statement.search(path.read_text())}
    assert importers == {"test_bench.py"}
