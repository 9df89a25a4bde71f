"""Joining, comparing and selecting rows of bytes, in time that depends on their sizes alone."""

import torch
from torch import Tensor, uint8

from .._runtime.call import Call, take_parts
from .._runtime.library import op


@op("(Tensor[] parts, *, str? method=None) -> Tensor")
def concat(*parts: Tensor, method: str | None = None, out: Tensor | None = None) -> Tensor:
    """Joins the rows of one to four uint8 tensors. Unlike torch.cat, it broadcasts."""
    call, length = take_parts("concat", method, parts)
    out = call.output(out, uint8, length)
    call.launch("concat")
    return out


@op("(Tensor a, Tensor b, *, str? method=None) -> Tensor")
def equal(a: Tensor, b: Tensor, *, method: str | None = None, out: Tensor | None = None) -> Tensor:
    """Whether rows are equal: two uint8 [..., n] to bool [...]."""
    call = Call("equal", method, a)
    call.input("b", b, uint8, call.input("a", a, uint8, None))
    out = call.output(out, torch.bool)
    call.launch("equal")
    return out


@op("(Tensor a, Tensor b, Tensor value, Tensor otherwise, *, str? method=None) -> Tensor")
def select_if_equal(
    a: Tensor,
    b: Tensor,
    value: Tensor,
    otherwise: Tensor,
    *,
    method: str | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The row of `value` where those of a and b are equal, and else the row of `otherwise`.

    a and b are uint8 [..., n], the choices uint8 [..., m]. Which was taken is stored nowhere.
    """
    call = Call("select_if_equal", method, a)
    call.input("b", b, uint8, call.input("a", a, uint8, None))
    length = call.input("value", value, uint8, None)
    call.input("otherwise", otherwise, uint8, length)
    out = call.output(out, uint8, length)
    call.launch("select_if_equal")
    return out
