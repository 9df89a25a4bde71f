"""The ops, straight from their definitions."""

import hashlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

Poly = NDArray[np.int64]

Q = 3329
KPKE = {2: (3, 2, 10, 4), 3: (2, 2, 10, 4), 4: (2, 2, 11, 5)}  # k: eta1, eta2, du, dv

# Pair i of a transform is the polynomial modulo X^2 - _ROOTS[i].
_ROOTS = [pow(17, 2 * int(f"{i:07b}"[::-1], 2) + 1, Q) for i in range(128)]
_EVALUATE = np.array([[pow(root, j, Q) for j in range(128)] for root in _ROOTS])
_INTERPOLATE = np.array([[pow(root, -j, Q) * 3303 for root in _ROOTS] for j in range(128)])


def _integers(f: ArrayLike) -> Poly:
    return np.asarray(f, dtype=np.int64)


def concat(*parts: bytes) -> bytes:
    return b"".join(parts)


def equal(a: bytes, b: bytes) -> bool:
    return a == b


def select_if_equal(a: bytes, b: bytes, value: bytes, otherwise: bytes) -> bytes:
    return value if a == b else otherwise


def _message(parts: Sequence[bytes], suffix: int | None) -> bytes:
    return concat(*parts, b"" if suffix is None else bytes([suffix]))


def sha3_256(*parts: bytes, suffix: int | None = None) -> bytes:
    return hashlib.sha3_256(_message(parts, suffix)).digest()


def sha3_512(*parts: bytes, suffix: int | None = None) -> bytes:
    return hashlib.sha3_512(_message(parts, suffix)).digest()


def shake128(*parts: bytes, length: int, suffix: int | None = None) -> bytes:
    return hashlib.shake_128(_message(parts, suffix)).digest(length)


def shake256(*parts: bytes, length: int, suffix: int | None = None) -> bytes:
    return hashlib.shake_256(_message(parts, suffix)).digest(length)


def prf(seed: bytes, *, count: int, length: int, first: int = 0) -> list[bytes]:
    return [shake256(seed, length=length, suffix=first + i) for i in range(count)]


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


def _bits(data: bytes) -> Poly:
    return _integers(np.unpackbits(np.frombuffer(data, dtype=np.uint8), bitorder="little"))


def pack(f: ArrayLike, bits: int) -> bytes:
    stream = _integers(f).reshape(-1, 1) >> np.arange(bits) & 1
    return np.packbits(stream.astype(np.uint8), bitorder="little").tobytes()


def unpack(data: bytes, bits: int) -> Poly:
    values = _bits(data).reshape(-1, bits) @ (1 << np.arange(bits))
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
    ones = _bits(data).reshape(256, 2, eta).sum(axis=2)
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
    return pack(compress(u, du), du) + pack(compress(v + 1665 * _bits(message), dv), dv)


def kpke_decrypt(s: bytes, ciphertext: bytes, k: int) -> bytes:
    _, _, du, dv = KPKE[k]
    u = decompress(unpack(ciphertext[: 32 * du * k], du), du).reshape(k, 256)
    v = decompress(unpack(ciphertext[32 * du * k :], dv), dv)
    product = ntt_dot(unpack(s, 12).reshape(k, 256), [ntt(f) for f in u])
    return pack(compress(v - intt(product), 1), 1)
