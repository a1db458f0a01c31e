"""The kernel of the budget: a correction to its threshold after each benign sample."""

from libc.stdint cimport uint8_t

from driftline.arrays cimport Arrays

from numpy import bool_, empty, float64

# In log-odds: what one false positive adds to the correction, and the correction's range.
cdef double STEP = 0.2, LOWEST = -1.0, HIGHEST = 4.0
# The quantile catches up, so the correction fades over the time of this many false positives.
cdef double MEMORY = 4.0


def correct(
    suspicions, sample_weights, double rate, double fading, double quantile,
    double correction, double flagged, double seen,
):
    """Return which rows are flagged, the correction, and the weight of recent flags and samples."""
    cdef Py_ssize_t count = len(suspicions)
    arrays, flags = Arrays(), empty(count, bool_)
    scores = <const double*> arrays.read(suspicions, float64, count)
    weights = <const double*> arrays.read(sample_weights, float64, count)
    is_flagged = <uint8_t*> arrays.written(flags, bool_, count)
    with nogil:
        for at in range(count):
            is_flagged[at] = scores[at] > quantile + correction
            if weights[at] > 0:
                change = STEP * (is_flagged[at] - rate) - correction * rate / MEMORY
                correction = min(max(correction + weights[at] * change, LOWEST), HIGHEST)
                flagged = flagged * fading + weights[at] * is_flagged[at]
                seen = seen * fading + weights[at]
    return flags, correction, flagged, seen
