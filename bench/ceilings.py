"""The least time that a call could take, by the unit of the hardware that it needs longest."""

import collections
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple
from unittest import mock

import torch
from torch import Tensor

from torchpqc import ops, reference, to_bytes
from torchpqc._engine import plans
from torchpqc._runtime import native
from torchpqc._runtime.shapes import unexpanded

from . import clock
from .workloads import random_bytes

# For the 132 multiprocessors of an H200, from the program in ceilings.cu.
_HOPPER = {"Keccak": 3.85e9, "int8 mma": 627e12, "1-bit mma": 5020e12, "clmad": 8.0e12}
_BIT_OPERATIONS = 24 * 180 * 32  # In a permutation of Keccak, which runs on the same logic units.
_HEAD_START = 500_000  # Cycles for which the GPU waits, so that a launch is timed without the host.
_PROBE_BYTES = {"cuda": 2**30, "cpu": 2**27}


class Limit(NamedTuple):
    rate: float
    source: str


def of(device: torch.device) -> dict[str, Limit]:
    """Permutations, bit operations, multiply-adds, halves of a product and bytes in a second."""
    rows, blocks = (2**19, 64) if device.type == "cuda" else (2**11, 64)
    message = random_bytes(1, 168 * blocks - 8, device)
    digest = reference.shake128(to_bytes(message[0]), length=8)
    hashing = clock.median(
        lambda: ops.shake128(message.expand(rows, -1), length=8),
        device,
        lambda result: to_bytes(result[-1]) == digest,
    )
    source = torch.ones(_PROBE_BYTES[device.type], dtype=torch.uint8, device=device)
    target = torch.zeros_like(source)
    copying = clock.median(lambda: target.copy_(source), device, source.equal)
    limits = {
        "memory": Limit(2 * source.nbytes / copying, "a copy in this run"),
        "Keccak": Limit(rows * blocks / hashing, "our own SHAKE128 in this run"),
    }
    if device.type == "cuda" and torch.cuda.get_device_capability(device) == (9, 0):
        scale = torch.cuda.get_device_properties(device).multi_processor_count / 132
        for unit, rate in _HOPPER.items():
            known = Limit(
                rate * scale, "measured separately" if scale == 1 else "scaled from an H200"
            )
            limits[unit] = max(known, limits.get(unit, known))
    if device.type == "cuda":
        limits["logic"] = limits["Keccak"]._replace(rate=limits["Keccak"].rate * _BIT_OPERATIONS)
    return limits


def _matrix_permutations(source: str, n: int) -> int:
    """No unit stands for AES."""
    return {"uniform": n * n // 64, "frodo_shake": n * math.ceil(2 * n / 168)}.get(source, 0)


def demands(
    kernel: str, outputs: Sequence[Tensor], inputs: Sequence[Tensor], params: dict[str, Any]
) -> Iterator[tuple[str, float]]:
    """What a launch cannot do without. Work that has no ceiling of its own counts as none."""
    out = outputs[0]
    length = out.shape[-1] if out.dim() else 1
    rows = out.numel() // max(length, 1)
    match kernel, params:
        case "syndrome", {"height": height, "width": width}:
            yield "1-bit mma", rows * height * width
            yield "memory", unexpanded(inputs[0], 2).numel()
        case "sponge", {"rate": rate, "head": head, "tail": tail}:
            message = len(head) + sum(part.shape[-1] for part in inputs) + len(tail)
            yield "Keccak", rows * (math.ceil(message / rate) + math.ceil(length / rate) - 1)
        case "frodo_finish", {"rate": rate, "n": n}:
            yield "Keccak", rows * (16 * n + outputs[1].shape[-1]) / rate
        case "random_rows", _:
            yield "Keccak", rows * length / 136
        case "sample_uniform", _:
            yield "Keccak", 3 * rows
        case "kpke_keygen", {"k": k}:  # At rank 2, a stream for eta1 takes two blocks.
            yield "Keccak", rows * 2 * k * (2 if k == 2 else 1)
        case "kpke_encrypt" | "kpke_reencrypt", {"k": k}:
            yield "Keccak", rows * (k * (2 if k == 2 else 1) + k + 1)
        case "sample_weight_pair", {"weight": weight}:
            yield "Keccak", rows * 3 * weight / 136
        case "sample_error", {"n": n, "weight": weight, "attempts": 0}:
            attempts = math.exp(weight * (weight - 1) / 2 / n)  # Until all positions differ.
            yield "Keccak", rows * attempts * math.ceil(weight * (4 if n & n - 1 else 2) / 136)
        case "frodo_matrix", {"source": source, "n": n}:
            yield "Keccak", rows // n * _matrix_permutations(source, n)
        case "matmul_mod", {"source": source, "height": height, "depth": depth, "width": width}:
            yield "Keccak", out.numel() // (height * width) * _matrix_permutations(source, depth)
            yield "int8 mma", 2 * out.numel() * depth
        case "gf2_mul", {"n": n}:
            yield "clmad", rows * 2 * (n / 64) ** 2 * (3 / 4) ** 3
        case "gf2_inverse", {"height": height}:
            yield "1-bit mma", rows * height**2
        case "goppa_evaluate", {"m": m}:
            terms = inputs[0].shape[-1] // 2
            yield "logic", inputs[0].numel() / terms / 2 * 2 ** (m - 1) * math.log2(terms) * m**2
        case "goppa_power_sums", {"m": m}:
            yield "logic", rows * 2 ** (m - 1) * math.log2(length // 2) * m**2
        case "goppa_recurrence", {"m": m}:
            yield "logic", rows * length**2 * m**2
        case "goppa_parity_checks", {"m": m, "columns": n}:
            yield "logic", rows * n * m


class Launch(NamedTuple):
    kernel: str
    demands: dict[str, float]
    seconds: float


def launches(call: Callable[[], Any]) -> list[Launch]:
    """Makes the call one kernel at a time."""
    found, launch = [], native.launch

    def watched(kernel: str, outputs: Any, inputs: Any = (), params: Any = None, *rest: Any) -> int:
        if (device := outputs[0].device).type == "cuda":
            torch.cuda._sleep(_HEAD_START)
        seconds, unusable = clock.once(
            lambda: launch(kernel, outputs, inputs, params, *rest), device, from_idle=False
        )
        if not unusable:
            found.append(Launch(kernel, dict(demands(kernel, outputs, inputs, params)), seconds))
        return unusable

    with (
        mock.patch.object(native, "launch", watched),
        mock.patch.object(plans, "get", plans.get_stepwise),
    ):
        call()
    return found


def floor(found: Sequence[Launch], moved: int, limits: dict[str, Limit]) -> tuple[str, float]:
    """The unit that a call needs longest, and those seconds. It must move so many bytes."""
    totals = {unit: sum(each.demands.get(unit, 0) for each in found) for unit in limits}
    totals["memory"] = moved
    seconds, unit = max((totals[unit] / limit.rate, unit) for unit, limit in limits.items())
    return unit, seconds


def excess(found: Sequence[Launch], unit: str, limit: Limit) -> dict[str, float]:
    """Each kernel's seconds beyond its part of the floor, the largest first."""
    totals: dict[str, float] = collections.defaultdict(float)
    for kernel, demand, seconds in found:
        totals[kernel] += seconds - demand.get(unit, 0) / limit.rate
    return dict(sorted(totals.items(), key=lambda item: -item[1]))
