"""The kernel of `DriftRecovery`: the alarm, and the trial of a challenger."""

from libc.math cimport log, sqrt

from driftline.arrays cimport Arrays

# The alarm is a CUSUM of the log-likelihood ratio between the usual error rate and a raised one.
cdef double ALARM_EVIDENCE = 9.0, RAISED_FACTOR = 2.0, RAISED_MARGIN = 0.05
cdef double USUAL_MEMORY = 2000, WARM_UP = 30, RECENT_MEMORY = 1000

# The trial is a sign test on the events that exactly one of the two models got right.
cdef double PROMOTION_Z = 3.5, TRIAL_MEMORY = 500, TRIAL_LENGTH = 4000
# A fresh model is perfect on a run of one label, so it must have met labels that alternate.
cdef double MIN_LABEL_CHANGES = 8
# A burst of wrong labels looks like a swap at first. So a blend stays for a trial of this many
# samples, or while it is young and has little to lose, of this share of its age.
cdef double SHORTEST_TRIAL = 80, SHORTEST_TRIAL_SHARE = 0.04

cdef enum Code:
    QUIET, ALARM, PROMOTION, DISMISSAL

KINDS = None, "alarm", "promotion", "dismissal"


cdef struct Mean:
    double value, count


cdef struct Watch:  # `drift.py` names the same places in the array.
    Mean usual
    double evidence, rise_errors, rise_count
    Mean recent
    double wins, losses, trial_count, label_changes, last_label, age, challenger_age


def follow(state, logits, rival, labels, samples, bint on_trial, bint is_blend, Py_ssize_t at):
    """Take rows in from `at`. Return the first signal's kind, and the row after its cause."""
    cdef Py_ssize_t count = len(labels), n_classes = logits.shape[1]
    cdef Code code = QUIET
    cdef bint wrong
    arrays = Arrays()
    watch = <Watch*> arrays.vector(state, sizeof(Watch) // sizeof(double))
    ours, theirs = arrays.matrix(logits, count, n_classes), arrays.matrix(rival, count, n_classes)
    targets, is_sample = arrays.targets(labels, count), arrays.mask(samples, count)
    with nogil:
        while code == QUIET and 0 <= at < count:
            target = targets[at]
            if target >= 0:
                watch.age += 1
                watch.challenger_age += on_trial
            if target >= 0 and is_sample[at] and n_classes > 1:
                wrong = _best(ours[at], n_classes) != target
                _average(&watch.recent, wrong, RECENT_MEMORY)
                has_risen = _error_has_risen(watch, wrong)
                if on_trial:
                    _count_trial(watch, wrong, _best(theirs[at], n_classes) != target, target)
                    code = _verdict(watch, is_blend)
                # A challenger that is ahead keeps its place; one that is behind predates the drift.
                if code == QUIET and has_risen and not (on_trial and watch.wins > watch.losses):
                    code = ALARM
            at += 1
    return KINDS[<int> code], at


def count_errors(state, errors):
    arrays = Arrays()
    watch = <Watch*> arrays.vector(state, sizeof(Watch) // sizeof(double))
    is_wrong = arrays.mask(errors, len(errors))
    for at in range(len(errors)):
        _average(&watch.recent, is_wrong[at], RECENT_MEMORY)
        _error_has_risen(watch, is_wrong[at])


cdef Py_ssize_t _best(const double* logits, Py_ssize_t n_classes) noexcept nogil:
    cdef Py_ssize_t best = 0
    for k in range(1, n_classes):
        if logits[k] > logits[best]:
            best = k
    return best


cdef void _average(Mean* mean, bint value, double memory) noexcept nogil:
    """The mean is plain until its count is `memory`."""
    mean.count = min(mean.count + 1, memory)
    mean.value += (value - mean.value) / mean.count


cdef bint _error_has_risen(Watch* watch, bint wrong) noexcept nogil:
    count = watch.usual.count
    usual = (watch.usual.value * count + 1) / (count + 2)
    _average(&watch.usual, wrong, USUAL_MEMORY)
    if count < WARM_UP or (watch.evidence == 0 and not wrong):
        return False
    raised = min(RAISED_FACTOR * usual + RAISED_MARGIN, (1 + usual) / 2)
    watch.evidence += log(raised / usual if wrong else (1 - raised) / (1 - usual))
    watch.rise_errors += wrong
    watch.rise_count += 1
    if watch.evidence <= 0:
        watch.evidence = watch.rise_errors = watch.rise_count = 0
    return watch.evidence > ALARM_EVIDENCE


cdef void _count_trial(Watch* watch, bint wrong, bint rival_wrong, int target) noexcept nogil:
    watch.label_changes += (watch.trial_count > 0) & (watch.last_label != target)
    watch.last_label = target
    watch.trial_count += 1
    # Old results fade, so the challenger's first, untrained guesses do not count for ever.
    fading = 1 - 1 / TRIAL_MEMORY
    watch.wins = watch.wins * fading + (wrong > rival_wrong)
    watch.losses = watch.losses * fading + (rival_wrong > wrong)


cdef Code _verdict(Watch* watch, bint is_blend) noexcept nogil:
    if (
        watch.wins - watch.losses > PROMOTION_Z * sqrt(watch.wins + watch.losses)
        and watch.label_changes >= MIN_LABEL_CHANGES
        and watch.trial_count >= is_blend * min(SHORTEST_TRIAL, SHORTEST_TRIAL_SHARE * watch.age)
    ):
        return PROMOTION
    return DISMISSAL if watch.trial_count >= TRIAL_LENGTH else QUIET
