from driftline.arrays cimport Arrays
from driftline.models.solvers.newton cimport Mixer
from driftline.models.solvers.summaries cimport Inputs

cdef Mixer checked_mixer(Arrays arrays, state) except *
cdef void learn_summary(
    Mixer mixer, Inputs* summary, const double* logits, Py_ssize_t target
) noexcept nogil
cdef void mix(
    const double* weights, Inputs* summary, double* logits, Py_ssize_t n_classes
) noexcept nogil
