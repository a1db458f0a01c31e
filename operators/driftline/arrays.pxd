# How a kernel gets at arrays: checked once, with the GIL, and from then on as plain pointers.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t


cdef class Arrays:
    # Each method raises `ValueError` unless the array has this type and shape. The pointer that it
    # returns is valid for as long as this object lives, which is one call of a kernel.
    cdef list _held
    cdef bint is_scoring  # Set by a kernel that writes only its results: a model may be read-only.

    cdef void* written(self, array, dtype, Py_ssize_t size) except NULL
    cdef const void* read(self, array, dtype, Py_ssize_t size) except NULL
    cdef double* vector(self, array, Py_ssize_t size) except NULL
    cdef double** matrix(self, array, Py_ssize_t rows, Py_ssize_t columns) except NULL
    cdef const int32_t* targets(self, array, Py_ssize_t size) except NULL
    cdef const uint8_t* mask(self, array, Py_ssize_t size) except NULL

    # Scratch memory, filled with zeros.
    cdef void* allocate(self, Py_ssize_t count, Py_ssize_t item_size) except NULL
    cdef double* zeros(self, Py_ssize_t size) except NULL
    cdef double** zero_matrix(self, Py_ssize_t rows, Py_ssize_t columns) except NULL

    cdef double** _rows_of(self, double* data, Py_ssize_t rows, Py_ssize_t columns) except NULL


cdef struct Row:
    const uint32_t* features
    const double* values
    Py_ssize_t size
    Py_ssize_t readable  # `features` goes on into the next rows, up to this length.


cdef class Batch(Arrays):
    # A checked `Rows`. `values` holds float64 if `is_wide`, and otherwise float32.
    cdef Py_ssize_t size, longest, _n_entries
    cdef const int64_t* starts
    cdef const uint32_t* indices
    cdef const void* values
    cdef bint is_wide
    cdef double* _widened

    cdef Row row(self, Py_ssize_t at) noexcept nogil


cdef extern from *:
    """
    #if defined(__GNUC__)
    #define prefetch(address) __builtin_prefetch(address)
    #else
    #define prefetch(address)
    #endif

    #if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
    #define VECTORIZED __attribute__((target_clones("avx2", "default")))
    #else
    #define VECTORIZED
    #endif
    """
    void prefetch(const void* address) nogil

    # As a return type, this has the function compiled with and without AVX2, and the processor
    # choose. No sum is reordered, so both give the same bits.
    ctypedef void vectorized_void "VECTORIZED void"
