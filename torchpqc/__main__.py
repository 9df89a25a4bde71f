"""The torchpqc command: keys, a demonstration, tuning, and a report on the installation."""

import argparse
import importlib.metadata
import io
import os
import platform
import re
import statistics
import sys
import time
import warnings
from collections.abc import Callable, Sequence
from typing import TypeVar

import torch

import torchpqc

from . import _C, _keygen
from ._engine import tuning_file
from ._runtime import devices
from .families import SCHEMES
from .tuning.objectives import COSTS
from .tuning.trials import TUNABLE

T = TypeVar("T")

_USUAL_SCHEME = "ML-KEM-768"
_OUT_OF_MEMORY = re.compile(
    "out of memory|can't allocate memory"
)  # A CPU's has no class of its own.


def _why_no_gpu(device: torch.device | str = "cuda") -> str | None:
    """None if the kernels run on that GPU."""
    if obstacle := devices.why_no_gpu():
        return obstacle
    try:
        torchpqc.kem("ML-KEM-768").keygen(device=device)
    except (RuntimeError, ValueError) as error:
        return str(error)
    return None


def _describe(device: torch.device) -> str:
    if device.type == "cuda":
        major, minor = torch.cuda.get_device_capability(device)
        return f"{torch.cuda.get_device_name(device)} (compute capability {major}.{minor})"
    return f"the CPU ({next(iter(_C.instruction_sets))}, {torch.get_num_threads()} threads)"


def info() -> None:
    try:
        triton = importlib.metadata.version("triton")
    except importlib.metadata.PackageNotFoundError:
        triton = "not installed"
    obstacle = _why_no_gpu()
    facts = {
        "torchpqc": torchpqc.__version__,
        "python": platform.python_version(),
        "torch": torch.__version__,
        "triton": triton,
        "C++ compiler": _C.compiler,
        "CUDA kernels": f"nvcc {_C.nvcc}, for {_C.cuda_architectures}" if _C.nvcc else "not built",
        "cpu": f"runs on {_describe(torch.device('cpu'))}",
        "cpu methods": ", ".join(torchpqc.ops.methods("cpu")),
        "cuda": f"unavailable: {obstacle}",
    }
    if obstacle is None:
        facts["cuda"] = f"runs on {_describe(torch.device('cuda'))}"
        facts["cuda methods"] = ", ".join(torchpqc.ops.methods("cuda"))
    usable = map(devices.working_device, ["cpu"] if obstacle else ["cuda", "cpu"])
    tuned = (f"{e.scheme} on {device}" for device in usable for e in tuning_file.entries(device))
    facts["tuned"] = ", ".join(dict.fromkeys(tuned)) or "nothing"
    facts["tuning file"] = str(tuning_file.path())
    facts["schemes"] = ", ".join(torchpqc.schemes())
    for name, fact in facts.items():
        print(f"{name:14}{fact}")


def demo(kem: torchpqc.KEM, device: torch.device, batch: int) -> None:
    def timed(label: str, call: Callable[[], T]) -> T:
        seconds = []
        for _ in range(5):
            start = time.perf_counter()
            result = call()
            if device.type == "cuda":
                torch.cuda.synchronize(device)
            seconds.append(time.perf_counter() - start)
        print(f"  {label:24}{batch / statistics.median(seconds):>14,.0f} /s")
        return result

    print(f"{kem.name}, batches of {batch:,}, on {_describe(device)}")
    pk, sk = timed("keygen", lambda: kem.keygen(batch, device=device))
    sent = timed("encapsulate, own keys", lambda: kem.encapsulate(pk))
    received = timed("decapsulate, own keys", lambda: kem.decapsulate(sk, sent.ciphertext))
    sent_to_one = timed("encapsulate, one key", lambda: kem.encapsulate(pk[0], batch=batch))
    by_one = timed("decapsulate, one key", lambda: kem.decapsulate(sk[0], sent_to_one.ciphertext))
    pairs = ((sent, received), (sent_to_one, by_one))
    wrong = sum(int((a.shared_secret != b).any(-1).sum()) for a, b in pairs)
    if wrong > SCHEMES[kem.name].failures_to_expect(2 * batch):
        sys.exit(f"{wrong:,} of {2 * batch:,} exchanges disagree")
    agreed = f"all but {wrong}, as this scheme allows, of" if wrong else "all"
    print(f"Both sides agree on {agreed} {2 * batch:,} shared secrets.")


