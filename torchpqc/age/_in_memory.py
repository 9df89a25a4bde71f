"""Age files as tensors of bytes."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from .._engine import validation
from .._runtime.devices import working_device
from .._runtime.memory import with_huge_pages
from .._runtime.native import ALIGNMENT
from .._runtime.scratch import Scratch
from .._runtime.secrets import zero
from ..convert import from_bytes, to_bytes
from . import _calls, _file_key, _header, _keys
from ._file_key import FileKey
from ._keys import Identity
from ._payload import Payload, pieces


def _require_string(name: str, tensor: Tensor) -> None:
    validation.require_bytes(name, tensor)
    if tensor.dim() != 1:
        raise ValueError(
            f"{name}: expected one dimension, got the shape {list(tensor.shape)}. Use .flatten(), "
            "or torchpqc.hpke for a message in each row"
        )
    if tensor.device.type not in ("cpu", "cuda"):
        raise ValueError(f"{name}: expected a tensor on cpu or cuda, got one on {tensor.device}")
    _calls.refuse_capture(working_device(tensor.device))


def _pieces_of(payload: Payload, source: Tensor) -> list[range]:
    """The cipher needs a little scratch for each chunk, and a copy of bytes that have gaps."""
    return pieces(payload.chunks, 2**17 if source.is_contiguous() else 2**11)


@_calls.eager
def encrypt(data: Tensor, recipients: str | Iterable[str]) -> Tensor:
    """Encrypts bytes as an age file, on their device.

    Args:
        data: uint8 [n], of any length.
        recipients: 1 to 1,024 post-quantum recipients, each "age1pq1...".

    Returns:
        uint8 [m]: the bytes of the file, with a new key each time.

    Raises:
        ValueError: `data` does not have one dimension, or a recipient is not valid.
    """
    _require_string("data", data)
    given, payload = _keys.listed(recipients), Payload(len(data))
    header_size = _file_key.header_size(len(given))
    # A GPU writes aligned chunks twice as fast, so a gap before the header aligns them.
    gap = -header_size % ALIGNMENT if data.is_cuda else 0
    size = gap + header_size + payload.sealed(payload.chunks).stop
    memory = with_huge_pages(data.new_empty(size))
    start, sealed = memory.tensor_split([gap + header_size])
    with Scratch() as scratch:
        file_key = FileKey.new(scratch)
        key = file_key.payload_key(data.device)
        for chunks in _pieces_of(payload, data):
            payload.seal(key, chunks, data[payload.plain(chunks)], sealed[payload.sealed(chunks)])
        # The host makes the header while a GPU works.
        start.copy_(from_bytes(bytes(gap) + file_key.header(_keys.public_keys(given)), "cpu"))
    return memory[gap:]


@_calls.eager
def decrypt(sealed: Tensor, identity: Identity | Sequence[Identity]) -> Tensor:
    """Decrypts the bytes of an age file, on their device. It gives all of the plaintext or none.

    Args:
        sealed: uint8 [m], the bytes of the file.
        identity: An identity, or a list of those to try.

    Returns:
        uint8 [n], the plaintext.

    Raises:
        AgeError: The file is not for this identity, or is malformed or changed.
        ValueError: `sealed` does not have one dimension.
    """
    _require_string("sealed", sealed)
    identities = _keys.identities(identity)
    with _calls.blaming("sealed"), Scratch() as scratch:
        header = _header.read(lambda size: to_bytes(sealed[:size]))
        file_key = _file_key.unwrap(header, identities, scratch)
        key, body = file_key.payload_key(sealed.device), sealed[header.size :]
        payload = Payload.of_sealed(len(body))
        data = with_huge_pages(torch.empty(payload.size, dtype=torch.uint8, device=body.device))
        try:
            for chunks in _pieces_of(payload, body):
                ok = payload.open(
                    key, chunks, body[payload.sealed(chunks)], data[payload.plain(chunks)]
                )
                if chunks.start == 0:  # The host checks the header while a GPU works.
                    file_key.require_authentic(header)
                payload.require_authentic(chunks, ok)
        except BaseException:
            zero([data])
            raise
    return data
