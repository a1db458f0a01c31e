"""The few numbers that sum an event up for the mixer, from the rows of `BlendSolver`'s table."""

import numpy as np

from driftline.jit import kernel, prefetch
from driftline.models.solvers.diagonal import CONSTANT
from driftline.rows import Floats, Integers

# A summary has these inputs for each class. Those before `UNSEEN` speak for or against the class.
# The others describe the event, and are the same for all classes.
FIT, RARE_FIT, VOTE, RARE_VOTE, LOUD_VOTE, PRIOR, UNSEEN, LENGTH, ONE, N_INPUTS = range(10)

# What is added up over an event's entries, besides the five inputs up to `LOUD_VOTE`.
_SQUARED_VOTES, _UNSEEN, _SQUARES, N_SUMS = range(5, 9)

# Scratch has these numbers for each entry. A later count is that in the classes after the second.
GAINS, _LATER_COUNTS, _COUNTS, _OWN_COUNTS, _PARTS, _VOTES, _RARE, N_SCRATCH = range(8)

# Events of each kind that a vote assumes before it has seen any.
_VOTE_PRIOR = 0.15
# A feature that was seen this often counts half in the rare inputs.
_RARE_COUNT = 4.0


@kernel
def add_up(
    table: Floats, constant: Floats, unit: float, ridge: float,
    features: Integers, values: Floats, ahead: Integers, scratch: Floats, sums: Floats,
) -> float:  # fmt: skip
    """Fill in each class's sums and each entry's gain, and return the sum of gain times value."""
    n_classes = len(sums)
    events = spread = 0.0
    for k in range(n_classes):
        events += constant[2 * k + 1]
    if n_classes > 2:
        for entry in range(len(features)):
            scratch[_LATER_COUNTS, entry] = 0.0
            for k in range(2, n_classes):
                scratch[_LATER_COUNTS, entry] += table[features[entry], 2 * k + 1]
    for k in range(n_classes == 2, n_classes):
        rarity = (events - constant[2 * k + 1] + unit) / (constant[2 * k + 1] + unit)
        spread = _add_up_class(
            table, k, rarity, unit, ridge, features, values, ahead, scratch, sums
        )
    if n_classes == 2:  # The first class is the mirror image of the second.
        for slot in range(N_SUMS):
            sums[0, slot] = -sums[1, slot] if slot <= LOUD_VOTE else sums[1, slot]
    sums[0, FIT] = sums[0, RARE_FIT] = 0.0
    for k in range(1, n_classes):
        sums[0, FIT] -= sums[k, FIT]
        sums[0, RARE_FIT] -= sums[k, RARE_FIT]
    return spread


@kernel
def _add_up_class(
    table: Floats, k: int, rarity: float, unit: float, ridge: float,
    features: Integers, values: Floats, ahead: Integers, scratch: Floats, sums: Floats,
) -> float:  # fmt: skip
    """Do the same for class k. Sums go in the order of the entries, whatever the processor."""
    fit = rare_fit = votes = rare_votes = cubed_votes = squared_votes = 0.0
    unseen = squares = spread = 0.0
    column = np.uint64(2 * k)
    for entry in range(len(features)):
        if entry < len(ahead):
            prefetch(table, ahead[entry])
        feature, value = features[entry], np.float64(values[entry])
        count = np.float64(table[feature, 1]) + table[feature, 3] + scratch[_LATER_COUNTS, entry]
        scratch[_COUNTS, entry] = count
        scratch[_OWN_COUNTS, entry] = table[feature, column + np.uint64(1)]
        part = scratch[_PARTS, entry] = value * table[feature, column]
        gain = scratch[GAINS, entry] = value / (ridge * unit + table[feature, 0])
        fit += part
        unseen += value * value * (count == 0)
        squares += value * value
        spread += gain * value
    _vote(scratch, len(features), rarity, unit)
    for entry in range(len(features)):
        value, vote, rare = np.float64(values[entry]), scratch[_VOTES, entry], scratch[_RARE, entry]
        weighted = value * value * vote
        rare_fit += scratch[_PARTS, entry] * rare
        votes += weighted
        rare_votes += weighted * rare
        squared_votes += weighted * vote
        cubed_votes += weighted * vote * vote
    sums[k, FIT], sums[k, RARE_FIT] = fit, rare_fit
    sums[k, VOTE], sums[k, RARE_VOTE], sums[k, LOUD_VOTE] = votes, rare_votes, cubed_votes
    sums[k, _SQUARED_VOTES], sums[k, _UNSEEN], sums[k, _SQUARES] = squared_votes, unseen, squares
    return spread


@kernel
def _vote(scratch: Floats, length: int, rarity: float, unit: float) -> None:
    """A vote is the log-odds of a class among a feature's events, were the classes balanced.

    This loop is kept apart from the table and the sums, so that it takes several entries a step.
    """
    half, prior = _RARE_COUNT * unit, _VOTE_PRIOR * unit
    for entry in range(length):
        count, own = scratch[_COUNTS, entry], scratch[_OWN_COUNTS, entry]
        own, others = own * rarity, count - own
        assumed = prior * (own + others) + 1e-100
        scratch[_VOTES, entry] = _log_ratio(assumed + count * own, assumed + count * others)
        scratch[_RARE, entry] = half / (half + count)


@kernel
def _log_ratio(first: float, second: float) -> float:
    """Return ln(first / second) to within 0.06: a float's bits are nearly its logarithm."""
    difference = np.float64(first).view(np.int64) - np.float64(second).view(np.int64)
    return float(difference) * (0.6931471805599453 / 2**52)


@kernel
def _normalise(part: Floats, whole: Floats, inputs: Floats) -> None:
    """Turn one class's sums over `part` of an event into inputs.

    Means are weighted by x². The factors bring all inputs to about one scale.
    """
    squares = whole[_SQUARES] + 1e-100
    inputs[FIT], inputs[RARE_FIT] = part[FIT], 2.0 * part[RARE_FIT]
    inputs[VOTE], inputs[RARE_VOTE] = part[VOTE] / squares, 2.0 * part[RARE_VOTE] / squares
    inputs[LOUD_VOTE] = part[LOUD_VOTE] / (3.0 * (whole[_SQUARED_VOTES] + 0.05 * squares))
    inputs[UNSEEN] = part[_UNSEEN] / squares


@kernel
def summarise(constant: Floats, unit: float, length: int, sums: Floats, summary: Floats) -> None:
    events = 0.0
    for k in range(len(sums)):
        events += constant[2 * k + 1]
        _normalise(sums[k], sums[k], summary[k])
    for k in range(len(sums)):
        own = constant[2 * k + 1]
        summary[k, PRIOR] = _log_ratio(own + unit, events - own + unit) / 3.0
        summary[k, LENGTH] = _log_ratio(1.0 + length, 160.0) / 3.0
        summary[k, ONE] = 1.0
        if k:
            summary[k, FIT] += CONSTANT * constant[2 * k]
            summary[0, FIT] -= CONSTANT * constant[2 * k]


@kernel
def entry_shares(entries: Floats, total: Floats) -> Floats:
    shares = np.zeros((len(entries), len(total), N_INPUTS))
    for entry in range(len(entries)):
        for k in range(len(total)):
            _normalise(entries[entry, k], total[k], shares[entry, k])
    return shares
