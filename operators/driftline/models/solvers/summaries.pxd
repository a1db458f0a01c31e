from libc.stdint cimport int64_t

from driftline.arrays cimport Batch, Row
from driftline.models.solvers.table cimport Table

# A summary has these inputs for each class. Those before `UNSEEN` speak for or against the class.
# The others describe the event, and are the same for all classes.
cpdef enum:
    FIT, RARE_FIT, VOTE, RARE_VOTE, LOUD_VOTE, PRIOR
    UNSEEN, LENGTH, ONE
    N_INPUTS

ctypedef double[N_INPUTS] Inputs


cdef struct Sums:  # What is added up over an event's entries, for one class.
    double fit, rare_fit, votes, rare_votes, squared_votes, cubed_votes, unseen, squares


cdef struct Entries:  # Scratch, with a number for each entry of a row.
    double* gains
    double* later_counts  # In the classes after the second.
    double* counts
    double* own_counts
    double* fits
    int64_t* votes  # As `_bit_ratio` gives them.
    double* rare


cdef struct Blend:  # The arrays of a `BlendSolver`, and scratch.
    Table table
    double* constant
    Py_ssize_t n_classes
    double unit
    Entries entries
    Sums* sums


cdef Blend checked_blend(Batch batch, table, constant, double unit) except *
cdef double summarise(Blend* blend, Row row, double ridge, Inputs* summary) noexcept nogil
cdef double add_up(Blend* blend, Row row, double ridge) noexcept nogil
cdef void summarise_sums(Blend* blend, Py_ssize_t n_entries, Inputs* summary) noexcept nogil
