"""Symmetric elimination of small matrices, one at a time or many side by side.

Both forms work on the upper triangle of a symmetric matrix with further columns to its right.
Eliminating the first pivots leaves their rows as in ``A = Uᵀ D⁻¹ U`` (D is U's diagonal), and the
Schur complement in the rows below. This is Cholesky's method without square roots, so a negative
definite block can follow a positive definite one.
"""

import numpy as np

from geostat_assess.solvers.compiled import compiled


@compiled
def eliminate(matrix: np.ndarray, pivots: int, floor: float) -> np.ndarray:
    """Eliminate the first `pivots` rows in place, and return the inverse pivots.

    A pivot of at most `floor` marks a row that depends on those above. It gets the inverse 0,
    which leaves it out.
    """
    inverse = np.zeros(pivots)
    stop = np.uint64(matrix.shape[1])
    for i in range(len(matrix)):
        first, above = np.uint64(i), min(i, pivots)
        for j in range(0, above - 3, 4):
            a, b = matrix[j, i] * inverse[j], matrix[j + 1, i] * inverse[j + 1]
            c, d = matrix[j + 2, i] * inverse[j + 2], matrix[j + 3, i] * inverse[j + 3]
            for k in range(first, stop):
                value = matrix[i, k] - a * matrix[j, k] - b * matrix[j + 1, k]
                matrix[i, k] = value - c * matrix[j + 2, k] - d * matrix[j + 3, k]
        for j in range(above - above % 4, above):
            a = matrix[j, i] * inverse[j]
            for k in range(first, stop):
                matrix[i, k] -= a * matrix[j, k]
        if i < pivots and matrix[i, i] > floor:
            inverse[i] = 1 / matrix[i, i]
    return inverse


@compiled
def back_substitute(matrix: np.ndarray, inverse: np.ndarray, solution: np.ndarray) -> None:
    """Solve an eliminated system for its last columns, one per column of `solution`.

    The rows of `solution` beyond the pivots must already hold their part of the answer.
    """
    unknowns, count = solution.shape
    first = matrix.shape[1] - count
    total = np.empty(count)
    for i in range(len(inverse) - 1, -1, -1):
        for t in range(count):
            total[t] = matrix[i, np.uint64(first + t)]
        for j in range(i + 1, unknowns):
            factor = matrix[i, j]
            for t in range(count):
                total[t] -= factor * solution[j, t]
        for t in range(count):
            solution[i, t] = total[t] * inverse[i]


@compiled
def eliminate_each(stack: np.ndarray, start: int, stop: int, floor: np.ndarray) -> None:
    """Eliminate pivots `start` to `stop` of every matrix in a (size, size, matrices) stack.

    Each pivot is replaced by its inverse, or by 0 where its size is at most its `floor`.
    """
    size, _, count = stack.shape
    factor = np.empty((4, count))
    for row in range(start, size):
        # Unsigned indices spare the inner loops the test for negative ones.
        i, end, above = np.uint64(row), np.uint64(size), min(row, stop)
        rest = above - (above - start) % 4
        for j in range(start, rest, 4):
            a, b, c, d = np.uint64(j), np.uint64(j + 1), np.uint64(j + 2), np.uint64(j + 3)
            for q in range(4):
                for t in range(count):
                    factor[q, t] = stack[j + q, i, t] * stack[j + q, j + q, t]
            for k in range(i, end):
                for t in range(count):
                    left = stack[i, k, t] - factor[0, t] * stack[a, k, t]
                    left = left - factor[1, t] * stack[b, k, t] - factor[2, t] * stack[c, k, t]
                    stack[i, k, t] = left - factor[3, t] * stack[d, k, t]
        for j in range(rest, above):
            a = np.uint64(j)
            for t in range(count):
                factor[0, t] = stack[a, i, t] * stack[a, a, t]
            for k in range(i, end):
                for t in range(count):
                    stack[i, k, t] -= factor[0, t] * stack[a, k, t]
        if row < stop:
            for t in range(count):
                pivot = stack[i, i, t]
                stack[i, i, t] = 1 / pivot if abs(pivot) > floor[i, t] else 0.0


@compiled
def back_substitute_each(stack: np.ndarray, pivots: int) -> np.ndarray:
    """Solve each matrix of an eliminated stack for its last column: (pivots, matrices)."""
    count = stack.shape[2]
    solution = np.empty((pivots, count))
    total = np.empty(count)
    for i in range(pivots - 1, -1, -1):
        for t in range(count):
            total[t] = stack[i, -1, t]
        for j in range(i + 1, pivots):
            for t in range(count):
                total[t] -= stack[i, j, t] * solution[j, t]
        for t in range(count):
            solution[i, t] = total[t] * stack[i, i, t]
    return solution
