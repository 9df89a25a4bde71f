"""What the algorithms of a `Scheme` need besides ops: scratch, constants, views and input checks.

The functions also take real tensors, so that an algorithm can be called by hand to debug it. Only
a registered scheme has its scratch wiped.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from ._engine.constants import constant_row
from ._engine.declaration import Check, Step
from ._engine.trace import Trace
from ._engine.validation import require_bool
from ._runtime.workspace import Placeholder, workspace_of

__all__ = ["Check", "Step", "constant", "scratch", "split"]


def _require_rows(name: str, value: object) -> None:
    if not isinstance(value, Tensor | Placeholder):
        raise TypeError(
            f"{name}: expected rows, such as an argument of the algorithm, got "
            f"{type(value).__name__}"
        )


def _require_sizes(name: str, sizes: Sequence[int]) -> None:
    for size in sizes:
        if isinstance(size, bool) or not hasattr(size, "__index__"):
            raise TypeError(f"{name}: expected ints, one by one, got {type(size).__name__}")
        if size < 0:
            raise ValueError(f"{name}: expected sizes of 0 or more, got {size}")


def split(rows: Tensor, *sizes: int) -> Sequence[Tensor]:
    """Splits each row into consecutive views, which an op can read or write.

    Args:
        rows: [..., n].
        sizes: The length of each part.

    Returns:
        A view [..., size] for each size.

    Raises:
        ValueError: The sizes do not add up to n.
    """
    _require_rows("rows", rows)
    _require_sizes("sizes", sizes)
    if sum(sizes) != rows.shape[-1]:
        raise ValueError(f"sizes: expected a sum of {rows.shape[-1]}, got {list(sizes)}")
    return rows.split_with_sizes(sizes, -1)


def scratch(
    like: Tensor, *shape: int, dtype: torch.dtype = torch.uint8, public: bool = False
) -> Tensor:
    """Allocates unwritten memory for ops to fill through `out=`.

    An op that is called without `out=` allocates its own result.

    Args:
        like: [..., n]. Its leading dimensions are those of the result, so scratch that is like a
            key exists once for each key, and scratch that is like a seed once for each row.
        shape: The dimensions that follow those, one int each.
        dtype: The dtype of the op that will write the scratch.
        public: True skips the wipe, for values that anyone can compute from public data.

    Returns:
        [..., *shape].

    Raises:
        ValueError: A size is negative.
    """
    _require_rows("like", like)
    _require_sizes("shape", shape)
    if not isinstance(dtype, torch.dtype):
        raise TypeError(f"dtype: expected a torch.dtype, got {type(dtype).__name__}")
    require_bool("public", public)
    return workspace_of(like).empty((*like.shape[:-1], *shape), dtype, like.device, public)


def constant(like: Tensor, data: bytes) -> Tensor:
    """Makes public bytes, such as a label, an operand for ops.

    Args:
        like: Any rows of the same algorithm.
        data: The bytes, which stay in the plan and are never wiped.

    Returns:
        One uint8 row of len(data) bytes, which broadcasts over the batch.

    Raises:
        TypeError: `data` is not bytes.
    """
    _require_rows("like", like)
    if not isinstance(data, bytes):
        raise TypeError(f"data: expected bytes, got {type(data).__name__}")
    workspace = workspace_of(like)
    return workspace.constant(data) if isinstance(workspace, Trace) else constant_row(like, data)
