"""NumPy arrays and sparse rows as checked pointers, for kernels."""

from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.bytearray cimport PyByteArray_AS_STRING, PyByteArray_FromStringAndSize
from libc.string cimport memcpy, memset

from numpy import ascontiguousarray, bool_, empty, float32, float64, int32, int64, uint32, zeros


cdef class Arrays:
    def __cinit__(self):
        self._held = []

    cdef void* written(self, array, dtype, Py_ssize_t size) except NULL:
        """Return the items of an array that the kernel may change."""
        self._held.append(array)
        return _address(array, dtype, size, 0 if self.is_scoring else PyBUF_WRITABLE)

    cdef const void* read(self, array, dtype, Py_ssize_t size) except NULL:
        """Return the items of an array, or of a copy if its type or layout differs."""
        array = ascontiguousarray(array, dtype)
        self._held.append(array)
        return _address(array, dtype, size, 0)

    cdef double* vector(self, array, Py_ssize_t size) except NULL:
        return <double*> self.written(array, float64, size)

    cdef double** matrix(self, array, Py_ssize_t rows, Py_ssize_t columns) except NULL:
        """Return a pointer to each row, so that the kernel can write `matrix[row][column]`."""
        if len(array) != rows:
            raise ValueError(f"A kernel needs {rows} rows, but got {len(array)}.")
        return self._rows_of(self.vector(array, rows * columns), rows, columns)

    cdef const int32_t* targets(self, array, Py_ssize_t size) except NULL:
        return <const int32_t*> self.read(array, int32, size)

    cdef const uint8_t* mask(self, array, Py_ssize_t size) except NULL:
        return <const uint8_t*> self.read(array, bool_, size)

    cdef void* allocate(self, Py_ssize_t count, Py_ssize_t item_size) except NULL:
        block = PyByteArray_FromStringAndSize(NULL, count * item_size)
        self._held.append(block)
        return memset(PyByteArray_AS_STRING(block), 0, count * item_size)

    cdef double* zeros(self, Py_ssize_t size) except NULL:
        return <double*> self.allocate(size, sizeof(double))

    cdef double** zero_matrix(self, Py_ssize_t rows, Py_ssize_t columns) except NULL:
        return self._rows_of(self.zeros(rows * columns), rows, columns)

    cdef double** _rows_of(self, double* data, Py_ssize_t rows, Py_ssize_t columns) except NULL:
        matrix = <double**> self.allocate(rows, sizeof(double*))
        for row in range(rows):
            matrix[row] = data + row * columns
        return matrix


cdef void* _address(array, dtype, Py_ssize_t size, int flags) except NULL:
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, flags | PyBUF_C_CONTIGUOUS)
    address, found = view.buf, view.len // view.itemsize
    PyBuffer_Release(&view)
    if found != size or array.dtype.type is not dtype and array.dtype != dtype:
        raise ValueError(
            f"A kernel needs {size} of {dtype.__name__}, but got {found} of {array.dtype}."
        )
    return address


cdef class Batch(Arrays):
    """`Rows` whose starts lie in order within the entries, and indices below any `n_features`."""

    def __cinit__(self, rows, n_features=None):
        self.size, self._n_entries = max(len(rows.starts) - 1, 0), len(rows.indices)
        self.is_wide = rows.values.itemsize == sizeof(double)
        self.starts = <const int64_t*> self.read(rows.starts, int64, self.size + 1)
        self.indices = <const uint32_t*> self.read(rows.indices, uint32, self._n_entries)
        self.values = self.read(rows.values, float64 if self.is_wide else float32, self._n_entries)

        first, last = self.starts[0], self.starts[self.size]
        cdef bint is_sound = 0 <= first and last <= self._n_entries
        for at in range(self.size):
            is_sound &= self.starts[at] <= self.starts[at + 1]
            self.longest = max(self.longest, self.starts[at + 1] - self.starts[at])
        if not is_sound:
            raise ValueError("The starts of the rows are out of order or beyond their entries.")
        cdef uint32_t highest = 0
        if n_features is not None and first < last:
            _find_highest(self.indices + first, last - first, &highest)
            if highest >= n_features:
                raise ValueError(f"A row has the index {highest}, of {n_features} features.")
        self._widened = self.zeros(0 if self.is_wide else self.longest)

    cdef Row row(self, Py_ssize_t at) noexcept nogil:
        """Return a row with float64 values, which are valid until the next call."""
        start, size = self.starts[at], self.starts[at + 1] - self.starts[at]
        cdef Row row = Row(self.indices + start, self._widened, size, self._n_entries - start)
        if self.is_wide:
            row.values = <const double*> self.values + start
        else:
            _widen(<const float*> self.values + start, size, self._widened)
        return row


cdef vectorized_void _find_highest(
    const uint32_t* indices, Py_ssize_t size, uint32_t* result
) noexcept nogil:
    cdef uint32_t highest = 0
    for entry in range(size):
        highest = max(highest, indices[entry])
    result[0] = highest


cdef vectorized_void _widen(const float* values, Py_ssize_t size, double* wide) noexcept nogil:
    for entry in range(size):
        wide[entry] = values[entry]


def take_rows(rows, positions):
    """Return the starts, indices and values of a copy of the rows at these positions."""
    batch, count = Batch(rows), len(positions)
    chosen = <const int64_t*> batch.read(positions, int64, count)
    new_starts = zeros(count + 1, int64)
    starts = <int64_t*> batch.written(new_starts, int64, count + 1)
    for at in range(count):
        if not 0 <= chosen[at] < batch.size:
            raise IndexError(f"There is no row {chosen[at]} among {batch.size}.")
        starts[at + 1] = starts[at] + batch.starts[chosen[at] + 1] - batch.starts[chosen[at]]

    dtype = float64 if batch.is_wide else float32
    cdef Py_ssize_t width = sizeof(double) if batch.is_wide else sizeof(float)
    new_indices, new_values = empty(starts[count], uint32), empty(starts[count], dtype)
    indices = <uint32_t*> batch.written(new_indices, uint32, starts[count])
    values = <char*> batch.written(new_values, dtype, starts[count])
    with nogil:
        for at in range(count):
            start, size = batch.starts[chosen[at]], starts[at + 1] - starts[at]
            memcpy(indices + starts[at], batch.indices + start, size * sizeof(uint32_t))
            memcpy(values + starts[at] * width, <char*> batch.values + start * width, size * width)
    return new_starts, new_indices, new_values
