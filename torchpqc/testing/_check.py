"""`check_kem`, which compares a KEM with a reference row by row."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import hypothesis
import numpy as np
import torch
from torch import Tensor

from .._engine.validation import require_bool
from .._runtime.arguments import require_int
from .._runtime.devices import working_device
from .._runtime.shapes import Shape, as_tuple
from ..base import KEM, Key, as_kem
from ..convert import to_bytes
from ._cases import CHECKED, Case, cases

# What a reference must offer, with the results of each.
_METHODS = {
    "keygen_from_seed": ("public_key", "secret_key"),
    "encapsulate_from_seed": ("shared_secret", "ciphertext"),
    "decapsulate": ("shared_secret",),
}


class Mismatch(AssertionError):
    """`check_kem` found a row on which the KEM is wrong.

    Attributes:
        method: The name of the method that gave the wrong result.
        inputs: That row's arguments, as bytes. They are test data, which the message does not show.
    """

    __module__ = "torchpqc.testing"  # Pickles and tracebacks give the public name.

    def __init__(self, message: str, method: str, inputs: tuple[bytes, ...]) -> None:
        super().__init__(message)
        self.method, self.inputs = method, inputs

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.args[0], self.method, self.inputs), self.__dict__


def _rows(tensor: Tensor, batch: Shape) -> list[bytes]:
    rows: list[bytes] = to_bytes(tensor.expand(*batch, -1).reshape(-1, tensor.shape[-1]))
    return rows


class _Comparison:
    """Runs cases on a KEM and on its reference."""

    def __init__(self, kem: KEM, reference: object, device: torch.device, round_trip: bool) -> None:
        self.kem, self.device, self.round_trip = kem, device, round_trip
        # Rows that share a key, and the attempts at shrinking, ask for the same results again.
        self.reference: dict[str, Callable[..., Any]] = {
            name: functools.lru_cache(maxsize=64)(getattr(reference, name, lambda _: True))
            for name in (*_METHODS, *(f"check_{name}" for name in CHECKED))
        }

    def run(self, case: Case) -> None:
        kem = self.kem
        seed = case.seeds("keygen seed", (*case.key_batch, kem.keygen_seed_bytes), self.device)
        pk, sk = self.compare(case, "keygen_from_seed", seed=seed)
        seed = case.seeds("seed", (*case.batch, kem.encapsulation_seed_bytes), self.device)
        encapsulate = functools.partial(self.compare, case, "encapsulate_from_seed")
        decapsulate = functools.partial(self.compare, case, "decapsulate")

        # Honest keys come first, since a shared key that fails its check leaves no row to compare.
        sent, honest = encapsulate(public_key=case.laid_out("public_key", pk), seed=seed)
        ct = case.laid_out("ciphertext", case.corrupted("ciphertext", honest))
        (received,) = decapsulate(secret_key=case.laid_out("secret_key", sk), ciphertext=ct)
        for name, rows in zip(CHECKED, (pk, sk, honest), strict=True):
            fault = "an honest row fails the check"
            self.require(self.valid_rows(name, rows), f"check_{name}", [rows], fault)
        if self.round_trip:
            fault = (
                "an honest ciphertext does not give the secret that was encapsulated. For a scheme "
                "that may fail, pass round_trip=False"
            )
            ok = (ct != honest).any(-1) | (received == sent).all(-1)
            self.require(ok, "decapsulate", [sk, ct], fault)

        if not (bad := case.corrupted("public_key", pk)).equal(pk):
            encapsulate(public_key=case.laid_out("public_key", bad), seed=seed)
        if not (bad := case.corrupted("secret_key", sk)).equal(sk):
            decapsulate(secret_key=case.laid_out("secret_key", bad), ciphertext=ct)

    def mismatch(self, method: str, row: int, inputs: tuple[bytes, ...], fault: str) -> Mismatch:
        return Mismatch(f"{self.kem.name}: {method}, row {row}: {fault}", method, inputs)

    def require(self, ok: Tensor, method: str, inputs: Sequence[Tensor], fault: str) -> None:
        if failed := (~ok).flatten().nonzero().flatten().tolist():
            own = tuple(_rows(tensor, tuple(ok.shape))[failed[0]] for tensor in inputs)
            raise self.mismatch(method, failed[0], own, fault)

    def valid_rows(self, name: str, tensor: Tensor) -> Tensor:
        """Compares the verdicts of an argument's input check, and returns them."""
        method, batch = f"check_{name}", tuple(tensor.shape[:-1])
        ok: Tensor = getattr(self.kem, method)(tensor)
        pairs = zip(_rows(tensor, batch), ok.flatten().tolist(), strict=True)
        for row, (data, verdict) in enumerate(pairs):
            if verdict != bool(self.reference[method](data)):
                fault = f"it gives {verdict}, and the reference {not verdict}"
                raise self.mismatch(method, row, (data,), fault)
        return ok

    def compare(self, case: Case, method: str, **inputs: Tensor) -> tuple[Tensor, ...]:
        """Calls a method, and compares its results in each row that passes the checks."""
        batch = case.key_batch if method == "keygen_from_seed" else case.batch
        columns = [_rows(tensor, batch) for tensor in inputs.values()]
        verdicts = {name: self.valid_rows(name, inputs[name]) for name in inputs if name != "seed"}
        results = as_tuple(self.call(case, method, inputs, verdicts))
        if [_rows(tensor, batch) for tensor in inputs.values()] != columns:
            raise Mismatch(f"{self.kem.name}: {method} has changed its arguments", method, ())
        if not all(result.shape[:-1] == batch and result.is_contiguous() for result in results):
            raise Mismatch(
                f"{self.kem.name}: {method} gives no dense batch of its shape", method, ()
            )

        valid = torch.ones(batch, dtype=torch.bool)
        for ok in verdicts.values():
            valid &= ok.cpu()
        found = [_rows(result, batch) for result in results]
        for row in valid.flatten().nonzero().flatten().tolist():
            own = tuple(column[row] for column in columns)
            for name, column, expected in zip(
                _METHODS[method], found, self.expected(method, own), strict=True
            ):
                if column[row] != expected:
                    raise self.mismatch(method, row, own, _difference(name, column[row], expected))
        return results

    def call(
        self, case: Case, method: str, inputs: dict[str, Tensor], verdicts: dict[str, Tensor]
    ) -> Any:
        if not verdicts:
            return getattr(self.kem, method)(*inputs.values())
        (name, plain), (_, rows) = inputs.items()
        key: Key = plain
        if case.keys == "prepared" and verdicts[name].all():
            key = getattr(self.kem, f"prepare_{name}")(plain)
        return getattr(self.kem, method)(key, rows, check=all(map(torch.all, verdicts.values())))

    def expected(self, method: str, inputs: Sequence[bytes]) -> list[bytes]:
        names, result = _METHODS[method], self.reference[method](*inputs)
        results = result if isinstance(result, tuple | list) else [result]
        if len(results) != len(names) or not all(isinstance(x, bytes | bytearray) for x in results):
            raise TypeError(
                f"reference: expected {method} to return bytes for {' and '.join(names)}, got "
                + ", ".join(type(each).__name__ for each in results)
            )
        return list(map(bytes, results))


