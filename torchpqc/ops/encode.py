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
    """The low 1 to 16 bits of each coefficient as a little-endian stream (Algorithm 5).

    int16 [..., 256] to uint8 [..., 32 bits].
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
    """The inverse of `pack` (Algorithm 6). It leaves 12-bit values of q or more as they are."""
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
    """Rounds int16 [..., 256], read modulo q, to 1 to 11 bits (equation 4.7)."""
    return _rescale(Call("compress", method, f), f, bits, False, out)


@op(_OF_POLYNOMIALS)
def decompress(
    f: Tensor, bits: int, *, method: str | None = None, out: Tensor | None = None
) -> Tensor:
    """Scales the low 1 to 11 bits of int16 [..., 256] up to [0, q) (equation 4.8)."""
    return _rescale(Call("decompress", method, f), f, bits, True, out)


@op("(Tensor data, *, str? method=None) -> Tensor")
def is_reduced(data: Tensor, *, method: str | None = None, out: Tensor | None = None) -> Tensor:
    """Whether every packed 12-bit value is below q: uint8 [..., 384 k] to bool [...]."""
    call = Call("is_reduced", method, data)
    call.multiple("data", call.input("data", data, uint8, None), packed_bytes(12))
    out = call.output(out, torch.bool)
    call.launch("is_reduced")
    return out
