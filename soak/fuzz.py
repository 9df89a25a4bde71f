"""Nonsense gives a clear error or a result, and never a crash or a write out of bounds."""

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
from torchpqc import keyfiles, ops
from torchpqc._engine import chunks, tuning_file
from torchpqc._runtime import native
from torchpqc._runtime.settings import Settings
from torchpqc.families.operations import OPERATIONS
from torchpqc.hpke import _operations as hpke_operations

from .scope import Outcome, Scope

_GUARD, _CANARY = 256, 0xA5
_DTYPES = (
    torch.uint8,
    torch.int8,
    torch.int16,
    torch.int32,
    torch.int64,
    torch.bool,
    torch.float32,
)
# Of the dispatcher, and of the allocator for a batch that no memory holds.
_TORCHS_REFUSALS = (
    "Expected a value of type|Unable to cast|no tensor arguments|out of memory|allocate memory"
    "|calculation overflowed"
)
_TRIES = 200  # For each op, kernel and kind of file.


def _refused(operation: Callable[..., Any], *inputs: Tensor) -> list[int]:
    try:
        operation(*inputs)
    except torchpqc.InvalidInputError as error:
        return error.rows
    return []


def random_rows(scope: Scope) -> Iterator[Outcome]:
    """Random bytes, all zeros and all ones as keys and ciphertexts."""
    for kem in scope.kems():
        rows = min(
            max(scope.count(2**24) // max(kem.public_key_bytes, kem.ciphertext_bytes), 1), 999
        )
        sizes = kem.public_key_bytes, kem.secret_key_bytes, kem.ciphertext_bytes
        pk, sk, ct = (scope.bytes(rows, size) for size in sizes)
        for tensor in (pk, sk, ct):
            tensor[1::8], tensor[2::8] = 0, 255
        secrets = kem.decapsulate(sk, ct, check=False)
        passed = secrets[-1].equal(kem.decapsulate(sk[-1], ct[-1], check=False))
        kem.encapsulate(pk, check=False)
        honest_pk, honest_sk = kem.keygen(device=scope.device)
        honest_ct = kem.encapsulate(honest_pk).ciphertext
        verdicts = kem.check_public_key(pk), kem.check_secret_key(sk), kem.check_ciphertext(ct)
        refused = [
            _refused(kem.encapsulate, pk),
            _refused(kem.decapsulate, sk, honest_ct),
            _refused(kem.decapsulate, honest_sk, ct),
        ]
        passed &= refused == [(~ok).nonzero().flatten().tolist() for ok in verdicts]
        counts = ", ".join(str(len(each)) for each in refused)
        yield Outcome(kem.name, passed, f"of {rows} rows, the three checks refuse {counts}")


class _Mutator:
    """Copies a call's arguments with a change or two, and puts guards around each tensor."""

    def __init__(self, scope: Scope) -> None:
        self.scope, self.pick = scope, scope.random.choice
        self.guarded: list[Tensor] = []

    def number(self, value: int) -> int:
        near = value - 1, value + 1, value - 8, value + 8, 2 * value, value // 2, -value
        return self.pick([*near, 0, 1, 2, 255, 256, 2**31, 2**32 + value, -(2**63), 2**63 - 1])

    def with_guards(
        self, like: Tensor, shape: Sequence[int], dtype: torch.dtype, skew: int
    ) -> Tensor:
        size, skew = torch.Size(shape).numel() * dtype.itemsize, skew * dtype.itemsize
        memory = like.new_full((size + 2 * _GUARD + skew,), _CANARY, dtype=torch.uint8)
        inside = memory[_GUARD + skew : _GUARD + skew + size]
        self.guarded += memory[: _GUARD + skew], memory[-_GUARD:]
        if size and dtype != torch.bool:
            inside.copy_(self.scope.bytes(4099).repeat(size // 4099 + 1)[:size])
        return inside.view(dtype).view(shape)

    def tensor(self, like: Tensor, changed: bool) -> Tensor:
        shape, dtype = list(like.shape), like.dtype
        kind = self.scope.random.randrange(8) if changed else None
        if kind in (0, 1, 2) and shape:
            dim = self.scope.random.randrange(len(shape))
            shape[dim] = max(self.pick([shape[dim] + step for step in (-16, -1, 1, 8)] + [0, 1]), 0)
        elif kind == 3:
            shape = self.pick([shape[1:], shape[:-1], [1, *shape], [3, *shape], []])
        elif kind == 4:
            dtype = self.pick(_DTYPES)
        if kind == 5 and shape:
            return self.with_guards(like, shape[::-1], dtype, 0).permute(
                *reversed(range(len(shape)))
            )
        skew = self.pick([1, 2, 4, 8]) if kind == 6 else 0
        tensor = self.with_guards(like, shape, dtype, skew)
        return tensor[..., :1].expand(shape) if kind == 7 and shape else tensor

    def copy(self, value: Any, odds: float) -> Any:
        changed = self.scope.random.random() < odds
        if isinstance(value, Tensor):
            return self.tensor(value, changed)
        if isinstance(value, dict):
            return {name: self.copy(item, odds) for name, item in value.items()}
        if isinstance(value, list | tuple):
            items = [self.copy(item, odds) for item in value]
            resized = changed and isinstance(value, list) and self.scope.random.random() < 0.3
            return self.pick([items[1:], items * 2]) if resized else items
        if not changed:
            return value
        if isinstance(value, str):
            return self.pick(["", "\0", "uniform", "frodo_aes", *EACH_FAMILY[:3]])
        return not value if isinstance(value, bool) else self.number(value)


def _mutated_calls(scope: Scope, name: str, call: Callable[..., Any], *arguments: Any) -> Outcome:
    """The arguments are those of a valid call(args, kwargs)."""
    call(*arguments)
    refused, intact, tries = 0, True, scope.count(_TRIES)
    for _ in range(tries):
        mutator = _Mutator(scope)
        mutated = mutator.copy(arguments, scope.random.choice([0.1, 0.3]))
        try:
            call(*mutated)
        except (ValueError, TypeError):
            refused += 1
        except RuntimeError as error:
            if not re.search(_TORCHS_REFUSALS, str(error)):
                raise
            refused += 1
        intact &= not mutator.guarded or bool((torch.cat(mutator.guarded) == _CANARY).all())
    scope.wait()
    return Outcome(name, intact, f"{refused} of {tries} calls refused")


def _with_keywords(op: Any) -> Callable[..., Any]:
    return lambda args, kwargs: op(*args, **kwargs)


def wrong_calls(scope: Scope) -> Iterator[Outcome]:
    """Straight to torch.ops.torchpqc: each op, its kernel, and each operation of a scheme."""
    for case in (case for cases in SIZES.values() for case in cases):
        op, inputs = getattr(torch.ops.torchpqc, case.op).default, case.inputs([2], scope.device)
        variadic = op._schema.arguments[0].name == "parts"
        args = (inputs,) if variadic else (*inputs, *case.params)
        yield _mutated_calls(scope, case.op, _with_keywords(op), args, case.kwargs)

        with mock.patch.object(native, "_launch", wraps=native._launch) as spy:
            for method in ops.methods(scope.device, case.op):
                if method not in ("triton", "composed"):
                    case(*inputs, method=method)
        launches = [call.args for call in spy.call_args_list if call.args[0] != "wipe"]
        kernel, outputs, operands, params, isa = scope.random.choice(launches)
        launch = _with_keywords(functools.partial(native._launch, kernel))
        arguments = list(outputs), list(operands), params, isa
        yield _mutated_calls(scope, f"{case.op}, its kernel", launch, arguments, {})

    seeds = scope.bytes(3, 50)
    token = seeds[0, :0].long()
    for kernel in ("wipe", "random_rows"):
        launch = _with_keywords(functools.partial(native._launch, kernel))
        yield _mutated_calls(scope, kernel, launch, ([seeds], [], {}, 0), {})
    launch = _with_keywords(functools.partial(native._launch, "constant"))
    yield _mutated_calls(scope, "constant", launch, ([seeds], [], {"bytes": [1] * 50}, 0), {})
    fill = _with_keywords(torch.ops.torchpqc.fill_random_.default)
    yield _mutated_calls(scope, "fill_random_", fill, (token, seeds), {})
    yield _misused_plan(scope)
    yield from _wrong_hpke_calls(scope)

    for kem in scope.kems(EACH_FAMILY):
        pk, sk = kem.keygen(2, device=scope.device)
        ct = kem.encapsulate(pk).ciphertext
        valid = {
            "public_key": pk,
            "secret_key": sk,
            "token": token,
            "scheme": kem.name,
            "batch": [2],
        }
        inner = getattr(kem, "hazmat", None)
        valid["message"] = scope.bytes(2, inner.message_bytes if inner else 1)
        valid["coins"] = scope.bytes(2, inner.coins_bytes if inner else 1)
        prepared = {
            "public_key": OPERATIONS["prepare_public_key"](kem.name, pk),
            "secret_key": OPERATIONS["prepare_secret_key"](kem.name, sk),
        }
        for name, operation in OPERATIONS.items():
            if name.startswith("hazmat") and not inner:
                continue
            size = kem.keygen_seed_bytes if "keygen" in name else kem.encapsulation_seed_bytes
            valid["seed"] = scope.bytes(2, size)
            valid["ciphertext"] = (
                ct[:, : inner.ciphertext_bytes] if inner and name == "hazmat_decrypt" else ct
            )
            given = valid | prepared if operation.mode.prepared else valid
            args = tuple(given[each.name] for each in operation.op._schema.arguments)
            call = _with_keywords(_within_memory(operation.op))
            yield _mutated_calls(
                scope._replace(scale=scope.scale / 4), f"{kem.name}, {name}", call, args, {}
            )


def _wrong_hpke_calls(scope: Scope) -> Iterator[Outcome]:
    suite = torchpqc.hpke.Suite("ML-KEM-512")
    pk, sk = suite.kem.keygen(2, device=scope.device)
    text, empty = scope.bytes(2, 40), scope.bytes(0)
    message = suite.seal(pk, text)
    valid = {"public_key": pk, "secret_key": sk, "plaintext": text, "context": text, "batch": [2]}
    valid |= {"message": message, "enc": message[:, :768], "seed": scope.bytes(2, 32)}
    valid |= {"aad": empty, "info": empty, "lengths": empty, "token": empty.long()}
    for (method, check, prepared), operation in hpke_operations.VARIANTS.items():
        if not (prepared or (check and method == "open")):  # No mutated message would open.
            valid["scheme"] = suite._scheme(32 if "export" in method else ...)
            args = tuple(valid[each.name] for each in operation.op._schema.arguments)
            call = _with_keywords(_within_memory(operation.op))
            yield _mutated_calls(
                scope._replace(scale=scope.scale / 4), operation.name, call, args, {}
            )


def _misused_plan(scope: Scope) -> Outcome:
    kem = torchpqc.kem(EACH_FAMILY[0])
    pk = kem.keygen(2, device=scope.device).public_key
    with mock.patch.object(chunks, "run", wraps=chunks.run) as spy:
        kem.encapsulate(pk)
    plan, arguments, batch, keys = spy.call_args.args
    arena = pk.new_empty(plan.call_bytes + 2 * (plan.key_bytes + plan.row_bytes))
    run = _with_keywords(lambda *args: plan.native.run(*args, plan.run_step))
    valid = arena, arguments, list(batch), list(keys), 2, 2, True, True
    return _mutated_calls(scope, "a plan", run, valid, {})


def _within_memory(op: Any) -> Callable[..., Any]:
    """A batch of 2^31 rows is no nonsense, and a large card would set about it."""

    def call(*args: Any) -> Any:
        sizes = args[-1] if isinstance(args[-1], list) else []
        return op(*args[:-1], [2**50 if size > 999 else size for size in sizes] or args[-1])

    return call


def damaged(scope: Scope, data: bytes) -> bytes:
    changed, random = bytearray(data), scope.random
    for _ in range(random.randint(1, 3)):
        at = random.randrange(len(changed) + 1) >> random.choice([0, 0, 4, 8])
        size, source = random.choice([0, 1, 1, 4, 64, len(data)]), random.randrange(len(data))
        new = [b"", random.randbytes(size), data[source : source + size], b"9" * size]
        changed[at : at + random.choice([0, 1, size])] = random.choice(new)
    return bytes(changed)


def damaged_files(scope: Scope) -> Iterator[Outcome]:
    """A reader gives keys that pass their checks, or a ValueError. Any other ends the run."""
    kem, tries = torchpqc.kem("ML-KEM-512"), scope.count(5 * _TRIES)
    pk, sk = kem.keygen_from_seed(seed := scope.bytes(2, 64))
    for encoding in ("pem", "der"):
        forms = {"seed": seed}, {"secret_key": sk[:1]}, {"seed": seed[:1], "secret_key": sk[:1]}
        secret = b"".join(keyfiles.dump_secret_keys(kem, encoding=encoding, **f) for f in forms)
        files: list[tuple[Callable[..., Any], bytes]] = [
            (keyfiles.load_public_keys, keyfiles.dump_public_keys(kem, pk, encoding=encoding)),
            (keyfiles.load_secret_keys, secret),
        ]
        for load, data in files:
            loaded = []
            for _ in range(tries):
                try:
                    keys = load(damaged(scope, data), device=scope.device)
                except ValueError:
                    continue
                ok = keys.kem.check_public_key(keys.public_key)
                if load is keyfiles.load_secret_keys:
                    ok &= keys.kem.check_secret_key(keys.secret_key)
                loaded.append(bool(ok.all()))
            yield Outcome(
                f"{load.__name__}, {encoding}", all(loaded), f"{len(loaded)} of {tries} load"
            )

    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.dict(os.environ, TORCHPQC_CACHE_DIR=folder),
        warnings.catch_warnings(action="ignore", category=RuntimeWarning),
    ):
        key = tuning_file.device_key(scope.device), tuning_file.build_key(), kem.name, "keygen"
        settings = Settings(0.5, 850, 2, (("kpke_keygen", "composed"),))
        tuning_file.add(tuning_file.Entry(*key, False, 2, 1, 4, settings))
        data, same = tuning_file.path().read_bytes(), 0
        for _ in range(tries):
            tuning_file.path().write_bytes(damaged(scope, data))
            same += kem.keygen_from_seed(seed).secret_key.equal(sk)
            tuning_file.forget()
    yield Outcome("the tuning file", same == tries, f"{same} of {tries} change no byte")
