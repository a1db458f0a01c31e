"""The blend's table of features, and the few numbers that sum an event up for the mixer.

A feature's row holds LSLDA's diagonal evidence and weights, and how often each class had it, which
is what IIS keeps. LSLDA discriminates well but is slow to trust a rare feature. The counts give a
vote after one sighting.
"""

import math
from typing import Self

import numpy as np

from driftline.jit import kernel, prefetch
from driftline.models.solvers.diagonal import (
    CONSTANT,
    LARGEST_SURPRISE,
    LEAST_EVIDENCE,
    LOOKAHEAD,
    MOST_EVIDENCE,
    DiagonalSolver,
)
from driftline.models.solvers.solver import Solver, longest_row, one_entry_each
from driftline.models.spec import ModelSpec
from driftline.models.state import State, has_evidence, read, read_table, require, write_table
from driftline.rows import Floats, Integers, Mask, Rows

# A summary has these inputs for each class. Those before `UNSEEN` speak for or against the class.
# The others describe the event, and are the same for all classes.
FIT, RARE_FIT, VOTE, RARE_VOTE, LOUD_VOTE, PRIOR, UNSEEN, LENGTH, ONE, N_INPUTS = range(10)

# What is added up over an event's entries, besides the five inputs up to `LOUD_VOTE`.
_SQUARED_VOTES, _UNSEEN, _SQUARES, _N_SUMS = range(5, 9)

# Scratch has two numbers for each entry: its gain, and its count in the classes after the second.
_GAINS, _LATER_COUNTS = 0, 1

# Events of each kind that a vote assumes before it has seen any.
_VOTE_PRIOR = 0.15
# A feature that was seen this often counts half in the rare inputs.
_RARE_COUNT = 4.0
# When the unit passes this, the table is scaled back and features with too low a count are dropped.
_LARGEST_UNIT = 4.0
_LEAST_COUNT = 0.05


