"""Compression of polynomials, and their packing into bytes (FIPS 203, 4.2.1)."""

import torch
from torch import Tensor, int16, uint8

from .._runtime.call import Call
from .._runtime.library import op
from .._runtime.native import CONSTANTS
from .poly import N

_MAX_BITS: int = CONSTANTS["max_packed_bits"]
_OF_POLYNOMIALS = "(Tensor f, int bits, *, str? method=None) -> Tensor"


def packed_bytes(bits: int) -> int:
    return N // 8 * bits


def polynomials(data: Tensor, bits: int) -> Tensor:
    """A view of packed polynomials, end to end, with a row for each."""
    size = packed_bytes(bits)
    return torch.unflatten(data, -1, (data.shape[-1] // size, size))


@op(_OF_POLYNOMIALS)
def pack(f: Tensor, bits: int, *, method: str | None = None, out: Tensor | None = None) -> Tensor:
    """Packs coefficients into a little-endian bit stream (ByteEncode, Algorithm 5).

    Args:
        f: int16 [..., 256]. Only the low `bits` bits of each coefficient are read.
        bits: The width of a coefficient, from 1 to 16.

    Returns:
        uint8 [..., 32 * bits].

    Raises:
        ValueError: `bits` is out of range.
    """
    call = Call("pack", method, f)
    call.input("f", f, int16, N)
    out = call.output(out, uint8, packed_bytes(call.integer("bits", bits, 1, _MAX_BITS)))
    call.launch("pack", bits=bits)
    return out


@op("(Tensor data, int bits, *, str? method=None) -> Tensor")
def unpack(
    data: Tensor, bits: int, *, method: str | None = None, out: Tensor | None = None
) -> Tensor:
    """Unpacks the bit stream that `pack` writes (ByteDecode, Algorithm 6).

    Args:
        data: uint8 [..., 32 * bits].
        bits: The width of a coefficient, from 1 to 16.

    Returns:
        int16 [..., 256] in [0, 2^bits), which wraps around as int16 does for 16 bits. Unlike FIPS
        203, this op does not reduce 12-bit values modulo 3329.

    Raises:
        ValueError: `bits` is out of range.
    """
    call = Call("unpack", method, data)
    call.input("data", data, uint8, packed_bytes(call.integer("bits", bits, 1, _MAX_BITS)))
    out = call.output(out, int16, N)
    call.launch("unpack", bits=bits)
    return out


def _rescale(call: Call, f: Tensor, bits: int, inverse: bool, out: Tensor | None) -> Tensor:
    call.integer("bits", bits, 1, CONSTANTS["max_compressed_bits"])
    call.input("f", f, int16, N)
    out = call.output(out, int16, N)
    call.launch("compress", bits=bits, inverse=inverse)
    return out


@op(_OF_POLYNOMIALS)
def compress(
    f: Tensor, bits: int, *, method: str | None = None, out: Tensor | None = None
) -> Tensor:
    """Rounds each coefficient x to round(2^bits x / q) modulo 2^bits (Compress, equation 4.7).

    Args:
        f: int16 [..., 256], with any values, which are read modulo q = 3329.
        bits: The width of a result, from 1 to 11.

    Returns:
        int16 [..., 256], with coefficients in [0, 2^bits).

    Raises:
        ValueError: `bits` is out of range.
    """
    return _rescale(Call("compress", method, f), f, bits, False, out)


@op(_OF_POLYNOMIALS)
def decompress(
    f: Tensor, bits: int, *, method: str | None = None, out: Tensor | None = None
) -> Tensor:
    """Scales each coefficient y to round(q y / 2^bits) (Decompress, equation 4.8).

    Args:
        f: int16 [..., 256]. Only the low `bits` bits of each coefficient are read.
        bits: The width of a coefficient, from 1 to 11.

    Returns:
        int16 [..., 256], with coefficients in [0, q) for q = 3329.

    Raises:
        ValueError: `bits` is out of range.
    """
    return _rescale(Call("decompress", method, f), f, bits, True, out)


@op("(Tensor data, *, str? method=None) -> Tensor", methods=("triton",))
def is_reduced(data: Tensor, *, method: str | None = None, out: Tensor | None = None) -> Tensor:
    """Runs ML-KEM's modulus check on packed polynomials (FIPS 203, 7.2).

    Args:
        data: uint8 [..., 384 * k], which holds k polynomials of 12-bit coefficients.

    Returns:
        bool [...], true where every coefficient is below 3329.

    Raises:
        ValueError: A row is no multiple of 384 bytes.
    """
    call = Call("is_reduced", method, data)
    call.multiple("data", call.input("data", data, uint8, None), packed_bytes(12))
    out = call.output(out, torch.bool)
    if call.method == "triton":
        from ..triton_kernels import encode

        call.run(encode.is_reduced)
    else:
        call.launch("is_reduced")
    return out
