"""K-PKE, ML-KEM's inner encryption (FIPS 203, 5), from its matrix on.

Each op is defined here by plain ops, which is the method "composed". The native kernels do the same
with no noise in memory, and the Triton kernels take the noise from `prf`. Keys come packed, and the
rank k, from 2 to 4, fixes the other parameters.
"""

from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor, int16, uint8

from .._engine.composed import compose
from .._runtime.call import Call
from .._runtime.library import op
from .._runtime.native import CONSTANTS
from .bytes import select_if_equal, take_selection
from .encode import compress, decompress, pack, packed_bytes, polynomials, unpack
from .keccak import prf
from .poly import N, intt, ntt, ntt_dot, poly_add, poly_sub
from .sample import sample_binomial

_COMPOSED = ("composed", "triton")
_CUDA_METHODS = ("thread", "warp")  # Whether a thread or a warp squeezes each stream of noise.
_ENCRYPTION = "Tensor matrix, Tensor t, Tensor message, Tensor r, int k, *, str? method=None"


class Params(NamedTuple):
    """Table 2."""

    k: int
    eta1: int
    eta2: int
    du: int
    dv: int

    @property
    def vector_bytes(self) -> int:
        return self.k * packed_bytes(12)

    @property
    def ciphertext_bytes(self) -> int:
        return self.k * packed_bytes(self.du) + packed_bytes(self.dv)


PARAMS = {row[0]: Params(*row) for row in CONSTANTS["kpke_params"]}  # By k.


def _u_and_v(p: Params, c: Tensor) -> tuple[Tensor, Tensor]:
    return polynomials(c[..., : -packed_bytes(p.dv)], p.du), c[..., -packed_bytes(p.dv) :]


def _keygen_noise(p: Params, sigma: Tensor) -> Tensor:
    """The bytes of s and then of e."""
    return prf(sigma, count=2 * p.k, length=64 * p.eta1)


def _encryption_noise(p: Params, r: Tensor) -> Sequence[Tensor]:
    """The bytes of y, and those of e1 and then e2."""
    if p.eta1 == p.eta2:  # One launch will do.
        return prf(r, count=2 * p.k + 1, length=64 * p.eta1).split_with_sizes((p.k, p.k + 1), -2)
    y = prf(r, count=p.k, length=64 * p.eta1)
    return y, prf(r, first=p.k, count=p.k + 1, length=64 * p.eta2)


def _keygen(p: Params, matrix: Tensor, sigma: Tensor, t_out: Tensor, s_out: Tensor) -> None:
    """Algorithm 13, lines 8 to 20."""
    noise = _keygen_noise(p, sigma).expand(*t_out.shape[:-1], -1, -1)
    s_hat, e_hat = ntt(sample_binomial(noise, p.eta1)).chunk(2, dim=-2)
    t_hat = poly_add(ntt_dot(matrix, s_hat.unsqueeze(-3)), e_hat)
    pack(t_hat, 12, out=polynomials(t_out, 12))
    pack(s_hat, 12, out=polynomials(s_out, 12))


def _keygen_in_triton(p: Params, matrix: Tensor, sigma: Tensor, t: Tensor, s: Tensor) -> None:
    from ..triton_kernels import kpke

    call = Call("kpke_keygen", "triton", matrix)
    call.input("matrix", matrix, int16, p.k, p.k, N)
    call.input("noise", _keygen_noise(p, sigma), uint8, None, None)
    for out in (t, s):
        call.output(out, uint8, p.vector_bytes)
    call.run(kpke.keygen, k=p.k, eta1=p.eta1)


def _encrypt(p: Params, matrix: Tensor, t: Tensor, message: Tensor, r: Tensor, c: Tensor) -> None:
    """Algorithm 14, lines 2 and 9 to 24."""
    y, e = _encryption_noise(p, r)
    t_hat = unpack(polynomials(t, 12), 12)
    y_hat = ntt(sample_binomial(y, p.eta1))
    e = sample_binomial(e.expand(*c.shape[:-1], -1, -1), p.eta2)
    u = poly_add(intt(ntt_dot(matrix, y_hat.unsqueeze(-3))), e[..., : p.k, :])
    mu = decompress(unpack(message, 1), 1)
    v = poly_add(poly_add(intt(ntt_dot(t_hat, y_hat)), e[..., p.k, :]), mu)
    c1, c2 = _u_and_v(p, c)
    pack(compress(u, p.du), p.du, out=c1)
    pack(compress(v, p.dv), p.dv, out=c2)


def _encrypt_in_triton(
    p: Params, matrix: Tensor, t: Tensor, message: Tensor, r: Tensor, c: Tensor
) -> None:
    from ..triton_kernels import kpke

    call = Call("kpke_encrypt", "triton", matrix)
    _take_key_and_message(call, p, matrix, t, message)
    for name, noise in zip("ye", _encryption_noise(p, r), strict=True):
        call.input(name, noise, uint8, None, None)
    call.output(c, uint8, p.ciphertext_bytes)
    call.run(kpke.encrypt, **p._asdict())


def _reencrypt(
    p: Params,
    c: Tensor,
    value: Tensor,
    otherwise: Tensor,
    matrix: Tensor,
    t: Tensor,
    message: Tensor,
    r: Tensor,
    out: Tensor,
) -> None:
    select_if_equal(c, kpke_encrypt(matrix, t, message, r, p.k), value, otherwise, out=out)


