"""SHA-3 and SHAKE (FIPS 202) over rows of bytes.

A message is one to four uint8 parts, joined without a copy, between the bytes `prefix` and `suffix`
if given. On a GPU, the methods "thread", "pair" and "warp" give each message 1, 2 or 32 threads.
"""

from collections.abc import Sequence

from torch import Tensor, uint8

from .._runtime.call import MAX_ROW_BYTES, Call, take_parts
from .._runtime.library import op

_METHODS = ("thread", "warp", "pair")  # In the order of Sponge::Spread.
# The rate in bytes, and the byte with the domain bits and the start of the padding.
_SHA3_256, _SHA3_512, _SHAKE128, _SHAKE256 = (136, 0x06), (72, 0x06), (168, 0x1F), (136, 0x1F)

_OPTIONS = "int? prefix=None, int? suffix=None, str? method=None"
_HASH = f"(Tensor[] parts, *, {_OPTIONS}) -> Tensor"
_XOF = f"(Tensor[] parts, *, int length, {_OPTIONS}) -> Tensor"


def message_tail(call: Call, suffix: int | None, pad: int = _SHAKE256[1]) -> tuple[int, int]:
    """The bytes that end a message, as a number, and how many they are."""
    return (pad, 1) if suffix is None else (call.integer("suffix", suffix, 0, 255) | pad << 8, 2)


def _spread(call: Call, states: int) -> int:
    """Pairs beat warps from half of `few_states` on, and threads up to five times as many."""
    usual = (
        "warp" if call.is_small(2 * states) else "pair" if call.is_small(states / 5) else "thread"
    )
    return call.choice(_METHODS, _METHODS.index(usual))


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
    head = (0, 0) if prefix is None else (call.integer("prefix", prefix, 0, 255), 1)
    tail = message_tail(call, suffix, pad)
    out = call.output(out, uint8, call.integer("length", length, 0, MAX_ROW_BYTES))
    call.launch("sponge", rate, *head, *tail, 0, _spread(call, 1))
    return out


@op(_HASH, methods=_METHODS)
def sha3_256(
    *parts: Tensor,
    prefix: int | None = None,
    suffix: int | None = None,
    method: str | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """SHA3-256 of each row: uint8 [..., n] to uint8 [..., 32]."""
    return _sponge("sha3_256", _SHA3_256, parts, 32, prefix, suffix, method, out)


@op(_HASH, methods=_METHODS)
def sha3_512(
    *parts: Tensor,
    prefix: int | None = None,
    suffix: int | None = None,
    method: str | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """SHA3-512 of each row: uint8 [..., n] to uint8 [..., 64]."""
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
    """SHAKE128 of each row: uint8 [..., n] to uint8 [..., length]."""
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
    """SHAKE256 of each row: uint8 [..., n] to uint8 [..., length]."""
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
    """SHAKE256(seed || byte(first + i)) for i < count: uint8 [..., n] to [..., count, length]."""
    call = Call("prf", method, seed)
    call.input("seed", seed, uint8, None)
    call.integer("first", first, 0, 255)
    call.integer("count", count, 1, 256 - first)
    out = call.output(out, uint8, count, call.integer("length", length, 0, MAX_ROW_BYTES // count))
    rate, pad = _SHAKE256
    call.launch("sponge", rate, 0, 0, first | pad << 8, 2, count, _spread(call, count))
    return out
