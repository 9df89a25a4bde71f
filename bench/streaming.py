"""Rates from host memory to host memory."""

import functools
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

import torchpqc
from torchpqc import Encapsulation
from torchpqc._runtime.shapes import as_tuple

from . import clock
from .options import Options
from .results import Figure
from .workloads import Workload, Workloads

_MAX_BYTES = 2**33  # Of the keys.
_PROBE_BYTES = 2**28


def _link(device: torch.device) -> float:
    """Bytes a second in each direction, while both are busy."""
    hosts = torch.ones(2, _PROBE_BYTES, dtype=torch.uint8).pin_memory()
    cards, side = torch.ones_like(hosts, device=device), torch.cuda.Stream(device)

    def both() -> Tensor:
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            cards[0].copy_(hosts[0], non_blocking=True)
        hosts[1].copy_(cards[1], non_blocking=True)
        torch.cuda.current_stream().wait_stream(side)
        return hosts[1]

    return _PROBE_BYTES / clock.median(both, device, lambda arrived: bool(arrived.all()))


def _batch(options: Options, own: Workloads) -> int:
    fitting = _MAX_BYTES // own.bytes_moved("keygen")
    return options.batch or min(options.rows(2_000_000, 32_768), fitting)


def _workloads(own: Workloads, rows: int, pinned: bool, given: bool) -> Iterator[Workload]:
    kem, device, (pk, sk) = own.kem, own.device, own.keys(rows)
    ss, ct = kem.encapsulate(pk)

    def room(like: Tensor) -> Tensor:
        return torch.empty(like.shape, dtype=torch.uint8, pin_memory=pinned)

    def workload(name: str, inputs: list[Tensor], results: list[Tensor], check: Any) -> Workload:
        hosted = [room(tensor).copy_(tensor) for tensor in inputs]
        out = list(map(room, results)) if given else None
        call = functools.partial(
            torchpqc.stream, getattr(kem, name), *hosted, device=device, out=out
        )
        return Workload(
            name, rows, device, call, lambda got: check(*(t.to(device) for t in as_tuple(got)))
        )

    yield workload("encapsulate", [pk], [ss, ct], lambda *sent: own.opens(sk, Encapsulation(*sent)))
    if pinned:  # The host's copies bound the others, as they do encapsulation.
        yield workload("decapsulate", [sk, ct], [ss], kem.decapsulate(sk, ct).equal)


def host_to_host(options: Options) -> Iterator[Figure]:
    routes = {"pinned, with out": (True, True)} if options.device.type == "cuda" else {}
    routes |= {"pageable, with out": (False, True), "pageable": (False, False)}
    for kem in options.kems(["ML-KEM-768"]):
        own = Workloads(kem, options.device)
        for label, route in routes.items():
            for work in _workloads(own, _batch(options, own), *route):
                if options.wants(work.name):
                    yield work.rate(f"{kem.name}, {label}")
    if options.device.type == "cuda":
        yield Figure(
            "pinned copies, both ways at once",
            "each way",
            1,
            _link(options.device),
            "B/s",
            table="link",
        )
