"""The experiments of the five papers, on this hardware."""

import functools
from collections.abc import Iterator

import torchpqc
from harness.cases import Case, i16, u8
from torchpqc import KEM, ops

from . import clock
from .options import Options
from .primitives import Operands
from .results import Figure
from .workloads import EACH_FAMILY, ONE_KEY, OWN_KEYS, Workload, Workloads, random_bytes

_HQC_BITS = 17669
_MAX_CPU_N, _MAX_BATCHED_N = 4096, 8192
_GRAPH_ROWS = 512  # So few that an eager call's time is mostly the host's.
_TUNING_SECONDS = 4, 14  # For the paper's objective, and for throughput.


def _named(*words: str) -> list[str]:
    return [name for name in torchpqc.schemes() if any(word in name for word in words)]


def _methods(options: Options, op: str) -> list[str]:
    """Without "native", which is one of the others again."""
    return options.among(ops.methods(options.device, op)[1:])


def _graph_rows(options: Options) -> list[int]:
    """The batch of the table "graph", which only a GPU has."""
    if options.device.type != "cuda":
        return []
    return [min(_GRAPH_ROWS, options.batch or _GRAPH_ROWS)]


def _replays(options: Options, operands: Operands, label: str) -> Iterator[Figure]:
    op = operands.case.op
    for rows in _graph_rows(options):
        for method, rate in operands.rates(rows, _methods(options, op), replayed=True):
            yield Figure(method, label, rows, rate, "/s", table="graph")


def tmvp(options: Options) -> Iterator[Figure]:
    """Hafeez et al., tables III and VIII."""
    if not options.wants("tmvp"):
        return
    for label, height in (("3 by 3 matrix", 3), ("inner product of 3", 1)):
        operands = Operands(Case("tmvp", i16(height, 3, 256), i16(3, 256), 13), options.device)
        for rows in clock.sweep(options.rows(262_144, 4096)):
            for method, rate in operands.rates(rows, _methods(options, "tmvp")):
                yield Figure(method, label, rows, rate, "/s")
        yield from _replays(options, operands, label)


def _inner(workloads: Workloads, rows: int) -> list[Workload]:
    hazmat, device, (pk, sk) = workloads.kem.hazmat, workloads.device, workloads.keys(rows)
    message = random_bytes(rows, hazmat.message_bytes, device)
    encrypt = functools.partial(
        hazmat.encrypt, pk, message, random_bytes(rows, hazmat.coins_bytes, device)
    )
    decrypt = functools.partial(hazmat.decrypt, sk)
    return [
        Workload("encrypt", rows, device, encrypt, lambda ct: message.equal(decrypt(ct))),
        Workload("decrypt", rows, device, functools.partial(decrypt, encrypt()), message.equal),
    ]


def saber(options: Options) -> Iterator[Figure]:
    """Hafeez et al., tables VI and VII. What they call KEX is the inner encryption."""
    methods = options.among(["native", *_methods(options, "tmvp")])
    if not options.methods:
        methods = [method for method in methods if method != "tensor_schoolbook"]
    limit = options.rows(32_768, 512)
    for kem in options.kems(["Saber", "Sable"], _named("Saber", "Sable")):
        workloads = Workloads(kem, options.device)
        for rows in (rows for rows in clock.sweep(limit) if rows >= min(16, limit)):
            outer = (workloads(name, rows) for name in OWN_KEYS[1:])
            for work in options.chosen([*_inner(workloads, rows), *outer]):
                for method in methods:
                    with ops.use_method(method):
                        figure = work.rate(method)
                    yield figure._replace(case=f"{kem.name}, {work.name}")
        for rows in _graph_rows(options):
            seeded = filter(None, (workloads.capturable(name, rows) for name in OWN_KEYS[1:]))
            for work in options.chosen([*_inner(workloads, rows), *seeded]):
                for method in methods:
                    replay = ops.use_method(method)(clock.replayed)(work.call)
                    figure = work._replace(call=replay).rate(f"{kem.name}, {method}")
                    yield figure._replace(table="graph")


