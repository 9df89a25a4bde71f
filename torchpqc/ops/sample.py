"""Sampling of polynomials (FIPS 203, 4.2.2)."""

from torch import Tensor, int16, uint8

from .._runtime.call import Call
from .._runtime.library import op
from .._runtime.native import CONSTANTS
from .encode import packed_bytes
from .poly import N

_METHODS = ("thread", "warp")


@op(
    "(Tensor seed, int k, *, bool transposed=False, str? method=None) -> Tensor",
    methods=_METHODS,
)
def sample_uniform(
    seed: Tensor,
    k: int,
    *,
    transposed: bool = False,
    method: str | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The matrix whose entry (i, j) is SampleNTT(seed || j || i) (Algorithm 7), or its transpose.

    uint8 [..., 32] to int16 [..., k, k, 256] in [0, q), for k from 1 to 16. The time taken depends
    on the seed, which must therefore be public.
    """
    call = Call("sample_uniform", method, seed)
    call.integer("k", k, 1, CONSTANTS["max_matrix_side"])
    call.input("seed", seed, uint8, 32)
    out = call.output(out, int16, k, k, N, public=True)
    call.launch(
        "sample_uniform",
        k=k,
        transposed=transposed,
        method=call.method_among(_METHODS),
        few_states=call.few_states(),
    )
    return out


@op("(Tensor data, int eta, *, str? method=None) -> Tensor")
def sample_binomial(
    data: Tensor, eta: int, *, method: str | None = None, out: Tensor | None = None
) -> Tensor:
    """Centred binomial noise from random bytes (Algorithm 8), for eta from 1 to 8.

    uint8 [..., 64 eta] to int16 [..., 256] in [-eta, eta].
    """
    call = Call("sample_binomial", method, data)
    call.integer("eta", eta, 1, CONSTANTS["max_eta"])
    call.input("data", data, uint8, packed_bytes(2 * eta))
    out = call.output(out, int16, N)
    call.launch("sample_binomial", eta=eta)
    return out
