"""The ops on vectors of bits, straight from their definitions."""

import functools
import itertools
from collections.abc import Iterable

import numpy as np

from .bits import bits_of, bytes_of, number, pairs_of
from .fields import Field, berlekamp_massey, carryless
from .hashes import shake256


def gf2_mul(a: bytes, b: bytes, n: int) -> bytes:
    """Multiplies two polynomials in HQC's ring, GF(2)[x] / (x^n - 1).

    Args:
        a, b: ceil(n / 8) bytes each. Bits after the nth are ignored.
        n: The number of bits in a vector.

    Returns:
        ceil(n / 8) bytes, with zeros after the nth bit.
    """
    return gf2_mul_add(a, b, bytes(len(a)), n)


def gf2_mul_add(a: bytes, b: bytes, addend: bytes, n: int) -> bytes:
    """Computes a * b + addend in HQC's ring, GF(2)[x] / (x^n - 1).

    Args:
        a, b: ceil(n / 8) bytes each. Bits after the nth are ignored.
        addend: At most ceil(n / 8) bytes.
        n: The number of bits in a vector.

    Returns:
        The first len(addend) bytes of the result, with zeros after the nth bit.
    """
    ones = 2**n - 1
    product = carryless(number(a) & ones, number(b) & ones)
    total = (product ^ product >> n ^ number(addend)) & ones
    return int.to_bytes(total, len(a), "little")[: len(addend)]


