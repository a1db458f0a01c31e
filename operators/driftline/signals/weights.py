"""How much each signal counts: a second stage that moves the content's log-odds of abuse."""

from typing import NamedTuple

import numpy as np

from driftline.mentions import MAX_ENTITIES, Mentions
from driftline.models.state import State, read, require
from driftline.rows import Floats, Integers, Mask
from driftline.signals import _weights
from driftline.signals._weights import Input, Shared

_SHARED_VARIANCES = (0.05, 3.0)
# Products of inputs start with a tight prior, so that they cost little where they are useless.
_PRODUCT_VARIANCES = {
    Input.HOUR_BY_AGE: 0.1,
    Input.CONTENT_IF_BAD: 0.03,
    Input.CONTENT_IF_GOOD: 0.03,
}
_ARRAYS = ("weights", "covariance", "labels", "run", "means")


class Effects(NamedTuple):
    """What one event's signals do to its log-odds of abuse."""

    content_scale: float
    by_input: Floats
    """For each entity and `Input`, against an average labelled event."""
    withheld: float
    """What the signals would have taken off, had the content not been plainly bad."""


class SignalWeights:
    """A logistic regression on the content's score and the signals, learned as the mixer is.

    It tells the benign class from all others. Which of those it is, the content decides.
    """

    def __init__(self, n_entities: int, n_classes: int) -> None:
        self.n_entities = n_entities
        each = [_PRODUCT_VARIANCES.get(Input(at), 1.0) for at in range(Input.PER_ENTITY)]
        self._first_variances = np.array([*_SHARED_VARIANCES, *each * n_entities])
        self._labels, self._run = np.ones(n_classes), np.zeros(2)
        self._guesses_benign = True
        self._start_afresh(0)

    def untrained(self) -> "SignalWeights":
        weights = SignalWeights(self.n_entities, len(self._labels))
        weights.benign, weights._guesses_benign = self.benign, self._guesses_benign
        return weights

    def add_class(self) -> None:
        self._labels = np.append(self._labels, 1.0)

    def name_benign(self, benign: int | None) -> None:
        """Without a benign class, the commonest one stands in."""
        self._guesses_benign = benign is None
        if benign is not None and benign != self.benign:
            self._start_afresh(benign)

    def adjust(self, logits: Floats, mentions: Mentions) -> None:
        _weights.adjust(self._weights, mentions, logits, self.benign)

    def learn(
        self, logits: Floats, mentions: Mentions, targets: Integers, calibrates: Mask
    ) -> None:
        """Adjust each row's logits, and then learn from it."""
        at = 0
        while at < len(targets):
            own = self._weights, self._covariance, self._first_variances, self._labels, self._run
            rows = mentions[at:], logits[at:], targets[at:], calibrates[at:]
            done, benign = _weights.learn(
                *own, self._means, *rows, benign=self.benign, guesses_benign=self._guesses_benign
            )
            if benign != self.benign:
                self._start_afresh(benign)
            at += done

    def effects(self, content_logits: Floats, event: Mentions) -> Effects | None:
        """Return None for an event that is scored without signals."""
        logits = content_logits.copy()
        inputs = _weights.adjust(self._weights, event, logits, self.benign)
        if not inputs[Shared.ONE]:
            return None
        shift = (content_logits - logits)[0, self.benign]
        withheld = float(shift - (self._weights @ inputs - inputs[Shared.CONTENT]))
        effects = (self._weights * (inputs - self._means))[Shared.N_SHARED :]
        scale = float(self._weights[Shared.CONTENT])
        return Effects(scale, effects.reshape(-1, Input.PER_ENTITY), withheld)

    def state(self) -> State:
        arrays = {f"signals.{name}": getattr(self, f"_{name}").copy() for name in _ARRAYS}
        return arrays | {"signals.benign": np.array([self.benign], np.int64)}

    @classmethod
    def restore(cls, state: State, n_classes: int) -> "SignalWeights | None":
        """Return the weights within a learner's state, if any, or raise `ValueError`."""
        if "signals.weights" not in state:
            return None
        n_entities = np.size(state["signals.weights"]) // Input.PER_ENTITY
        weights = cls(min(n_entities, MAX_ENTITIES), n_classes)
        for name in _ARRAYS:
            shape, low = getattr(weights, f"_{name}").shape, 0 if name == "labels" else -1e30
            stored = read(state, f"signals.{name}", np.float64, shape, low, 1e30)
            setattr(weights, f"_{name}", stored)
        is_sound = (weights._covariance == weights._covariance.T).all()
        require(is_sound, "signals.covariance", "is not symmetric")
        last_class = max(0, n_classes - 1)
        weights.benign = read(state, "signals.benign", np.int64, (1,), 0, last_class).item()
        return weights

    def _start_afresh(self, benign: int) -> None:
        """Go by the content alone, until labels say otherwise."""
        self.benign = benign
        self._weights, self._means = np.zeros((2, len(self._first_variances)))
        self._weights[Shared.CONTENT] = 1.0
        self._covariance = np.diag(self._first_variances)
