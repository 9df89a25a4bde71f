"""What a run was asked to cover."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import torch

from torchpqc import KEM

from .workloads import Workload

_QUICK_DIVISOR = 16


class Options(NamedTuple):
    device: torch.device
    schemes: Sequence[KEM]  # Empty for each suite's own, as are the next three.
    ops: Sequence[str]
    methods: Sequence[str]
    batch: int | None
    quick: bool

    def kems(self, usual: Sequence[str], among: Sequence[str] | None = None) -> list[KEM]:
        """`among` are the only ones that the suite makes sense for."""
        kems = self.schemes or list(map(KEM, usual))
        return [kem for kem in kems if among is None or kem.name in among]

    def rows(self, on_gpu: int, on_cpu: int, device: torch.device | None = None) -> int:
        usual = on_gpu if (device or self.device).type == "cuda" else on_cpu
        return self.batch or max(usual // (_QUICK_DIVISOR if self.quick else 1), 1)

    def wants(self, op: str) -> bool:
        return not self.ops or op.partition(",")[0] in self.ops

    def chosen(self, workloads: Iterable[Workload]) -> list[Workload]:
        return [work for work in workloads if self.wants(work.name)]

    def among(self, methods: Iterable[str]) -> list[str]:
        """Triton has a suite of its own, and its interpreter is for tests."""
        if not self.methods:
            return [method for method in methods if method != "triton"]
        real = [m for m in methods if m != "triton" or self.device.type == "cuda"]
        return [method for method in real if method in self.methods]

    def devices(self) -> dict[str, torch.device]:
        """For a CPU beside the GPU."""
        cpu = {f"CPU, {torch.get_num_threads()} threads": torch.device("cpu")}
        return {"GPU": self.device, **cpu} if self.device.type == "cuda" else cpu
