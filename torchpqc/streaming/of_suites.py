"""`stream` for the methods of an HPKE suite, whose keyword arguments may be rows too."""

import inspect
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_flatten, tree_map, tree_unflatten

from .._engine import jobs
from .._engine.prepared import PreparedKey
from .._runtime.secrets import zero
from .._runtime.shapes import Shape, as_tuple, outline, unexpanded
from ..hpke._arguments import length_rows
from ..hpke._operations import VARIANTS
from . import host, staging

METHODS = ("try_open", *dict.fromkeys(method for method, _, _ in VARIANTS))


def run(
    operation: Any,
    inputs: Sequence[Any],
    device: torch.device,
    out: object,
    options: dict[str, Any],
) -> Any:
    suite, name = operation.__self__, operation.__name__
    signature = inspect.signature(operation)
    given = signature.bind(*inputs, **options).arguments
    moving: dict[str, Any] = {
        each: value for each, value in given.items() if isinstance(value, Tensor | PreparedKey)
    }
    for each, value in moving.items():
        if isinstance(value, PreparedKey):
            host.require_input(each, value, device)
        else:
            host.require_host(each, value)
    # On meta tensors, the method itself checks the arguments and gives the shapes.
    shapes = operation(**given | tree_map(outline, moving))
    outputs = host.outputs(out, as_tuple(shapes), tree_flatten(moving)[0])
    batch, several = tuple(outputs[0].shape[:-1]), len(outputs) > 1

    # What a checked call would wait for travels as more results: see of_kems.py.
    checked = VARIANTS[
        name.removeprefix("try_"),
        name != "try_open" and given.get("check", True),
        isinstance(next(iter(moving.values())), PreparedKey),
    ]
    declaration = checked.declare(suite._scheme(given.get("length", ...)))
    if "lengths" in moving:
        text = given.get("plaintext", outputs[0])
        moving["lengths"] = length_rows(given["lengths"], text.shape[-1])
    fields = [f for _, f in jobs.checked_fields(declaration, checked.mode) if f.name in moving]
    blamed = [field.name for field in fields]
    if name == "open":
        blamed.append("message")
    verdicts = [torch.empty((*batch, 1), dtype=torch.uint8, device="cpu") for _ in blamed]
    tensors, structure = tree_flatten(moving)

    def compute(parts: Sequence[Tensor], rows: Shape, results: list[Tensor]) -> None:
        arguments = given | tree_unflatten(parts, structure)
        oks = [jobs.check(field, arguments[field.name]) for field in fields]
        if "lengths" in moving:
            arguments["lengths"] = arguments["lengths"].view(torch.int64)[..., 0]
        arguments |= {
            k: v for k, v in (("check", False), ("batch", rows)) if k in signature.parameters
        }
        returned = (suite.try_open if name == "open" else operation)(**arguments)
        results += returned if several or name == "open" else [returned]
        if name.endswith("open"):
            oks.append(results.pop())
        results += [host.verdict_bytes(ok, rows) for ok in oks]

    rooms = [t[..., None].view(torch.uint8) if t.dtype == torch.bool else t for t in outputs]
    try:
        staging.run(list(map(unexpanded, tensors)), compute, [*rooms, *verdicts], device)
        for each, verdict in zip(blamed, verdicts, strict=True):
            host.require_true(verdict, moving[each], declaration, each)
        return shapes._make(outputs) if several else outputs[0]
    except BaseException:
        zero(outputs)
        raise
