"""Symmetric elimination of small matrices, one at a time or many side by side.

Both forms work on the upper triangle of a symmetric matrix with further columns to its right.
Eliminating the first pivots leaves their rows as in ``A = Uᵀ D⁻¹ U`` (D is U's diagonal), and the
Schur complement in the rows below. This is Cholesky's method without square roots, so a negative
definite block can follow a positive definite one.

The last axis of every array is padded to whole lanes.
"""

import numpy as np

from geostat_assess.solvers.compiled import compiled, compiled_inline
from geostat_assess.solvers.lanes import LANES, Lanes, aligned, if_less, load, store


@compiled
def eliminate(matrix: np.ndarray, pivots: int, floor: float) -> np.ndarray:
    """Eliminate the first `pivots` rows in place, and return the inverse pivots.

    A pivot of at most `floor` marks a row that depends on those above. It gets the inverse 0,
    which leaves it out. Entries just below the diagonal are overwritten.
    """
    inverse = np.zeros(pivots)
    for i in range(len(matrix)):
        first, above = i - i % LANES, min(i, pivots)
        for j in range(0, above - 3, 4):
            a, b = matrix[j, i] * inverse[j], matrix[j + 1, i] * inverse[j + 1]
            c, d = matrix[j + 2, i] * inverse[j + 2], matrix[j + 3, i] * inverse[j + 3]
            for k in range(first, matrix.shape[1], LANES):
                left = load(matrix, (i, k)) - a * load(matrix, (j, k))
                left = left - b * load(matrix, (j + 1, k)) - c * load(matrix, (j + 2, k))
                store(matrix, (i, k), left - d * load(matrix, (j + 3, k)))
        for j in range(above - above % 4, above):
            a = matrix[j, i] * inverse[j]
            for k in range(first, matrix.shape[1], LANES):
                store(matrix, (i, k), load(matrix, (i, k)) - a * load(matrix, (j, k)))
        if i < pivots and matrix[i, i] > floor:
            inverse[i] = 1 / matrix[i, i]
    return inverse


@compiled
def back_substitute(matrix: np.ndarray, inverse: np.ndarray, solution: np.ndarray) -> None:
    """Solve an eliminated system for its further columns, one per column of `solution`.

    The rows of `solution` beyond the pivots must already hold their part of the answer.
    """
    unknowns, count = solution.shape
    for i in range(len(inverse) - 1, -1, -1):
        for t in range(0, count, LANES):
            total = load(matrix, (i, len(matrix) + t))
            for j in range(unknowns - 1, i, -1):
                total -= matrix[i, j] * load(solution, (j, t))
            store(solution, (i, t), total * inverse[i])


@compiled
def eliminate_each(stack: np.ndarray, start: int, stop: int, floor: np.ndarray) -> None:
    """Eliminate pivots `start` to `stop` of every matrix in a (size, size, matrices) stack.

    Each pivot is replaced by its inverse, or by 0 where its size is at most its `floor`.
    """
    size, _, count = stack.shape
    for i in range(start, size):
        above = min(i, stop)
        for t in range(0, count, LANES):
            for j in range(start, above - 3, 4):
                _subtract_four_rows(stack, i, j, t)
            for j in range(above - (above - start) % 4, above):
                _subtract_row(stack, i, j, t)
            if i < stop:
                pivot = load(stack, (i, i, t))
                magnitude = if_less(pivot, 0, 0 - pivot, pivot)
                store(stack, (i, i, t), if_less(load(floor, (i, t)), magnitude, 1 / pivot, 0))


@compiled_inline
def _multiple(stack: np.ndarray, i: int, j: int, t: int) -> Lanes:
    """The multiple of the eliminated row `j` that is to be taken from row `i`."""
    return load(stack, (j, i, t)) * load(stack, (j, j, t))


@compiled_inline
def _subtract_row(stack: np.ndarray, i: int, j: int, t: int) -> None:
    a = _multiple(stack, i, j, t)
    for k in range(i, len(stack)):
        store(stack, (i, k, t), load(stack, (i, k, t)) - a * load(stack, (j, k, t)))


@compiled_inline
def _subtract_four_rows(stack: np.ndarray, i: int, j: int, t: int) -> None:
    """Taking four rows at once saves reading and writing row `i` three times."""
    a, b = _multiple(stack, i, j, t), _multiple(stack, i, j + 1, t)
    c, d = _multiple(stack, i, j + 2, t), _multiple(stack, i, j + 3, t)
    for k in range(i, len(stack)):
        left = load(stack, (i, k, t)) - a * load(stack, (j, k, t))
        left = left - b * load(stack, (j + 1, k, t)) - c * load(stack, (j + 2, k, t))
        store(stack, (i, k, t), left - d * load(stack, (j + 3, k, t)))


@compiled
def back_substitute_each(stack: np.ndarray, pivots: int) -> np.ndarray:
    """Solve each matrix of an eliminated stack for its last column: (pivots, matrices)."""
    size, _, count = stack.shape
    solution = aligned((pivots, count))
    for i in range(pivots - 1, -1, -1):
        for t in range(0, count, LANES):
            total = load(stack, (i, size - 1, t))
            for j in range(pivots - 1, i, -1):
                total -= load(stack, (i, j, t)) * load(solution, (j, t))
            store(solution, (i, t), total * load(stack, (i, i, t)))
    return solution
