"""Turns the blend's summaries into logits, by logistic regression with online Newton steps.

Labels come in bursts and are sometimes wrong, so a step allows for both.
"""

import math
from typing import Self

import numpy as np

from driftline.jit import kernel
from driftline.models.solvers.linear import add_multiple, dot
from driftline.models.solvers.summaries import FIT, N_INPUTS, ONE, UNSEEN
from driftline.models.state import State, read, require
from driftline.rows import Floats, Integers, Mask

# The inputs before `UNSEEN` have one weight for all classes, and the others one for each.
_SHARED, _OWN = UNSEEN, N_INPUTS - UNSEEN
# At first the mixer goes by LSLDA's fit, and a little by the mean vote, which bursts move less.
_FIRST_WEIGHTS = (3.5, 0.0, 0.2, 0.0, 0.0, 0.0)
_SHARED_VARIANCE, _OWN_VARIANCE = 1.0, 2.0
# The share of the first variance that comes back at each step, so that the weights can drift.
_DRIFT = 5e-5
_LEAST_CURVATURE = 0.01
# The share of labels that is taken to be wrong.
_WRONG_LABELS = 0.01
# A run of one label is believed until this many others were to be expected in it.
_CREDIBLE_RUN = 3.0
_SHARE_MEMORY = 0.9999

_LAST_LABEL, _RUN = 0, 1


class Mixer:
    """The weights of the inputs, their covariance, and what is known of the order of labels."""

    def __init__(self, n_classes: int = 0) -> None:
        self._weights = np.array(_FIRST_WEIGHTS)
        self._covariance = _SHARED_VARIANCE * np.eye(_SHARED)
        self._labels = np.zeros(0)
        self._run = np.zeros(2)
        for _ in range(n_classes):
            self.add_class()

    @classmethod
    def from_calibration(cls, logits_per_fit: float, offsets: Floats) -> Self:
        """Return a mixer that starts with the logits of a calibrated LSLDA."""
        mixer = cls(len(offsets))
        mixer._weights[:] = 0.0
        mixer._weights[FIT], mixer._weights[ONE::_OWN] = logits_per_fit, offsets
        return mixer

    @property
    def n_classes(self) -> int:
        return len(self._labels)

    def add_class(self) -> None:
        self._weights = np.pad(self._weights, (0, _OWN))
        self._covariance = np.pad(self._covariance, (0, _OWN))
        self._covariance[-_OWN:, -_OWN:] = _OWN_VARIANCE * np.eye(_OWN)
        self._labels = np.append(self._labels, 1.0)

    def logits(self, summaries: Floats) -> Floats:
        return _logits(self._weights, summaries)

    def shares(self, summaries: Floats) -> Floats:
        """Return what parts of a summary add to the logits."""
        return self.logits(summaries)

    def learn(self, summaries: Floats, targets: Integers, calibrates: Mask) -> Floats:
        """Return each summary's logits, and then learn from it."""
        return _learn(
            self._weights, self._covariance, self._labels, self._run, summaries, targets, calibrates
        )

    def state(self) -> State:
        names = ("weights", "covariance", "labels", "run")
        return {f"mixer.{name}": getattr(self, f"_{name}").copy() for name in names}

    def load(self, state: State) -> None:
        self._labels = read(state, "mixer.labels", np.float64, (None,), 0, 1e30)
        size = _SHARED + _OWN * len(self._labels)
        self._weights = read(state, "mixer.weights", np.float64, (size,), -1e30, 1e30)
        self._covariance = read(state, "mixer.covariance", np.float64, (size, size), -1e3, 1e3)
        is_sound = (self._covariance == self._covariance.T).all()
        require(is_sound, "mixer.covariance", "is not symmetric")
        self._run = read(state, "mixer.run", np.float64, (2,), 0, 1e30)


@kernel
def _logits(weights: Floats, summaries: Floats) -> Floats:
    logits = np.empty((len(summaries), summaries.shape[1]))
    for row in range(len(summaries)):
        _mix(weights, summaries[row], logits[row])
    return logits


