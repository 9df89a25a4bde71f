"""A two-class timing test of decapsulation under one key, and of X25519's scalar, by Welch's t.

Each measurement takes a batch whose rows are all of one class, picked at random. A mask
blends the two classes into one buffer, so that only the bytes differ. Selecting with torch.where
will not do: it shows a difference even between two copies of the same bytes. The control adds a
table read at addresses that depend on whether a row was rejected, and must be caught.
"""

import functools
from collections.abc import Callable, Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from torchpqc import KEM, ops
from torchpqc.families import SCHEMES, hybrid

from . import clock
from .options import Options
from .results import Figure
from .workloads import EACH_FAMILY, random_bytes

THRESHOLD = 4.5  # Two classes that take the same time pass it about once in 100,000 tests.
MEASUREMENTS, CONTROL_MEASUREMENTS = 20_000, 4000
_MAX_ROWS, _BATCH_BYTES = 1024, 2**23
_POOL = 16  # Batches of each class.
_TABLE_BYTES = 1 << 28  # Larger than any cache.
_CONTROL_READS = 1 << 16  # For each batch.


def welch(a: NDArray[np.float64], b: NDArray[np.float64]) -> float:
    spread = np.sqrt(a.var(ddof=1) / len(a) + b.var(ddof=1) / len(b))
    difference = a.mean() - b.mean()
    return float(difference / spread if spread else difference and np.inf)


def largest_t(times: NDArray[np.float64], second: NDArray[np.bool_]) -> float:
    """|t| over all times, the fastest 90% or the fastest half, since outliers can hide a leak."""
    crops = (times <= np.quantile(times, share) for share in (1, 0.9, 0.5))
    samples = ((times[kept & ~second], times[kept & second]) for kept in crops)
    return max(abs(welch(a, b)) for a, b in samples if min(len(a), len(b)) > 1)


def _test(
    call: Callable[[], object], staged: Tensor, classes: tuple[Tensor, Tensor], count: int
) -> float:
    second = np.random.default_rng().random(count) < 0.5
    masks = torch.from_numpy(second).to(staged.device, torch.uint8) * 255
    first, difference = classes[0], classes[0] ^ classes[1]
    if staged.is_cuda:
        call = clock.replayed(call)
    times = np.empty(count)
    for i in range(count):
        torch.bitwise_and(difference[i % _POOL], masks[i], out=staged).bitwise_xor_(
            first[i % _POOL]
        )
        times[i], _ = clock.once(call, staged.device)
    return largest_t(times, second)


def _of_scheme(kem: KEM, device: torch.device, batch: int) -> Iterator[Figure]:
    pk, sk = kem.keygen(device=device)
    ss, valid = kem.encapsulate(pk, batch=(_POOL, batch))
    invalid = valid.clone()
    invalid[..., 0] ^= 1
    fixed = valid[0, 0].expand_as(valid).clone()
    random = random_bytes(_POOL * batch, kem.ciphertext_bytes, device).view_as(valid)
    staged = valid[0].clone()
    decapsulate = functools.partial(kem.decapsulate, sk, staged, check=False)

    honest = ss[..., :8].contiguous().view(torch.int64).flatten()
    table = torch.zeros(_TABLE_BYTES, dtype=torch.uint8, device=device)
    offsets = torch.randint(_TABLE_BYTES, (batch, -(-_CONTROL_READS // batch)), device=device)

    def control() -> Tensor:
        secret = decapsulate()[:, :8].contiguous().view(torch.int64)
        rejected = (secret != honest).all(-1, keepdim=True)
        return table[offsets * rejected]

    pairs = {"valid or invalid": (valid, invalid), "fixed or random": (fixed, random)}
    for name, classes in pairs.items():
        yield Figure(kem.name, name, batch, _test(decapsulate, staged, classes, MEASUREMENTS), "t")
    for name, classes in pairs.items():
        t = _test(control, staged, classes, CONTROL_MEASUREMENTS)
        yield Figure(kem.name, f"{name}, leaky control", batch, t, "t")


def _of_curve(device: torch.device, batch: int) -> Iterator[Figure]:
    """Under one key the scalar never changes, so here it is the scalar that is zero or random."""
    random = random_bytes(_POOL * batch, 32, device).view(_POOL, batch, 32)
    staged, point = random[0].clone(), random_bytes(batch, 32, device)
    calls = {
        "x25519, thread": lambda: ops.x25519(staged, point, method="thread"),
        "x25519, warp": lambda: ops.x25519(staged, point, method="warp"),
        "x25519_base, thread": lambda: ops.x25519_base(staged, method="thread"),
    }
    for name, call in calls.items():
        t = _test(call, staged, (torch.zeros_like(random), random), MEASUREMENTS)
        yield Figure(name, "fixed or random", batch, t, "t")


def decapsulation(options: Options) -> Iterator[Figure]:
    kems = options.kems(EACH_FAMILY) * options.wants("decapsulate")
    for kem in kems:
        fitting = (
            1
            << (_BATCH_BYTES // max(kem.public_key_bytes, kem.ciphertext_bytes) or 1).bit_length()
            - 1
        )
        yield from _of_scheme(kem, options.device, options.batch or min(fitting, _MAX_ROWS))
    if any(isinstance(SCHEMES[kem.name], hybrid.Hybrid) for kem in kems):
        yield from _of_curve(options.device, options.batch or _MAX_ROWS)


def faults(figures: list[Figure]) -> list[str]:
    """The leaks that showed, and the controls that did not."""
    return [
        f"{figure.subject}, {figure.case}: |t| is {figure.value:.1f}"
        for figure in figures
        if figure.unit == "t" and (figure.value > THRESHOLD) != figure.case.endswith("control")
    ]
