"""The door to the C++ and CUDA kernels."""

from collections.abc import Sequence

import torch
from torch import Tensor

try:
    from .. import _C
except ImportError as error:
    raise ImportError(
        f"torchpqc's kernels did not load ({error}). They need torch 2.10 or newer, and this is "
        f"{torch.__version__}. In a source checkout, build them with `make` or `pip install -e .`"
    ) from error

INSTRUCTION_SETS = _C.instruction_sets
_BEST = next(iter(INSTRUCTION_SETS.values()))
_launch = torch.ops.torchpqc._launch.default


def launch(
    kernel: str,
    outputs: Sequence[Tensor],
    inputs: Sequence[Tensor] = (),
    params: Sequence[int] = (),
    method: str = "native",
) -> int:
    """Runs a kernel of csrc/ and returns 0, or a bit for each operand it cannot use in place."""
    unusable: int = _launch(kernel, outputs, inputs, params, INSTRUCTION_SETS.get(method, _BEST))
    return unusable