def karatsuba(options: Options) -> Iterator[Figure]:
    """Lee et al., in the ring of HQC-1."""
    if not options.wants("gf2_mul"):
        return
    vector, limit = u8((_HQC_BITS + 7) // 8), options.rows(65_536, 256)
    operands = Operands(Case("gf2_mul", vector, vector, _HQC_BITS), options.device)
    for rows in filter(None, [limit >> 8, limit >> 4, limit]):
        for method, rate in operands.rates(rows, _methods(options, "gf2_mul")):
            yield Figure(method, "product", rows, rate, "/s")
    yield from _replays(options, operands, "product")


def mceliece(options: Options) -> Iterator[Figure]:
    """By batch and under one key, with a CPU beside the GPU."""
    for kem in options.kems(["Classic-McEliece-348864"], _named("McEliece")):
        for label, device in options.devices().items():
            workloads = Workloads(kem, device)
            for name in filter(options.wants, ONE_KEY):
                for rows in clock.sweep(options.rows(262_144, 4096, device)):
                    figure = workloads(name, rows).rate(label)
                    yield figure._replace(case=f"{kem.name}, {name}")


def lwe(options: Options) -> Iterator[Figure]:
    """Liberati et al., table 2: the time of each step by n, with a CPU beside the GPU."""
    sets = _named("LWE")
    for kem in options.kems(sets[:3] if options.quick else sets, sets):
        n = int(kem.name.removeprefix("LWE-"))
        for label, device in options.devices().items():
            if device.type == "cpu" and n > _MAX_CPU_N and not options.schemes:
                continue
            batch = options.rows(64, 1, device) if n <= _MAX_BATCHED_N else 1
            for rows in sorted({1, batch}):
                subject = f"{kem.name}, {label}"
                if rows > 1:
                    subject += ", each in a batch"
                workloads, names = Workloads(kem, device), filter(options.wants, OWN_KEYS)
                times = {name: workloads(name, rows).seconds() / rows for name in names}
                if len(times) == len(OWN_KEYS):
                    times["all three"] = sum(times.values())
                yield from (Figure(subject, name, rows, time, "s") for name, time in times.items())


def _tuned(kem: KEM, options: Options, objective: str | None, seconds: float) -> torchpqc.Tuning:
    return torchpqc.tune(
        kem,
        device=options.device,
        objective=objective,
        operations=list(filter(options.wants, OWN_KEYS)),
        seconds=seconds * clock.effort.get().patience,
        save=False,
    )


def tuning(options: Options) -> Iterator[Figure]:
    """Ono et al., tables I and II, and how near the defaults come to the tuned throughput."""
    if not any(map(options.wants, OWN_KEYS)):
        return
    for kem in options.kems(["Kyber1024", *EACH_FAMILY]):
        found = _tuned(kem, options, None, _TUNING_SECONDS[0])
        batches = {name: each.after.batch for name, each in found.operations.items()}
        for side, (before, after) in found.sides.items():
            figure = functools.partial(Figure, f"{kem.name}, {side}", table="sides")
            rows = batches["encapsulate" if side == "Bob" else "decapsulate"]
            fixed = found.operations["encapsulate" if side == "Bob" else "decapsulate"].before.batch
            yield figure("l, fixed", fixed, before.latency, "s")
            yield figure("l, tuned", rows, after.latency, "s")
            yield figure("c, fixed", fixed, before.throughput, "/s")
            yield figure("c, tuned", rows, after.throughput, "/s")
            ratio = after.latency / after.throughput / (before.latency / before.throughput)
            yield figure("l/c, tuned over fixed", rows, ratio, "x")
    for kem in options.kems(EACH_FAMILY):
        found = _tuned(kem, options, "throughput", _TUNING_SECONDS[1])
        for name, (_, untuned, tuned, settings, complete) in found.operations.items():
            note = ", ".join(filter(None, [settings, "" if complete else "cut short"]))
            fraction = untuned.throughput / tuned.throughput
            yield Figure(kem.name, name, tuned.batch, fraction, "%", note, "defaults")
