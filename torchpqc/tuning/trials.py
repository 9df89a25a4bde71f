"""One operation of a KEM at any batch size and settings: whether it is right, and its time."""

import functools
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from ..base import KEM
from ..ops._settings import DEFAULTS, Settings, Using
from ..randomness import fill_random_
from .objectives import Measurement

OPERATIONS = ("keygen", "encapsulate", "decapsulate")

_MOST_DISTINCT = 61  # A prime, so that rows which change places show.
_SHARE_FOR_SETUP = 0.03
_LEAST_SECONDS = 0.002  # Of the calls that give one throughput.
_MOST_BYTES = {"cuda": 2**32, "cpu": 2**28}  # Of a batch's inputs and results.


@dataclass(frozen=True, eq=False)
class _Watching(Settings):
    """Notes each op that asks for its method. It equals no other, so no plan hides the ops."""

    seen: dict[str, None] = field(default_factory=dict)
    __hash__, __eq__ = object.__hash__, object.__eq__

    def method(self, op: str) -> None:
        self.seen[op] = None


def _repeated(rows: Tensor, batch: int) -> Tensor:
    return rows.repeat(-(-batch // len(rows)), 1)[:batch]


def _repeats(result: Tensor, rows: Tensor) -> bool:
    whole = len(result) // len(rows) * len(rows)
    head, rest = result[:whole].unflatten(0, (-1, len(rows))), result[whole:]
    return torch.equal(head, rows.expand_as(head)) and torch.equal(rest, rows[: len(rest)])


class Trial:
    """A batch repeats a few exchanges, whose keys are made for it and whose results are known."""

    def __init__(
        self, kem: KEM, operation: str, device: torch.device, one_key: bool, seconds: float
    ) -> None:
        self.kem, self.operation, self.device, self.one_key = kem, operation, device, one_key
        with Using(DEFAULTS):
            took = self._time(functools.partial(self._exchange, 1))
            if took < seconds * _SHARE_FOR_SETUP * 10:  # Again, without the cost of a first call.
                took = self._time(functools.partial(self._exchange, 1))
            if (rows := min(int(seconds * _SHARE_FOR_SETUP / took), _MOST_DISTINCT)) > 1:
                self._exchange(rows)
        self._inputs_of: dict[int, list[Tensor]] = {}

    def _exchange(self, rows: int) -> None:
        kem = self.kem
        key_seed = kem.keygen_seed(1 if self.one_key else rows, device=self.device)
        pk, sk = kem.keygen_from_seed(key_seed)
        seed = fill_random_(pk.new_empty(rows, kem.encapsulation_seed_bytes))
        ss, ct = kem.encapsulate_from_seed(pk, seed)
        ct[1::2, 0] ^= self.operation == "decapsulate"  # Rejections must stay the same too.
        cases: dict[str, tuple[Sequence[Tensor], Sequence[Tensor]]] = {
            "keygen": ((key_seed,), (pk, sk)),
            "encapsulate": ((pk, seed), (ss, ct)),
            "decapsulate": ((sk, ct), (kem.decapsulate(sk, ct),)),
        }
        self._rows, self._expected = cases[self.operation]

    def most_rows(self) -> int:
        most = _MOST_BYTES[self.device.type]
        if self.device.type == "cuda":
            most = min(most, torch.cuda.mem_get_info(self.device)[0] // 8)
        own = (*self._rows[self.one_key :], *self._expected)
        return max(most // sum(rows.shape[-1] for rows in own), 1)

    def _inputs(self, batch: int) -> list[Tensor]:
        if batch not in self._inputs_of:
            self._inputs_of = dict(list(self._inputs_of.items())[-1:])  # A duel needs two.
            own = [_repeated(rows, batch) for rows in self._rows[self.one_key :]]
            self._inputs_of[batch] = [*self._rows[: self.one_key], *own]
        return self._inputs_of[batch]

    def _seeded(self, batch: int) -> Sequence[Tensor]:
        if self.operation == "decapsulate":
            return (self.kem.decapsulate(*self._inputs(batch)),)
        results: Sequence[Tensor] = getattr(self.kem, f"{self.operation}_from_seed")(
            *self._inputs(batch)
        )
        return results

    def _call(self, batch: int) -> Callable[[], object]:
        """As users make it, with its draw and its checks."""
        if self.operation == "keygen":
            return functools.partial(self.kem.keygen, batch, device=self.device)
        if self.operation == "encapsulate":
            return functools.partial(self.kem.encapsulate, self._inputs(batch)[0], batch=batch)
        return functools.partial(self.kem.decapsulate, *self._inputs(batch))

    def ops(self) -> list[str]:
        with Using(watching := _Watching()):
            self._seeded(1 + self.one_key)
        return list(watching.seen)

    def is_right(self, batch: int, settings: Settings) -> bool:
        """Checks a first call and a replay of its plan, and warms up the call to be timed."""
        with Using(settings):
            for _ in range(2):
                if not all(map(_repeats, self._seeded(batch), self._expected)):
                    return False
            for _ in range(2 * (self.operation != "decapsulate")):
                self._call(batch)()
        return True

    def _time(self, call: Callable[[], object], times: int = 1) -> float:
        wait = torch.get_device_module(self.device).synchronize
        wait(self.device)
        start = time.perf_counter()
        for _ in range(times):
            call()
        wait(self.device)
        return (time.perf_counter() - start) / times

    def measure(self, batch: int, settings: Settings) -> Measurement:
        call = self._call(batch)
        with Using(settings):
            latency = each = self._time(call)
            if (times := math.ceil(_LEAST_SECONDS / latency)) > 1:
                each = self._time(call, times)
                latency = sorted([latency, self._time(call), self._time(call)])[1]
        return Measurement(batch, latency, batch / each)
