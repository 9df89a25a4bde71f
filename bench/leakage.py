"""A two-class timing test of decapsulation, X25519's scalar and the ciphers, by Welch's t.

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
from torchpqc.families import SCHEMES, hybrid, mlkem
from torchpqc.hpke import Suite
from torchpqc.hpke._algorithms import AEADS

from . import clock
from .options import Options
from .results import Figure
from .workloads import EACH_FAMILY, random_bytes

THRESHOLD = 4.5  # Two classes that take the same time pass it about once in 100,000 tests.
MEASUREMENTS, CONTROL_MEASUREMENTS = 20_000, 4000
_MAX_ROWS, _BATCH_BYTES = 1024, 2**23
_FEW_ROWS = 128  # For so few, ML-KEM has other kernels and another plan.
_TEXT_BYTES, _LONG_BYTES = 1024, 16_000
_POOL = 16  # Batches of each class.
_TABLE_BYTES = 1 << 28  # Larger than any cache.
_CONTROL_READS = 1 << 16  # For each batch.


def welch(a: NDArray[np.float64], b: NDArray[np.float64]) -> float:
    spread = np.sqrt(a.var(ddof=1) / len(a) + b.var(ddof=1) / len(b))
    difference = a.mean() - b.mean()
    return float(difference / spread if spread else difference and np.inf)


def largest_t(times: NDArray[np.float64], second: NDArray[np.bool_]) -> float:
    """|t| over all times, the fastest 90% or the fastest half, since outliers can hide a leak."""
    crops = (times <= np.quantile(times, quantile) for quantile in (1, 0.9, 0.5))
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


class _Table:
    """The control's leak."""

    def __init__(self, device: torch.device, batch: int) -> None:
        self.bytes = torch.zeros(_TABLE_BYTES, dtype=torch.uint8, device=device)
        reads = -(-_CONTROL_READS // batch)
        self.offsets = torch.randint(_TABLE_BYTES, (batch, reads), device=device)

    def read(self, rejected: Tensor) -> Tensor:
        return self.bytes[self.offsets * rejected]


def _of_scheme(kem: KEM, device: torch.device, batch: int, note: str = "") -> Iterator[Figure]:
    subject = kem.name + note
    pk, sk = kem.keygen(device=device)
    ss, valid = kem.encapsulate(pk, batch=(_POOL, batch))
    invalid = valid.clone()
    invalid[..., 0] ^= 1
    fixed = valid[0, 0].expand_as(valid).clone()
    random = random_bytes(_POOL * batch, kem.ciphertext_bytes, device).view_as(valid)
    staged = valid[0].clone()
    decapsulate = functools.partial(kem.decapsulate, sk, staged, check=False)

    honest = ss[..., :8].contiguous().view(torch.int64).flatten()
    table = _Table(device, batch)

    def control() -> Tensor:
        secret = decapsulate()[:, :8].contiguous().view(torch.int64)
        return table.read((secret != honest).all(-1, keepdim=True))

    pairs = {"valid or invalid": (valid, invalid), "fixed or random": (fixed, random)}
    for name, classes in pairs.items():
        yield Figure(subject, name, batch, _test(decapsulate, staged, classes, MEASUREMENTS), "t")
    for name, classes in pairs.items():
        t = _test(control, staged, classes, CONTROL_MEASUREMENTS)
        yield Figure(subject, f"{name}, leaky control", batch, t, "t")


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


def _of_cipher(aead: str, device: torch.device, batch: int) -> Iterator[Figure]:
    """Opening with HPKE, and the cipher alone, whose time the KEM's would otherwise hide."""
    suite = Suite("ML-KEM-768", aead=aead)
    pk, sk = suite.kem.keygen(device=device)
    plaintext = random_bytes(_POOL * batch, _TEXT_BYTES, device).view(_POOL, batch, -1)
    valid = suite.seal(pk, plaintext)
    forged, staged = valid.clone(), valid[0].clone()
    forged[..., -16:] ^= 0x55
    try_open = functools.partial(suite.try_open, sk, staged)
    table = _Table(device, batch)

    subject, classes = f"HPKE, {aead}", (valid, forged)
    yield Figure(
        subject, "valid or invalid", batch, _test(try_open, staged, classes, MEASUREMENTS), "t"
    )
    t = _test(lambda: table.read(~try_open().ok[:, None]), staged, classes, CONTROL_MEASUREMENTS)
    yield Figure(subject, "valid or invalid, leaky control", batch, t, "t")

    rows = max(batch // 8, 1)  # They are long enough for Poly1305's tensor cores, and have a rest.
    keys = random_bytes(_POOL * rows, 32, device).view(_POOL, rows, 32)
    key, nonce = keys[0].clone(), random_bytes(rows, 12, device)
    seal = functools.partial(AEADS[aead].seal, key, nonce, random_bytes(rows, _LONG_BYTES, device))
    valid = seal().expand(_POOL, -1, -1)
    forged, staged = valid.clone(), valid[0].clone()
    forged[..., -16:] ^= 0x55
    t = _test(lambda: AEADS[aead].open(key, nonce, staged), staged, (valid, forged), MEASUREMENTS)
    yield Figure(aead, "valid or invalid", rows, t, "t")
    t = _test(seal, key, (torch.zeros_like(keys), keys), MEASUREMENTS)
    yield Figure(aead, "fixed or random", rows, t, "t")


def decapsulation(options: Options) -> Iterator[Figure]:
    kems = options.kems(EACH_FAMILY) if options.wants("decapsulate") else []
    for kem in kems:
        fitting = (
            1
            << (_BATCH_BYTES // max(kem.public_key_bytes, kem.ciphertext_bytes) or 1).bit_length()
            - 1
        )
        yield from _of_scheme(kem, options.device, options.batch or min(fitting, _MAX_ROWS))
        if not options.batch and isinstance(SCHEMES[kem.name], mlkem.MlKem):
            yield from _of_scheme(kem, options.device, _FEW_ROWS, ", few rows")
    if any(isinstance(SCHEMES[kem.name], hybrid.Hybrid) for kem in kems):
        yield from _of_curve(options.device, options.batch or _MAX_ROWS)


def forgeries(options: Options) -> Iterator[Figure]:
    for aead in ("ChaCha20-Poly1305", "AES-256-GCM"):
        yield from _of_cipher(aead, options.device, options.batch or _MAX_ROWS)


def faults(figures: list[Figure]) -> list[str]:
    """The leaks that showed, and the controls that did not."""
    return [
        f"{figure.subject}, {figure.case}: |t| is {figure.value:.1f}"
        for figure in figures
        if figure.unit == "t" and (figure.value > THRESHOLD) != figure.case.endswith("control")
    ]
