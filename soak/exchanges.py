"""Both sides agree on very many exchanges, and both devices on every byte."""

import time
from collections.abc import Iterator

import torch
from torch import Tensor

from bench.workloads import Workloads
from torchpqc import KEM, ops
from torchpqc._runtime.settings import DEFAULTS, Settings, Using
from torchpqc.families import SCHEMES

from .scope import Outcome, Scope

_STANDARD_EXCHANGES, _SECONDS = 100_000_000, 5
_LONG_BATCH = 0.1  # Seconds.
_ROWS_FOR_A_SLOW_KEY = 256
_MIN_COMPARED = 48  # Rows, however slow the CPU.
_MAX_CPU_CIPHERTEXT = 2**25  # One longer takes a CPU minutes.


def _disagreements(kem: KEM, keys: int, rows: int, device: torch.device) -> int:
    pk, sk = kem.keygen((keys, 1), device=device)
    ss, ct = kem.encapsulate(pk, batch=rows)
    return int((kem.decapsulate(sk, ct) != ss).any(-1).sum())


def round_trips(scope: Scope) -> Iterator[Outcome]:
    for kem in scope.kems():
        scheme, counted = SCHEMES[kem.name], kem.name.startswith("ML-KEM")
        rows = _ROWS_FOR_A_SLOW_KEY if scheme.keygen_waits else 1
        limit = Workloads(kem, scope.device).max_rows("decapsulate", 2**20)
        keys, done, wrong, end = 1, 0, 0, time.monotonic() + _SECONDS * scope.scale
        while (
            done < scope.count(_STANDARD_EXCHANGES)
            if counted
            else not done or time.monotonic() < end
        ):
            start = time.monotonic()
            wrong += _disagreements(kem, keys, rows, scope.device)
            done += keys * rows
            if time.monotonic() < start + _LONG_BATCH:
                keys = min(4 * keys, limit)
        passed = wrong <= scheme.failures_to_expect(done)
        yield Outcome(kem.name, passed, f"{wrong} of {done:,} exchanges disagree")


def _corrupted(rows: Tensor, every: int, noise: Tensor) -> Tensor:
    """Returns a copy in which one row in `every` has a wrong byte, at an index from the noise."""
    corrupted, picked = rows.clone(), torch.arange(0, len(rows), every, device=rows.device)
    indices = noise[picked].contiguous().view(torch.int32)[:, 0].long() % rows.shape[-1]
    corrupted[picked, indices] ^= noise[picked, 4] | 1
    return corrupted


def _everything(kem: KEM, key_seed: Tensor, seed: Tensor) -> list[Tensor]:
    pk, sk = kem.keygen_from_seed(key_seed)
    bad_pk, bad_sk = _corrupted(pk, 7, seed), _corrupted(sk, 5, seed)
    ss, ct = kem.encapsulate_from_seed(bad_pk, seed, check=False)
    bad_ct = _corrupted(ct, 3, key_seed)
    verdicts = (
        kem.check_public_key(bad_pk),
        kem.check_secret_key(bad_sk),
        kem.check_ciphertext(bad_ct),
    )
    sent = kem.encapsulate_from_seed(pk[-1], seed)  # One key for all rows takes other kernels.
    opened = (
        kem.decapsulate(bad_sk, bad_ct, check=False),
        kem.decapsulate(sk[-1], _corrupted(sent.ciphertext, 3, key_seed), check=False),
    )
    return [pk, sk, ss, ct, *verdicts, *sent, *opened]


def agreement(scope: Scope) -> Iterator[Outcome]:
    """Against the CPU, or on a CPU against its portable kernels."""
    for kem in scope.kems():
        if kem.ciphertext_bytes > _MAX_CPU_CIPHERTEXT and not scope.schemes:
            yield Outcome(kem.name, None, "too slow for a CPU, unless named")
            continue
        limit = Workloads(kem, torch.device("cpu")).max_rows("decapsulate", 2**15)
        rows, done, passed, end = 2, 0, True, time.monotonic() + scope.scale
        while done < min(limit, scope.count(_MIN_COMPARED)) or time.monotonic() < end:
            seeds = [
                scope.bytes(rows, n) for n in (kem.keygen_seed_bytes, kem.encapsulation_seed_bytes)
            ]
            with ops.use_method("native" if scope.device.type == "cuda" else "portable"):
                expected = _everything(kem, *(seed.cpu() for seed in seeds))
            for few_states in (DEFAULTS.few_states, rows, 0):  # As for ever larger batches.
                with Using(Settings(few_states=few_states)):
                    results = _everything(kem, *seeds)
                passed &= all(a.cpu().equal(b) for a, b in zip(results, expected, strict=True))
            done, rows = done + rows, min(4 * rows + 1, limit)
        yield Outcome(kem.name, passed, f"{done:,} rows, some corrupted")