def _free_bytes(device: torch.device) -> int:
    """On a CPU it is all of the memory, since the system can reclaim much of what is in use."""
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0]
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def _demo(args: argparse.Namespace, device: torch.device) -> None:
    kem = torchpqc.kem(args.scheme)
    if args.batch is not None and args.batch < 1:
        raise ValueError(f"batch: expected 1 or more, got {args.batch}")
    rows, max_bytes = (262144, 2**31) if device.type == "cuda" else (16384, 2**25)
    fitting = max_bytes // max(kem.public_key_bytes, kem.ciphertext_bytes) or 1
    # The keys, and the results of a call beside those of its last run, are held together.
    row_bytes = 2 * (kem.public_key_bytes + kem.secret_key_bytes) + 3 * kem.ciphertext_bytes
    room = _free_bytes(device) // row_bytes
    if args.batch and args.batch > room:
        raise ValueError(f"batch: expected at most the {room:,} rows that fit, got {args.batch:,}")
    demo(kem, device, args.batch or max(min(rows, fitting, room // 2), 1))


def _tune(args: argparse.Namespace, device: torch.device) -> None:
    names = args.scheme or [_USUAL_SCHEME]
    warnings.filterwarnings("ignore", "tune cannot tell")  # The report says it too.
    kems = [torchpqc.kem(name) for name in names if name != "all"]
    for kem in map(torchpqc.kem, torchpqc.schemes()) if "all" in names else kems:
        try:
            found = torchpqc.tune(
                kem,
                device=device,
                objective=args.objective,
                latency_budget=args.latency_budget,
                operations=args.operation or TUNABLE,
                one_key=args.one_key,
                seconds=args.seconds,
                triton=args.triton,
                save=args.save,
            )
        except KeyboardInterrupt:
            kept = (
                " The operations that had finished are saved, if conclusive." if args.save else ""
            )
            print(f"Stopped.{kept}", file=sys.stderr)
            sys.exit(130)
        except OSError as error:
            sys.exit(f"Cannot save the tuning: {error}")
        print(found, end="\n\n", flush=True)


def _import(args: argparse.Namespace) -> None:
    """Looks in the current folder too, as `python -m` does and the installed command does not."""
    if not re.fullmatch(r"\w[\w.-]*(?<!\.py)", args.module):
        args.refuse(f"--import: expected the name of a module, without .py, got {args.module!r}")
    sys.path.append(os.getcwd())
    try:
        importlib.import_module(args.module)
    except ModuleNotFoundError as error:
        args.refuse(f"--import: {error}")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="torchpqc", description=torchpqc.__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("info", help="say what was built and what will run")
    _keygen.add_arguments(
        commands.add_parser("keygen", help="write an age identity, or ML-KEM key files")
    )
    shown = commands.add_parser("demo", help="run, verify and time a large batch of exchanges")
    tuned = commands.add_parser("tune", help="find and save what suits this device")
    for command, run in ((shown, _demo), (tuned, _tune)):
        command.set_defaults(run=run, refuse=command.error)
        command.add_argument("--device", help="cpu, cuda or cuda:N; default: the best there is")
        command.add_argument(
            "--import", dest="module", help="a module to import first, which registers a scheme"
        )

    shown.add_argument("--scheme", default=_USUAL_SCHEME, help="default: %(default)s")
    shown.add_argument(
        "--batch", type=int, help="default: 262144 on a GPU and 16384 on a CPU, or fewer if need be"
    )
    add = tuned.add_argument
    add("--scheme", action="append", help=f"may be repeated, or all; default: {_USUAL_SCHEME}")
    add("--operation", action="append", choices=TUNABLE, help="may be repeated; default: all")
    add("--objective", choices=COSTS, help="default: latency/throughput")
    add("--latency-budget", type=float, metavar="SECONDS", help="the best throughput within it")
    add("--one-key", action="store_true", help="for batches whose rows share a key")
    add("--seconds", type=float, default=30, help="for each scheme; default: %(default)s")
    add("--triton", action="store_true", help="also try methods not checked for constant time")
    add("--no-save", dest="save", action="store_false", help="only report")
    return parser


def _run(args: argparse.Namespace) -> None:
    if args.command == "info":
        return info()
    if args.command == "keygen":
        return _keygen.run(args)
    if args.device is None and (obstacle := _why_no_gpu()):
        print(f"Using the CPU: {obstacle}.")
        args.device = "cpu"
    if args.module is not None:
        _import(args)
    try:
        device = devices.working_device(args.device)
        if device.type == "cuda" and (obstacle := _why_no_gpu(device)):
            raise ValueError(f"device: cannot use {device}: {obstacle}")
        args.run(args, device)
    except ValueError as error:
        argument, _, cause = str(error).partition(": ")
        argument = "scheme" if argument == "name" else argument
        if argument not in args:
            raise
        args.refuse(f"--{argument.replace('_', '-')}: {cause}")


def main(argv: Sequence[str] | None = None) -> None:
    args = _parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A path may hold bytes of any encoding.
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    try:
        _run(args)
    except KeyboardInterrupt:
        sys.exit(130)
    except OSError as error:
        sys.stdout = None  # Python would fail again when it flushes at exit.
        sys.exit(141 if isinstance(error, BrokenPipeError) else f"torchpqc: {error}")
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and not _OUT_OF_MEMORY.search(str(error)):
            raise
        hint = " Try a smaller --batch." if args.command == "demo" else ""
        sys.exit(f"There is not enough free memory.{hint}")


if __name__ == "__main__":
    main()
