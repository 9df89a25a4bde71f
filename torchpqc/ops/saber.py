"""The polynomial arithmetic of Saber's and Sable's inner encryption.

Each op is defined here by plain ops, which is the method "composed"; a method of `tmvp` is the same
with that product. The native kernels do it all in registers. Operands are rows of bytes: the matrix
and the noise as SHAKE128 gives them, the rest packed. The rank, 2 to 4, fixes the parameters.
"""

from typing import NamedTuple

import torch
from torch import Tensor, uint8

from .._engine.composed import compose
from .._runtime.call import Call
from .._runtime.library import op
from .._runtime.native import CONSTANTS
from .bytes import select_if_equal, take_selection
from .encode import pack, packed_bytes, polynomials, unpack
from .sample import sample_binomial
from .toeplitz import CUDA_METHODS, SMALL_BITS, add_scaled, round_bits, tmvp

_COMPOSED = ("composed", "triton", *CUDA_METHODS)
_ENCRYPTION = "Tensor matrix, Tensor b, Tensor message, Tensor noise"
_TAIL = "int rank, *, bool sable=False, str? method=None)"


class Params(NamedTuple):
    """The rank, the bits of the moduli q, p and T, and the bits that sample and store a secret."""

    rank: int
    eq: int
    ep: int
    et: int
    mu: int
    es: int

    @property
    def h1(self) -> int:
        return 1 << (self.eq - self.ep - 1)

    @property
    def h2(self) -> int:
        return (1 << (self.ep - 2)) - (1 << (self.ep - self.et - 1)) + self.h1

    def vector_bytes(self, bits: int) -> int:
        return self.rank * packed_bytes(bits)

    @property
    def matrix_bytes(self) -> int:
        return self.rank * self.vector_bytes(self.eq)

    @property
    def ciphertext_bytes(self) -> int:
        return self.vector_bytes(self.ep) + packed_bytes(self.et)


# By whether it is Sable, and the rank.
PARAMS = {(bool(sable), row[0]): Params(*row) for sable, *row in CONSTANTS["saber_params"]}


def _vector(data: Tensor, bits: int) -> Tensor:
    return unpack(polynomials(data, bits), bits)


