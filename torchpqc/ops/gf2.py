"""Vectors of n bits, as polynomials in GF(2)[x] / (x^n - 1), for n up to 65,536.

A vector is uint8 [..., ceil(n / 8)], and the coefficient of x^i is bit i mod 8 of byte i // 8. The
spare bits after the nth count as zero in an operand, and are zero in a result.
"""

import torch
from torch import Tensor, uint8

from .._runtime.call import Call
from .._runtime.library import op
from .._runtime.native import CONSTANTS

MAX_BITS: int = CONSTANTS["gf2_max_bits"]
CUDA_METHODS = ("karatsuba0", "karatsuba1", "karatsuba2", "karatsuba3", "software", "tensor_bits")
_METHODS = (*CUDA_METHODS, "triton")


def vector_bytes(n: int) -> int:
    return (n + 7) // 8


def _factors(op: str, method: str | None, a: Tensor, b: Tensor, n: int) -> Call:
    call = Call(op, method, a)
    size = vector_bytes(call.integer("n", n, 1, MAX_BITS))
    call.input("a", a, uint8, size)
    call.input("b", b, uint8, size)
    return call


def _multiply(call: Call, n: int, size: int, out: Tensor | None) -> Tensor:
    out = call.output(out, uint8, size)
    if call.method == "triton":
        from ..triton_kernels import gf2

        call.work_bytes = gf2.work_bytes(n)
        call.run(gf2.product, n=n)
    else:
        call.launch("gf2_mul", n=n, method=call.method_among(CUDA_METHODS))
    return out


@op("(Tensor a, Tensor b, int n, *, str? method=None) -> Tensor", methods=_METHODS)
def gf2_mul(
    a: Tensor, b: Tensor, n: int, *, method: str | None = None, out: Tensor | None = None
) -> Tensor:
    """The product of two vectors."""
    return _multiply(_factors("gf2_mul", method, a, b, n), n, vector_bytes(n), out)


@op("(Tensor a, Tensor b, Tensor addend, int n, *, str? method=None) -> Tensor", methods=_METHODS)
def gf2_mul_add(
    a: Tensor,
    b: Tensor,
    addend: Tensor,
    n: int,
    *,
    method: str | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """a b + addend. The addend may be shorter than a vector, and the result is cut to match."""
    call = _factors("gf2_mul_add", method, a, b, n)
    size = call.input("addend", addend, uint8, None)
    if size > vector_bytes(n):
        raise ValueError(
            f"gf2_mul_add: addend: expected at most {vector_bytes(n)} bytes a row, got {size}"
        )
    return _multiply(call, n, size, out)


@op("(Tensor data, int n, *, str? method=None) -> Tensor")
def spare_bits_clear(
    data: Tensor, n: int, *, method: str | None = None, out: Tensor | None = None
) -> Tensor:
    """Whether a row of vectors, end to end, has only zeros in their spare bits: bool [...]."""
    call = Call("spare_bits_clear", method, data)
    size = vector_bytes(call.integer("n", n, 1, MAX_BITS))
    call.multiple("data", call.input("data", data, uint8, None), size)
    out = call.output(out, torch.bool)
    call.launch("spare_bits_clear", n=n)
    return out
