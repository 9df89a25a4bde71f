"""Saving: from rows of tensors to a file that loads again."""

import os
from typing import Literal

import numpy as np
from torch import Tensor

from .._engine import validation
from .._runtime.arguments import shown
from .._runtime.files import file_path, write_whole
from .._runtime.scratch import Scratch, as_array
from ..base import KEM
from ..families import SCHEMES
from ..families.operations import declared_field
from . import _der, _pem
from ._checks import Checks
from ._format import (
    MAX_BLOCKS,
    MAX_FILE_BYTES,
    PUBLIC_LABEL,
    SECRET_LABEL,
    TOO_LARGE,
    require_ml_kem,
)

Encoding = Literal["pem", "der"]


def _count(kem: KEM, fields: dict[str, Tensor]) -> int:
    """Checks the types and shapes, and gives the number of keys."""
    for field, tensor in fields.items():
        validation.require_bytes(field, tensor)
        declared = declared_field(SCHEMES[kem.name], field.replace("seed", "keygen_seed"))
        validation.require_size(kem.name, declared, tensor.shape)
        if tensor.is_meta or not tensor.numel():
            got = "a meta tensor" if tensor.is_meta else "an empty batch"
            raise ValueError(f"{field}: expected at least one key, got {got}")
    first, *others = (tensor.shape[:-1] for tensor in fields.values())
    if others and others != [first]:
        raise ValueError(
            f"secret_key: expected the batch shape of the seeds, {list(first)}, "
            f"got {list(others[0])}"
        )
    return first.numel()


def _check(kem: KEM, rows: dict[str, Tensor]) -> None:
    *_, field = rows
    checks = Checks(kem, field, range(len(rows[field])), lambda row: f"{field}: row {row}")
    if field == "public_key":
        checks.public_keys(rows[field])
    elif len(rows) == 2:
        checks.combined_keys(rows["seed"], rows[field])
    elif field == "secret_key":
        checks.expanded_keys(rows[field])


