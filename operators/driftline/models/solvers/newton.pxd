# Online logistic regression, for the blend's mixer and for the weights of signals.

from driftline.models.solvers.linear cimport add_multiple, dot, square, total


cdef struct Run:
    double label, length


cdef struct Mixer:
    Py_ssize_t n_classes, size
    double* weights
    double** covariance
    double* label_counts
    Run* run
    double* odds  # Scratch, as are the next two.
    double* slope
    double* gain


cdef inline double trust_label(Mixer mixer, Py_ssize_t target) noexcept nogil:
    """Count a label, and return its weight: less than 1 in a run that is too long for chance."""
    # A run is believed until this many other labels were to be expected in it.
    cdef double credible = 3.0, memory = 0.9999
    run, counts = mixer.run, mixer.label_counts
    run.length = run.length + 1.0 if run.label == target else 1.0
    run.label = target
    labels = total(counts, mixer.n_classes)
    missed = run.length * (labels - counts[target]) / (labels + 1e-100)
    trust = square(credible / missed) if missed > credible else 1.0
    for k in range(mixer.n_classes):
        counts[k] += trust * ((k == target) - (1.0 - memory) * counts[k])
    return trust


cdef inline void newton_step(
    Mixer mixer, double trust, double error, double curvature, double drift
) noexcept nogil:
    """Take a Newton step, as an extended Kalman filter does. The caller restores `drift`."""
    size, gain, covariance = mixer.size, mixer.gain, mixer.covariance
    for i in range(size):
        gain[i] = dot(mixer.slope, covariance[i], size)
    spread = 1.0 + trust * curvature * max(dot(mixer.slope, gain, size), 0.0)
    add_multiple(mixer.weights, trust * error / spread, gain, size)
    shrink = trust * curvature / spread
    for i in range(size):
        for j in range(size):
            covariance[i][j] = (1.0 - drift) * (covariance[i][j] - gain[i] * gain[j] * shrink)
