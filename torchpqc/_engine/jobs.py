"""Runs a KEM operation: allocates, checks the input, composes in chunks, and wipes on errors."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence

import torch
from torch import Tensor

from .. import errors
from .._runtime import settings as _settings
from .._runtime.secrets import declassify, wipe
from .._runtime.shapes import Shape, unexpanded
from ..families.scheme import Scheme, Step
from . import chunks, plans, randomness, tuning_file


def allocate(
    shapes: Iterable[Shape], device: torch.device, dtype: torch.dtype = torch.uint8
) -> list[Tensor]:
    return [torch.empty(shape, dtype=dtype, device=device) for shape in shapes]


class Job:
    """An algorithm of a scheme, for all well-formed inputs of the same layouts.

    What those decide is worked out once, since a small batch spends much of its time on the host.
    It keeps no tensor.
    """

    def __init__(
        self,
        scheme: Scheme,
        algorithm: str,
        inputs: Mapping[str, Tensor],
        outputs: Sequence[str],
        batch: Shape,
        device: torch.device,
        drawn: str | None,
        checked: bool,
    ) -> None:
        self.scheme, self.algorithm, self.drawn = scheme, algorithm, drawn
        self.fields, self.batch, self.device = list(inputs), batch, device
        self.output_shapes = [(*batch, scheme.size(field)) for field in outputs]
        distinct = {field: unexpanded(tensor).shape[:-1] for field, tensor in inputs.items()}
        self.checked = {f: distinct[f] for f in inputs if checked and f in scheme.checks}
        self.key = next((field for field in inputs if field.endswith("_key")), None)
        self.rows = math.prod(batch)
        self.shared = self.key is not None and math.prod(distinct[self.key]) < self.rows
        self.refusal = self._why_no_capture() if device.type == "cuda" else None

    def _why_no_capture(self) -> tuple[str, ...] | None:
        if self.algorithm == "keygen" and self.scheme.keygen_waits:
            cause = f"keygen of {self.scheme.name} waits to learn which rows must try again"
            return cause, "Make the keys before the capture"
        if self.drawn:
            return (f"{self.algorithm} draws randomness",)
        return (f"{self.algorithm} waits for its input check",) if self.checked else None

    def run(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        device = self.device
        if self.refusal:
            errors.refuse_capture(device, *self.refusal)
        settings = _settings.current.get() or tuning_file.settings_for(
            device, self.scheme.name, self.algorithm, self.shared, self.rows
        )
        outputs = allocate(self.output_shapes, device)
        verdicts = allocate(self.checked.values(), device, torch.bool)
        try:
            passed = plans.run(
                (self, chunks.scratch_budget(device)),
                settings,
                lambda: self._compose(inputs, outputs, verdicts),
                [*outputs, *inputs],
                verdicts,
            )
            if not passed:  # Only now, so that a GPU has all of its work while the host waits.
                self._require_valid(inputs, verdicts)
        except BaseException:
            wipe(outputs)
            raise
        return outputs

    def _compose(
        self, inputs: Sequence[Tensor], outputs: list[Tensor], verdicts: list[Tensor]
    ) -> None:
        distinct = dict(zip(self.fields, map(unexpanded, inputs), strict=True))
        for field, ok in zip(self.checked, verdicts, strict=True):
            chunks.run_check(self.scheme.checks[field].step, distinct[field], ok)
        key = distinct.pop(self.key) if self.key else None
        rows = [tensor.expand(*self.batch, -1) for tensor in distinct.values()]
        form = self.scheme.under_shared_keys if self.shared else self.scheme
        chunks.run(form, self.batch, key, self._expander(form), rows + outputs)

    def _expander(self, scheme: Scheme) -> Callable[[Tensor | None], Step]:
        """What turns a key into the step for its rows."""
        algorithm: Step = getattr(scheme, self.algorithm)

        def expand(key: Tensor | None) -> Step:
            step = algorithm if key is None else algorithm(key)
            if self.drawn is None:
                return step
            size = scheme.size(self.drawn)
            return lambda *out: step(randomness.draw(out[0].shape[:-1], size, out[0].device), *out)

        return expand

    def _require_valid(self, inputs: Sequence[Tensor], verdicts: list[Tensor]) -> None:
        for field, ok in zip(self.checked, verdicts, strict=True):
            if not declassify(ok, "the verdict of an input check is public"):
                own = inputs[self.fields.index(field)].shape[:-1]
                raise errors.invalid_rows(self.scheme, field, ok.expand(own))
