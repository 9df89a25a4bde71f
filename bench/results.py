"""Figures, what they were measured on, and their JSON files."""

import dataclasses
import datetime
import importlib.metadata
import json
import platform
import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import torch

import torchpqc
from torchpqc import _C

ROOT = Path(__file__).resolve().parents[1]


class Figure(NamedTuple):
    subject: str  # A row of a table: a scheme, or an op with its method.
    case: str  # A column.
    batch: int
    value: float
    unit: str


@dataclasses.dataclass
class Run:
    """One suite's figures."""

    environment: dict[str, str]
    figures: list[Figure]

    def save(self, path: Path) -> None:
        rows = ",\n".join(f"  {json.dumps(figure._asdict())}" for figure in self.figures)
        path.parent.mkdir(parents=True, exist_ok=True)
        environment = json.dumps(self.environment)
        path.write_text(f'{{"environment": {environment},\n "figures": [\n{rows}\n]}}\n')

    @classmethod
    def load(cls, path: Path) -> "Run":
        data = json.loads(path.read_bytes())
        return cls(data["environment"], [Figure(**figure) for figure in data["figures"]])


def current_commit() -> str:
    if not shutil.which("git"):
        return "unknown"
    command = ["git", "-C", str(ROOT), "describe", "--always", "--dirty"]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip() or "unknown"


def environment(device: torch.device, commit: str, packages: tuple[str, ...]) -> dict[str, str]:
    names = re.findall(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    cpu = f"{names[0] if names else platform.machine()} ({next(iter(_C.instruction_sets))})"
    on_gpu = device.type == "cuda"
    return {
        "device": torch.cuda.get_device_name(device) if on_gpu else cpu,
        **({"host": cpu, "nvcc": _C.nvcc} if on_gpu else {"compiler": _C.compiler}),
        "torchpqc": torchpqc.__version__,
        "commit": commit,
        "torch": str(torch.__version__),
        **{package: importlib.metadata.version(package) for package in packages},
        "python": platform.python_version(),
        "date": datetime.date.today().isoformat(),
    }
