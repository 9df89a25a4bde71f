"""The calls of a KEM that get timed, each with a check of its result."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor

import torchpqc
from torchpqc import KEM, Encapsulation, KeyPair
from torchpqc.families import SCHEMES

from . import clock
from .results import Figure

EACH_FAMILY = [
    "ML-KEM-768",
    "X25519MLKEM768",
    "Saber",
    "HQC-1-v5.1",
    "Classic-McEliece-348864f",
    "FrodoKEM-640-SHAKE",
    "LWE-1024",
]
SHORT_ROWS = EACH_FAMILY[:4]
OWN_KEYS = ("keygen", "encapsulate", "decapsulate")
ONE_KEY = ("encapsulate, one key", "decapsulate, one key")

_MAX_BYTES = {"cuda": 2**32, "cpu": 2**27}  # Of a call's inputs and results.
# Seconds. A call that is long gets no more rows, unless they still raise its rate by much.
_LONG_CALL, _LONGEST_CALL = 0.012, 0.05
_MIN_RETRYING_ROWS = 256


class Workload(NamedTuple):
    name: str
    rows: int
    device: torch.device
    call: Callable[[], Any]
    check: Callable[[Any], bool]

    def seconds(self) -> float:
        return clock.median(self.call, self.device, self.check)

    def rate(self, subject: str) -> Figure:
        return Figure(subject, self.name, self.rows, self.rows / self.seconds(), "/s")


def random_bytes(batch: int, size: int, device: torch.device) -> Tensor:
    return torchpqc.fill_random_(torch.empty(batch, size, dtype=torch.uint8, device=device))


@contextlib.contextmanager
def with_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


class Workloads:
    """Those of one KEM on one device. They share their keys, which may be slow to make."""

    def __init__(self, kem: KEM, device: torch.device) -> None:
        self.kem, self.device = kem, device
        self._keys = kem.keygen(0, device=device)

    def keys(self, rows: int) -> KeyPair:
        if len(self._keys.public_key) < rows:
            self._keys = self.kem.keygen(rows, device=self.device)
        return KeyPair(*(keys[:rows] for keys in self._keys))

    def opens(self, secret_key: Tensor, sent: Encapsulation) -> bool:
        wrong = (self.kem.decapsulate(secret_key, sent.ciphertext) != sent.shared_secret).any(-1)
        return int(wrong.sum()) <= SCHEMES[self.kem.name].failures_to_expect(len(wrong))

    def work(self, keys: KeyPair) -> bool:
        pk, sk = (rows[-4096:] for rows in keys)
        return self.opens(sk, self.kem.encapsulate(pk))

    def __call__(self, name: str, rows: int) -> Workload:
        """All arguments keep their defaults. One key is checked and expanded inside the call."""
        kem, made = self.kem, functools.partial(Workload, name, rows, self.device)
        if name == "keygen":
            return made(lambda: kem.keygen(rows, device=self.device), self.work)
        pk, sk = self.keys(1 if name in ONE_KEY else rows)
        if name.startswith("encapsulate"):
            return made(lambda: kem.encapsulate(pk, batch=rows), functools.partial(self.opens, sk))
        sent = kem.encapsulate(pk, batch=rows)
        expected = kem.decapsulate(sk, sent.ciphertext)
        check = expected.equal if self.opens(sk, sent) else lambda _: False
        return made(lambda: kem.decapsulate(sk, sent.ciphertext), check)

    def capturable(self, name: str, rows: int) -> Workload | None:
        """With own keys, through the seeded and unchecked call that a CUDA graph can hold."""
        kem, plain, (pk, sk) = self.kem, self(name, rows), self.keys(rows)
        if name == "keygen":
            seed = kem.keygen_seed(rows, device=self.device)
            waits = SCHEMES[kem.name].keygen_waits
            return None if waits else plain._replace(call=lambda: kem.keygen_from_seed(seed))
        if name == "encapsulate":
            seed = random_bytes(rows, kem.encapsulation_seed_bytes, self.device)
            return plain._replace(call=lambda: kem.encapsulate_from_seed(pk, seed, check=False))
        ss, ct = kem.encapsulate(pk)
        return plain._replace(call=lambda: kem.decapsulate(sk, ct, check=False), check=ss.equal)

    def bytes_moved(self, name: str) -> int:
        """What a row must read and write."""
        kem = self.kem
        if name == "keygen":
            return kem.public_key_bytes + kem.secret_key_bytes
        key = kem.public_key_bytes if name.startswith("encapsulate") else kem.secret_key_bytes
        moved = kem.ciphertext_bytes + kem.shared_secret_bytes
        return moved + key if name in OWN_KEYS else moved

    def max_rows(self, name: str, limit: int) -> int:
        """That many, or the power of two that memory allows."""
        keys = self.bytes_moved("keygen") if name in OWN_KEYS else 0
        fitting = _MAX_BYTES[self.device.type] // max(keys, self.bytes_moved(name))
        return min(limit, 1 << max(fitting.bit_length() - 1, 0))

    def saturating(self, name: str, limit: int) -> Workload:
        """At `max_rows`, or at a quarter of that and so on where a call is long already."""
        limit, earlier = self.max_rows(name, limit), math.inf
        ladder = [limit >> shift for shift in range(0, limit.bit_length(), 2)][::-1]
        if name == "keygen" and SCHEMES[self.kem.name].keygen_waits:
            # Its retries make even one row a long call, and many rows little longer.
            min_rows = _MIN_RETRYING_ROWS if self.device.type == "cuda" else torch.get_num_threads()
            ladder = [rows for rows in ladder if rows >= min(limit, min_rows)]
        for rows in ladder:
            work = self(name, rows)
            seconds = min(clock.once(work.call, self.device)[0] for _ in range(2))
            enough = _LONGEST_CALL if seconds < 2.5 * earlier else _LONG_CALL
            if seconds > enough * clock.effort.get().patience:
                break
            earlier = seconds
        return work
