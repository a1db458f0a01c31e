"""The kernels of `Mixer`. Labels come in bursts and are sometimes wrong: a step allows for both."""

from libc.math cimport INFINITY, exp

from driftline.arrays cimport Arrays
from driftline.models.solvers.linear cimport add_multiple, fill, total
from driftline.models.solvers.newton cimport Mixer, Run, newton_step, trust_label
from driftline.models.solvers.summaries cimport N_INPUTS, UNSEEN, Inputs

from numpy import empty

# The inputs before `UNSEEN` have one weight for all classes, and the others one for each.
cdef enum:
    SHARED = UNSEEN
    OWN = N_INPUTS - UNSEEN

cdef double SHARED_VARIANCE = 1.0, OWN_VARIANCE = 2.0
FIRST_VARIANCES = SHARED_VARIANCE, OWN_VARIANCE
# The share of the first variance that comes back at each step, so that the weights can drift.
cdef double DRIFT = 5e-5
cdef double LEAST_CURVATURE = 0.01
# The share of labels that is taken to be wrong.
cdef double WRONG_LABELS = 0.01


def logits(weights, summaries):
    cdef Py_ssize_t count = len(summaries), n_classes = summaries.shape[1]
    arrays, result = Arrays(), empty((count, n_classes))
    arrays.is_scoring = True
    factors = arrays.vector(weights, SHARED + OWN * n_classes)
    inputs = arrays.matrix(summaries, count, n_classes * N_INPUTS)
    outputs = arrays.matrix(result, count, n_classes)
    with nogil:
        for at in range(count):
            mix(factors, <Inputs*> inputs[at], outputs[at], n_classes)
    return result


def learn(state, summaries, labels, calibrates):
    cdef Py_ssize_t count = len(summaries)
    arrays = Arrays()
    mixer = checked_mixer(arrays, state)
    n_classes = mixer.n_classes
    result = empty((count, n_classes))
    inputs = arrays.matrix(summaries, count, n_classes * N_INPUTS)
    outputs = arrays.matrix(result, count, n_classes)
    targets, teaches = arrays.targets(labels, count), arrays.mask(calibrates, count)
    with nogil:
        for at in range(count):
            summary, target = <Inputs*> inputs[at], targets[at]
            mix(mixer.weights, summary, outputs[at], n_classes)
            if teaches[at] and 0 <= target < n_classes and n_classes > 1:
                learn_summary(mixer, summary, outputs[at], target)
    return result


cdef Mixer checked_mixer(Arrays arrays, state) except *:
    weights, covariance, label_counts, run = state
    cdef Py_ssize_t n_classes = len(label_counts), size = SHARED + OWN * n_classes
    return Mixer(
        n_classes, size, arrays.vector(weights, size), arrays.matrix(covariance, size, size),
        arrays.vector(label_counts, n_classes), <Run*> arrays.vector(run, 2),
        arrays.zeros(n_classes), arrays.zeros(size), arrays.zeros(size),
    )


cdef void learn_summary(
    Mixer mixer, Inputs* summary, const double* logits, Py_ssize_t target
) noexcept nogil:
    trust = trust_label(mixer, target)
    chance = _chance(mixer, summary, logits, target)
    # How likely the label is to be right. An absurd one hardly moves a confident model.
    right = (1.0 - WRONG_LABELS) * chance
    right /= right + WRONG_LABELS / (mixer.n_classes - 1) * (1.0 - chance)
    curvature, drift = max(chance * (1.0 - chance), LEAST_CURVATURE), trust * DRIFT
    newton_step(mixer, trust, right - chance, curvature, drift)
    for i in range(mixer.size):
        variance = SHARED_VARIANCE if i < SHARED else OWN_VARIANCE
        mixer.covariance[i][i] += drift * variance


cdef void mix(
    const double* weights, Inputs* summary, double* logits, Py_ssize_t n_classes
) noexcept nogil:
    for k in range(n_classes):
        logit = 0.0
        for i in range(<int> SHARED):
            logit += weights[i] * summary[k][i]
        for i in range(<int> SHARED, <int> N_INPUTS):
            logit += weights[i + OWN * k] * summary[k][i]
        logits[k] = logit


cdef double _chance(
    Mixer mixer, Inputs* summary, const double* logits, Py_ssize_t target
) noexcept nogil:
    """Return the target's probability, and fill in the slope of its log-odds in each weight."""
    cdef double top = -INFINITY
    odds, slope = mixer.odds, mixer.slope
    for k in range(mixer.n_classes):
        if k != target:
            top = max(top, logits[k])
    for k in range(mixer.n_classes):
        odds[k] = 0.0 if k == target else 1.0 if logits[k] == top else exp(logits[k] - top)
    all_odds = total(odds, mixer.n_classes)
    fill(slope, 0.0, SHARED)
    for k in range(mixer.n_classes):
        share = 1.0 if k == target else -odds[k] / all_odds
        add_multiple(slope, share, summary[k], SHARED)
        for i in range(<int> SHARED, <int> N_INPUTS):
            slope[i + OWN * k] = share * summary[k][i]
    return 1.0 / (1.0 + all_odds * exp(min(top - logits[target], 100.0)))
