"""Abrupt drift: an alarm on the error rate, and a fresh challenger that may take over.

Forgetting alone is slow in a sparse model, which unlearns a feature only when it meets it again.
"""

import math
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
from msgspec.structs import replace

from driftline.jit import kernel
from driftline.models.learner import Learner
from driftline.models.spec import ModelSpec
from driftline.rows import Floats, Integers, Mask, Rows

Kind = Literal["alarm", "promotion", "dismissal"]
Arrays = dict[str, np.ndarray]

# The alarm is a CUSUM of the log-likelihood ratio between the usual error rate and a raised one.
_ALARM_EVIDENCE = 9.0
_RAISED_FACTOR = 2.0
_RAISED_MARGIN = 0.05
_USUAL_MEMORY = 2000
_WARM_UP = 30
_RECENT_MEMORY = 1000

# The trial is a sign test on the events that exactly one of the two models got right.
_PROMOTION_Z = 3.5
_TRIAL_MEMORY = 500
_TRIAL_LENGTH = 4000
# A fresh model is perfect on a run of one label, so it must have met labels that alternate.
_MIN_LABEL_CHANGES = 8
# A burst of wrong labels looks like a swap at first. So a blend stays for a trial of this many
# samples, or while it is young and has little to lose, of this share of its age.
_SHORTEST_TRIAL, _SHORTEST_TRIAL_SHARE = 80, 0.04

(
    _USUAL, _USUAL_COUNT, _EVIDENCE, _RISE_ERRORS, _RISE_COUNT, _RECENT, _RECENT_COUNT,
    _WINS, _LOSSES, _TRIAL_COUNT, _LABEL_CHANGES, _LAST_LABEL, _AGE, _CHALLENGER_AGE, _SIZE,
) = range(15)  # fmt: skip
_QUIET, _ALARM, _PROMOTION, _DISMISSAL = range(4)
_KINDS: dict[int, Kind] = {_ALARM: "alarm", _PROMOTION: "promotion", _DISMISSAL: "dismissal"}


class Signal(NamedTuple):
    """Something that happened just before row `row`, with the figures behind it."""

    kind: Kind
    row: int
    figures: dict[str, float]


class DriftRecovery:
    """The champion that serves predictions and, after an alarm, its challenger."""

    def __init__(self, spec: ModelSpec, n_features: int, champion: Learner | None = None) -> None:
        self._spec = spec
        self._n_features = n_features
        self._watch: Floats = np.zeros(_SIZE)
        self.champion = champion or Learner(spec, n_features)
        self.challenger: Learner | None = None

    @property
    def age(self) -> int:
        """How many events the champion has learned."""
        return int(self._watch[_AGE])

    @property
    def recent_accuracy(self) -> float | None:
        return 1 - float(self._watch[_RECENT]) if self._watch[_RECENT_COUNT] else None

    def add_class(self) -> None:
        self.champion.add_class()
        if self.challenger:
            self.challenger.add_class()

    def as_blend(self) -> "DriftRecovery":
        """Return a copy whose champion has become a blend, or raise `ValueError`.

        A trial ends with it. If the drift was real, the alarm will open another.
        """
        spec = replace(self._spec, model="blend")
        recovery = DriftRecovery(spec, self._n_features, self.champion.as_blend())
        recovery._watch = self._watch.copy()
        return recovery

    def forget_recent_accuracy(self) -> None:
        """Show no accuracy until new samples come: it was measured on another stream."""
        self._watch[_RECENT] = self._watch[_RECENT_COUNT] = 0

    def learn(
        self, rows: Rows, targets: Integers, calibrates: Mask, samples: Mask
    ) -> tuple[Floats, list[Signal]]:
        """Test, then train, row by row. Return the logits of whichever model was champion.

        `calibrates` marks labels that were not chosen by their outcome. `samples` marks those that
        were chosen by chance, which alone drive the alarm, the trial and recent accuracy.

        Each model runs to the end of the batch at once. One that is dropped midway has learned
        too much, but nothing of that is kept, so batch boundaries leave no trace.
        """
        logits = self.champion.learn(rows, targets, calibrates)
        rival = self.challenger.learn(rows, targets, calibrates) if self.challenger else logits
        signals: list[Signal] = []
        at, shortest = 0, _SHORTEST_TRIAL if self._spec.model == "blend" else 0
        while True:
            on_trial = self.challenger is not None
            code, at = _follow(self._watch, logits, rival, targets, samples, on_trial, shortest, at)
            if code == _QUIET:
                return logits, signals
            signals.append(Signal(_KINDS[code], at, self._figures(code)))
            if code == _ALARM:
                rival = logits.copy()
                rival[at:] = self._open_trial().learn(rows[at:], targets[at:], calibrates[at:])
                continue
            if code == _PROMOTION and self.challenger:
                self.champion, logits[at:] = self.challenger, rival[at:]
                self._watch[_AGE] = self._watch[_CHALLENGER_AGE]
                self._watch[_USUAL:_RECENT] = 0
            self.challenger = None

    def _open_trial(self) -> Learner:
        self._watch[_USUAL:_RECENT] = self._watch[_WINS:_AGE] = self._watch[_CHALLENGER_AGE] = 0
        self.challenger = Learner(self._spec, self._n_features)
        for _ in range(self.champion.n_classes):
            self.challenger.add_class()
        return self.challenger

    def _figures(self, code: int) -> dict[str, float]:
        watch = self._watch.tolist()
        if code == _ALARM:
            risen = watch[_RISE_ERRORS] / watch[_RISE_COUNT]
            return {"usual_error": round(watch[_USUAL], 4), "risen_error": round(risen, 4)}
        return {"wins": round(watch[_WINS], 1), "losses": round(watch[_LOSSES], 1)}

    def state(self) -> dict[str, Arrays]:
        parts = {"champion": self.champion.state(), "drift": {"watch": self._watch.copy()}}
        return parts | ({"challenger": self.challenger.state()} if self.challenger else {})

    @classmethod
    def restore(
        cls, spec: ModelSpec, n_features: int, parts: Mapping[str, Arrays]
    ) -> "DriftRecovery":
        recovery = cls(spec, n_features, Learner.restore(spec, n_features, parts["champion"]))
        recovery._watch = checked_floats(parts["drift"]["watch"], _SIZE)
        if "challenger" in parts:
            recovery.challenger = Learner.restore(spec, n_features, parts["challenger"])
            if recovery.challenger.n_classes != recovery.champion.n_classes:
                raise ValueError("the challenger and the champion differ in classes")
        return recovery