def _difference(name: str, found: bytes, expected: bytes) -> str:
    if len(found) != len(expected):
        return f"{name} has {len(found)} bytes, and that of the reference {len(expected)}"
    wrong = np.flatnonzero(np.frombuffer(found, np.uint8) != np.frombuffer(expected, np.uint8))
    return (
        f"{name} differs from that of the reference in {len(wrong)} of {len(found)} bytes, the "
        f"first at {wrong[0]}"
    )


def _require_reference(reference: object) -> None:
    expected = f"reference: expected an object with {', '.join(_METHODS)} on bytes"
    if isinstance(reference, type):
        raise TypeError(f"{expected}, got the class {reference.__name__}. Pass an instance")
    if isinstance(reference, KEM):
        raise TypeError(f"{expected}, got a KEM. torchpqc.reference.kem has those that ship")
    if missing := [name for name in _METHODS if not callable(getattr(reference, name, None))]:
        raise TypeError(
            f"{expected}, got a {type(reference).__name__} without {', '.join(missing)}"
        )


def check_kem(
    kem: KEM | str,
    reference: object,
    *,
    device: torch.device | str | None = None,
    max_examples: int = 100,
    seed: int = 0,
    round_trip: bool = True,
) -> None:
    """Compares a KEM with a reference on drawn batches, and shrinks the first that fails.

    The batches vary in shape and layout, share and prepare their keys, and have corrupted
    ciphertexts and keys. Every row must get the reference's verdict from each input check, and
    every row that passes must get the reference's bytes, implicit rejection included. Honest keys
    and ciphertexts must pass.

    Args:
        kem: A KEM or its name.
        reference: An object with these methods on the bytes of one row, as `reference.kem` gives:
            `keygen_from_seed(seed)` returns (public_key, secret_key),
            `encapsulate_from_seed(public_key, seed)` returns (shared_secret, ciphertext), and
            `decapsulate(secret_key, ciphertext)` returns the secret. If it lacks
            `check_public_key`, `check_secret_key` or `check_ciphertext`, every row must pass.
        device: Where the KEM runs. The default is the current GPU, or else the CPU.
        max_examples: How many batches to try.
        seed: It picks the batches, so a run can be repeated.
        round_trip: Whether each honest exchange must also agree on its secret.

    Raises:
        Mismatch: An AssertionError for the smallest failing batch that was found. A note describes
            that batch, as it does on any error that the KEM or the reference raises.
    """
    kem = as_kem(kem)
    _require_reference(reference)
    max_examples = require_int("max_examples", max_examples, 1, 10**9)
    seed = require_int("seed", seed, 0, 2**64 - 1)
    require_bool("round_trip", round_trip)
    comparison = _Comparison(kem, reference, working_device(device), round_trip)

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=max_examples,
        phases=(hypothesis.Phase.generate, hypothesis.Phase.shrink),
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
        report_multiple_bugs=False,
        print_blob=False,
        database=None,
        deadline=None,
    )
    @hypothesis.given(cases(kem))
    def agree(case: Case) -> None:
        try:
            comparison.run(case)
        except Exception as error:
            error.add_note(f"The smallest failing case: {case}.")
            raise

    agree()
