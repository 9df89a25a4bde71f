"""What a soak was asked to cover, and what a check reports."""

import random
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

import torchpqc
from torchpqc import KEM


class Outcome(NamedTuple):
    subject: str
    passed: bool | None  # None if this machine cannot run it.
    detail: str


class Scope(NamedTuple):
    device: torch.device
    schemes: Sequence[KEM]  # Empty for each check's own.
    scale: float  # Multiplies every count and duration.
    random: random.Random

    def kems(self, usual: Sequence[str] = ()) -> Sequence[KEM]:
        return self.schemes or list(map(KEM, usual or torchpqc.schemes()))

    def count(self, full: int) -> int:
        return max(round(full * self.scale), 1)

    def bytes(self, *shape: int) -> Tensor:
        """On the device, and the same for the same seed."""
        generator = torch.Generator().manual_seed(self.random.getrandbits(63))
        return torch.randint(256, shape, dtype=torch.uint8, generator=generator).to(self.device)

    def wait(self) -> None:
        """A kernel's fault shows here at the latest."""
        torch.get_device_module(self.device).synchronize(self.device)
