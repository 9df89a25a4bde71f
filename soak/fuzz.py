"""Nonsense gives a clear error or a result, and never a crash or a write out of bounds."""

import contextlib
import functools
import os
import re
import tempfile
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from unittest import mock

import torch
from torch import Tensor

import torchpqc
from bench.primitives import SIZES
from bench.workloads import EACH_FAMILY
from torchpqc import keyfiles, ops, tuning_file
from torchpqc.operations import OPERATIONS
from torchpqc.ops import _native
from torchpqc.ops._settings import Settings

from .plan import Outcome, Plan

_GUARD, _MARK = 256, 0xA5
_DTYPES = (
    torch.uint8,
    torch.int8,
    torch.int16,
    torch.int32,
    torch.int64,
    torch.bool,
    torch.float32,
)
_TRIES = 200  # For each op, kernel and kind of file.


def random_rows(plan: Plan) -> Iterator[Outcome]:
    """Random bytes, all zeros and all ones as keys and ciphertexts."""
    for kem in plan.kems():
        rows = min(
            max(plan.count(2**24) // max(kem.public_key_bytes, kem.ciphertext_bytes), 1), 999
        )
        sizes = kem.public_key_bytes, kem.secret_key_bytes, kem.ciphertext_bytes
        pk, sk, ct = (plan.bytes(rows, size) for size in sizes)
        for tensor in (pk, sk, ct):
            tensor[1::8], tensor[2::8] = 0, 255
        secrets = kem.decapsulate(sk, ct, check=False)
        passed = secrets[-1].equal(kem.decapsulate(sk[-1], ct[-1], check=False))
        kem.encapsulate(pk, check=False)
        try:
            kem.encapsulate(pk)
            refused = 0
        except torchpqc.InvalidInputError as error:
            refused = len(error.rows)
        passed &= refused == int((~kem.check_public_key(pk)).sum())
        yield Outcome(kem.name, passed, f"{rows} rows, {refused} public keys refused")


class _Mutator:
    """Copies a call's arguments with a change or two, and puts guards around each tensor."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.pick = plan, plan.random.choice
        self.guarded: list[Tensor] = []

    def number(self, value: int) -> int:
        near = value - 1, value + 1, value - 8, value + 8, 2 * value, value // 2, -value
        return self.pick([*near, 0, 1, 2, 255, 256, 2**31, 2**32 + value, -(2**63), 2**63 - 1])

    def placed(self, like: Tensor, shape: Sequence[int], dtype: torch.dtype, skew: int) -> Tensor:
        size, skew = torch.Size(shape).numel() * dtype.itemsize, skew * dtype.itemsize
        memory = like.new_full((size + 2 * _GUARD + skew,), _MARK, dtype=torch.uint8)
        inside = memory[_GUARD + skew : _GUARD + skew + size]
        self.guarded += memory[: _GUARD + skew], memory[-_GUARD:]
        if size and dtype != torch.bool:
            inside.copy_(self.plan.bytes(4099).repeat(size // 4099 + 1)[:size])
        return inside.view(dtype).view(shape)

    def tensor(self, like: Tensor, changed: bool) -> Tensor:
        shape, dtype = list(like.shape), like.dtype
        kind = self.plan.random.randrange(8) if changed else None
        if kind in (0, 1, 2) and shape:
            dim = self.plan.random.randrange(len(shape))
            shape[dim] = max(self.pick([shape[dim] + step for step in (-16, -1, 1, 8)] + [0, 1]), 0)
        elif kind == 3:
            shape = self.pick([shape[1:], shape[:-1], [1, *shape], [3, *shape], []])
        elif kind == 4:
            dtype = self.pick(_DTYPES)
        if kind == 5 and shape:
            return self.placed(like, shape[::-1], dtype, 0).permute(*reversed(range(len(shape))))
        tensor = self.placed(like, shape, dtype, skew=self.pick([1, 2, 4, 8]) * (kind == 6))
        return tensor[..., :1].expand(shape) if kind == 7 and shape else tensor

    def copy(self, value: Any, odds: float) -> Any:
        changed = self.plan.random.random() < odds
        if isinstance(value, Tensor):
            return self.tensor(value, changed)
        if isinstance(value, dict):
            return {name: self.copy(item, odds) for name, item in value.items()}
        if isinstance(value, list | tuple):
            items = [self.copy(item, odds) for item in value]
            resized = changed and isinstance(value, list) and self.plan.random.random() < 0.3
            return self.pick([items[1:], items * 2]) if resized else items
        if not changed:
            return value
        if isinstance(value, str):
            return self.pick(["", "\0", "uniform", "frodo_aes", *EACH_FAMILY[:3]])
        return not value if isinstance(value, bool) else self.number(value)


def _mutated_calls(plan: Plan, name: str, call: Callable[..., Any], *arguments: Any) -> Outcome:
    """The arguments are those of a valid call(args, kwargs)."""
    refused, intact, tries = 0, True, plan.count(_TRIES)
    for _ in range(tries):
        mutator = _Mutator(plan)
        mutated = mutator.copy(arguments, plan.random.choice([0.1, 0.3]))
        try:
            call(*mutated)
        except (ValueError, TypeError):
            refused += 1
        except RuntimeError as error:  # From the dispatcher, or for a batch that no memory holds.
            if re.search("CUDA( error)?:", str(error).partition("\n")[0]):
                raise
            refused += 1
        intact &= not mutator.guarded or bool((torch.cat(mutator.guarded) == _MARK).all())
    plan.wait()
    return Outcome(name, intact, f"{refused} of {tries} calls refused")


def _with_keywords(op: Any) -> Callable[..., Any]:
    return lambda args, kwargs: op(*args, **kwargs)


def wrong_calls(plan: Plan) -> Iterator[Outcome]:
    """Straight to torch.ops.torchpqc: each op, the kernel behind it, and each KEM operation."""
    for case in (case for cases in SIZES.values() for case in cases):
        op, inputs = getattr(torch.ops.torchpqc, case.op).default, case.inputs([2], plan.device)
        variadic = op._schema.arguments[0].name == "parts"
        args = (inputs,) if variadic else (*inputs, *case.params)
        yield _mutated_calls(plan, case.op, _with_keywords(op), args, case.kwargs)

        with mock.patch.object(_native, "_launch", wraps=_native._launch) as spy:
            for method in ops.methods(plan.device, case.op):
                if method not in ("triton", "composed"):
                    case(*inputs, method=method)
        launches = [call.args for call in spy.call_args_list if call.args[0] != "wipe"]
        kernel, outputs, operands, params, isa = plan.random.choice(launches)
        launch = _with_keywords(functools.partial(_native._launch, kernel))
        arguments = list(outputs), list(operands), list(map(int, params)), isa
        yield _mutated_calls(plan, f"{case.op}, its kernel", launch, arguments, {})

    kem = torchpqc.kem(EACH_FAMILY[0])
    pk, sk = kem.keygen(2, device=plan.device)
    ss, ct = kem.encapsulate(pk)
    valid = {"public_key": pk, "secret_key": sk, "ciphertext": ct, "token": pk[0, :0].long()}
    for name, op in OPERATIONS.items():
        others = {"scheme": kem.name, "batch": [2], "seed": sk[:, :64] if "keygen" in name else ss}
        args = tuple({**valid, **others}.get(each.name, ss) for each in op._schema.arguments)
        yield _mutated_calls(plan, name, _with_keywords(_within_memory(op)), args, {})


def _within_memory(op: Any) -> Callable[..., Any]:
    """A batch of 2^31 rows is no nonsense, and a large card would set about it."""

    def call(*args: Any) -> Any:
        sizes = args[-1] if isinstance(args[-1], list) else []
        return op(*args[:-1], [2**50 if size > 999 else size for size in sizes] or args[-1])

    return call


def _damaged(plan: Plan, data: bytes) -> bytes:
    damaged, random = bytearray(data), plan.random
    for _ in range(random.randint(1, 3)):
        at = random.randrange(len(damaged) + 1) >> random.choice([0, 0, 4, 8])
        size, source = random.choice([0, 1, 1, 4, 64, len(data)]), random.randrange(len(data))
        new = [b"", random.randbytes(size), data[source : source + size], b"9" * size]
        damaged[at : at + random.choice([0, 1, size])] = random.choice(new)
    return bytes(damaged)


def damaged_files(plan: Plan) -> Iterator[Outcome]:
    """A reader gives keys that pass their checks, or a ValueError. Any other ends the run."""
    kem, tries = torchpqc.kem("ML-KEM-512"), plan.count(5 * _TRIES)
    pk, sk = kem.keygen_from_seed(seed := plan.bytes(2, 64))
    for encoding in ("pem", "der"):
        secret = keyfiles.dump_secret_keys(kem, seed=seed, secret_key=sk, encoding=encoding)
        files: list[tuple[Callable[..., Any], bytes]] = [
            (keyfiles.load_public_keys, keyfiles.dump_public_keys(kem, pk, encoding=encoding)),
            (keyfiles.load_secret_keys, bytes(secret)),
        ]
        for load, data in files:
            loaded = []
            for _ in range(tries):
                with contextlib.suppress(ValueError):
                    keys = load(_damaged(plan, data), device=plan.device)
                    loaded.append(bool(keys.kem.check_public_key(keys.public_key).all()))
            yield Outcome(
                f"{load.__name__}, {encoding}", all(loaded), f"{len(loaded)} of {tries} load"
            )

    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.dict(os.environ, TORCHPQC_CACHE_DIR=folder),
        warnings.catch_warnings(action="ignore", category=RuntimeWarning),
    ):
        key = tuning_file.device_key(plan.device), tuning_file.build_key(), kem.name, "keygen"
        settings = Settings(0.5, 850, 2, (("kpke_keygen", "composed"),))
        tuning_file.add(tuning_file.Entry(*key, False, 2, 1, 4, settings))
        data, same = tuning_file.path().read_bytes(), 0
        for _ in range(tries):
            tuning_file.path().write_bytes(_damaged(plan, data))
            same += kem.keygen_from_seed(seed).secret_key.equal(sk)
            tuning_file.forget()
    yield Outcome("the tuning file", same == tries, f"{same} of {tries} change no byte")
