"""The ops on polynomials, straight from their definitions."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .bits import Integers, bits_of, bytes_of
from .hashes import prf, shake128

Poly = Integers

Q = 3329
KPKE = {2: (3, 2, 10, 4), 3: (2, 2, 10, 4), 4: (2, 2, 11, 5)}  # k: eta1, eta2, du, dv
SABER = {  # Whether it is Sable, and the rank: eq, ep, et, mu, es
    (False, 2): (13, 10, 3, 10, 13),
    (False, 3): (13, 10, 4, 8, 13),
    (False, 4): (13, 10, 6, 6, 13),
    (True, 2): (11, 9, 3, 2, 2),
    (True, 3): (11, 9, 5, 2, 2),
    (True, 4): (11, 10, 3, 2, 2),
}

# Pair i of a transform is the polynomial modulo X^2 - _ROOTS[i].
_ROOTS = [pow(17, 2 * int(f"{i:07b}"[::-1], 2) + 1, Q) for i in range(128)]
_EVALUATE = np.array([[pow(root, j, Q) for j in range(128)] for root in _ROOTS])
_INTERPOLATE = np.array([[pow(root, -j, Q) * 3303 for root in _ROOTS] for j in range(128)])


def _integers(f: ArrayLike) -> Poly:
    return np.asarray(f, dtype=np.int64)


def ntt(f: ArrayLike) -> Poly:
    """Computes ML-KEM's number-theoretic transform (FIPS 203, Algorithm 9).

    Args:
        f: 256 integers with any values.

    Returns:
        256 coefficients in [0, 3329).
    """
    return _integers(_EVALUATE @ _integers(f).reshape(128, 2) % Q).ravel()


def intt(f: ArrayLike) -> Poly:
    """Computes the inverse of `ntt` (FIPS 203, Algorithm 10).

    Args:
        f: 256 integers with any values.

    Returns:
        256 coefficients in [0, 3329).
    """
    return _integers(_INTERPOLATE @ _integers(f).reshape(128, 2) % Q).ravel()


def ntt_mul(a: ArrayLike, b: ArrayLike) -> Poly:
    """Multiplies two polynomials in the NTT domain (FIPS 203, Algorithm 11).

    Args:
        a, b: 256 integers each, with any values.

    Returns:
        256 coefficients in [0, 3329).
    """
    (a0, a1), (b0, b1) = (_integers(f).reshape(128, 2).T for f in (a, b))
    return _integers(np.stack([a0 * b0 + a1 * b1 * _ROOTS, a0 * b1 + a1 * b0], 1) % Q).ravel()


def ntt_dot(a: ArrayLike, b: ArrayLike) -> Poly:
    """Sums the `ntt_mul` of k pairs of polynomials.

    Args:
        a, b: Arrays [k, 256], with any values.

    Returns:
        256 coefficients in [0, 3329).

    Raises:
        ValueError: a and b differ in their number of polynomials.
    """
    total = np.zeros(256, dtype=np.int64)
    for f, g in zip(_integers(a), _integers(b), strict=True):
        total = poly_add(total, ntt_mul(f, g))
    return total


def poly_add(a: ArrayLike, b: ArrayLike) -> Poly:
    """Computes a + b modulo 3329.

    Args:
        a, b: 256 integers each, with any values.

    Returns:
        256 coefficients in [0, 3329).
    """
    return (_integers(a) + _integers(b)) % Q


def poly_sub(a: ArrayLike, b: ArrayLike) -> Poly:
    """Computes a - b modulo 3329.

    Args:
        a, b: 256 integers each, with any values.

    Returns:
        256 coefficients in [0, 3329).
    """
    return (_integers(a) - _integers(b)) % Q


def pack(f: ArrayLike, bits: int) -> bytes:
    """Writes the low bits of each coefficient as one bit stream.

    Args:
        f: 256 integers with any values.
        bits: The bits for each coefficient, from 1 to 16.

    Returns:
        32 * bits bytes.
    """
    stream = _integers(f).reshape(-1, 1) >> np.arange(bits) & 1
    return bytes_of(stream)


def unpack(data: bytes, bits: int) -> Poly:
    """Reads what `pack` wrote, with no reduction modulo 3329.

    Args:
        data: 32 * bits bytes.
        bits: The bits of each coefficient, from 1 to 16.

    Returns:
        256 coefficients in [0, 2^bits). Those of 16 bits are signed, as in an int16.
    """
    values = bits_of(data).reshape(-1, bits) @ (1 << np.arange(bits))
    return _integers(values.astype(np.int16))  # Sixteen bits wrap, as in a tensor.


def compress(f: ArrayLike, bits: int) -> Poly:
    """Rounds each residue x to x 2^bits / 3329 modulo 2^bits, as Compress of FIPS 203 does.

    Args:
        f: 256 integers with any values.
        bits: The bits to keep, from 1 to 11.

    Returns:
        256 values in [0, 2^bits).
    """
    return _integers((_integers(f) % Q * 2**bits + Q // 2) // Q % 2**bits)


def decompress(f: ArrayLike, bits: int) -> Poly:
    """Rounds each value y to y 3329 / 2^bits, as Decompress of FIPS 203 does.

    Args:
        f: 256 integers, of which the low `bits` bits are read.
        bits: From 1 to 11.

    Returns:
        256 coefficients in [0, 3329).
    """
    return _integers((_integers(f) % 2**bits * Q + 2 ** (bits - 1)) // 2**bits)


def is_reduced(data: bytes) -> bool:
    """Runs the modulus check of FIPS 203, section 7.2.

    Args:
        data: Polynomials of 384 bytes, end to end.

    Returns:
        Whether every 12-bit value is below 3329.
    """
    return bool((unpack(data, 12) < Q).all())


def _sample_ntt(seed: bytes) -> Poly:
    length = 504
    while True:
        candidates = unpack(shake128(seed, length=length), 12)
        if len(kept := candidates[candidates < Q]) >= 256:
            return kept[:256]
        length += 168


def sample_uniform(seed: bytes, k: int, *, transposed: bool = False) -> Poly:
    """Expands a seed to ML-KEM's matrix, by SampleNTT of FIPS 203.

    Args:
        seed: 32 bytes.
        k: The number of rows and of columns.
        transposed: Whether to return the transpose.

    Returns:
        An array [k, k, 256] in [0, 3329). Untransposed, entry (i, j) comes from seed || j || i.
    """
    matrix = _integers([[_sample_ntt(seed + bytes([j, i])) for j in range(k)] for i in range(k)])
    return matrix.swapaxes(0, 1) if transposed else matrix


def sample_binomial(data: bytes, eta: int) -> Poly:
    """Samples centred binomial noise, as SamplePolyCBD of FIPS 203 does.

    Args:
        data: 64 * eta random bytes.
        eta: A sample is the number of ones among eta bits, less that among the next eta.

    Returns:
        256 samples from -eta to eta.
    """
    ones = bits_of(data).reshape(256, 2, eta).sum(axis=2)
    return _integers(ones[:, 0] - ones[:, 1])


def kpke_keygen(matrix: ArrayLike, sigma: bytes, k: int) -> tuple[bytes, bytes]:
    noise = prf(sigma, count=2 * k, length=64 * KPKE[k][0])
    transforms = [ntt(sample_binomial(data, KPKE[k][0])) for data in noise]
    s, e = transforms[:k], transforms[k:]
    t = [poly_add(ntt_dot(row, s), e[i]) for i, row in enumerate(_integers(matrix))]
    return pack(t, 12), pack(s, 12)


def kpke_encrypt(matrix: ArrayLike, t: bytes, message: bytes, r: bytes, k: int) -> bytes:
    eta1, eta2, du, dv = KPKE[k]
    y, e = prf(r, count=k, length=64 * eta1), prf(r, first=k, count=k + 1, length=64 * eta2)
    y_hat = [ntt(sample_binomial(data, eta1)) for data in y]
    rows = [*_integers(matrix), unpack(t, 12).reshape(k, 256)]
    *u, v = (intt(ntt_dot(row, y_hat)) + sample_binomial(e[i], eta2) for i, row in enumerate(rows))
    return pack(compress(u, du), du) + pack(compress(v + 1665 * bits_of(message), dv), dv)


def kpke_reencrypt(ciphertext: bytes, value: bytes, otherwise: bytes, *encryption: Any) -> bytes:
    return value if kpke_encrypt(*encryption) == ciphertext else otherwise


def kpke_decrypt(s: bytes, ciphertext: bytes, k: int) -> bytes:
    _, _, du, dv = KPKE[k]
    u = decompress(unpack(ciphertext[: 32 * du * k], du), du).reshape(k, 256)
    v = decompress(unpack(ciphertext[32 * du * k :], dv), dv)
    product = ntt_dot(unpack(s, 12).reshape(k, 256), [ntt(f) for f in u])
    return pack(compress(v - intt(product), 1), 1)


def _wrapped(f: ArrayLike, bits: int) -> Poly:
    return _integers((_integers(f) % 2**bits).astype(np.int16))


def _signed(f: ArrayLike, bits: int) -> Poly:
    return _integers((_integers(f) + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1))


def _inner_product(a: Poly, b: Poly) -> Poly:
    """Over the integers, modulo x^256 + 1."""
    total = np.zeros(512, dtype=np.int64)
    for f, g in zip(a, b, strict=True):
        total[:-1] += np.convolve(f, g)
    return total[:256] - total[256:]


def tmvp(matrix: ArrayLike, vector: ArrayLike, bits: int, *, transposed: bool = False) -> Poly:
    """Multiplies a matrix by a vector of polynomials in Z[x] / (x^256 + 1), modulo 2^bits.

    Args:
        matrix: An array [height, depth, 256], with any values.
        vector: An array [depth, 256]. Its entries are read modulo 64, as -32 to 31.
        bits: The bits of the modulus, from 1 to 16.
        transposed: Whether the first two dimensions of the matrix are exchanged.

    Returns:
        An array [height, 256] in [0, 2^bits). Results of 16 bits are signed, as in an int16.
    """
    rows = _integers(matrix).swapaxes(0, 1) if transposed else _integers(matrix)
    return _wrapped([_inner_product(row, _signed(vector, 6)) for row in rows], bits).reshape(
        -1, 256
    )


def add_scaled(a: ArrayLike, b: ArrayLike, scale: int) -> Poly:
    """Computes a + scale * b modulo 2^16.

    Args:
        a, b: 256 integers each, with any values.
        scale: The factor of b.

    Returns:
        256 values from -2^15 to 2^15 - 1.
    """
    return _wrapped(_integers(a) + scale * _integers(b), 16)


def round_bits(f: ArrayLike, bits: int, kept: int, *, offset: int = 0) -> Poly:
    """Keeps the top bits of each coefficient, after adding an offset modulo 2^bits.

    Args:
        f: 256 integers with any values.
        bits: The bits of the modulus, from 1 to 16.
        kept: The number of top bits to keep, at most `bits`.
        offset: A constant that is added first.

    Returns:
        256 values in [0, 2^kept). Those of 16 bits are signed, as in an int16.
    """
    return _wrapped((_integers(f) + offset) % 2**bits >> (bits - kept), kept)


def _saber_product(
    matrix: bytes, noise: bytes, rank: int, sable: bool, transposed: bool
) -> tuple[Poly, bytes]:
    """The secret of this noise, and the rounded product of the matrix and it."""
    eq, ep, _, mu, _ = SABER[sable, rank]
    s = _integers([sample_binomial(noise[32 * mu * j :][: 32 * mu], mu // 2) for j in range(rank)])
    product = tmvp(unpack(matrix, eq).reshape(rank, rank, 256), s, eq, transposed=transposed)
    return s, pack((product + 2 ** (eq - ep - 1)) >> (eq - ep), ep)


def saber_keygen(
    matrix: bytes, noise: bytes, rank: int, *, sable: bool = False
) -> tuple[bytes, bytes]:
    s, b = _saber_product(matrix, noise, rank, sable, transposed=True)
    return b, pack(s, SABER[sable, rank][-1])


def saber_encrypt(
    matrix: bytes, b: bytes, message: bytes, noise: bytes, rank: int, *, sable: bool = False
) -> bytes:
    eq, ep, et, _, _ = SABER[sable, rank]
    y, u = _saber_product(matrix, noise, rank, sable, transposed=False)
    v = _inner_product(unpack(b, ep).reshape(rank, 256), y) - 2 ** (ep - 1) * bits_of(message)
    return u + pack((v + 2 ** (eq - ep - 1)) >> (ep - et), et)


def saber_reencrypt(
    ciphertext: bytes, value: bytes, otherwise: bytes, *encryption: Any, sable: bool = False
) -> bytes:
    return value if saber_encrypt(*encryption, sable=sable) == ciphertext else otherwise


def saber_decrypt(s: bytes, ciphertext: bytes, rank: int, *, sable: bool = False) -> bytes:
    eq, ep, et, _, es = SABER[sable, rank]
    u, v = unpack(ciphertext[: -32 * et], ep), unpack(ciphertext[-32 * et :], et)
    us = _inner_product(u.reshape(rank, 256), _signed(unpack(s, es), es).reshape(rank, 256))
    h2 = 2 ** (ep - 2) - 2 ** (ep - et - 1) + 2 ** (eq - ep - 1)
    return pack((us + h2 - 2 ** (ep - et) * v) >> (ep - 1), 1)
