"""The errors of a call whose arguments are well formed: invalid rows, and a refused capture."""

from typing import Any

import torch
from torch import Tensor

from .families.scheme import Scheme

_ROWS_SHOWN = 8
_CAPTURE_ADVICE = """Capture the seeded, unchecked calls and refill the seeds before each replay:
    with torch.cuda.graph(graph):
        ok = kem.check_public_key(pk)
        ss, ct = kem.encapsulate_from_seed(pk, seeds, check=False)
    torchpqc.fill_random_(seeds)
    graph.replay()"""


class InvalidInputError(ValueError):
    """Some rows failed the scheme's own input check.

    `argument` names the tensor, and `rows` lists the offenders as indices into its flattened batch.
    """

    def __init__(self, message: str, argument: str, rows: list[int]) -> None:
        super().__init__(message)
        self.argument = argument
        self.rows = rows

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.args[0], self.argument, self.rows), self.__dict__


def invalid_rows(scheme: Scheme, field: str, ok: Tensor) -> InvalidInputError:
    rows = (~ok).reshape(-1).nonzero().view(-1).tolist()
    shown = ", ".join(map(str, rows[:_ROWS_SHOWN])) + ", ..." * (len(rows) > _ROWS_SHOWN)
    message = (
        f"{field}: {len(rows)} of {ok.numel()} rows failed the input check of {scheme.name} "
        f"({scheme.checks[field].fault}): {shown}. check_{field}() gives a verdict for each row, "
        "and check=False computes all of them"
    )
    return InvalidInputError(message, field, rows)


def refuse_capture(device: torch.device, what: str, advice: str = _CAPTURE_ADVICE) -> None:
    """Stops a call that draws or syncs from being recorded into a CUDA graph."""
    if device.type == "cuda" and torch.cuda.is_current_stream_capturing():
        raise RuntimeError(f"{what}, so it cannot be captured in a CUDA graph. {advice}")
