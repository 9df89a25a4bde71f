"""The door to the C++ and CUDA kernels."""

from collections.abc import Sequence

import torch
from torch import Tensor

from .._engine import recording as _recording

try:
    import torchpqc._C as _C  # A relative import would blame a missing file on a cycle.
except ImportError as error:
    raise ImportError(
        f"torchpqc's kernels did not load ({error}). They need torch 2.10 or newer, and this is "
        f"{torch.__version__}. In a source checkout, build them with `make` or `pip install -e .`"
    ) from error

INSTRUCTION_SETS = _C.instruction_sets
_BEST = next(iter(INSTRUCTION_SETS.values()))
_KERNELS = {name: place for place, name in enumerate(_C.kernels)}
ALIGNMENT = 16  # The most that a kernel asks of an address.

_launch_at = torch.ops.torchpqc._launch.default
replay = torch.ops.torchpqc._replay.default


def _launch(kernel: str, *arguments: object) -> int:
    unusable: int = _launch_at(_KERNELS[kernel], *arguments)
    return unusable


def launch(
    kernel: str,
    outputs: Sequence[Tensor],
    inputs: Sequence[Tensor] = (),
    params: Sequence[int] = (),
    method: str = "native",
) -> int:
    """Runs a kernel of csrc/ and returns 0, or a bit for each operand it cannot use in place."""
    isa = INSTRUCTION_SETS.get(method, _BEST)
    unusable = _launch(kernel, outputs, inputs, params, isa)
    if not unusable and (recording := _recording.current.get()):
        recording.launch(_KERNELS[kernel], isa, params, outputs, inputs)
    return unusable
