"""Sampling of polynomials (FIPS 203, 4.2.2)."""

from torch import Tensor, int16, uint8

from .._runtime.call import Call
from .._runtime.library import op
from .._runtime.native import CONSTANTS
from .encode import packed_bytes
from .poly import N

_CUDA_METHODS = ("thread", "warp")


@op(
    "(Tensor seed, int k, *, bool transposed=False, str? method=None) -> Tensor",
    methods=(*_CUDA_METHODS, "triton"),
)
def sample_uniform(
    seed: Tensor,
    k: int,
    *,
    transposed: bool = False,
    method: str | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Expands a seed into ML-KEM's matrix, whose entry (i, j) is SampleNTT(seed || j || i).

    SampleNTT (FIPS 203, Algorithm 7) is a rejection sampler. The time taken depends on the seed,
    which must therefore be public.

    Args:
        seed: uint8 [..., 32].
        k: The number of rows and of columns, from 1 to 16.
        transposed: Whether to return the transpose.

    Returns:
        int16 [..., k, k, 256] in the NTT domain, with coefficients in [0, 3329).

    Raises:
        ValueError: k is out of range.
    """
    call = Call("sample_uniform", method, seed)
    call.integer("k", k, 1, CONSTANTS["max_matrix_side"])
    call.input("seed", seed, uint8, 32)
    out = call.output(out, int16, k, k, N, public=True)
    if call.method == "triton":
        from ..triton_kernels import sample

        call.run(sample.sample_uniform, transposed=transposed)
    else:
        call.launch(
            "sample_uniform",
            k=k,
            transposed=transposed,
            method=call.method_among(_CUDA_METHODS),
            few_states=call.few_states(),
        )
    return out


@op("(Tensor data, int eta, *, str? method=None) -> Tensor", methods=("triton",))
def sample_binomial(
    data: Tensor, eta: int, *, method: str | None = None, out: Tensor | None = None
) -> Tensor:
    """Samples a polynomial from the centred binomial distribution (FIPS 203, Algorithm 8).

    Args:
        data: uint8 [..., 64 * eta], uniformly random bytes.
        eta: The distribution's parameter, from 1 to 8.

    Returns:
        int16 [..., 256], with coefficients in [-eta, eta].

    Raises:
        ValueError: eta is out of range.
    """
    call = Call("sample_binomial", method, data)
    call.integer("eta", eta, 1, CONSTANTS["max_eta"])
    call.input("data", data, uint8, packed_bytes(2 * eta))
    out = call.output(out, int16, N)
    if call.method == "triton":
        from ..triton_kernels import sample

        call.run(sample.sample_binomial, eta=eta)
    else:
        call.launch("sample_binomial", eta=eta)
    return out