class SummarySolver(Solver):
    """A solver whose score for a class is a vector of `N_INPUTS`, which the `Mixer` weighs.

    Class k has a float32 weight in column 2k and a count in column 2k + 1. The weights sum to 0
    over the classes, so class 0 needs none, and column 0 holds the evidence. Evidence and counts
    are in a growing `unit`, as in `DiagonalSolver`. `constant` is the intercept's row.
    """

    def __init__(self, spec: ModelSpec, n_features: int) -> None:
        super().__init__(spec)
        self._table = np.zeros((n_features, 4), np.float32)
        self._constant = np.zeros(4)
        self._unit = 1.0
        self._n_classes = 0

    @classmethod
    def from_diagonal(cls, spec: ModelSpec, n_features: int, diagonal: DiagonalSolver) -> Self:
        """Take over LSLDA's weights. Each feature counts once, for the class that it favours."""
        solver = cls(spec, n_features)
        features, rows = diagonal.rows()
        evidence, weights = rows[:, 0], rows[:, 1:]
        # Column by column, as numpy's own sums depend on the CPU.
        weights = weights - (sum(weights.T) / weights.shape[1])[:, None]
        rows = np.zeros((len(rows), 2 * weights.shape[1]))
        rows[:, ::2], rows[:, 0] = weights, evidence
        rows[np.arange(len(features)), 2 * weights[:-1].argmax(axis=1) + 1] = 1.0
        solver._table = np.zeros((n_features, rows.shape[1]), np.float32)
        solver._table[features], solver._constant = rows[:-1], rows[-1].copy()
        solver._n_classes = diagonal.n_classes
        return solver

    def add_class(self) -> None:
        self._n_classes = count = self._n_classes + 1
        if count > 2:
            features = np.flatnonzero(self._table[:, 0])
            table = np.zeros((len(self._table), 2 * count), np.float32)
            table[features, :-2] = self._table[features]
            # Fits are relative to 1 / count, and the new class has been 0 in every event so far.
            self._constant[2::2] += (1 / (count - 1) - 1 / count) / CONSTANT
            self._table = table
            self._constant = np.append(self._constant, [-1 / count / CONSTANT, 0.0])

    def add_features(self, count: int) -> None:
        self._table = np.pad(self._table, ((0, count), (0, 0)))

    def scores(self, rows: Rows) -> Floats:
        return self._summaries_and_sums(rows)[0]

    def learn(self, rows: Rows, targets: Integers) -> Floats:
        summaries = np.empty((len(rows), len(self._constant) // 2, N_INPUTS))
        self._unit = _learn(
            self._table, self._constant, self._unit, self._beta, self._ridge,
            rows.starts, rows.indices, rows.values, targets, summaries,
        )  # fmt: skip
        return self._of_known_classes(summaries)

    def shares(self, row: Rows) -> Floats:
        """Return each entry's part of the inputs. No entry has a part in the prior or length."""
        total = self._summaries_and_sums(row)[1][0]
        entries = self._summaries_and_sums(one_entry_each(row))[1][1:]
        return self._of_known_classes(_shares(entries, total))

    def knows(self, indices: Integers) -> Mask:
        return has_evidence(self._table, indices)

    def state(self) -> State:
        return write_table("blend", self._table) | {
            "blend.constant": self._constant.copy(),
            "blend.unit": np.array([self._unit]),
        }

    def load(self, state: State, n_classes: int) -> None:
        width = 2 * max(2, n_classes)
        self._n_classes = n_classes
        self._constant = read(state, "blend.constant", np.float64, (width,), -1e40, 1e40)
        counts = np.append(self._constant[1::2], self._constant[0])
        require(counts.min() >= 0, "blend.constant", "has a negative count")
        self._unit = read(state, "blend.unit", np.float64, (1,), 1, _LARGEST_UNIT).item()
        self._table = read_table(state, "blend", np.float32, (len(self._table), width))
        require((state["blend.table"][:, 1::2] >= 0).all(), "blend.table", "has a negative count")

    def _summaries_and_sums(self, rows: Rows) -> tuple[Floats, Floats]:
        summaries, sums = _score(
            self._table, self._constant, self._unit, rows.starts, rows.indices, rows.values
        )
        return self._of_known_classes(summaries), sums

    def _of_known_classes(self, summaries: Floats) -> Floats:
        return np.ascontiguousarray(summaries[:, : self._n_classes])


@kernel
def _score(
    table: Floats, constant: Floats, unit: float,
    starts: Integers, indices: Integers, values: Floats,
) -> tuple[Floats, Floats]:  # fmt: skip
    summaries = np.empty((len(starts) - 1, len(constant) // 2, N_INPUTS))
    sums = np.empty((len(starts) - 1, len(constant) // 2, _N_SUMS))
    scratch = np.zeros((2, longest_row(starts)))
    for row in range(len(summaries)):
        start, stop = starts[row], starts[row + 1]
        features, amounts, ahead = (
            indices[start:stop],
            values[start:stop],
            indices[start + LOOKAHEAD :],
        )
        _add_up(table, constant, unit, 1.0, features, amounts, ahead, scratch, sums[row])
        _summarise(constant, unit, stop - start, sums[row], summaries[row])
    return summaries, sums


@kernel
def _learn(
    table: Floats, constant: Floats, unit: float, beta: float, ridge: float,
    starts: Integers, indices: Integers, values: Floats, targets: Integers, summaries: Floats,
) -> float:  # fmt: skip
    n_classes = len(constant) // 2
    sums, steps = np.empty((n_classes, _N_SUMS)), np.empty(n_classes)
    scratch = np.zeros((2, longest_row(starts)))
    for row in range(len(targets)):
        start, stop, target = starts[row], starts[row + 1], targets[row]
        features, amounts, ahead = (
            indices[start:stop],
            values[start:stop],
            indices[start + LOOKAHEAD :],
        )
        spread = _add_up(table, constant, unit, ridge, features, amounts, ahead, scratch, sums)
        _summarise(constant, unit, stop - start, sums, summaries[row])
        if not 0 <= target < n_classes:
            continue

        gain = CONSTANT / (ridge * unit + constant[0])
        spread = 1.0 + unit * (spread + gain * CONSTANT)
        limit = LARGEST_SURPRISE * math.sqrt(spread)
        for k in range(1, n_classes):
            error = (k == target) - 1.0 / n_classes - summaries[row, k, FIT]
            steps[k] = min(max(error, -limit), limit) * unit / spread
            constant[2 * k] += gain * steps[k]
        unit /= beta
        constant[0] += unit * CONSTANT**2
        constant[2 * target + 1] += unit
        _scatter(table, features, amounts, unit, scratch[_GAINS], steps, target)
        if unit > _LARGEST_UNIT:
            _scale_back(table, constant, unit)
            unit = 1.0
    return unit


@kernel
def _add_up(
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
        for slot in range(_N_SUMS):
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
    """A vote is the log-odds of class k among a feature's events, were the classes balanced."""
    fit = rare_fit = votes = rare_votes = cubed_votes = squared_votes = 0.0
    unseen = squares = spread = 0.0
    half, prior, column = _RARE_COUNT * unit, _VOTE_PRIOR * unit, np.uint64(2 * k)
    for entry in range(len(features)):
        if entry < len(ahead):
            prefetch(table, ahead[entry])
        feature, value = features[entry], np.float64(values[entry])
        count = np.float64(table[feature, 1]) + table[feature, 3] + scratch[_LATER_COUNTS, entry]
        own = np.float64(table[feature, column + np.uint64(1)])
        own, others = own * rarity, count - own
        assumed = prior * (own + others) + 1e-100
        vote = _log_ratio(assumed + count * own, assumed + count * others)
        rare, square = half / (half + count), value * value
        part, weighted = value * table[feature, column], square * vote
        gain = scratch[_GAINS, entry] = value / (ridge * unit + table[feature, 0])
        fit += part
        rare_fit += part * rare
        votes += weighted
        rare_votes += weighted * rare
        squared_votes += weighted * vote
        cubed_votes += weighted * vote * vote
        unseen += square * (count == 0)
        squares += square
        spread += gain * value
    sums[k, FIT], sums[k, RARE_FIT] = fit, rare_fit
    sums[k, VOTE], sums[k, RARE_VOTE], sums[k, LOUD_VOTE] = votes, rare_votes, cubed_votes
    sums[k, _SQUARED_VOTES], sums[k, _UNSEEN], sums[k, _SQUARES] = squared_votes, unseen, squares
    return spread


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
def _summarise(constant: Floats, unit: float, length: int, sums: Floats, summary: Floats) -> None:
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
def _shares(entries: Floats, total: Floats) -> Floats:
    shares = np.zeros((len(entries), len(total), N_INPUTS))
    for entry in range(len(entries)):
        for k in range(len(total)):
            _normalise(entries[entry, k], total[k], shares[entry, k])
    return shares


@kernel
def _scatter(
    table: Floats, features: Integers, values: Floats, unit: float,
    gains: Floats, steps: Floats, target: int,
) -> None:  # fmt: skip
    step, column = steps[1], 2 * target + 1
    for entry in range(len(features)):
        feature, value = features[entry], np.float64(values[entry])
        evidence = table[feature, 0] + unit * value * value
        table[feature, 0] = min(max(evidence, LEAST_EVIDENCE), MOST_EVIDENCE)
        table[feature, 2] += gains[entry] * step
        table[feature, column] += unit
    for k in range(2, len(steps)):
        for entry in range(len(features)):
            table[features[entry], 2 * k] += gains[entry] * steps[k]


@kernel
def _scale_back(table: Floats, constant: Floats, unit: float) -> None:
    """Return to a unit of 1, and free the rows of features that are all but forgotten."""
    for feature in range(len(table)):
        if table[feature, 0] == 0:
            continue
        table[feature, 0] = max(table[feature, 0] / unit, LEAST_EVIDENCE)
        count = 0.0
        for column in range(1, len(constant), 2):
            table[feature, column] /= unit
            count += table[feature, column]
        if count < _LEAST_COUNT:
            for column in range(len(constant)):
                table[feature, column] = 0.0
    constant[0] /= unit
    for column in range(1, len(constant), 2):
        constant[column] /= unit
