"""A dict of tensors as a safetensors file inside an age file."""

import collections
import contextlib
import io
import os
import stat
from collections.abc import Iterable, Iterator, Mapping, Sequence

import torch
from torch import Tensor

from .._engine import validation
from .._runtime.arguments import is_several
from .._runtime.devices import working_device
from .._runtime.files import PathName, hiding_keys, whole_file, write_at
from .._runtime.memory import with_huge_pages
from .._runtime.scratch import Scratch
from .._runtime.secrets import zero
from ..convert import from_bytes, to_bytes
from ..errors import AgeError
from . import _calls, _file_key, _header, _keys, _safetensors, _spans, _workers
from ._keys import Identity
from ._payload import CHUNK_BYTES, Payload, pieces
from ._safetensors import LENGTH_BYTES, Entry
from ._spans import Span
from ._workers import Buffers


def _sealing_device(tensors: Iterable[Tensor]) -> torch.device:
    """The GPU that holds the most bytes, or else the CPU. It waits for the kernels of each."""
    held = collections.Counter[torch.device]()
    for tensor in tensors:
        if tensor.is_cuda:
            held[tensor.device] += tensor.nbytes
    for device in held:
        _calls.refuse_capture(device)
        _workers.wait_for_stream(device)
    return max(held, key=held.__getitem__, default=torch.device("cpu"))


def _mode_for(path: PathName) -> int:
    """A file that is replaced does not become readable to more people."""
    return 0o666 & (os.stat(path).st_mode | 0o600) if os.path.isfile(path) else 0o666


@_calls.eager
def save_file(
    tensors: Mapping[str, Tensor],
    path: PathName,
    recipients: str | Iterable[str],
    metadata: Mapping[str, str] | None = None,
    overwrite: bool = False,
    *,
    progress: bool = False,
) -> None:
    """Encrypts tensors on their device, and writes a file that appears whole or not at all.

    Args:
        tensors: A dict of tensors by name, with any dtype of safetensors and any strides. Tensors
            that share memory are each stored in full. If some are on a GPU, the others are copied
            to it in pieces.
        path: Where to write, such as "model.safetensors.age".
        recipients: 1 to 1,024 post-quantum recipients, each "age1pq1...".
        metadata: Text to store with the tensors, encrypted like them. `load_metadata` reads it.
        overwrite: Whether to replace a file that exists.
        progress: Whether to show a progress bar.

    Raises:
        FileExistsError: The file exists, and `overwrite` is False.
        TypeError: A value is no plain tensor, or has a dtype that safetensors lacks.
        ValueError: A recipient is not valid, or the names and metadata exceed 16 MiB.
        OSError: The file cannot be written.
    """
    listing, ordered = _safetensors.describe(tensors, metadata)
    public_keys, device = _keys.public_keys(_keys.listed(recipients)), _sealing_device(ordered)
    validation.require_bool("progress", progress)
    with (
        whole_file(
            path, mode=_mode_for(_keys.checked_path(path)), overwrite=overwrite
        ) as descriptor,
        Scratch() as scratch,
    ):
        spans = [Span(0, len(listing), scratch.tensor(from_bytes(listing, device)))]
        for tensor in ordered:
            spans.append(Span(spans[-1].stop, spans[-1].stop + tensor.nbytes, tensor.detach()))
        payload = Payload(spans[-1].stop)
        file_key = _file_key.FileKey.new(scratch)
        header, key = file_key.header(public_keys), file_key.payload_key(device)
        write_at(descriptor, header, 0)

        def save(buffers: Buffers, chunks: range) -> None:
            plain, sealed, host = buffers.cut_to(payload.plain(chunks), payload.sealed(chunks))
            _spans.gather(spans, payload.plain(chunks).start, plain)
            payload.seal(key, chunks, plain, sealed)
            if sealed.is_cuda:
                host.copy_(sealed)
            write_at(descriptor, host.numpy().data, len(header) + payload.sealed(chunks).start)

        _workers.run(
            save, pieces(payload.chunks, _workers.PIECE_CHUNKS[device.type]), device, progress
        )


