"""The calls of a KEM that get timed, each with a check of its result."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

import torchpqc
from torchpqc import KEM, Encapsulation, KeyPair
from torchpqc.families import SCHEMES


class Workload(NamedTuple):
    name: str
    call: Callable[[], Any]
    check: Callable[[Any], bool]


def _opens(kem: KEM, secret_key: Tensor, sent: Encapsulation) -> bool:
    return torch.equal(kem.decapsulate(secret_key, sent.ciphertext), sent.shared_secret)


def _work(kem: KEM, keys: KeyPair) -> bool:
    return _opens(kem, keys.secret_key, kem.encapsulate(keys.public_key))


def random_bytes(batch: int, size: int, device: torch.device) -> Tensor:
    return torchpqc.fill_random_(torch.empty(batch, size, dtype=torch.uint8, device=device))


def _exchange(kem: KEM, pk: Tensor, sk: Tensor, batch: int, suffix: str = "") -> list[Workload]:
    ss, ct = kem.encapsulate(pk, batch=batch)
    return [
        Workload(
            f"encapsulate{suffix}",
            lambda: kem.encapsulate(pk, batch=batch),
            functools.partial(_opens, kem, sk),
        ),
        Workload(f"decapsulate{suffix}", lambda: kem.decapsulate(sk, ct), ss.equal),
    ]


def own_keys(kem: KEM, batch: int, device: torch.device) -> list[Workload]:
    """Every row has a different key, and all arguments keep their defaults."""
    keygen = functools.partial(kem.keygen, batch, device=device)
    return [
        Workload("keygen", keygen, functools.partial(_work, kem)),
        *_exchange(kem, *keygen(), batch),
    ]


def one_key(kem: KEM, batch: int, device: torch.device) -> list[Workload]:
    """All rows share a key, which is checked and expanded inside the timed call."""
    return _exchange(kem, *kem.keygen(device=device), batch, ", one key")


def capturable(kem: KEM, batch: int, device: torch.device) -> list[Workload]:
    """Own keys, through the seeded and unchecked calls that a CUDA graph can hold."""
    keygen_seed = random_bytes(batch, kem.keygen_seed_bytes, device)
    seed = random_bytes(batch, kem.encapsulation_seed_bytes, device)
    pk, sk = kem.keygen(batch, device=device)
    ss, ct = kem.encapsulate(pk)
    workloads = [
        Workload(
            "keygen", lambda: kem.keygen_from_seed(keygen_seed), functools.partial(_work, kem)
        ),
        Workload(
            "encapsulate",
            lambda: kem.encapsulate_from_seed(pk, seed, check=False),
            functools.partial(_opens, kem, sk),
        ),
        Workload("decapsulate", lambda: kem.decapsulate(sk, ct, check=False), ss.equal),
    ]
    return workloads[1:] if SCHEMES[kem.name].keygen_waits else workloads
