# The little linear algebra that the solvers need.
#
# BLAS and LAPACK order their sums by CPU and thread count, which would let replicas drift apart.
# A factor is an upper triangular U with UᵀU = M, in the top left corner of its matrix.

from libc.math cimport sqrt


cdef inline double clip(double value, double low, double high) noexcept nogil:
    return min(max(value, low), high)


cdef inline double square(double value) noexcept nogil:
    return value * value


cdef inline double total(const double* vector, Py_ssize_t size) noexcept nogil:
    result = 0.0
    for i in range(size):
        result += vector[i]
    return result


cdef inline double dot(const double* left, const double* right, Py_ssize_t size) noexcept nogil:
    """Four running sums keep the adder busy."""
    a = b = c = d = 0.0
    for block in range(size // 4):
        a += left[4 * block] * right[4 * block]
        b += left[4 * block + 1] * right[4 * block + 1]
        c += left[4 * block + 2] * right[4 * block + 2]
        d += left[4 * block + 3] * right[4 * block + 3]
    for i in range(size - size % 4, size):
        a += left[i] * right[i]
    return (a + b) + (c + d)


cdef inline void fill(double* vector, double value, Py_ssize_t size) noexcept nogil:
    for i in range(size):
        vector[i] = value


cdef inline void copy(double* target, const double* source, Py_ssize_t size) noexcept nogil:
    for i in range(size):
        target[i] = source[i]


cdef inline void add_multiple(
    double* vector, double scale, const double* part, Py_ssize_t size
) noexcept nogil:
    for i in range(size):
        vector[i] += scale * part[i]


cdef inline double jitter() noexcept nogil:
    """Added to a diagonal in proportion to it. Beside huge values the ridge is lost in rounding."""
    return 1e-11


cdef inline void _solve_lower(double** factor, double* vector, Py_ssize_t size) noexcept nogil:
    for i in range(size):
        vector[i] /= factor[i][i]
        add_multiple(vector + i + 1, -vector[i], factor[i] + i + 1, size - i - 1)


cdef inline void solve(double** factor, double* vector, Py_ssize_t size) noexcept nogil:
    """Replace `vector` by M⁻¹ times it."""
    _solve_lower(factor, vector, size)
    for i in reversed(range(size)):
        later = dot(vector + i + 1, factor[i] + i + 1, size - i - 1)
        vector[i] = (vector[i] - later) / factor[i][i]


cdef inline void extend(
    double** factor, double* column, double diagonal, Py_ssize_t size
) noexcept nogil:
    """Grow M from `size` by a last row and column. `column` is overwritten."""
    diagonal *= 1.0 + jitter()
    _solve_lower(factor, column, size)
    pivot = diagonal - dot(column, column, size)
    # Should rounding outgrow the jitter, cutting the column loose keeps everything finite.
    cdef bint is_sound = pivot > 1e-3 * jitter() * diagonal
    for i in range(size):
        factor[i][size] = column[i] if is_sound else 0.0
    factor[size][size] = sqrt(pivot if is_sound else diagonal)


cdef inline void update(
    double** factor, double beta, double weight, double* vector, Py_ssize_t size
) noexcept nogil:
    """Turn M into `beta * M + weight * vector vectorᵀ` by rotations. `vector` is overwritten."""
    keep, take = sqrt(beta), sqrt(weight)
    for i in range(size):
        vector[i] *= take
    for i in range(size):
        row = factor[i]
        old = keep * row[i]
        length = sqrt(old * old + vector[i] * vector[i])
        cosine, sine = old / length, vector[i] / length
        for j in range(i, size):
            old = keep * row[j]
            row[j] = cosine * old + sine * vector[j]
            vector[j] = cosine * vector[j] - sine * old


cdef enum:
    MOST_STEPS = 128


cdef inline bint refactoring_is_due(
    double steps, Py_ssize_t size, double ridge_left
) noexcept nogil:
    """Tell whether to restore the ridge, which every rank-one step multiplies by beta.

    Waiting for `size / 16` steps keeps the cubic cost, spread over them, near that of a step.
    """
    return steps >= MOST_STEPS or (ridge_left < 0.995 and 16 * steps >= size)
