"""What a server pays for a call: with a new batch size each time, with few rows, and for its keys.

Each time is the wall clock of many calls in a row, with one wait for the device at the end.
"""

import functools
import itertools
import random
import statistics
import time
from collections.abc import Iterator, Sequence

import torch

from harness import memory
from torchpqc import KEM, ops
from torchpqc._engine import plans
from torchpqc._runtime.settings import Settings, Using

from . import clock
from .options import Options
from .results import Figure
from .workloads import EACH_FAMILY, SHORT_ROWS, Workload, Workloads, random_bytes

_CALLS = {"cuda": 200, "cpu": 6}  # In one timed interval.
_PREPARED = [*SHORT_ROWS, "X-Wing", "Classic-McEliece-348864f", "FrodoKEM-976-SHAKE"]


def _in_turns(works: Sequence[Workload], calls: int) -> list[float]:
    """The median seconds of a call of each. They take turns, so that a drift favours none."""
    wait, samples = torch.get_device_module(works[0].device).synchronize, []
    calls = 2 * max(int(calls * clock.effort.get().patience) // 2, 1)
    for work in [*works] * (1 + clock.effort.get().min_runs):  # The first turn only warms up.
        wait()
        start = time.perf_counter()
        for _ in range(calls):
            result = work.call()
        wait()
        samples.append((time.perf_counter() - start) / calls)
        if not work.check(result):
            raise RuntimeError("a timed call gave a wrong result")
    return [statistics.median(samples[i :: len(works)][1:]) for i in range(len(works))]


def _compared(
    subject: str, table: str, calls: int, first: Workload, second: Workload
) -> Iterator[Figure]:
    seconds = _in_turns([first, second], calls)
    for work, value in zip((first, second), seconds, strict=True):
        yield Figure(subject, work.name, first.rows, value, "s", table=table)
    yield Figure(subject, "ratio", first.rows, seconds[0] / seconds[1], "x", table=table)


def _changing_sizes(workloads: Workloads, mean: int) -> Iterator[Workload]:
    """Sizes from 1 to twice the mean, in pairs that have that mean. None comes twice in a pass."""
    kem, (pk, sk) = workloads.kem, workloads.keys(2 * mean)
    smaller = random.Random(0).sample(range(1, mean + 1), mean)
    changing = itertools.cycle([rows for size in smaller for rows in (size, 2 * mean + 1 - size)])
    for name, sizes in (("random sizes", changing), ("one size", itertools.repeat(mean))):
        yield Workload(
            name,
            mean,
            workloads.device,
            functools.partial(lambda sizes: kem.encapsulate(pk[: next(sizes)]), sizes),
            lambda sent: workloads.opens(sk[: len(sent.ciphertext)], sent),
        )


def _with_prepared_key(workloads: Workloads, plain: Workload) -> Workload:
    kem, rows = workloads.kem, plain.rows
    pk, sk = workloads.keys(1 if "one key" in plain.name else rows)
    if plain.name.startswith("encapsulate"):
        key = kem.prepare_public_key(pk)
        return plain._replace(name="prepared", call=lambda: kem.encapsulate(key, batch=rows))
    key, (ss, ct) = kem.prepare_secret_key(sk), kem.encapsulate(pk, batch=rows)
    return plain._replace(name="prepared", call=lambda: kem.decapsulate(key, ct), check=ss.equal)


def _one_op(device: torch.device, rows: int) -> Workload:
    data = random_bytes(rows, 32, device)
    expected = ops.sha3_256(data.cpu()).to(device)
    return Workload("eager", rows, device, lambda: ops.sha3_256(data), expected.equal)


def _full_cache(kem: KEM, device: torch.device) -> int:
    """What the host's heap gains when the cache fills with plans of decapsulation."""
    pk, sk = kem.keygen(device=device)
    ct = kem.encapsulate(pk).ciphertext
    kem.decapsulate(sk, ct)
    plans.get.cache_clear()
    before = memory.host_bytes()
    for few_states in range(plans.MAX_PLANS):  # Each setting has its own plan.
        with Using(Settings(few_states=few_states)):
            kem.decapsulate(sk, ct)
    return max(map(int.__sub__, memory.host_bytes(), before))


def calls(options: Options) -> Iterator[Figure]:
    device, count = options.device, _CALLS[options.device.type]
    for kem in options.kems(EACH_FAMILY[:1]):
        for label, target in options.devices().items():
            works = _changing_sizes(Workloads(kem, target), options.batch or 2048)
            yield from _compared(f"{kem.name}, {label}", "sizes", _CALLS[target.type], *works)
        workloads, rows = Workloads(kem, device), options.batch or 128
        for name in ("keygen", "encapsulate", "decapsulate") if device.type == "cuda" else ():
            if seeded := workloads.capturable(name, rows):
                graph = seeded._replace(name="graph", call=clock.replayed(seeded.call))
                eager = workloads(name, rows)._replace(name="eager")
                yield from _compared(f"{kem.name}, {name}", "eager", count, eager, graph)
        (seconds,) = _in_turns([_one_op(device, rows)], count)
        yield Figure("sha3_256", "eager", rows, seconds, "s", table="eager")
        yield Figure(kem.name, "host memory", 1, _full_cache(kem, device), "B", table="cache")
    for kem in options.kems(_PREPARED):
        workloads, rows = Workloads(kem, device), options.batch or 64
        for name in ("encapsulate, one key", "encapsulate", "decapsulate, one key", "decapsulate"):
            plain = workloads(name, rows)
            pair = plain._replace(name="plain"), _with_prepared_key(workloads, plain)
            yield from _compared(f"{kem.name}, {name}", "prepared", count // 5, *pair)
