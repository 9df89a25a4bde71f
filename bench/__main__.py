"""python -m bench: runs suites, prints their tables and saves their figures."""

import argparse
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import torch

import torchpqc

from . import leakage, memory, peers, products, report, speed
from .results import ROOT, Figure, Run, current_commit, environment


class Suite(NamedTuple):
    measure: Callable[..., Iterator[Figure]]  # Of a KEM if there are schemes, a device and a batch.
    batch: dict[str, int]  # For each kind of device that it runs on.
    schemes: Sequence[str] = ()  # By default.
    packages: tuple[str, ...] = ()  # Whose versions matter.
    fitted: bool = True  # Whether a large batch shrinks for a family with long rows.


def _named(*starts: str) -> list[str]:
    return [name for name in torchpqc.schemes() if name.startswith(starts)]


_SMALL = _named("ML-KEM", "Kyber", "Light", "Sab", "Fire", "HQC")
_TYPICAL = ["ML-KEM-768", "Saber", "HQC-1-v5.1"]  # One of each family with short rows.
_WITH_PEERS = [*_TYPICAL, "Classic-McEliece-348864f"]
_EACH_FAMILY = [*_WITH_PEERS, "FrodoKEM-640-SHAKE", "LWE-512"]
_ROW_COSTS = {"HQC": 4, "Frodo": 32, "Classic": 256, "LWE": 256}  # Against ML-KEM's, roughly.

SUITES = {
    "throughput": Suite(speed.throughput, {"cuda": 262_144, "cpu": 4096}, _SMALL),
    "mceliece": Suite(
        speed.by_operation(9, 7, 7, 0, 2), {"cuda": 1_048_576}, _named("Classic"), fitted=False
    ),
    "frodo": Suite(
        speed.by_operation(3, 3, 3, 0, 0), {"cuda": 65_536}, _named("Frodo"), fitted=False
    ),
    "lwe": Suite(speed.exchanges, {"cuda": 64, "cpu": 1}, _named("LWE"), fitted=False),
    "batches": Suite(speed.batches, {"cuda": 1_048_576, "cpu": 16_384}, _TYPICAL),
    "latency": Suite(speed.latency, {"cuda": 128}, _TYPICAL),
    "peers": Suite(speed.against_peers, {"cpu": 4096}, _WITH_PEERS, peers.PACKAGES),
    "scratch": Suite(memory.scratch, {"cuda": 4_000_000, "cpu": 500_000}, _EACH_FAMILY),
    "leakage": Suite(leakage.decapsulation, {"cuda": 1024}, _EACH_FAMILY),
    "tmvp": Suite(products.tmvp, {"cuda": 262_144, "cpu": 4096}),
    "gf2_mul": Suite(products.gf2_mul, {"cuda": 65_536, "cpu": 256}),
}


def _fitted(suite: Suite, kem: torchpqc.KEM, batch: int) -> int:
    costs = (cost for start, cost in _ROW_COSTS.items() if kem.name.startswith(start))
    cost = next(costs, 1) if suite.fitted else 1
    return max(batch // cost, min(batch, 4096 // cost))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add = parser.add_argument
    add("suites", nargs="*", help=f"of {', '.join(SUITES)}; default: all that run on the device")
    add("--device", choices=["cpu", "cuda"], help="default: the best there is")
    add("--scheme", action="append", help="may be repeated; default: each suite's own")
    add("--batch", type=int, help="rows in a call; default: each suite's own")
    add("--out", type=Path, default=ROOT / "build" / "bench", help="default: build/bench")
    add("--commit", help="the commit to record, where git cannot tell")
    add("--docs", action="store_true", help="only redo docs/ from the figures in bench/results")
    return parser


def main(argv: Sequence[str] | None = None) -> None:
    parser = _parser()
    args = parser.parse_args(argv)
    if args.docs:
        return report.write_docs()
    if args.device == "cuda" and not torch.cuda.is_available():
        parser.error("--device cuda: torch finds no GPU")
    device = torch.device(args.device or ("cuda" if torch.cuda.is_available() else "cpu"))
    offered = [name for name, suite in SUITES.items() if device.type in suite.batch]
    if wrong := [name for name in args.suites if name not in offered]:
        parser.error(f"suites: expected some of {', '.join(offered)} on {device}, got {wrong[0]}")
    if args.batch is not None and args.batch < 1:
        parser.error(f"--batch: expected 1 or more, got {args.batch}")
    try:
        chosen = [torchpqc.kem(name) for name in args.scheme or ()]
    except ValueError as error:
        parser.error(str(error).replace("name:", "--scheme:", 1))

    commit, faults = args.commit or current_commit(), []
    for name in args.suites or offered:
        suite = SUITES[name]
        run = Run(environment(device, commit, suite.packages), [])
        batch = args.batch or suite.batch[device.type]
        if suite.schemes:
            for kem in chosen or map(torchpqc.kem, suite.schemes):
                run.figures += suite.measure(kem, device, args.batch or _fitted(suite, kem, batch))
        else:
            run.figures += suite.measure(device, batch)
        run.save(path := args.out / f"{name}-{device.type}.json")
        if report.is_sweep(run):
            report.plot(run, path.with_suffix(".png"))
        print(f"## {name}, saved in {path}\n\n{report.table(run)}", flush=True)
        faults += leakage.faults(run.figures)
    if faults:
        sys.exit("\n".join(["The timing test failed.", *faults]))


if __name__ == "__main__":
    main()
