"""Does the work of one call whose arguments are well formed: finds its plan, and runs that."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import NoReturn

import torch
from torch import Tensor

from .._runtime import settings as _settings
from .._runtime.memory import with_huge_pages
from .._runtime.methods import forced_method
from .._runtime.secrets import declassify, zero
from .._runtime.shapes import Shape, unexpanded
from . import chunks, plans, recorders, refusals, retries, tuning_file
from .declaration import Declaration, Field, Form, fixed_size
from .recorders import Mode
from .trace import alignment_of

# Making a named tuple would add to the time of every call.
_FORMS = {key: Form(*key) for key in itertools.product((False, True), repeat=2)}
_PUBLIC = "the verdict of an input check is public"


def allocate(
    declaration: Declaration, inputs: Sequence[Tensor], batch: Shape, device: torch.device
) -> list[Tensor]:
    """The results, for a real call and for a fake one."""
    sizes = declaration.fixed_output_sizes
    if sizes is None:  # A drawn seed has no tensor, and a prepared key is longer than the key.
        fields = enumerate(declaration.inputs)
        sizes = declaration.output_sizes(
            [inputs[i].shape[-1] if each.size is None else fixed_size(each) for i, each in fields]
        )
    return [
        torch.empty(batch, dtype=torch.bool, device=device)
        if size is None
        else torch.empty(*batch, size, dtype=torch.uint8, device=device)
        for size in sizes
    ]


def are_few(rows: int, device: torch.device, settings: _settings.Settings) -> bool:
    """Whether a GPU can give each row several warps, and still run them all at full speed."""
    return device.type == "cuda" and 4 * rows < settings.few_states


def _is_one_row(tensor: Tensor) -> bool:
    return tensor.dim() == 1 or math.prod(unexpanded(tensor).shape[:-1]) == 1


def run(
    declaration: Declaration,
    mode: Mode,
    inputs: Sequence[Tensor],
    batch: Shape,
    device: torch.device,
) -> list[Tensor]:
    if refusals.is_capturing(device):
        _require_capturable(declaration, mode, device)
    rows, keys, shared = math.prod(batch), batch, False
    if declaration.has_key and not (inputs[0].shape[:-1] == batch and inputs[0].is_contiguous()):
        own = unexpanded(inputs[0]).shape[:-1]
        keys, shared = (1,) * (len(batch) - len(own)) + tuple(own), math.prod(own) < rows
    settings = _settings.current.get() or tuning_file.settings_for(
        device, declaration.scheme, declaration.algorithm, shared, rows
    )
    outputs = list(map(with_huge_pages, allocate(declaration, inputs, batch, device)))
    try:
        if not rows:
            require_valid(declaration, mode, inputs)
        elif declaration.attempt:
            retries.run(declaration, declaration.attempt, settings, inputs, outputs, batch)
        else:
            layouts = [(tensor.shape[-1], alignment_of(tensor)) for tensor in inputs]
            lone: tuple[int, ...] = ()
            if declaration.contexts:
                lone = tuple(i for i in declaration.contexts if _is_one_row(inputs[i]))
            few_rows = declaration.has_form_for_few and are_few(rows, device, settings)
            plan = plans.get(
                recorders.algorithm,
                device,
                settings,
                forced_method(),
                declaration,
                mode,
                _FORMS[shared, few_rows],
                lone,
                *layouts,
            )
            arguments = [*inputs, *outputs]
            if declaration.has_verdict:  # A plan takes a verdict as a row of one byte.
                arguments = [t[..., None] if t.dtype == torch.bool else t for t in arguments]
            if not chunks.run(plan, arguments, batch, keys):
                _explain(declaration, mode, inputs)
        if declaration.has_verdict and mode.checked:
            _require_true_verdicts(declaration, inputs, outputs)
    except BaseException:
        zero(outputs)
        raise
    return outputs


def prepare(declaration: Declaration, key: Tensor) -> Tensor:
    """Checks and expands each key. The engine reads the result in Mode(prepared=True)."""
    what = f"preparing a key of {declaration.scheme} waits for its input check"
    if declaration.inputs[0].checks:
        refusals.refuse_capture(key.device, what, "Prepare it before the capture")
    batch, device = tuple(key.shape[:-1]), key.device
    # Zeros, since the gaps between its parts would otherwise show whatever the memory held.
    prepared = torch.zeros(
        (*batch, recorders.prepared_bytes(declaration)), dtype=torch.uint8, device=device
    )
    if math.prod(batch):
        plan = plans.get(
            recorders.preparation,
            device,
            _settings.in_force(),
            forced_method(),
            declaration,
            alignment_of(key),
        )
        try:
            if not chunks.run(plan, [key, prepared], batch, batch):
                _explain(declaration, Mode(checked=True), [key])
        except BaseException:
            zero([prepared])
            raise
    return prepared


def _verdicts(field: Field, tensor: Tensor) -> list[Tensor]:
    """For each of the field's checks, a bool for each distinct row."""
    rows = unexpanded(tensor)
    batch, device = tuple(rows.shape[:-1]), rows.device
    if not rows.shape[-1]:
        return [torch.ones(batch, dtype=torch.bool, device=device) for _ in field.checks]
    verdicts = [torch.empty(batch, dtype=torch.bool, device=device) for _ in field.checks]
    if verdicts and 0 not in batch:
        layout = rows.shape[-1], alignment_of(rows)
        plan = plans.get(
            recorders.checks, device, _settings.in_force(), forced_method(), field, layout
        )
        chunks.run(plan, [rows, *(ok[..., None] for ok in verdicts)], batch, batch)
    return verdicts


