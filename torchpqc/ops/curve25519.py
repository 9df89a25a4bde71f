"""X25519 (RFC 7748). Scalars, points and results are uint8 [..., 32], little-endian.

On a GPU the method "thread" gives each row a thread, and "warp" spreads a row over a warp.
"""

import torch
from torch import Tensor, uint8

from .._runtime.call import Call
from .._runtime.library import op
from .._runtime.native import CONSTANTS

CURVE_BYTES = 32
_METHODS = ("thread", "warp")


def _multiply(call: Call, fixed_base: bool, out: Tensor | None) -> Tensor:
    out = call.output(out, uint8, CURVE_BYTES)
    call.work_bytes = CONSTANTS["x25519_work_bytes"]
    call.launch("x25519", fixed_base=fixed_base, method=call.method_among(_METHODS))
    return out


@op("(Tensor scalar, Tensor point, *, str? method=None) -> Tensor", methods=_METHODS)
def x25519(
    scalar: Tensor, point: Tensor, *, method: str | None = None, out: Tensor | None = None
) -> Tensor:
    """Multiplies a point of Curve25519 by a scalar, as the function X25519 of RFC 7748.

    Args:
        scalar: uint8 [..., 32], with any bytes. The op clamps a copy.
        point: uint8 [..., 32], a u-coordinate with any bytes. Its top bit is ignored.

    Returns:
        uint8 [..., 32]. A row is all zero exactly if its point has low order, and a key exchange
        must refuse such a point.
    """
    call = Call("x25519", method, scalar)
    call.input("scalar", scalar, uint8, CURVE_BYTES)
    call.input("point", point, uint8, CURVE_BYTES)
    return _multiply(call, False, out)


@op("(Tensor scalar, *, str? method=None) -> Tensor", methods=_METHODS)
def x25519_base(scalar: Tensor, *, method: str | None = None, out: Tensor | None = None) -> Tensor:
    """The public key of each scalar: `x25519` with the base point, from a table of its multiples.

    Args:
        scalar: uint8 [..., 32], with any bytes. The op clamps a copy.

    Returns:
        uint8 [..., 32].
    """
    call = Call("x25519_base", method, scalar)
    call.input("scalar", scalar, uint8, CURVE_BYTES)
    return _multiply(call, True, out)


@op("(Tensor point, *, str? method=None) -> Tensor")
def has_large_order(
    point: Tensor, *, method: str | None = None, out: Tensor | None = None
) -> Tensor:
    """Whether `x25519` of a point is not zero: uint8 [..., 32] to bool [...]."""
    call = Call("has_large_order", method, point)
    call.input("point", point, uint8, CURVE_BYTES)
    out = call.output(out, torch.bool)
    call.launch("has_large_order")
    return out
