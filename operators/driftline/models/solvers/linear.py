"""The little linear algebra that the solvers need.

BLAS and LAPACK order their sums by CPU and thread count, which would let replicas drift apart.
A factor is an upper triangular U with UᵀU = M, in the top left corner of its array.
"""

import math

from driftline.jit import kernel
from driftline.rows import Floats

# Added to a diagonal in proportion to it. Beside huge values the ridge is lost in rounding.
JITTER = 1e-11
MOST_STEPS = 128


@kernel
def refactoring_is_due(steps: float, size: int, ridge_left: float) -> bool:
    """Tell whether to restore the ridge, which every rank-one step multiplies by beta.

    Waiting for `size / 16` steps keeps the cubic cost, spread over them, near that of a step.
    """
    return steps >= MOST_STEPS or (ridge_left < 0.995 and 16 * steps >= size)


@kernel
def dot(left: Floats, right: Floats) -> float:
    """Multiply `left` with as much of `right`. Four running sums keep the adder busy."""
    a = b = c = d = 0.0
    blocks = len(left) // 4
    for block in range(blocks):
        a += left[4 * block] * right[4 * block]
        b += left[4 * block + 1] * right[4 * block + 1]
        c += left[4 * block + 2] * right[4 * block + 2]
        d += left[4 * block + 3] * right[4 * block + 3]
    for i in range(4 * blocks, len(left)):
        a += left[i] * right[i]
    return (a + b) + (c + d)


@kernel
def add_multiple(total: Floats, scale: float, part: Floats) -> None:
    """Add `scale * part` to `total`, over the length of `total`."""
    for i in range(len(total)):
        total[i] += scale * part[i]


@kernel
def _solve_lower(factor: Floats, vector: Floats) -> None:
    for i in range(len(vector)):
        vector[i] /= factor[i, i]
        add_multiple(vector[i + 1 :], -vector[i], factor[i, i + 1 :])


@kernel
def solve(factor: Floats, vector: Floats) -> None:
    """Replace `vector` by M⁻¹ times it."""
    _solve_lower(factor, vector)
    for i in range(len(vector) - 1, -1, -1):
        vector[i] = (vector[i] - dot(vector[i + 1 :], factor[i, i + 1 :])) / factor[i, i]


@kernel
def extend(factor: Floats, column: Floats, diagonal: float) -> None:
    """Grow M by a last row and column. `column` is overwritten."""
    size = len(column)
    diagonal *= 1.0 + JITTER
    _solve_lower(factor, column)
    pivot = diagonal - dot(column, column)
    # Should rounding outgrow the jitter, cutting the column loose keeps everything finite.
    sound = pivot > 1e-3 * JITTER * diagonal
    for i in range(size):
        factor[i, size] = column[i] if sound else 0.0
    factor[size, size] = math.sqrt(pivot if sound else diagonal)


@kernel
def update(factor: Floats, beta: float, weight: float, vector: Floats) -> None:
    """Turn M into `beta * M + weight * vector vectorᵀ` by rotations. `vector` is overwritten."""
    keep, take = math.sqrt(beta), math.sqrt(weight)
    for i in range(len(vector)):
        vector[i] *= take
    for i in range(len(vector)):
        row, rest = factor[i, i:], vector[i:]
        old = keep * row[0]
        length = math.sqrt(old * old + rest[0] * rest[0])
        cosine, sine = old / length, rest[0] / length
        for j in range(len(rest)):
            old = keep * row[j]
            row[j] = cosine * old + sine * rest[j]
            rest[j] = cosine * rest[j] - sine * old
