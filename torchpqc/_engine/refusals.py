"""The errors of a call whose arguments are well formed: invalid rows, and a refused capture."""

from collections.abc import Sequence

import torch
from torch import Tensor

from .. import _C
from .._runtime.secrets import declassify_rows
from ..errors import InvalidInputError
from .declaration import Declaration

_ROWS_SHOWN = 8
CAPTURE_ADVICE = """Capture the seeded, unchecked calls and refill the seeds before each replay:
    with torch.cuda.graph(graph):
        ok = kem.check_public_key(pk)
        ss, ct = kem.encapsulate_from_seed(pk, seeds, check=False)
    torchpqc.fill_random_(seeds)
    graph.replay()"""


def invalid_rows(
    declaration: Declaration, argument: str, ok: Tensor, faults: Sequence[str] = ()
) -> InvalidInputError:
    """`ok` has the argument's batch shape. Without `faults`, it names all that are possible."""
    rows = declassify_rows(~ok.reshape(-1), "the verdict of an input check is public").tolist()
    shown = ", ".join(map(str, rows[:_ROWS_SHOWN])) + (", ..." if len(rows) > _ROWS_SHOWN else "")
    causes = ", or ".join(dict.fromkeys(faults or declaration.faults(argument)))
    message = (
        f"{argument}: {len(rows)} of {ok.numel()} rows failed the input check of "
        f"{declaration.scheme} ({causes}): {shown}. {declaration.advice.format(argument)}"
    )
    return InvalidInputError(message.rstrip(), argument, rows)


def by_argument(ok: Tensor, argument: Tensor) -> Tensor:
    """From a verdict for each row of a call, one for each row of an argument that broadcasts."""
    return (~ok).sum_to_size(argument.shape[:-1]) == 0


def is_capturing(device: torch.device) -> bool:
    """Asks about this device's current stream, whichever device is current."""
    return device.index is not None and _C.is_capturing(device.index)


def refuse_capture(device: torch.device, what: str, advice: str = CAPTURE_ADVICE) -> None:
    """Stops a call that draws or waits from being recorded into a CUDA graph."""
    if is_capturing(device):
        raise RuntimeError(f"{what}, so it cannot be captured in a CUDA graph. {advice}")
