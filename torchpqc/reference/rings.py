"""The ops on polynomials, straight from their definitions."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from .bits import Integers, bits_of, bytes_of
from .hashes import shake128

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
    return _integers(_EVALUATE @ _integers(f).reshape(128, 2) % Q).ravel()


def intt(f: ArrayLike) -> Poly:
    return _integers(_INTERPOLATE @ _integers(f).reshape(128, 2) % Q).ravel()


def ntt_mul(a: ArrayLike, b: ArrayLike) -> Poly:
    (a0, a1), (b0, b1) = (_integers(f).reshape(128, 2).T for f in (a, b))
    return _integers(np.stack([a0 * b0 + a1 * b1 * _ROOTS, a0 * b1 + a1 * b0], 1) % Q).ravel()


def ntt_dot(a: ArrayLike, b: ArrayLike) -> Poly:
    total = np.zeros(256, dtype=np.int64)
    for f, g in zip(_integers(a), _integers(b), strict=True):
        total = poly_add(total, ntt_mul(f, g))
    return total


def poly_add(a: ArrayLike, b: ArrayLike) -> Poly:
    return (_integers(a) + _integers(b)) % Q


def poly_sub(a: ArrayLike, b: ArrayLike) -> Poly:
    return (_integers(a) - _integers(b)) % Q


def pack(f: ArrayLike, bits: int) -> bytes:
    stream = _integers(f).reshape(-1, 1) >> np.arange(bits) & 1
    return bytes_of(stream)


def unpack(data: bytes, bits: int) -> Poly:
    values = bits_of(data).reshape(-1, bits) @ (1 << np.arange(bits))
    return _integers(values.astype(np.int16))  # Sixteen bits wrap, as in a tensor.


def compress(f: ArrayLike, bits: int) -> Poly:
    return _integers((_integers(f) % Q * 2**bits + Q // 2) // Q % 2**bits)


def decompress(f: ArrayLike, bits: int) -> Poly:
    return _integers((_integers(f) % 2**bits * Q + 2 ** (bits - 1)) // 2**bits)


def is_reduced(data: bytes) -> bool:
    return bool((unpack(data, 12) < Q).all())


def _sample_ntt(seed: bytes) -> Poly:
    length = 504
    while True:
        candidates = unpack(shake128(seed, length=length), 12)
        if len(kept := candidates[candidates < Q]) >= 256:
            return kept[:256]
        length += 168


def sample_uniform(seed: bytes, k: int, *, transposed: bool = False) -> Poly:
    matrix = _integers([[_sample_ntt(seed + bytes([j, i])) for j in range(k)] for i in range(k)])
    return matrix.swapaxes(0, 1) if transposed else matrix


def sample_binomial(data: bytes, eta: int) -> Poly:
    ones = bits_of(data).reshape(256, 2, eta).sum(axis=2)
    return _integers(ones[:, 0] - ones[:, 1])


def kpke_keygen(matrix: ArrayLike, noise: Sequence[bytes], k: int) -> tuple[bytes, bytes]:
    transforms = [ntt(sample_binomial(data, KPKE[k][0])) for data in noise]
    s, e = transforms[:k], transforms[k:]
    t = [poly_add(ntt_dot(row, s), e[i]) for i, row in enumerate(_integers(matrix))]
    return pack(t, 12), pack(s, 12)


def kpke_encrypt(
    matrix: ArrayLike, t: bytes, message: bytes, y: Sequence[bytes], e: Sequence[bytes], k: int
) -> bytes:
    eta1, eta2, du, dv = KPKE[k]
    y_hat = [ntt(sample_binomial(data, eta1)) for data in y]
    rows = [*_integers(matrix), unpack(t, 12).reshape(k, 256)]
    *u, v = (intt(ntt_dot(row, y_hat)) + sample_binomial(e[i], eta2) for i, row in enumerate(rows))
    return pack(compress(u, du), du) + pack(compress(v + 1665 * bits_of(message), dv), dv)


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
    rows = _integers(matrix).swapaxes(0, 1) if transposed else _integers(matrix)
    return _wrapped([_inner_product(row, _signed(vector, 6)) for row in rows], bits).reshape(
        -1, 256
    )


def add_scaled(a: ArrayLike, b: ArrayLike, scale: int) -> Poly:
    return _wrapped(_integers(a) + scale * _integers(b), 16)


def round_bits(f: ArrayLike, bits: int, kept: int, *, offset: int = 0) -> Poly:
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


def saber_decrypt(s: bytes, ciphertext: bytes, rank: int, *, sable: bool = False) -> bytes:
    eq, ep, et, _, es = SABER[sable, rank]
    u, v = unpack(ciphertext[: -32 * et], ep), unpack(ciphertext[-32 * et :], et)
    us = _inner_product(u.reshape(rank, 256), _signed(unpack(s, es), es).reshape(rank, 256))
    h2 = 2 ** (ep - 2) - 2 ** (ep - et - 1) + 2 ** (eq - ep - 1)
    return pack((us + h2 - 2 ** (ep - et) * v) >> (ep - 1), 1)