@kernel
def _mix(weights: Floats, summary: Floats, logits: Floats) -> None:
    for k in range(len(logits)):
        logit = 0.0
        for i in range(_SHARED):
            logit += weights[i] * summary[k, i]
        for i in range(_SHARED, N_INPUTS):
            logit += weights[i + _OWN * k] * summary[k, i]
        logits[k] = logit


@kernel
def _learn(
    weights: Floats, covariance: Floats, labels: Floats, run: Floats,
    summaries: Floats, targets: Integers, calibrates: Mask,
) -> Floats:  # fmt: skip
    n_classes = len(labels)
    logits = np.empty((len(summaries), n_classes))
    odds, slope, gain = np.empty(n_classes), np.empty(len(weights)), np.empty(len(weights))
    for row in range(len(summaries)):
        _mix(weights, summaries[row], logits[row])
        target = targets[row]
        if calibrates[row] and 0 <= target < n_classes and n_classes > 1:
            trust = _trust(labels, run, target)
            chance = _chance(summaries[row], logits[row], target, odds, slope)
            # How likely the label is to be right. An absurd one hardly moves a confident model.
            right = (1.0 - _WRONG_LABELS) * chance
            right /= right + _WRONG_LABELS / (n_classes - 1) * (1.0 - chance)
            curvature = max(chance * (1.0 - chance), _LEAST_CURVATURE)
            _step(weights, covariance, slope, gain, trust, right - chance, curvature)
    return logits


@kernel
def _trust(labels: Floats, run: Floats, target: int) -> float:
    """Count a label, and return its weight: less than 1 in a run that is too long for chance."""
    run[_RUN] = run[_RUN] + 1.0 if run[_LAST_LABEL] == target else 1.0
    run[_LAST_LABEL] = target
    total = 0.0
    for k in range(len(labels)):
        total += labels[k]
    missed = run[_RUN] * (total - labels[target]) / (total + 1e-100)
    trust = (_CREDIBLE_RUN / missed) ** 2 if missed > _CREDIBLE_RUN else 1.0
    for k in range(len(labels)):
        labels[k] += trust * ((k == target) - (1.0 - _SHARE_MEMORY) * labels[k])
    return float(trust)


@kernel
def _chance(summary: Floats, logits: Floats, target: int, odds: Floats, slope: Floats) -> float:
    """Return the target's probability, and fill in the slope of its log-odds in each weight."""
    top, total = -math.inf, 0.0
    for k in range(len(logits)):
        if k != target:
            top = max(top, logits[k])
    for k in range(len(logits)):
        odds[k] = 0.0 if k == target else 1.0 if logits[k] == top else math.exp(logits[k] - top)
        total += odds[k]
    for i in range(_SHARED):
        slope[i] = 0.0
    for k in range(len(logits)):
        share = 1.0 if k == target else -odds[k] / total
        for i in range(_SHARED):
            slope[i] += share * summary[k, i]
        for i in range(_SHARED, N_INPUTS):
            slope[i + _OWN * k] = share * summary[k, i]
    return 1.0 / (1.0 + total * math.exp(min(top - logits[target], 100.0)))


@kernel
def _step(
    weights: Floats, covariance: Floats, slope: Floats, gain: Floats,
    trust: float, error: float, curvature: float,
) -> None:  # fmt: skip
    """Take a Newton step, as an extended Kalman filter does."""
    size = len(weights)
    for i in range(size):
        gain[i] = dot(slope, covariance[i])
    spread = 1.0 + trust * curvature * max(dot(slope, gain), 0.0)
    add_multiple(weights, trust * error / spread, gain)
    shrink, drift = trust * curvature / spread, trust * _DRIFT
    for i in range(size):
        for j in range(size):
            covariance[i, j] = (1.0 - drift) * (covariance[i, j] - gain[i] * gain[j] * shrink)
        covariance[i, i] += drift * (_SHARED_VARIANCE if i < _SHARED else _OWN_VARIANCE)