def check(field: Field, tensor: Tensor) -> Tensor:
    """A bool for each row: whether it passes all of the field's checks."""
    if not field.checks:
        return torch.ones(tensor.shape[:-1], dtype=torch.bool, device=tensor.device)
    ok = functools.reduce(torch.logical_and, _verdicts(field, tensor))
    return ok.expand(tensor.shape[:-1]).contiguous()


def checked_fields(declaration: Declaration, mode: Mode) -> list[tuple[int, Field]]:
    """The inputs that a call checks, with their positions."""
    if not mode.checked:
        return []
    fields = list(enumerate(declaration.inputs))
    return [(i, field) for i, field in (fields[1:] if mode.prepared else fields) if field.checks]


def require_valid(declaration: Declaration, mode: Mode, inputs: Sequence[Tensor]) -> None:
    for i, field in checked_fields(declaration, mode):
        verdicts = zip(field.checks, _verdicts(field, inputs[i]), strict=True)
        if failed := [(each, ok) for each, ok in verdicts if not declassify(ok, _PUBLIC)]:
            ok = functools.reduce(torch.logical_and, (ok for _, ok in failed))
            faults = [each.fault for each, _ in failed]
            raise refusals.invalid_rows(
                declaration, field.name, ok.expand(inputs[i].shape[:-1]), faults
            )


def _explain(declaration: Declaration, mode: Mode, inputs: Sequence[Tensor]) -> NoReturn:
    """A plan tells only that some check failed, so this runs the checks again to list the rows."""
    require_valid(declaration, mode, inputs)
    raise RuntimeError("an input check failed and then passed: an input changed during the call")


def _require_true_verdicts(
    declaration: Declaration, inputs: Sequence[Tensor], outputs: Sequence[Tensor]
) -> None:
    for field, ok in zip(declaration.outputs, outputs, strict=True):
        if field.blame and not declassify(ok, "a checked call reports the rows that fail"):
            name, fault = field.blame
            blamed = inputs[[each.name for each in declaration.inputs].index(name)]
            raise refusals.invalid_rows(
                declaration, name, refusals.by_argument(ok, blamed), [fault]
            )


def _require_capturable(declaration: Declaration, mode: Mode, device: torch.device) -> None:
    name, advice = declaration.algorithm, declaration.capture_advice or refusals.CAPTURE_ADVICE
    if declaration.attempt:
        what = f"{name} of {declaration.scheme} waits to learn which rows must try again"
        refusals.refuse_capture(device, what, "Call it before the capture")
    if mode.draws:
        refusals.refuse_capture(device, f"{name} draws randomness", advice)
    blames = mode.checked and any(field.blame for field in declaration.outputs)
    if blames or checked_fields(declaration, mode):
        refusals.refuse_capture(device, f"{name} waits for its input check", advice)
