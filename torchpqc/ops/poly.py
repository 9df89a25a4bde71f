"""Arithmetic in Z_q[X] / (X^256 + 1), with q = 3329 (FIPS 203, 4.3).

A polynomial is int16 [..., 256]. Inputs may hold any values, read modulo q; results lie in [0, q).
"""

from torch import Tensor, int16

from .._runtime.call import Call
from .._runtime.library import op
from .._runtime.native import CONSTANTS

N: int = CONSTANTS["poly_n"]

_UNARY = "(Tensor f, *, str? method=None) -> Tensor"
_BINARY = "(Tensor a, Tensor b, *, str? method=None) -> Tensor"


def _transform(call: Call, f: Tensor, inverse: bool, out: Tensor | None) -> Tensor:
    call.input("f", f, int16, N)
    out = call.output(out, int16, N)
    if call.method == "triton":
        from ..triton_kernels import ntt

        call.run(ntt.transform, inverse=inverse)
    else:
        call.launch("ntt", inverse=inverse)
    return out


def _products(call: Call, summed: bool, out: Tensor | None) -> Tensor:
    out = call.output(out, int16, N)
    if call.method == "triton":
        from ..triton_kernels import ntt

        call.run(ntt.dot, summed=summed)
    else:
        call.launch("ntt_dot", vectors=summed)
    return out


def _pair(op: str, method: str | None, a: Tensor, b: Tensor) -> Call:
    call = Call(op, method, a)
    call.input("a", a, int16, N)
    call.input("b", b, int16, N)
    return call


def _add(call: Call, sign: int, out: Tensor | None) -> Tensor:
    out = call.output(out, int16, N)
    call.launch("poly_add", sign=sign)
    return out


@op(_UNARY, methods=("triton",))
def ntt(f: Tensor, *, method: str | None = None, out: Tensor | None = None) -> Tensor:
    """The number-theoretic transform (Algorithm 9)."""
    return _transform(Call("ntt", method, f), f, False, out)


@op(_UNARY, methods=("triton",))
def intt(f: Tensor, *, method: str | None = None, out: Tensor | None = None) -> Tensor:
    """The inverse of `ntt` (Algorithm 10)."""
    return _transform(Call("intt", method, f), f, True, out)


@op(_BINARY, methods=("triton",))
def ntt_mul(
    a: Tensor, b: Tensor, *, method: str | None = None, out: Tensor | None = None
) -> Tensor:
    """The product of two transforms (Algorithm 11)."""
    return _products(_pair("ntt_mul", method, a, b), False, out)


@op(_BINARY, methods=("triton",), row_ranks=(2, 2))
def ntt_dot(
    a: Tensor, b: Tensor, *, method: str | None = None, out: Tensor | None = None
) -> Tensor:
    """The inner product of two vectors of transforms: [..., k, 256] twice to [..., 256].

    A matrix [..., k, k, 256] times a vector is `ntt_dot(matrix, vector.unsqueeze(-3))`.
    """
    call = Call("ntt_dot", method, a)
    call.input("b", b, int16, call.input("a", a, int16, None, N), N)
    return _products(call, True, out)


@op(_BINARY)
def poly_add(
    a: Tensor, b: Tensor, *, method: str | None = None, out: Tensor | None = None
) -> Tensor:
    """a + b modulo q."""
    return _add(_pair("poly_add", method, a, b), 1, out)


@op(_BINARY)
def poly_sub(
    a: Tensor, b: Tensor, *, method: str | None = None, out: Tensor | None = None
) -> Tensor:
    """a - b modulo q."""
    return _add(_pair("poly_sub", method, a, b), -1, out)
