"""Joining, comparing and selecting rows of bytes, in time that depends on their sizes alone."""

import torch
from torch import Tensor, uint8

from .._runtime.call import Call, take_parts
from .._runtime.library import op


@op("(Tensor[] parts, *, str? method=None) -> Tensor")
def concat(*parts: Tensor, method: str | None = None, out: Tensor | None = None) -> Tensor:
    """Concatenates rows of bytes. Unlike torch.cat, it broadcasts the leading dimensions.

    Args:
        parts: One to four tensors, each uint8 [..., n] with an n of its own.

    Returns:
        uint8 [..., the sum of those lengths].

    Raises:
        ValueError: There are no parts, or more than four.
    """
    call, length = take_parts("concat", method, parts)
    out = call.output(out, uint8, length)
    call.launch("concat")
    return out


@op("(Tensor a, Tensor b, *, str? method=None) -> Tensor")
def equal(a: Tensor, b: Tensor, *, method: str | None = None, out: Tensor | None = None) -> Tensor:
    """Compares rows of bytes in constant time.

    Args:
        a, b: uint8 [..., n].

    Returns:
        bool [...], true where the two rows are equal.
    """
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
    """Selects one of two rows by comparing two others, in constant time.

    The outcome of the comparison is never stored, as implicit rejection requires.

    Args:
        a, b: uint8 [..., n], the rows to compare.
        value: uint8 [..., m], the result where they are equal.
        otherwise: uint8 [..., m], the result where they differ.

    Returns:
        uint8 [..., m].
    """
    call = Call("select_if_equal", method, a)
    call.input("b", b, uint8, call.input("a", a, uint8, None))
    length = call.input("value", value, uint8, None)
    call.input("otherwise", otherwise, uint8, length)
    out = call.output(out, uint8, length)
    call.launch("select_if_equal")
    return out


def take_selection(
    call: Call, ciphertext: Tensor, size: int, value: Tensor, otherwise: Tensor
) -> None:
    """Takes the first operands of an op that re-encrypts, and ends as `select_if_equal` does."""
    call.input("ciphertext", ciphertext, uint8, size)
    call.input("value", value, uint8, 32)
    call.input("otherwise", otherwise, uint8, 32)
