"""Matrices over GF(2). As an operand, a matrix is a list of packed rows."""

from collections.abc import Sequence

import numpy as np

from .bits import Integers, bits_of, bytes_of, number

MOVABLE = 32  # Semi-systematic form may take its last 32 pivots from any of 64 columns.


def echelon(matrix: Integers, spare: int) -> tuple[Integers, list[int]] | None:
    """The reduced form and its pivot columns, or None if a pivot lies too far to the right."""
    rows, pivots = [number(bytes_of(row)) for row in matrix], [-1]
    for i in range(len(rows)):
        end = len(rows) + spare if spare and i >= len(rows) - MOVABLE else i + 1
        columns = range(pivots[-1] + 1, end)
        ones = ((c, at) for c in columns for at in range(i, len(rows)) if rows[at] >> c & 1)
        if (found := next(ones, None)) is None:
            return None
        column, at = found
        pivot, rows[at], bit = rows[at], rows[i], 1 << column
        rows = [row ^ pivot if row & bit else row for row in rows]
        rows[i] = pivot
        pivots.append(column)
    n = matrix.shape[1]
    reduced = [bits_of(row.to_bytes(-(-n // 8), "little"))[:n] for row in rows]
    return np.array(reduced), pivots[1:]


def pivot_bytes(pivots: Sequence[int]) -> bytes:
    """The last 32, counted from where the first of them would be in systematic form."""
    moves = [0] * MOVABLE + [column - i for i, column in enumerate(pivots)]
    return sum(1 << (j + move) for j, move in enumerate(moves[-MOVABLE:])).to_bytes(8, "little")


def _entries(matrix: Sequence[bytes], width: int) -> Integers:
    return np.array([bits_of(row)[:width] for row in matrix])


def syndrome(
    matrix: Sequence[bytes], vector: bytes, width: int, *, systematic: bool = False
) -> bytes:
    """Multiplies a matrix by a vector over GF(2).

    Args:
        matrix: `height` rows of ceil(width / 8) bytes.
        vector: `width` bits, or with `systematic` height + width bits.
        width: The number of columns.
        systematic: Whether to multiply by (identity | matrix).

    Returns:
        The product, in ceil(height / 8) bytes.
    """
    first = len(matrix) if systematic else 0
    tail = number(vector) >> first & (1 << width) - 1
    product = np.array([(number(row) & tail).bit_count() & 1 for row in matrix])
    return bytes_of(product ^ bits_of(vector)[:first] if systematic else product)


def gf2_transpose(matrix: Sequence[bytes], width: int) -> list[bytes]:
    """Transposes a matrix over GF(2).

    Args:
        matrix: `height` rows of ceil(width / 8) bytes.
        width: The number of columns.

    Returns:
        `width` rows of ceil(height / 8) bytes.
    """
    return list(map(bytes_of, _entries(matrix, width).T))


def gf2_inverse(matrix: Sequence[bytes], width: int) -> tuple[list[bytes], bytes]:
    """Inverts a matrix over GF(2).

    A matrix with 32 more columns than rows is first made square, as Classic McEliece's `f` sets
    need: of its last 64 columns, the earliest 32 that give it full rank are kept.

    Args:
        matrix: `height` rows of ceil(width / 8) bytes.
        width: The number of columns: the height, or 32 more than a height of 32 or more.

    Returns:
        The rows of the inverse, and 8 bytes with a mask of the columns kept among the last 64. That
        mask is 2^32 - 1 for a square matrix. Both results are zero if the matrix is singular.
    """
    identity = np.eye(len(matrix), dtype=np.int64)
    reduced = echelon(np.hstack([_entries(matrix, width), identity]), width - len(matrix))
    if reduced is None:
        return list(map(bytes_of, 0 * identity)), bytes(8)
    return list(map(bytes_of, reduced[0][:, width:])), pivot_bytes(reduced[1])
