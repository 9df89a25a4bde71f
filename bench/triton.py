"""The Triton kernels beside the CUDA kernels, in the same run and on the same inputs."""

import functools
from collections.abc import Iterator

import torch

import torchpqc
from torchpqc import ops

from . import clock
from .options import Options
from .primitives import SIZES, Operands
from .results import Figure
from .workloads import OWN_KEYS, Workloads

_METHODS = "native", "triton"


def _compared(subject: str, rows: int, rates: dict[str, float]) -> Iterator[Figure]:
    yield Figure(subject, "Triton", rows, rates["triton"], "/s")
    yield Figure(subject, "share of CUDA's rate", rows, rates["triton"] / rates["native"], "%")


def _multiplier(device: torch.device) -> str:
    from torchpqc.triton_kernels import gf2

    return "clmad" if gf2.has_clmad(torch.empty(0, device=device)) else "software"


def _under_one_matrix(operands: Operands, rows: int, subject: str) -> Iterator[Figure]:
    (matrix, _), device = operands.case.inputs([1], operands.device), operands.device
    vectors = operands.case.rows[1].random((rows,), 0).to(device)
    call = functools.partial(operands.case, matrix, vectors)
    check = call(method="streaming").equal
    rates = {
        method: rows / clock.median(functools.partial(call, method=method), device, check)
        for method in _METHODS
    }
    return _compared(f"{subject}, one key", rows, rates)


def beside_cuda(options: Options) -> Iterator[Figure]:
    device = options.device
    for scheme, cases in SIZES.items():
        for case in cases:
            if "triton" not in ops.methods(device, case.op) or not options.wants(case.op):
                continue
            operands, subject = Operands(case, device), f"{case.op}, {scheme}"
            rows = operands.usual_rows(options)
            if case.op.startswith("gf2_mul"):
                subject += f", {_multiplier(device)}"
            yield from _compared(subject, rows, dict(operands.rates(rows, _METHODS)))
            if case.op == "syndrome":
                yield from _under_one_matrix(operands, options.rows(2**16, 0), subject)

    workloads, rows = Workloads(torchpqc.kem("ML-KEM-768"), device), options.rows(2**18, 0)
    for name in filter(options.wants, OWN_KEYS):
        work, rates = workloads(name, rows), {}
        for method in _METHODS:
            call = ops.use_method(method)(work.call)  # The check stays with the CUDA kernels.
            rates[method] = rows / work._replace(call=call).seconds()
        yield from _compared(f"ML-KEM-768, {name}", rows, rates)
