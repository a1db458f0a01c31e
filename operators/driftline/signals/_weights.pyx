"""The kernels of `SignalWeights`: signals as inputs, and a logistic regression on them."""

from libc.math cimport INFINITY, exp, fabs, log

from driftline.arrays cimport vectorized_void
from driftline.models.solvers.linear cimport clip, dot, fill, total
from driftline.models.solvers.newton cimport Mixer, Run, newton_step, trust_label
from driftline.signals.mention cimport (
    CHOSEN, COUNTED, MAX_ENTITIES, REPEAT, Mention, MentionBatch, commonest,
)

from numpy import zeros

# The inputs are the content's log-odds and a constant, and then these for each entity.
cpdef enum Input:
    MISSING, NEW, MINUTE, HOUR, DAY, TOTAL, AGE, IDLE, DISTINCT
    REPUTATION, RECENT_REPUTATION, HAS_BAD, HAS_GOOD, TREND
    HOUR_BY_AGE, CONTENT_IF_BAD, CONTENT_IF_GOOD, PER_ENTITY

cpdef enum Shared:
    CONTENT, ONE, N_SHARED

cdef double DRIFT = 2e-6
cdef double LEAST_CURVATURE = 0.002
cdef double WRONG_LABELS = 0.003
# Beyond these log-odds the content's score passes unweighted.
cdef double LARGEST_CONTENT = 12.0
# No record of good behaviour excuses content with log-odds above this, which is 98%.
cdef double PLAINLY_BAD = 4.0


def adjust(weights, mentions, logits, Py_ssize_t benign):
    """Move the content's logits by the signals, and return the last inputs that were weighed."""
    cdef Py_ssize_t size = len(weights), n_classes = logits.shape[1]
    batch, inputs = MentionBatch(mentions, _entities(size)), zeros(size)
    mix, rows = batch.vector(weights, size), batch.matrix(logits, batch.size, n_classes)
    scratch = batch.vector(inputs, size)
    _check_class(benign, n_classes)
    for at in range(batch.size):
        _adjust(mix, size, batch, at, rows[at], n_classes, benign, scratch)
    return inputs


def learn(
    weights, covariance, first_variances, label_counts, run, mean_inputs,
    mentions, logits, labels, calibrates, Py_ssize_t benign, bint guesses_benign,
):
    """Move each row's logits, and then learn from it. Stop after a row that changes the guess.

    Return how many rows were done, and the benign class.
    """
    cdef Py_ssize_t size = len(weights), n_classes = len(label_counts)
    batch = MentionBatch(mentions, _entities(size))
    cdef Mixer mixer = Mixer(
        n_classes, size, batch.vector(weights, size), batch.matrix(covariance, size, size),
        batch.vector(label_counts, n_classes), <Run*> batch.vector(run, 2),
        NULL, batch.zeros(size), batch.zeros(size),
    )
    rows, inputs = batch.matrix(logits, batch.size, n_classes), mixer.slope
    targets, teaches = batch.targets(labels, batch.size), batch.mask(calibrates, batch.size)
    means, variances = batch.vector(mean_inputs, size), batch.vector(first_variances, size)
    _check_class(benign, n_classes)
    for at in range(batch.size):
        target = targets[at]
        log_odds = _adjust(mixer.weights, size, batch, at, rows[at], n_classes, benign, inputs)
        # Far beyond that, the content's model has not met some class yet.
        if not (teaches[at] and 0 <= target < n_classes and fabs(log_odds) < 1e3):
            continue
        if batch.items[batch.starts[at]].state & REPEAT:
            continue
        _teach(mixer, variances, means, log_odds, target, target == benign)
        if guesses_benign and commonest(mixer.label_counts, benign, target) != benign:
            return at + 1, target
    return batch.size, benign


cdef vectorized_void _teach(
    Mixer mixer, const double* first_variances, double* means,
    double log_odds, Py_ssize_t target, bint is_benign,
) noexcept nogil:
    """Learn the label of the row whose inputs are the mixer's `slope`."""
    sign, trust = -1.0 if is_benign else 1.0, trust_label(mixer, target)
    chance = 1.0 / (1.0 + exp(min(-sign * log_odds, 100.0)))
    right = (1.0 - WRONG_LABELS) * chance
    right /= right + WRONG_LABELS * (1.0 - chance)
    curvature = max(chance * (1.0 - chance), LEAST_CURVATURE)
    newton_step(mixer, trust, sign * (right - chance), curvature, trust * DRIFT)
    share = trust / max(total(mixer.label_counts, mixer.n_classes), 1.0)
    for i in range(mixer.size):
        mixer.covariance[i][i] += trust * DRIFT * first_variances[i]
        means[i] += share * (mixer.slope[i] - means[i])