def spare_bits_clear(data: bytes, n: int) -> bool:
    """Checks the unused bits in the last byte of each vector.

    Args:
        data: Vectors of ceil(n / 8) bytes, end to end.
        n: The number of bits in a vector.

    Returns:
        Whether all of those bits are zero.
    """
    size = -(-n // 8)
    return all(number(data[at : at + size]) < 2**n for at in range(0, len(data), size))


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
            if (candidate := number(stream[at : at + 3])) < 2**24 // n * n:
                chosen.add(candidate % n)
            at += 3
        vectors.append(_vector(chosen, n))
    return vectors


def sample_weight(data: bytes, n: int, weight: int) -> bytes:
    """Samples a nearly uniform bit vector of fixed weight, as HQC does.

    Args:
        data: 4 * weight random bytes.
        n: The number of bits in a vector.
        weight: The number of ones, at most n.

    Returns:
        The vector, padded with zeros to a multiple of 8 bytes.
    """
    chosen: set[int] = set()
    for i in reversed(range(weight)):
        position = i + number(data[4 * i : 4 * i + 4]) * (n - i) // 2**32
        chosen.add(i if position in chosen else position)
    return _vector(chosen, n)


def attempt_bytes(n: int, weight: int) -> int:
    return weight * (2 if n.bit_count() == 1 else 4)


def fixed_weight(attempts: Iterable[bytes], n: int, weight: int) -> bytes:
    """Runs Classic McEliece's rejection sampler for a fixed weight on the given attempts.

    An attempt is a list of two-byte values, each cut to the bits of n - 1. Its first `weight`
    values below n are the positions of the ones, and it fails if those are too few or repeat.

    Args:
        attempts: Strings of 4 * weight random bytes, or of 2 * weight if n is a power of two. None
            is read after the first that succeeds.
        n: The number of bits in a vector.
        weight: The number of ones, at most n.

    Returns:
        The vector of the first attempt that succeeds, padded with zeros to a multiple of 8 bytes.
        It is zero if all attempts fail.
    """
    for attempt in attempts:
        values = pairs_of(attempt) % (1 << (n - 1).bit_length())
        if len(chosen := set(values[values < n][:weight].tolist())) == weight:
            return _vector(chosen, n)
    return _vector(set(), n)


def sample_error(seed: bytes, n: int, weight: int) -> bytes:
    """Runs `fixed_weight` on as many attempts from a seed as it takes to succeed.

    Args:
        seed: 32 bytes. Attempt i is SHAKE256(0x41 || seed || i), with i in four bytes.
        n: The number of bits in a vector.
        weight: The number of ones. Attempts rarely succeed if its square is far above 4n.

    Returns:
        The vector, padded with zeros to a multiple of 8 bytes.
    """
    numbers = (i.to_bytes(4, "little") for i in itertools.count())
    size = attempt_bytes(n, weight)
    return fixed_weight((shake256(b"\x41", seed, i, length=size) for i in numbers), n, weight)


def rs_encode(message: bytes, errors: int, *, modulus: int = 0x11B, alpha: int = 3) -> bytes:
    """Encodes a message with a systematic Reed-Solomon code, by default over HQC's field.

    Args:
        message: The symbols, one in each byte.
        errors: The number of wrong bytes that the code corrects.
        modulus: The polynomial of degree 8 that defines GF(256), with bit i for z^i.
        alpha: A generator of that field. The code's roots are alpha^1 to alpha^(2 * errors).

    Returns:
        2 * errors parity bytes, and then the message.
    """
    field, generator = Field(modulus, alpha), np.array([1])
    for root in field.alpha_to(np.arange(1, 2 * errors + 1)):
        generator = field.product(np.array([root, 1]), generator)
    rest = np.array([0] * (2 * errors) + list(message))
    for shift in reversed(range(len(message))):
        rest[shift:] ^= field.multiply(generator, rest[-1])
        rest = rest[:-1]
    return bytes(rest.tolist()) + message


def rs_decode(word: bytes, errors: int, *, modulus: int = 0x11B, alpha: int = 3) -> bytes:
    """Corrects a word of the Reed-Solomon code of `rs_encode`.

    Args:
        word: 2 * errors parity bytes, and then the message.
        errors: The number of wrong bytes that the code corrects.
        modulus: The polynomial of degree 8 that defines GF(256), with bit i for z^i.
        alpha: A generator of that field. The code's roots are alpha^1 to alpha^(2 * errors).

    Returns:
        The message. A word with more than `errors` wrong bytes may give a wrong message, and
        nothing reports that.
    """
    field, symbols = Field(modulus, alpha), np.array(list(word))
    syndromes = field.evaluate(symbols, field.alpha_to(np.arange(1, 2 * errors + 1)))
    locator = berlekamp_massey(field, syndromes)
    evaluator = field.product(locator, syndromes)[:errors]
    derivative = (locator * (np.arange(errors + 1) % 2))[1:]
    z = field.alpha_to(-np.arange(len(word)))
    sizes = field.multiply(
        field.evaluate(evaluator, z), field.invert(field.evaluate(derivative, z))
    )
    corrected = symbols ^ sizes * (field.evaluate(locator, z) == 0)
    return bytes(corrected[2 * errors :].tolist())


@functools.cache
def _reed_muller(flip: int) -> "np.ndarray[tuple[int, int], np.dtype[np.int64]]":
    """The bits of the word for each byte."""
    return np.array(
        [[(b >> 7 ^ (b & (p ^ flip)).bit_count()) & 1 for p in range(128)] for b in range(256)]
    )


def rm_encode(message: bytes, error: bytes, copies: int, *, flip: int = 7) -> bytes:
    """Encodes each byte with the repeated Reed-Muller code RM(1, 7), and adds an error vector.

    Args:
        message: The bytes to encode.
        error: 16 * copies * len(message) bytes, which are XORed into the codewords.
        copies: How often each codeword of 16 bytes is repeated.
        flip: The order of a codeword's bits, from 0 to 127. Bit p of the codeword for a byte b is
            the top bit of b plus the parity of b & (p ^ flip). The default is HQC's.

    Returns:
        As many bytes as `error` has.
    """
    bits = np.tile(_reed_muller(flip)[list(message)], copies)
    return bytes_of(bits.ravel() ^ bits_of(error))


def rm_decode(words: bytes, copies: int, *, flip: int = 7) -> bytes:
    """Decodes the Reed-Muller code of `rm_encode` to the nearest message.

    Args:
        words: 16 * copies bytes for each byte of the message.
        copies: How often each codeword of 16 bytes is repeated.
        flip: The order of a codeword's bits, from 0 to 127. Bit p of the codeword for a byte b is
            the top bit of b plus the parity of b & (p ^ flip). The default is HQC's.

    Returns:
        The message. Of equally near bytes, the one whose low seven bits are smallest wins.
    """
    votes = bits_of(words).reshape(-1, copies, 128).sum(1)
    order = [low | top for low in range(128) for top in (0, 128)]  # The first wins a tie.
    agreement = (2 * votes - copies) @ (2 * _reed_muller(flip)[order] - 1).T
    return bytes(order[best] for best in agreement.argmax(1))