def checked_floats(stored: Any, length: int) -> Floats:
    """Return a stored vector, or raise `ValueError` unless it is finite and of this length."""
    if stored.shape != (length,) or not np.isfinite(stored).all():
        raise ValueError(f"expected {length} finite numbers")
    return np.array(stored, np.float64)


@kernel
def _follow(
    watch: Floats,
    logits: Floats,
    rival: Floats,
    targets: Integers,
    samples: Mask,
    on_trial: bool,
    shortest: int,
    start: int,
) -> tuple[int, int]:
    """Take rows in from `start`. Return the first signal, and the row after its cause."""
    for row in range(start, len(targets)):
        target = targets[row]
        if target < 0:
            continue
        watch[_AGE] += 1
        watch[_CHALLENGER_AGE] += on_trial
        if not samples[row] or logits.shape[1] < 2:
            continue
        wrong = _is_wrong(logits, row, target)
        _average(watch, _RECENT, wrong, _RECENT_MEMORY)
        alarm = _error_has_risen(watch, wrong)
        if on_trial:
            has_won = _challenger_has_won(watch, wrong, _is_wrong(rival, row, target), target)
            if has_won and watch[_TRIAL_COUNT] >= min(
                shortest, _SHORTEST_TRIAL_SHARE * watch[_AGE]
            ):
                return _PROMOTION, row + 1
            if watch[_TRIAL_COUNT] >= _TRIAL_LENGTH:
                return _DISMISSAL, row + 1
        # A challenger that is ahead keeps its place; one that is behind predates this drift.
        if alarm and not (on_trial and watch[_WINS] > watch[_LOSSES]):
            return _ALARM, row + 1
    return _QUIET, len(targets)


@kernel
def _is_wrong(logits: Floats, row: int, target: int) -> bool:
    best = 0
    for column in range(1, logits.shape[1]):
        if logits[row, column] > logits[row, best]:
            best = column
    return best != target


@kernel
def _average(watch: Floats, slot: int, value: bool, memory: int) -> None:
    """Update the mean in `slot`, which is plain until its count, in the next slot, is `memory`."""
    watch[slot + 1] = min(watch[slot + 1] + 1, memory)
    watch[slot] += (value - watch[slot]) / watch[slot + 1]


@kernel
def _error_has_risen(watch: Floats, wrong: bool) -> bool:
    count = watch[_USUAL_COUNT]
    usual = (watch[_USUAL] * count + 1) / (count + 2)
    _average(watch, _USUAL, wrong, _USUAL_MEMORY)
    if count < _WARM_UP or (watch[_EVIDENCE] == 0 and not wrong):
        return False
    raised = min(_RAISED_FACTOR * usual + _RAISED_MARGIN, (1 + usual) / 2)
    watch[_EVIDENCE] += math.log(raised / usual if wrong else (1 - raised) / (1 - usual))
    watch[_RISE_ERRORS] += wrong
    watch[_RISE_COUNT] += 1
    if watch[_EVIDENCE] <= 0:
        watch[_EVIDENCE] = watch[_RISE_ERRORS] = watch[_RISE_COUNT] = 0
    return bool(watch[_EVIDENCE] > _ALARM_EVIDENCE)


@kernel
def _challenger_has_won(watch: Floats, wrong: bool, rival_wrong: bool, target: int) -> bool:
    watch[_LABEL_CHANGES] += watch[_TRIAL_COUNT] > 0 and watch[_LAST_LABEL] != target
    watch[_LAST_LABEL] = target
    watch[_TRIAL_COUNT] += 1
    # Old results fade, so the challenger's first, untrained guesses do not count for ever.
    fading = 1 - 1 / _TRIAL_MEMORY
    wins = watch[_WINS] = watch[_WINS] * fading + (wrong and not rival_wrong)
    losses = watch[_LOSSES] = watch[_LOSSES] * fading + (rival_wrong and not wrong)
    is_clear = wins - losses > _PROMOTION_Z * math.sqrt(wins + losses)
    return bool(is_clear and watch[_LABEL_CHANGES] >= _MIN_LABEL_CHANGES)