cdef Py_ssize_t _entities(Py_ssize_t size):
    return min((size - <int> N_SHARED) // <int> PER_ENTITY, <int> MAX_ENTITIES)


cdef void _check_class(Py_ssize_t benign, Py_ssize_t n_classes) except *:
    if not 0 <= benign < max(n_classes, 1):
        raise ValueError(f"There is no class {benign} among {n_classes}.")


cdef double _adjust(
    const double* weights, Py_ssize_t size, MentionBatch batch, Py_ssize_t at,
    double* logits, Py_ssize_t n_classes, Py_ssize_t benign, double* inputs,
) noexcept:
    """Return the log-odds that the row is not benign, or infinity if it has no signals."""
    mentions, count = batch.items + batch.starts[at], batch.starts[at + 1] - batch.starts[at]
    if not (count and mentions.state & COUNTED):
        return INFINITY
    content = _suspicion(logits, n_classes, benign) if n_classes > 1 else 0.0
    fill(inputs, 0.0, size)
    inputs[<int> CONTENT], inputs[<int> ONE] = clip(content, -LARGEST_CONTENT, LARGEST_CONTENT), 1.0
    for first in range(<int> N_SHARED, size, <int> PER_ENTITY):
        inputs[first + <int> MISSING] = 1.0
    cdef Py_ssize_t start = 0, stop
    while start < count:
        stop = start + 1
        while stop < count and mentions[stop].entity == mentions[start].entity:
            stop += 1
        first = <int> N_SHARED + <int> PER_ENTITY * mentions[start].entity
        _choose(mentions + start, stop - start, weights + first, inputs[0], inputs + first)
        start = stop
    if n_classes < 2:
        return INFINITY
    log_odds = dot(weights, inputs, size) + content - inputs[<int> CONTENT]
    logits[benign] -= max(log_odds, min(content, 4 * (content - PLAINLY_BAD))) - content
    return log_odds


cdef double _suspicion(const double* logits, Py_ssize_t n_classes, Py_ssize_t benign) noexcept:
    if n_classes == 2:
        return logits[1 - benign] - logits[benign]
    cdef double top = -INFINITY, odds = 0.0
    for k in range(n_classes):
        top = top if k == benign else max(top, logits[k])
    for k in range(n_classes):
        odds += 0.0 if k == benign else exp(logits[k] - top)
    return top + log(odds) - logits[benign]


cdef void _choose(
    Mention* values, Py_ssize_t count, const double* weights, double content, double* inputs
) noexcept:
    """Fill in the inputs of the value that was served, or else mark the most suspicious one."""
    cdef Py_ssize_t chosen = 0
    cdef double worst = -INFINITY
    while chosen < count and not values[chosen].state & CHOSEN:
        chosen += 1
    if chosen == count:
        chosen = 0
        for at in range(count if count > 1 else 0):
            _as_inputs(values + at, content, inputs)
            weight = dot(weights, inputs, PER_ENTITY)
            if weight > worst:
                chosen, worst = at, weight
        values[chosen].state |= CHOSEN
    _as_inputs(values + chosen, content, inputs)


cdef void _as_inputs(const Mention* mention, double content, double* x) noexcept:
    """Logarithms, and no buckets, so that a rate beyond any that was labelled still counts."""
    cdef double partners = 0, usual = clip(_sane(mention.usual), 1e-6, 1 - 1e-6)
    for entity in range(<int> MAX_ENTITIES):
        partners += mention.distinct[entity]
    x[<int> MISSING], x[<int> NEW] = 0.0, mention.total == 0
    x[<int> MINUTE], x[<int> HOUR] = _scale(mention.minute), _scale(mention.hour)
    x[<int> DAY], x[<int> TOTAL] = _scale(mention.day), _scale(mention.total)
    x[<int> AGE], x[<int> IDLE] = _scale(mention.age) / 8, _scale(mention.idle) / 8
    x[<int> DISTINCT] = _scale(partners)
    x[<int> REPUTATION] = _lift(mention.bad, mention.good, usual)
    x[<int> RECENT_REPUTATION] = _lift(mention.recent_bad, mention.recent_good, usual)
    x[<int> HAS_BAD], x[<int> HAS_GOOD] = mention.bad > 0, mention.good > 0
    x[<int> TREND] = mention.trend if fabs(mention.trend) <= 1 else 0.0
    x[<int> HOUR_BY_AGE] = x[<int> HOUR] * x[<int> AGE]
    x[<int> CONTENT_IF_BAD] = content * x[<int> HAS_BAD]
    x[<int> CONTENT_IF_GOOD] = content * x[<int> HAS_GOOD]


cdef inline double _lift(double bad, double good, double usual) noexcept:
    """Half of what an entity's labels add to the usual log-odds."""
    if bad == 0 and good == 0:
        return 0.0
    return log((_sane(bad) / usual + 1) / (_sane(good) / (1 - usual) + 1)) / 2


cdef inline double _scale(double amount) noexcept:
    return log(1 + _sane(amount)) if amount > 1e-6 else 0.0


cdef inline double _sane(double amount) noexcept:
    """Mentions come from the log too, and no damaged one may put NaN into the weights."""
    return amount if 0 <= amount < 1e15 else 0.0
