"""Secret permutations of 2^m places, for m from 10 to 13, with no secret address.

A place is two little-endian bytes. The control bits of a Beneš network are 2m - 1 layers of
2^(m - 1) bits, as in a secret key of Classic McEliece.
"""

from torch import Tensor, uint8

from .._runtime.call import Call
from .._runtime.library import op
from .._runtime.native import CONSTANTS
from .gf2 import vector_bytes


def control_bytes(m: int) -> int:
    return (2 * m - 1) << (m - 4)


def _places(call: Call, m: int) -> int:
    return 1 << call.integer("m", m, CONSTANTS["permutation_min_m"], CONSTANTS["permutation_max_m"])


@op(
    "(Tensor bits, Tensor control, int m, *, int? count=None, int? length=None,"
    " bool inverse=False, str? method=None) -> Tensor"
)
def benes(
    bits: Tensor,
    control: Tensor,
    m: int,
    *,
    count: int | None = None,
    length: int | None = None,
    inverse: bool = False,
    method: str | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Bit j of the result is bit pi(j) of `bits`, or with `inverse` the other way round.

    A row has `count` bits, by default 2^m, and zeros follow. The result is cut to `length` bytes.
    """
    call = Call("benes", method, bits)
    size = _places(call, m)
    count = size if count is None else call.integer("count", count, 0, size)
    call.input("bits", bits, uint8, vector_bytes(count))
    call.input("control", control, uint8, control_bytes(m))
    length = size // 8 if length is None else call.integer("length", length, 0, size // 8)
    out = call.output(out, uint8, length)
    call.launch("benes", m=m, inverse=inverse, count=count, length=length)
    return out


@op("(Tensor keys, int m, *, str? method=None) -> (Tensor, Tensor)")
def argsort(
    keys: Tensor, m: int, *, method: str | None = None, out: tuple[Tensor, Tensor] | None = None
) -> tuple[Tensor, Tensor]:
    """The places of 2^m keys of four bytes from least to greatest, and a byte: 1 if all differ.

    [..., 4 * 2^m] to [..., 2 * 2^m] and [..., 1]. Equal keys keep their order.
    """
    call = Call("argsort", method, keys)
    size = _places(call, m)
    call.input("keys", keys, uint8, 4 * size)
    places, distinct = out or (None, None)
    results = call.output(places, uint8, 2 * size), call.output(distinct, uint8, 1)
    call.launch("argsort", m=m)
    return results


@op("(Tensor pi, int m, *, str? method=None) -> Tensor")
def control_bits(
    pi: Tensor, m: int, *, method: str | None = None, out: Tensor | None = None
) -> Tensor:
    """The control bits that Classic McEliece stores for a permutation, [..., 2 * 2^m].

    Checking a secret would reveal something of it, so what is no permutation gives arbitrary bits.
    """
    call = Call("control_bits", method, pi)
    call.input("pi", pi, uint8, 2 * _places(call, m))
    out = call.output(out, uint8, control_bytes(m))
    call.launch("control_bits", m=m)
    return out


@op("(Tensor places, Tensor pivots, *, str? method=None) -> Tensor")
def swap_pivots(
    places: Tensor, pivots: Tensor, *, method: str | None = None, out: Tensor | None = None
) -> Tensor:
    """For j from 0 to 31, swaps place j with that at the jth set bit: [..., 128] and [..., 8]."""
    call = Call("swap_pivots", method, places)
    call.input("places", places, uint8, 128)
    call.input("pivots", pivots, uint8, 8)
    out = call.output(out, uint8, 128)
    call.launch("swap_pivots")
    return out
