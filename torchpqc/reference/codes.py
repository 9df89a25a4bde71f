"""The ops on vectors of bits, straight from their definitions."""

import functools
import operator
from collections.abc import Iterable, Sequence

import numpy as np

from .hashes import shake256


def _number(data: bytes) -> int:
    return int.from_bytes(data, "little")


def _xor(values: Iterable[int]) -> int:
    return functools.reduce(operator.xor, values, 0)


def _carryless(a: int, b: int) -> int:
    if a.bit_count() > b.bit_count():
        a, b = b, a
    return _xor(b << i for i, digit in enumerate(reversed(f"{a:b}")) if digit == "1")


def gf2_mul(a: bytes, b: bytes, n: int) -> bytes:
    return gf2_mul_add(a, b, bytes(len(a)), n)


def gf2_mul_add(a: bytes, b: bytes, addend: bytes, n: int) -> bytes:
    ones = 2**n - 1
    product = _carryless(_number(a) & ones, _number(b) & ones)
    total = (product ^ product >> n ^ _number(addend)) & ones
    return int.to_bytes(total, len(a), "little")[: len(addend)]


def spare_bits_clear(data: bytes, n: int) -> bool:
    size = -(-n // 8)
    return all(_number(data[at : at + size]) < 2**n for at in range(0, len(data), size))


def _vector(positions: Iterable[int], n: int) -> bytes:
    return sum(1 << position for position in positions).to_bytes(-(-n // 64) * 8, "little")


def sample_weight_pair(
    seed: bytes, n: int, weight: int, *, suffix: int | None = None
) -> list[bytes]:
    stream, at, vectors = b"", 0, []
    for _ in range(2):
        chosen: set[int] = set()
        while len(chosen) < weight:
            if at + 3 > len(stream):
                stream = shake256(seed, length=2 * at + 999, suffix=suffix)
            if (candidate := _number(stream[at : at + 3])) < 2**24 // n * n:
                chosen.add(candidate % n)
            at += 3
        vectors.append(_vector(chosen, n))
    return vectors


def sample_weight(data: bytes, n: int, weight: int) -> bytes:
    chosen: set[int] = set()
    for i in reversed(range(weight)):
        position = i + _number(data[4 * i : 4 * i + 4]) * (n - i) // 2**32
        chosen.add(i if position in chosen else position)
    return _vector(chosen, n)


class _Field:
    def __init__(self, modulus: int, alpha: int) -> None:
        self.powers = [1]
        for _ in range(254):
            x = _carryless(self.powers[-1], alpha)
            for shift in reversed(range(8)):
                x = min(x, x ^ modulus << shift)
            self.powers.append(x)
        self.logs = {x: i for i, x in enumerate(self.powers)}

    def times(self, a: int, b: int, exponent: int = 1) -> int:
        """a b^exponent, taking 1 / 0 as 0."""
        return a and b and self.powers[(self.logs[a] + exponent * self.logs[b]) % 255]

    def evaluate(self, f: Sequence[int], x: int) -> int:
        return _xor(self.times(c, x, i) for i, c in enumerate(f))

    def coefficient(self, f: Sequence[int], g: Sequence[int], degree: int) -> int:
        """Of the product of two polynomials."""
        return _xor(
            self.times(c, g[degree - i]) for i, c in enumerate(f) if 0 <= degree - i < len(g)
        )


_field = functools.cache(_Field)


def rs_encode(message: bytes, errors: int, *, modulus: int = 0x11B, alpha: int = 3) -> bytes:
    field, generator = _field(modulus, alpha), [1]
    for root in field.powers[1 : 2 * errors + 1]:
        generator = [field.coefficient([root, 1], generator, i) for i in range(len(generator) + 1)]
    rest = [0] * (2 * errors) + list(message)
    for shift in reversed(range(len(message))):
        leading = rest[-1]
        rest[shift:] = [
            c ^ field.times(leading, g) for c, g in zip(rest[shift:], generator, strict=True)
        ][:-1]
    return bytes(rest) + message


def rs_decode(word: bytes, errors: int, *, modulus: int = 0x11B, alpha: int = 3) -> bytes:
    field = _field(modulus, alpha)
    syndromes = [field.evaluate(word, root) for root in field.powers[1 : 2 * errors + 1]]
    locator = previous = [1] + [0] * errors
    length, last = 0, 1
    for r in range(2 * errors):
        previous = [0, *previous[:-1]]
        discrepancy, old = field.coefficient(locator, syndromes, r), locator
        scale = field.times(discrepancy, last, -1)
        locator = [c ^ field.times(scale, p) for c, p in zip(old, previous, strict=True)]
        if discrepancy and 2 * length <= r:
            length, previous, last = r + 1 - length, old, discrepancy
    evaluator = [field.coefficient(locator, syndromes, i) for i in range(errors)]
    derivative = [c * (i % 2) for i, c in enumerate(locator)][1:]
    corrected = bytearray(word)
    for j in range(len(word)):
        if field.evaluate(locator, z := field.powers[-j]) == 0:
            corrected[j] ^= field.times(
                field.evaluate(evaluator, z), field.evaluate(derivative, z), -1
            )
    return bytes(corrected[2 * errors :])


@functools.cache
def _reed_muller(flip: int) -> "np.ndarray[tuple[int, int], np.dtype[np.int64]]":
    """The bits of the word for each byte."""
    return np.array(
        [[(b >> 7 ^ (b & (p ^ flip)).bit_count()) & 1 for p in range(128)] for b in range(256)]
    )


def rm_encode(message: bytes, error: bytes, copies: int, *, flip: int = 7) -> bytes:
    bits = np.tile(_reed_muller(flip)[list(message)], copies)
    return bytes(np.packbits(bits, bitorder="little") ^ np.frombuffer(error, np.uint8))


def rm_decode(words: bytes, copies: int, *, flip: int = 7) -> bytes:
    bits = np.unpackbits(np.frombuffer(words, np.uint8), bitorder="little")
    votes = bits.reshape(-1, copies, 128).sum(1, dtype=np.int64)
    order = [low | top for low in range(128) for top in (0, 128)]  # In which ties are settled.
    agreement = (2 * votes - copies) @ (2 * _reed_muller(flip)[order] - 1).T
    return bytes(order[best] for best in agreement.argmax(1))
