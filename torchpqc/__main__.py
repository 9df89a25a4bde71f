"""python -m torchpqc: a demonstration, and a report on the installation."""

import argparse
import importlib.metadata
import platform
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

import torch

import torchpqc

from . import _C

T = TypeVar("T")


def _why_no_gpu() -> str | None:
    """None if the kernels run on the current GPU."""
    if not _C.nvcc:
        return "torchpqc was built with TORCHPQC_CPU_ONLY"
    if not torch.backends.cuda.is_built():
        return "this torch was built without CUDA"
    if not torch.cuda.is_available():
        return "torch finds no GPU"
    try:
        torchpqc.kem("ML-KEM-768").keygen(device="cuda")
    except RuntimeError as error:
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
    if wrong := sum(int((a.shared_secret != b).any(-1).sum()) for a, b in pairs):
        sys.exit(f"{wrong:,} of {2 * batch:,} exchanges disagree")
    print(f"Both sides agree on all {2 * batch:,} shared secrets.")


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m torchpqc", description=torchpqc.__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("info", help="say what was built and what will run")
    shown = commands.add_parser("demo", help="run, verify and time a large batch of exchanges")
    shown.add_argument("--scheme", default="ML-KEM-768", help="default: %(default)s")
    shown.add_argument("--device", choices=["cpu", "cuda"], help="default: the best there is")
    shown.add_argument(
        "--batch", type=int, help="default: 262144 on a GPU and 16384 on a CPU, or fewer long rows"
    )
    args = parser.parse_args(argv)
    if args.command == "info":
        return info()

    try:
        kem = torchpqc.kem(args.scheme)
    except ValueError as error:
        shown.error(str(error).replace("name:", "--scheme:", 1))
    if args.batch is not None and args.batch < 1:
        shown.error(f"--batch: expected 1 or more, got {args.batch}")
    device = args.device or "cuda"
    if device == "cuda" and (obstacle := _why_no_gpu()):
        if args.device:
            shown.error(f"--device cuda: {obstacle}")
        print(f"Using the CPU: {obstacle}.")
        device = "cpu"
    rows, most_bytes = (262144, 2**31) if device == "cuda" else (16384, 2**25)
    fitting = most_bytes // max(kem.public_key_bytes, kem.ciphertext_bytes) or 1
    demo(kem, torch.device(device), args.batch or min(rows, fitting))


if __name__ == "__main__":
    main()