def _dump(kem: KEM | str, fields: dict[str, Tensor], encoding: Encoding) -> bytearray:
    kem = require_ml_kem(kem)
    if not isinstance(encoding, str) or encoding not in ("pem", "der"):
        raise ValueError(f"encoding: expected 'pem' or 'der', got {shown(encoding)}")
    count, layout = _count(kem, fields), _der.layouts()[kem.name, tuple(fields)]
    label = PUBLIC_LABEL if "public_key" in fields else SECRET_LABEL
    size = _pem.block_size(label, len(layout.der)) if encoding == "pem" else len(layout.der)
    if count > (max_count := min(MAX_BLOCKS, MAX_FILE_BYTES // size)):
        raise ValueError(
            f"{next(iter(fields))}: expected at most {max_count:,} such keys, got {count:,}: "
            f"{TOO_LARGE}"
        )
    with Scratch() as scratch:
        rows = {field: scratch.rows(count, tensor.shape[-1]) for field, tensor in fields.items()}
        for field, tensor in fields.items():
            rows[field].view(tensor.shape).copy_(tensor)
        _check(kem, rows)
        data = bytearray(count * size)
        ders = out = as_array(data).reshape(count, size)
        if encoding == "pem":
            ders = scratch.array(np.empty((count, len(layout.der)), np.uint8))
        ders[:] = as_array(layout.der)
        for field, slot in layout.slots.items():
            ders[:, slot] = rows[field].numpy()
        if encoding == "pem":
            _pem.encode(label, ders, out)
    return data


def _secret_fields(seed: Tensor | None, secret_key: Tensor | None) -> dict[str, Tensor]:
    if seed is None and secret_key is None:
        raise TypeError("expected seed=, secret_key= or both, got neither")
    fields = {"seed": seed, "secret_key": secret_key}
    return {field: tensor for field, tensor in fields.items() if tensor is not None}


def encoding_for(path: str | os.PathLike[str]) -> Encoding:
    return "der" if file_path(path).suffix.lower() == ".der" else "pem"


def _save(
    path: str | os.PathLike[str],
    kem: KEM | str,
    fields: dict[str, Tensor],
    encoding: Encoding | None,
    overwrite: bool,
) -> None:
    if encoding is None:
        encoding = encoding_for(path)
    with Scratch() as scratch:
        data = _dump(kem, fields, encoding)
        scratch.array(as_array(data))
        mode = 0o644 if "public_key" in fields else 0o600
        write_whole(path, data, mode=mode, overwrite=overwrite)


def dump_public_keys(kem: KEM | str, public_key: Tensor, *, encoding: Encoding = "pem") -> bytes:
    """Checks public keys, and encodes them as `save_public_keys` does.

    Args:
        kem: An ML-KEM parameter set, or its name.
        public_key: uint8 [..., public_key_bytes]. A batch is flattened.
        encoding: "pem" or "der".

    Returns:
        The contents of the file.

    Raises:
        InvalidInputError: A key fails `check_public_key`.
        ValueError: The KEM is not ML-KEM, or the batch is empty or too large for a file.
    """
    return bytes(_dump(kem, {"public_key": public_key}, encoding))


def dump_secret_keys(
    kem: KEM | str,
    *,
    seed: Tensor | None = None,
    secret_key: Tensor | None = None,
    encoding: Encoding = "pem",
) -> bytearray:
    """Checks secret keys, and encodes them as `save_secret_keys` does.

    Args:
        kem: An ML-KEM parameter set, or its name.
        seed: uint8 [..., 64].
        secret_key: uint8 [..., secret_key_bytes]. Give this, `seed` or both.
        encoding: "pem" or "der".

    Returns:
        The contents of the file, as a bytearray so that the caller can wipe them.

    Raises:
        InvalidInputError: A key fails its input check or a trial exchange, or is not its seed's.
        TypeError: Neither `seed` nor `secret_key` is given.
        ValueError: The KEM is not ML-KEM, or the batch is empty or too large for a file.
    """
    return _dump(kem, _secret_fields(seed, secret_key), encoding)


def save_public_keys(
    path: str | os.PathLike[str],
    kem: KEM | str,
    public_key: Tensor,
    *,
    encoding: Encoding | None = None,
    overwrite: bool = False,
) -> None:
    """Checks public keys, and writes them as SubjectPublicKeyInfo to one file, atomically.

    Args:
        path: Where to write.
        kem: An ML-KEM parameter set, or its name.
        public_key: uint8 [..., public_key_bytes]. A batch is flattened.
        encoding: "pem" or "der". The default is DER if the path ends in ".der", and else PEM.
        overwrite: Whether to replace a file that exists.

    Raises:
        FileExistsError: The file exists, and `overwrite` is False.
        OSError: The file cannot be written.
        InvalidInputError: A key fails `check_public_key`.
        ValueError: The KEM is not ML-KEM, or the batch is empty or too large for a file.
    """
    _save(path, kem, {"public_key": public_key}, encoding, overwrite)


def save_secret_keys(
    path: str | os.PathLike[str],
    kem: KEM | str,
    *,
    seed: Tensor | None = None,
    secret_key: Tensor | None = None,
    encoding: Encoding | None = None,
    overwrite: bool = False,
) -> None:
    """Checks secret keys, and writes them as unencrypted PKCS#8 with mode 0600, atomically.

    `seed` alone gives the seed form, the only one that the cryptography package reads. `secret_key`
    alone gives the expanded form, and both give the combined form.

    Args:
        path: Where to write.
        kem: An ML-KEM parameter set, or its name.
        seed: uint8 [..., 64]. A batch is flattened.
        secret_key: uint8 [..., secret_key_bytes], with the batch shape of `seed` if both are given.
        encoding: "pem" or "der". The default is DER if the path ends in ".der", and else PEM.
        overwrite: Whether to replace a file that exists.

    Raises:
        FileExistsError: The file exists, and `overwrite` is False.
        OSError: The file cannot be written.
        InvalidInputError: A key fails its input check or a trial exchange, or is not its seed's.
        TypeError: Neither `seed` nor `secret_key` is given.
        ValueError: The KEM is not ML-KEM, or the batch is empty or too large for a file.
    """
    _save(path, kem, _secret_fields(seed, secret_key), encoding, overwrite)