def _decrypt(p: Params, s: Tensor, c: Tensor, message: Tensor) -> None:
    """Algorithm 15."""
    c1, c2 = _u_and_v(p, c)
    u = decompress(unpack(c1, p.du), p.du)
    v = decompress(unpack(c2, p.dv), p.dv)
    s_hat = unpack(polynomials(s, 12), 12)
    w = poly_sub(v, intt(ntt_dot(s_hat, ntt(u))))
    pack(compress(w, 1), 1, out=message)


def _params(call: Call, k: int) -> Params:
    return PARAMS[call.integer("k", k, min(PARAMS), max(PARAMS))]


def _launch(call: Call, kernel: str, k: int) -> None:
    call.launch(kernel, k=k, method=call.method_among(_CUDA_METHODS), few_states=call.few_states())


def _take_key_and_message(
    call: Call, p: Params, matrix: Tensor, t: Tensor, message: Tensor
) -> None:
    call.input("matrix", matrix, int16, p.k, p.k, N)
    call.input("t", t, uint8, p.vector_bytes)
    call.input("message", message, uint8, 32)


@op(
    "(Tensor matrix, Tensor sigma, int k, *, str? method=None) -> (Tensor, Tensor)",
    methods=(*_COMPOSED, *_CUDA_METHODS),
    row_ranks=(3, 1),
)
def kpke_keygen(
    matrix: Tensor,
    sigma: Tensor,
    k: int,
    *,
    method: str | None = None,
    out: tuple[Tensor, Tensor] | None = None,
) -> tuple[Tensor, Tensor]:
    """t = A s + e and s, each uint8 [..., 384 k].

    From A as int16 [..., k, k, 256], and the seed of s and e as uint8 [..., 32].
    """
    call = Call("kpke_keygen", method, matrix)
    p = _params(call, k)
    call.input("matrix", matrix, int16, k, k, N)
    call.input("sigma", sigma, uint8, 32)
    t, s = (call.output(each, uint8, p.vector_bytes) for each in out or (None, None))
    if call.method in _COMPOSED:
        compose(call, _keygen_in_triton if call.method == "triton" else _keygen, p)
    else:
        _launch(call, "kpke_keygen", k)
    return t, s


@op(f"({_ENCRYPTION}) -> Tensor", methods=(*_COMPOSED, *_CUDA_METHODS), row_ranks=(3, 1, 1, 1))
def kpke_encrypt(
    matrix: Tensor,
    t: Tensor,
    message: Tensor,
    r: Tensor,
    k: int,
    *,
    method: str | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The ciphertext, uint8 [..., 32 (du k + dv)].

    From the transpose of A as int16 [..., k, k, 256], and as uint8: t [..., 384 k], the message
    [..., 32], and the seed r of the noise [..., 32].
    """
    call = Call("kpke_encrypt", method, matrix)
    p = _params(call, k)
    _take_key_and_message(call, p, matrix, t, message)
    call.input("r", r, uint8, 32)
    out = call.output(out, uint8, p.ciphertext_bytes)
    if call.method in _COMPOSED:
        compose(call, _encrypt_in_triton if call.method == "triton" else _encrypt, p)
    else:
        _launch(call, "kpke_encrypt", k)
    return out


@op(
    f"(Tensor ciphertext, Tensor value, Tensor otherwise, {_ENCRYPTION}) -> Tensor",
    methods=(*_COMPOSED, *_CUDA_METHODS),
    row_ranks=(1, 1, 1, 3, 1, 1, 1),
)
def kpke_reencrypt(
    ciphertext: Tensor,
    value: Tensor,
    otherwise: Tensor,
    matrix: Tensor,
    t: Tensor,
    message: Tensor,
    r: Tensor,
    k: int,
    *,
    method: str | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """`value` where `kpke_encrypt` gives the ciphertext, and else `otherwise`: uint8 [..., 32]."""
    call = Call("kpke_reencrypt", method, ciphertext)
    p = _params(call, k)
    take_selection(call, ciphertext, p.ciphertext_bytes, value, otherwise)
    _take_key_and_message(call, p, matrix, t, message)
    call.input("r", r, uint8, 32)
    out = call.output(out, uint8, 32)
    if call.method in _COMPOSED:
        compose(call, _reencrypt, p)
    else:
        _launch(call, "kpke_reencrypt", k)
    return out


@op("(Tensor s, Tensor ciphertext, int k, *, str? method=None) -> Tensor", methods=_COMPOSED)
def kpke_decrypt(
    s: Tensor, ciphertext: Tensor, k: int, *, method: str | None = None, out: Tensor | None = None
) -> Tensor:
    """The message, uint8 [..., 32], from s as uint8 [..., 384 k] and a ciphertext."""
    call = Call("kpke_decrypt", method, s)
    p = _params(call, k)
    call.input("s", s, uint8, p.vector_bytes)
    call.input("ciphertext", ciphertext, uint8, p.ciphertext_bytes)
    out = call.output(out, uint8, 32)
    if call.method == "composed":
        compose(call, _decrypt, p)
    elif call.method == "triton":
        from ..triton_kernels import kpke

        call.run(kpke.decrypt, k=k, du=p.du, dv=p.dv)
    else:
        call.launch("kpke_decrypt", k=k)
    return out
