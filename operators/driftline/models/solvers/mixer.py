"""Turns the blend's summaries into logits, by logistic regression with online Newton steps."""

from typing import Self

import numpy as np

from driftline.models.solvers import _mixer
from driftline.models.solvers.summaries import FIT, N_INPUTS, ONE, UNSEEN
from driftline.models.state import State, read, require
from driftline.rows import Floats, Integers, Mask

# The inputs before `UNSEEN` have one weight for all classes, and the others one for each.
_SHARED, _OWN = UNSEEN, N_INPUTS - UNSEEN
# At first the mixer goes by LSLDA's fit, and a little by the mean vote, which bursts move less.
_FIRST_WEIGHTS = (3.5, 0.0, 0.2, 0.0, 0.0, 0.0)
_SHARED_VARIANCE, _OWN_VARIANCE = _mixer.FIRST_VARIANCES


class Mixer:
    """The weights of the inputs, their covariance, and what is known of the order of labels."""

    def __init__(self, n_classes: int = 0, weights: tuple[float, ...] = _FIRST_WEIGHTS) -> None:
        self._weights = np.array(weights)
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
        return _mixer.logits(self._weights, summaries)

    def shares(self, summaries: Floats) -> Floats:
        """Return what parts of a summary add to the logits."""
        return self.logits(summaries)

    def learn(self, summaries: Floats, targets: Integers, calibrates: Mask) -> Floats:
        """Return each summary's logits, and then learn from it."""
        return _mixer.learn(self.arrays(), summaries, targets, calibrates)

    def arrays(self) -> tuple[Floats, ...]:
        """Return the state itself, for a kernel."""
        return self._weights, self._covariance, self._labels, self._run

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
