"""The batches that `check_kem` draws, with their keys, layouts and corruptions."""

import functools
import hashlib
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from hypothesis import strategies as st
from torch import Tensor

from .._runtime.shapes import Shape
from ..base import KEM
from ..convert import from_bytes
from ._strategies import Corruption, Layout, batch_shapes, broadcastable, corruptions, layouts

# The arguments that have an input check.
CHECKED = ("public_key", "secret_key", "ciphertext")


@dataclass(frozen=True)
class Case:
    """One batch of exchanges. Corruptions and layouts go by the name of an argument."""

    batch: Shape
    key_batch: Shape
    keys: str  # "plain", "expanded" to the batch, or "prepared".
    # A row gets one at most, since a second could hide what the first shows.
    corruptions: dict[str, list[Corruption]]
    layouts: dict[str, Layout]
    data: int  # It is expanded to all the seeds.

    def __str__(self) -> str:
        parts = [f"batch {list(self.batch)}", f"{self.keys} keys {list(self.key_batch)}"]
        for name in CHECKED:
            parts += [f"{each} in row {row} of {name}" for row, each in self.corrupted_rows(name)]
        parts += [f"{name} in {each}" for name, each in self.layouts.items() if each != Layout()]
        return ", ".join(parts)

    def corrupted_rows(self, name: str) -> Iterator[tuple[int, Corruption]]:
        """Pairs the last rows of the flattened batch with their corruptions."""
        count = math.prod(self.batch if name == "ciphertext" else self.key_batch)
        return zip(reversed(range(count)), self.corruptions[name], strict=False)

    def seeds(self, name: str, shape: Shape, device: torch.device) -> Tensor:
        stream = hashlib.shake_128(f"{name} {self.data}".encode()).digest(math.prod(shape))
        return self.layouts[name](from_bytes(stream, device).view(shape))

    def corrupted(self, name: str, honest: Tensor) -> Tensor:
        rows = honest.reshape(-1, honest.shape[-1]).clone()
        for row, corruption in self.corrupted_rows(name):
            rows[row] = corruption(rows[row])
        return rows.view(honest.shape)

    def laid_out(self, name: str, tensor: Tensor) -> Tensor:
        tensor = self.layouts[name](tensor)
        return tensor.expand(*self.batch, -1) if self.keys == "expanded" else tensor


def cases(kem: KEM) -> st.SearchStrategy[Case]:
    def changes(name: str) -> st.SearchStrategy[list[Corruption]]:
        each = corruptions(getattr(kem, f"{name}_bytes"))
        return st.lists(each, max_size=6 if name == "ciphertext" else 2)

    def by_name(
        names: Sequence[str], strategy: Callable[[str], st.SearchStrategy[Any]]
    ) -> st.SearchStrategy[dict[str, Any]]:
        return st.tuples(*map(strategy, names)).map(lambda x: dict(zip(names, x, strict=True)))

    # The order of the draws is that of shrinking, and a smaller batch counts most.
    shared_by = functools.cache(lambda batch: st.tuples(st.just(batch), broadcastable(batch)))
    return st.builds(
        lambda batches, *rest: Case(*batches, *rest),
        batch_shapes().flatmap(shared_by),
        st.sampled_from(["plain", "expanded", "prepared"]),
        by_name(CHECKED, changes),
        by_name(("keygen seed", "seed", *CHECKED), lambda _: layouts()),
        st.integers(0, 2**64 - 1),
    )