class _Reader:
    """An open file whose header is authentic."""

    def __init__(
        self,
        file: io.FileIO,
        identities: Sequence[Identity],
        device: torch.device,
        scratch: Scratch,
    ) -> None:
        self.descriptor, self.device, self.scratch = file.fileno(), device, scratch
        header = _header.read(lambda size: os.pread(self.descriptor, size, 0))
        file_key = _file_key.unwrap(header, identities, scratch)
        file_key.require_authentic(header)
        self.start, self.key = header.size, file_key.payload_key(device)
        self.payload = Payload.of_sealed(os.fstat(self.descriptor).st_size - self.start)

    def contents(self) -> tuple[dict[str, Entry], dict[str, str]]:
        """The last chunk comes first, since it alone shows that the file is complete."""
        self._open([self.payload.chunks[-1:]], [])
        size = _safetensors.json_size(self._bytes(0, LENGTH_BYTES + 1), self.payload.size)
        return _safetensors.parse(self._bytes(LENGTH_BYTES, size), self.payload.size)

    def fill(self, spans: Sequence[Span], progress: bool = False) -> None:
        """Reads only the chunks that hold those spans."""
        runs: list[range] = []
        for span in (span for span in spans if span.stop > span.start):
            first, stop = span.start // CHUNK_BYTES, -(-span.stop // CHUNK_BYTES)
            if runs and first <= runs[-1].stop:
                first = runs.pop().start
            runs.append(range(first, stop))
        size = _workers.PIECE_CHUNKS[self.device.type]
        self._open([piece for run in runs for piece in pieces(run, size)], spans, progress)

    def _bytes(self, start: int, size: int) -> bytes:
        size = min(size, self.payload.size - start)
        target = self.scratch.tensor(torch.empty(size, dtype=torch.uint8, device=self.device))
        self.fill([Span(start, start + size, target)])
        data: bytes = to_bytes(target)
        return data

    def _open(self, parts: Sequence[range], spans: Sequence[Span], progress: bool = False) -> None:
        payload = self.payload

        def load(buffers: Buffers, chunks: range) -> None:
            plain, sealed, host = buffers.cut_to(payload.plain(chunks), payload.sealed(chunks))
            self._read(host.numpy().data, self.start + payload.sealed(chunks).start)
            if sealed.is_cuda:
                sealed.copy_(host, non_blocking=True)
            ok = payload.open(self.key, chunks, sealed, plain)
            _spans.scatter(spans, payload.plain(chunks).start, plain)
            payload.require_authentic(chunks, ok)  # After this wait, the buffers are free again.

        _workers.run(load, parts, self.device, progress)

    def _read(self, into: memoryview, offset: int) -> None:
        while into:
            if not (count := os.preadv(self.descriptor, [into], offset)):
                raise AgeError("payload failure", "it was cut short while it was being read")
            into, offset = into[count:], offset + count


@contextlib.contextmanager
def _opened(
    path: PathName, identity: Identity | Sequence[Identity], device: torch.device, scratch: Scratch
) -> Iterator[_Reader]:
    name, identities = _keys.checked_path(path), _keys.identities(identity)
    with hiding_keys("path"):
        if not stat.S_ISREG(os.stat(name).st_mode):
            raise ValueError(f"path: expected a regular file, got {name!r}")
    with io.FileIO(name) as file, _calls.blaming(name):
        yield _Reader(file, identities, device, scratch)


def _chosen(entries: dict[str, Entry], names: Iterable[str] | None) -> dict[str, Entry]:
    if names is None:
        return entries
    if not is_several(names):
        raise TypeError(f"names: expected a list of str, got {type(names).__name__}")
    chosen = {}
    for name in names:
        if not isinstance(name, str):
            raise TypeError(f"names: expected a list of str, got a {type(name).__name__} in it")
        if name not in entries:
            raise ValueError(f"names: the file has no tensor {name!r}")
        chosen[name] = entries[name]
    return chosen


@_calls.eager
def load_file(
    path: PathName,
    identity: Identity | Sequence[Identity],
    device: torch.device | str | int = "cpu",
    names: Iterable[str] | None = None,
    *,
    progress: bool = False,
) -> dict[str, Tensor]:
    """Reads a sealed checkpoint, and decrypts it on a device. It gives all the tensors or none.

    Args:
        path: A safetensors file inside an age file.
        identity: An identity, or a list of those to try.
        device: Where the tensors are decrypted, and stay.
        names: The tensors to load. Only their chunks, the list of tensors and the last chunk are
            read, so damage elsewhere goes unnoticed. The default is all.
        progress: Whether to show a progress bar.

    Returns:
        The tensors by name, each contiguous and with memory of its own.

    Raises:
        AgeError: The file is not for this identity, is malformed or changed, or does not hold a
            safetensors file.
        OSError: The file cannot be read.
        ValueError: One of `names` is not in the file.
    """
    _calls.refuse_capture(device := working_device(device))
    validation.require_bool("progress", progress)
    tensors: dict[str, Tensor] = {}
    made = tensors.values()  # A view, so that `zero` can be the first call after an interrupt.
    try:
        with Scratch() as scratch, _opened(path, identity, device, scratch) as reader:
            entries = _chosen(reader.contents()[0], names)
            for name, entry in entries.items():
                tensor = torch.empty(entry.shape, dtype=entry.dtype, device=device)
                tensors[name] = with_huge_pages(tensor)
            spans = (
                Span(entry.start, entry.stop, tensors[name].view(-1).view(torch.uint8))
                for name, entry in entries.items()
            )
            reader.fill(sorted(spans, key=lambda span: span[:2]), progress)
    except BaseException:
        zero(made)
        raise
    return tensors


@_calls.eager
def load_metadata(path: PathName, identity: Identity | Sequence[Identity]) -> dict[str, str]:
    """Reads the metadata of a sealed checkpoint, without loading its tensors.

    Args:
        path: A safetensors file inside an age file.
        identity: An identity, or a list of those to try.

    Returns:
        The `metadata` that was given to `save_file`, or an empty dict.

    Raises:
        AgeError: The file is not for this identity, is malformed or changed, or does not hold a
            safetensors file.
        OSError: The file cannot be read.
    """
    with Scratch() as scratch, _opened(path, identity, torch.device("cpu"), scratch) as reader:
        return reader.contents()[1]
