"""python -m bench: runs suites, saves their figures, prints their tables and draws their plots."""

import argparse
import contextlib
import contextvars
import fnmatch
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import torch

import torchpqc
from torchpqc import ops
from torchpqc._runtime.devices import working_device
from torchpqc._runtime.methods import EXTRA_METHODS
from torchpqc._runtime.settings import DEFAULTS, Using

from . import (
    age,
    clock,
    docs,
    energy,
    host,
    hpke,
    leakage,
    papers,
    peers,
    plots,
    primitives,
    serving,
    speed,
    streaming,
    tables,
    triton,
)
from .options import Options
from .results import ROOT, Figure, Run, current_commit, environment
from .workloads import OWN_KEYS


class Suite(NamedTuple):
    measure: Callable[[Options], Iterator[Figure]]
    filters: str = "scheme op batch"  # Those that it can honour.
    needs_gpu: bool = False
    by_default: bool = True
    packages: tuple[str, ...] = ()  # Whose versions matter.


SUITES = {
    "throughput": Suite(speed.throughput, "scheme op method batch"),
    "batches": Suite(speed.batches),
    "latency": Suite(speed.latency),
    "serving": Suite(serving.calls, "scheme batch"),
    "streaming": Suite(streaming.host_to_host),
    "host": Suite(host.limits),
    "energy": Suite(energy.per_row, needs_gpu=True),
    "peers": Suite(speed.against_peers, packages=peers.PACKAGES),
    "hpke": Suite(hpke.messages, "batch", packages=("cryptography",)),
    "age": Suite(age.checkpoints, "batch", packages=("safetensors",)),
    "ops": Suite(primitives.every_op, "op method batch"),
    "rings": Suite(primitives.rings, "op method batch"),
    "triton": Suite(triton.beside_cuda, "op batch", needs_gpu=True, packages=("triton",)),
    "tmvp": Suite(papers.tmvp, "op method batch"),
    "saber": Suite(papers.saber, "scheme op method batch"),
    "karatsuba": Suite(papers.karatsuba, "op method batch"),
    "mceliece": Suite(papers.mceliece),
    "lwe": Suite(papers.lwe),
    "tuning": Suite(papers.tuning, "scheme op"),
    "leakage": Suite(leakage.decapsulation, needs_gpu=True, by_default=False),
    "forgery": Suite(leakage.forgeries, "batch", needs_gpu=True, by_default=False),
}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add = parser.add_argument
    add("suites", nargs="*", help=f"of {', '.join(SUITES)}; default: all but the last two")
    add("--device", choices=["cpu", "cuda"], help="default: the best there is")
    add("--scheme", action="append", default=[], help="a name, or a pattern such as 'HQC*'")
    add("--op", action="append", default=[], help="keygen, encapsulate, decapsulate, or an op")
    add("--method", action="append", default=[], help="like the two before, may be repeated")
    add("--batch", type=int, help="the rows in a call, or the maximum of a sweep")
    add("--quick", action="store_true", help="fewer runs, rows and schemes, for a first look")
    add("--tuned", action="store_true", help="use saved tuning, and not the defaults")
    add("--format", choices=["json", "csv"], default="json", help="default: json")
    add("--out", type=Path, default=ROOT / "build" / "bench", help="default: build/bench")
    add("--commit", help="the commit to record, where git cannot tell")
    add("--show", type=Path, nargs="+", metavar="FILE", help="only print and plot saved figures")
    add("--docs", action="store_true", help="only redo docs/ from the figures in bench/results")
    return parser


def _require(name: str, given: Sequence[str], offered: Sequence[str]) -> None:
    if wrong := [each for each in given if each not in offered]:
        raise ValueError(f"{name}: expected some of {', '.join(offered)}, got {wrong[0]}")


def _schemes(pattern: str) -> list[torchpqc.KEM]:
    names = [name for name in torchpqc.schemes() if fnmatch.fnmatch(name.lower(), pattern.lower())]
    return list(map(torchpqc.kem, names or [pattern]))


def _options(args: argparse.Namespace) -> tuple[list[str], Options]:
    device = working_device(args.device)
    offered = [
        name for name, suite in SUITES.items() if device.type == "cuda" or not suite.needs_gpu
    ]
    _require(f"suites on {device.type}", args.suites, offered)
    _require("op", args.op, [*OWN_KEYS, "encrypt", "decrypt", *sorted(EXTRA_METHODS)])
    _require("method", args.method, ops.methods(device))
    if args.batch is not None and args.batch < 1:
        raise ValueError(f"batch: expected 1 or more, got {args.batch}")
    schemes = [kem for pattern in args.scheme for kem in _schemes(pattern)]
    suites = args.suites or [name for name in offered if SUITES[name].by_default]
    for option in ("scheme", "op", "method", "batch"):
        deaf = [
            name for name in suites if getattr(args, option) and option not in SUITES[name].filters
        ]
        if deaf and args.suites:
            raise ValueError(f"{option}: the suite {deaf[0]} has no such choice")
        suites = [name for name in suites if name not in deaf]
    args.out.mkdir(parents=True, exist_ok=True)
    return suites, Options(device, schemes, args.op, args.method, args.batch, args.quick)


def _show(path: Path, note: str = "") -> None:
    run = Run.load(path)
    plots.draw(run, path.with_suffix(".png"))
    print(f"## {run.suite}, in {path}{note}\n\n{tables.report(run)}", flush=True)


def main(argv: Sequence[str] | None = None) -> None:
    parser = _parser()
    args = parser.parse_args(argv)
    if args.docs:
        return docs.write()
    for path in args.show or ():
        try:
            _show(path)
        except (OSError, ValueError, LookupError, TypeError) as error:
            parser.error(f"--show: {path} holds no saved figures ({error!r})")
    if args.show:
        return None
    try:
        suites, options = _options(args)
    except (ValueError, OSError) as error:
        parser.error(str(error).replace("name:", "scheme:", 1))

    contextvars.copy_context().run(_measure, args, suites, options)


def _measure(args: argparse.Namespace, suites: Sequence[str], options: Options) -> None:
    clock.effort.set(clock.QUICK if args.quick else clock.FULL)
    modes = {flag: "yes" for flag in ("quick", "tuned") if getattr(args, flag)}
    commit, figures = args.commit or current_commit(), []
    for name in suites:
        start, facts = time.monotonic(), environment(options.device, commit, SUITES[name].packages)
        with contextlib.nullcontext() if args.tuned else Using(DEFAULTS):
            run = Run(name, facts | modes, list(SUITES[name].measure(options)))
        if options.device.type == "cuda":
            torch.cuda.empty_cache()
        if run.figures:
            run.save(path := args.out / f"{name}-{options.device.type}.{args.format}")
            _show(path, f", after {time.monotonic() - start:.0f} s")
        figures += run.figures
    if not figures:
        sys.exit("Nothing was measured: these suites have no such scheme, op or method.")
    if faults := leakage.faults(figures):
        sys.exit("\n".join(["The timing test failed.", *faults]))


if __name__ == "__main__":
    main()
