"""Checks of a KEM's arguments, and errors that say what the caller probably meant."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._runtime.call import dtype_name
from .._runtime.devices import is_mesh
from .._runtime.library import is_dtensor
from .._runtime.memory import shares_memory
from .._runtime.shapes import Shape
from ..families import SCHEMES
from ..families.scheme import Scheme

_SEED_SIZE = "the size of a seed: keygen_from_seed turns it into keys"


def argument_name(field: str) -> str:
    return "seed" if field.endswith("_seed") else field.removeprefix("inner_")


def require_bytes(name: str, value: object) -> None:
    """Refuses anything but a dense uint8 tensor with at least one dimension."""
    if not isinstance(value, Tensor):
        hint = _type_hint(value)
        raise TypeError(f"{name}: expected a uint8 tensor, got {type(value).__name__}{hint}")
    if is_dtensor(value):
        raise TypeError(
            f"{name}: expected a plain tensor, got a DTensor. .to_local() gives this rank's rows, "
            "and .full_tensor() sends all rows to every rank"
        )
    if value.dtype != torch.uint8:
        hint = ". Use .view(torch.uint8) for the same bytes" if value.dtype == torch.int8 else ""
        raise TypeError(f"{name}: expected dtype uint8, got {dtype_name(value.dtype)}{hint}")
    if value.layout != torch.strided or value.is_nested:
        raise TypeError(f"{name}: expected a dense tensor, got a sparse or nested one")
    if value.dim() == 0:
        raise ValueError(f"{name}: expected rows of bytes, got a tensor with no dimensions")


def _type_hint(value: object) -> str:
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return f". Pass one of its fields: {' or '.join(value._fields)}"
    first = value[0] if isinstance(value, list | tuple) and value else value
    if isinstance(first, bytes | bytearray | memoryview):
        return ". Convert it with torchpqc.from_bytes"
    if first is not value and isinstance(first, Tensor):
        return ". Join the rows with torch.stack"
    return ". Convert it with torch.from_dlpack" if hasattr(value, "__dlpack__") else ""


def require_size(scheme: Scheme, field: str, tensor: Tensor) -> None:
    if tensor.shape[-1] != scheme.size(field):
        raise ValueError(
            f"{argument_name(field)}: expected shape [..., {scheme.size(field)}] for "
            f"{scheme.name}, got {list(tensor.shape)}{_size_hint(scheme, field, tensor.shape)}"
        )


def _size_hint(scheme: Scheme, field: str, shape: Sequence[int]) -> str:
    got, expected = shape[-1], scheme.size(field)
    if own := scheme.size_hint(field, got):
        return f". {own}"
    if (field, got) == ("inner_ciphertext", scheme.ciphertext_bytes):
        return f". The inner ciphertext has no salt: drop the last {got - expected} bytes"
    fields = ("public_key", "secret_key", "ciphertext", "shared_secret")
    if alike := [other.replace("_", " ") for other in fields if got == scheme.size(other)]:
        hint = f". That is the size of a {' or a '.join(alike)}: are arguments swapped?"
        seeded = field.endswith("_key") and got == scheme.keygen_seed_bytes
        return hint + f" It is also {_SEED_SIZE}" * seeded
    if got == scheme.keygen_seed_bytes:
        return f". That is {_SEED_SIZE}"
    if others := [other.name for other in SCHEMES.values() if got == other.size(field)]:
        return f". That size belongs to {' or '.join(others)}"
    if expected in shape:
        return ". The bytes must be the last dimension"
    if got > expected and got % expected == 0:
        return f". For {got // expected} rows end to end, use .unflatten(-1, (-1, {expected}))"
    return ""


def require_own_rows(name: str, seeds: Tensor, batch: Shape) -> None:
    """Refuses seeds that several rows would share: each could derive the others' secrets."""
    advice = "Seeds never broadcast: every row needs its own, for instance from fill_random_"
    if tuple(seeds.shape[:-1]) != batch:
        raise ValueError(
            f"{name}: expected the whole batch shape {list(batch)}, got {list(seeds.shape[:-1])}. "
            + advice
        )
    if shares_memory(seeds):
        raise ValueError(
            f"{name}: expected rows that share no memory, got strides {list(seeds.stride())}. "
            + advice
        )


def require_bool(name: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise TypeError(f"{name}: expected True or False, got {type(value).__name__}")
    return value


def batch_shape(batch: object) -> list[int]:
    """The shape that an int or a sequence of ints stands for."""
    shape: list[int] = []
    for size in batch if isinstance(batch, tuple | list) else [batch]:
        if isinstance(size, bool) or not isinstance(size, int | torch.SymInt | np.integer):
            hint = ""
            if isinstance(size, str | torch.device) or is_mesh(size):
                hint = ". A device goes in device="
            elif isinstance(size, Tensor | bytes):
                hint = ". A seed goes to the method that ends in _from_seed"
            raise TypeError(f"batch: expected an int or a shape, got {type(size).__name__}{hint}")
        length: Any = size if isinstance(size, int | torch.SymInt) else operator.index(size)
        if length < 0:
            raise ValueError(f"batch: expected sizes of 0 or more, got {length}")
        shape.append(length)
    return shape
