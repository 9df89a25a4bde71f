"""Figures, what they were measured on, and their JSON and CSV files."""

import csv
import dataclasses
import datetime
import importlib.metadata
import json
import platform
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import torch

import torchpqc
from torchpqc import _C
from torchpqc._runtime.devices import hardware

ROOT = Path(__file__).resolve().parents[1]


class Figure(NamedTuple):
    subject: str  # A row of a table: a scheme, or an op with its method.
    case: str  # A column.
    batch: int
    value: float
    unit: str
    note: str = ""
    table: str = ""  # Where a suite has several.

    @classmethod
    def from_text(cls, line: dict[str, str]) -> "Figure":
        subject, case, batch, value, *rest = (line[field] for field in cls._fields)
        return cls(subject, case, int(batch), float(value), *rest)


@dataclasses.dataclass
class Run:
    """One suite's figures."""

    suite: str
    environment: dict[str, str]
    figures: list[Figure]

    def save(self, path: Path) -> None:
        """A CSV file repeats the suite and the environment in every line."""
        path.parent.mkdir(parents=True, exist_ok=True)
        figures = [figure._asdict() for figure in self.figures]
        with open(path, "w", newline="", encoding="utf-8") as file:
            if path.suffix == ".csv":
                writer = csv.DictWriter(file, ["suite", *Figure._fields, *self.environment])
                writer.writeheader()
                writer.writerows({"suite": self.suite, **f, **self.environment} for f in figures)
            else:
                head = json.dumps({"suite": self.suite, "environment": self.environment})
                lines = ",\n".join(
                    json.dumps({k: v for k, v in f.items() if v != ""}) for f in figures
                )
                file.write(f'{head[:-1]}, "figures": [\n{lines}\n]}}\n')

    @classmethod
    def load(cls, path: Path) -> "Run":
        if path.suffix != ".csv":
            data = json.loads(path.read_bytes())
            return cls(data["suite"], data["environment"], [Figure(**f) for f in data["figures"]])
        lines = read_csv(path)
        facts = {name: fact for name, fact in lines[0].items() if name not in Figure._fields}
        return cls(facts.pop("suite"), facts, list(map(Figure.from_text, lines)))


def read_csv(path: Path) -> list[dict[str, str]]:
    with open(path, newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def others(suite: str) -> list[Figure]:
    """Figures that no run here measures. Each subject says where they come from."""
    lines = read_csv(ROOT / "bench" / "others.csv")
    return [Figure.from_text(line) for line in lines if line["suite"] == suite]


def current_commit() -> str:
    if not shutil.which("git"):
        return "unknown"
    command = ["git", "-C", str(ROOT), "describe", "--always", "--dirty"]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip() or "unknown"


def environment(device: torch.device, commit: str, packages: tuple[str, ...]) -> dict[str, str]:
    on_gpu = {"host": hardware(torch.device("cpu")), "nvcc": _C.nvcc}
    return {
        "device": hardware(device),
        **(on_gpu if device.type == "cuda" else {"compiler": _C.compiler}),
        "threads": str(torch.get_num_threads()),
        "torchpqc": torchpqc.__version__,
        "commit": commit,
        "torch": str(torch.__version__),
        **{package: importlib.metadata.version(package) for package in packages},
        "python": platform.python_version(),
        "date": datetime.date.today().isoformat(),
    }