def _secret(p: Params, noise: Tensor, like: Tensor) -> Tensor:
    return sample_binomial(polynomials(noise.expand(*like.shape[:-1], -1), p.mu), p.mu // 2)


def _dot(p: Params, a: Tensor, s: Tensor) -> Tensor:
    return tmvp(a.unsqueeze(-3), s, p.ep).squeeze(-2)


def _round_product(p: Params, matrix: Tensor, s: Tensor, transposed: bool, out: Tensor) -> None:
    entries = torch.unflatten(_vector(matrix, p.eq), -2, (p.rank, p.rank))
    product = tmvp(entries, s, p.eq, transposed=transposed)
    pack(round_bits(product, p.eq, p.ep, offset=p.h1), p.ep, out=polynomials(out, p.ep))


def _keygen(p: Params, matrix: Tensor, noise: Tensor, b_out: Tensor, s_out: Tensor) -> None:
    s = _secret(p, noise, s_out)
    _round_product(p, matrix, s, True, b_out)
    pack(s, p.es, out=polynomials(s_out, p.es))


def _encrypt(p: Params, matrix: Tensor, b: Tensor, m: Tensor, noise: Tensor, c: Tensor) -> None:
    y, at = _secret(p, noise, c), p.vector_bytes(p.ep)
    v = add_scaled(_dot(p, _vector(b, p.ep), y), unpack(m, 1), -(1 << (p.ep - 1)))
    _round_product(p, matrix, y, False, c[..., :at])
    pack(round_bits(v, p.ep, p.et, offset=p.h1), p.et, out=c[..., at:])


def _reencrypt(
    which: tuple[bool, int],
    c: Tensor,
    value: Tensor,
    otherwise: Tensor,
    matrix: Tensor,
    b: Tensor,
    m: Tensor,
    noise: Tensor,
    out: Tensor,
) -> None:
    sable, rank = which
    again = saber_encrypt(matrix, b, m, noise, rank, sable=sable)
    select_if_equal(c, again, value, otherwise, out=out)


def _decrypt(p: Params, stored: Tensor, c: Tensor, m: Tensor) -> None:
    s, at = _vector(stored, p.es), p.vector_bytes(p.ep)
    u, v = _vector(c[..., :at], p.ep), unpack(c[..., at:], p.et)
    if p.es < SMALL_BITS:  # Extend the sign.
        us = _dot(p, u, add_scaled(s, round_bits(s, p.es, 1), -(1 << p.es)))
    else:  # A key that is not honest has a second small digit.
        high = round_bits(s, p.ep, p.ep - SMALL_BITS, offset=1 << (SMALL_BITS - 1))
        us = add_scaled(_dot(p, u, s), _dot(p, u, high), 1 << SMALL_BITS)
    w = add_scaled(us, v, -(1 << (p.ep - p.et)))
    pack(round_bits(w, p.ep, 1, offset=p.h2), 1, out=m)


def _params(call: Call, rank: int, sable: bool) -> Params:
    return PARAMS[sable, call.integer("rank", rank, 2, 4)]


def _take_encryption(
    call: Call, p: Params, matrix: Tensor, b: Tensor, message: Tensor, noise: Tensor
) -> None:
    call.input("matrix", matrix, uint8, p.matrix_bytes)
    call.input("b", b, uint8, p.vector_bytes(p.ep))
    call.input("message", message, uint8, 32)
    call.input("noise", noise, uint8, p.vector_bytes(p.mu))


@op(f"(Tensor matrix, Tensor noise, {_TAIL} -> (Tensor, Tensor)", methods=_COMPOSED)
def saber_keygen(
    matrix: Tensor,
    noise: Tensor,
    rank: int,
    *,
    sable: bool = False,
    method: str | None = None,
    out: tuple[Tensor, Tensor] | None = None,
) -> tuple[Tensor, Tensor]:
    """b = round(A^T s) [..., 32 ep rank] and s [..., 32 es rank].

    From A [..., 32 eq rank^2] and the noise of s [..., 32 mu rank].
    """
    call = Call("saber_keygen", method, matrix)
    p = _params(call, rank, sable)
    call.input("matrix", matrix, uint8, p.matrix_bytes)
    call.input("noise", noise, uint8, p.vector_bytes(p.mu))
    b, s = out or (None, None)
    b, s = call.output(b, uint8, p.vector_bytes(p.ep)), call.output(s, uint8, p.vector_bytes(p.es))
    if call.method in _COMPOSED:
        compose(call, _keygen, p)
    else:
        call.launch("saber_keygen", rank=rank, sable=sable)
    return b, s


@op(f"({_ENCRYPTION}, {_TAIL} -> Tensor", methods=_COMPOSED)
def saber_encrypt(
    matrix: Tensor,
    b: Tensor,
    message: Tensor,
    noise: Tensor,
    rank: int,
    *,
    sable: bool = False,
    method: str | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The ciphertext [..., 32 (ep rank + et)] of a message [..., 32], under A and b."""
    call = Call("saber_encrypt", method, matrix)
    p = _params(call, rank, sable)
    _take_encryption(call, p, matrix, b, message, noise)
    out = call.output(out, uint8, p.ciphertext_bytes)
    if call.method in _COMPOSED:
        compose(call, _encrypt, p)
    else:
        call.launch("saber_encrypt", rank=rank, sable=sable)
    return out


@op(
    f"(Tensor ciphertext, Tensor value, Tensor otherwise, {_ENCRYPTION}, {_TAIL} -> Tensor",
    methods=_COMPOSED,
)
def saber_reencrypt(
    ciphertext: Tensor,
    value: Tensor,
    otherwise: Tensor,
    matrix: Tensor,
    b: Tensor,
    message: Tensor,
    noise: Tensor,
    rank: int,
    *,
    sable: bool = False,
    method: str | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """`value` [..., 32] where `saber_encrypt` gives the ciphertext, and else `otherwise`."""
    call = Call("saber_reencrypt", method, ciphertext)
    p = _params(call, rank, sable)
    take_selection(call, ciphertext, p.ciphertext_bytes, value, otherwise)
    _take_encryption(call, p, matrix, b, message, noise)
    out = call.output(out, uint8, 32)
    if call.method in _COMPOSED:
        compose(call, _reencrypt, (sable, rank))
    else:
        call.launch("saber_reencrypt", rank=rank, sable=sable)
    return out


@op(f"(Tensor s, Tensor ciphertext, {_TAIL} -> Tensor", methods=_COMPOSED)
def saber_decrypt(
    s: Tensor,
    ciphertext: Tensor,
    rank: int,
    *,
    sable: bool = False,
    method: str | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The message [..., 32]. It is that of the official code for any s, honest or not."""
    call = Call("saber_decrypt", method, s)
    p = _params(call, rank, sable)
    call.input("s", s, uint8, p.vector_bytes(p.es))
    call.input("ciphertext", ciphertext, uint8, p.ciphertext_bytes)
    out = call.output(out, uint8, 32)
    if call.method in _COMPOSED:
        compose(call, _decrypt, p)
    else:
        call.launch("saber_decrypt", rank=rank, sable=sable)
    return out
