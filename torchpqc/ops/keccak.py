"""SHA-3 and SHAKE (FIPS 202) over rows of bytes.

A message is one to four uint8 parts, joined without a copy, between the bytes `prefix` and `suffix`
if given. On a GPU, the methods "thread", "pair" and "warp" give each message 1, 2 or 32 threads.
"""

from collections.abc import Sequence

from torch import Tensor, uint8

from .._runtime.call import MAX_ROW_BYTES, Call, take_parts
from .._runtime.library import op
from .._runtime.native import CONSTANTS

STATE_BYTES: int = CONSTANTS["keccak_state_bytes"]
_CUDA_METHODS = ("thread", "warp", "pair")
_METHODS = (*_CUDA_METHODS, "triton")
# The rate in bytes, and the byte with the domain bits and the start of the padding.
_SHAKE128, _SHAKE256 = (CONSTANTS["shake128_rate"], 0x1F), (CONSTANTS["shake256_rate"], 0x1F)
_SHA3_256, _SHA3_512 = (_SHAKE256[0], 0x06), (CONSTANTS["sha3_512_rate"], 0x06)

_OPTIONS = "int? prefix=None, int? suffix=None, str? method=None"
_HASH = f"(Tensor[] parts, *, {_OPTIONS}) -> Tensor"
_XOF = f"(Tensor[] parts, *, int length, {_OPTIONS}) -> Tensor"


def message_tail(call: Call, suffix: int | None, pad: int = _SHAKE256[1]) -> list[int]:
    """The bytes that end a message."""
    return [pad] if suffix is None else [call.integer("suffix", suffix, 0, 255), pad]


def launch_sponge(
    call: Call, rate: int, head: list[int], tail: list[int], streams: int = 0
) -> None:
    if call.method == "triton":
        from ..triton_kernels import keccak

        if any(part.shape[-1] > MAX_ROW_BYTES for part in call.inputs):
            raise ValueError(f"{call.op}: a row exceeds 256 MiB")
        return call.run(keccak.sponge, rate=rate, head=head, tail=tail, streams=streams)
    call.launch(
        "sponge",
        rate=rate,
        head=head,
        tail=tail,
        streams=streams,
        method=call.method_among(_CUDA_METHODS),
        few_states=call.few_states(),
    )


def _sponge(
    op: str,
    function: tuple[int, int],
    parts: Sequence[Tensor],
    length: int,
    prefix: int | None,
    suffix: int | None,
    method: str | None,
    out: Tensor | None,
) -> Tensor:
    call, _ = take_parts(op, method, parts)
    rate, pad = function
    head = [] if prefix is None else [call.integer("prefix", prefix, 0, 255)]
    tail = message_tail(call, suffix, pad)
    out = call.output(out, uint8, call.integer("length", length, 0, MAX_ROW_BYTES))
    launch_sponge(call, rate, head, tail)
    return out


@op(_HASH, methods=_METHODS)
def sha3_256(
    *parts: Tensor,
    prefix: int | None = None,
    suffix: int | None = None,
    method: str | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Hashes each row with SHA3-256 (FIPS 202).

    Args:
        parts: One to four tensors, each uint8 [..., n]. A message is their rows, concatenated.
        prefix, suffix: One byte each, as an int from 0 to 255, to hash before or after the parts.

    Returns:
        uint8 [..., 32].

    Raises:
        ValueError: The number of parts, `prefix` or `suffix` is out of range.
    """
    return _sponge("sha3_256", _SHA3_256, parts, 32, prefix, suffix, method, out)


@op(_HASH, methods=_METHODS)
def sha3_512(
    *parts: Tensor,
    prefix: int | None = None,
    suffix: int | None = None,
    method: str | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Hashes each row with SHA3-512 (FIPS 202).

    Args:
        parts: One to four tensors, each uint8 [..., n]. A message is their rows, concatenated.
        prefix, suffix: One byte each, as an int from 0 to 255, to hash before or after the parts.

    Returns:
        uint8 [..., 64].

    Raises:
        ValueError: The number of parts, `prefix` or `suffix` is out of range.
    """
    return _sponge("sha3_512", _SHA3_512, parts, 64, prefix, suffix, method, out)


@op(_XOF, methods=_METHODS)
def shake128(
    *parts: Tensor,
    length: int,
    prefix: int | None = None,
    suffix: int | None = None,
    method: str | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Hashes each row with the extendable-output function SHAKE128 (FIPS 202).

    Args:
        parts: One to four tensors, each uint8 [..., n]. A message is their rows, concatenated.
        length: The number of bytes to output, from 0 to 2^28.
        prefix, suffix: One byte each, as an int from 0 to 255, to hash before or after the parts.

    Returns:
        uint8 [..., length].

    Raises:
        ValueError: The number of parts, `length`, `prefix` or `suffix` is out of range.
    """
    return _sponge("shake128", _SHAKE128, parts, length, prefix, suffix, method, out)


@op(_XOF, methods=_METHODS)
def shake256(
    *parts: Tensor,
    length: int,
    prefix: int | None = None,
    suffix: int | None = None,
    method: str | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Hashes each row with the extendable-output function SHAKE256 (FIPS 202).

    Args:
        parts: One to four tensors, each uint8 [..., n]. A message is their rows, concatenated.
        length: The number of bytes to output, from 0 to 2^28.
        prefix, suffix: One byte each, as an int from 0 to 255, to hash before or after the parts.

    Returns:
        uint8 [..., length].

    Raises:
        ValueError: The number of parts, `length`, `prefix` or `suffix` is out of range.
    """
    return _sponge("shake256", _SHAKE256, parts, length, prefix, suffix, method, out)


@op(
    "(Tensor seed, *, int count, int length, int first=0, str? method=None) -> Tensor",
    methods=_METHODS,
)
def prf(
    seed: Tensor,
    *,
    count: int,
    length: int,
    first: int = 0,
    method: str | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Expands each seed into several streams of SHAKE256, as ML-KEM's PRF does.

    Args:
        seed: uint8 [..., n].
        count: The number of streams, from 1 to 256 - first.
        length: The bytes in each stream. Together they may have up to 2^28.
        first: The counter of the first stream, from 0 to 255.

    Returns:
        uint8 [..., count, length]. Stream i is SHAKE256(seed || byte(first + i)).

    Raises:
        ValueError: `count`, `length` or `first` is out of range.
    """
    call = Call("prf", method, seed)
    call.input("seed", seed, uint8, None)
    call.integer("first", first, 0, 255)
    call.integer("count", count, 1, 256 - first)
    out = call.output(out, uint8, count, call.integer("length", length, 0, MAX_ROW_BYTES // count))
    rate, pad = _SHAKE256
    launch_sponge(call, rate, [], [first, pad], streams=count)
    return out
