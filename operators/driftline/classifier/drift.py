"""Abrupt drift: an alarm on the error rate, and a fresh challenger that may take over.

Forgetting alone is slow in a sparse model, which unlearns a feature only when it meets it again.
"""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
from msgspec.structs import replace

from driftline.classifier._drift import count_errors, follow
from driftline.models.spec import ModelSpec
from driftline.rows import Floats, Integers, Mask, Rows
from driftline.signals.learner import SignalLearner

Kind = Literal["alarm", "promotion", "dismissal"]
Arrays = dict[str, np.ndarray]

# The places in the watch, which `_drift.pyx` has as a struct.
(
    _USUAL, _USUAL_COUNT, _EVIDENCE, _RISE_ERRORS, _RISE_COUNT, _RECENT, _RECENT_COUNT,
    _WINS, _LOSSES, _TRIAL_COUNT, _LABEL_CHANGES, _LAST_LABEL, _AGE, _CHALLENGER_AGE, _SIZE,
) = range(15)  # fmt: skip


class Signal(NamedTuple):
    """Something that happened just before row `row`, with the figures behind it."""

    kind: Kind
    row: int
    figures: dict[str, float]


class DriftRecovery:
    """The champion that serves predictions and, after an alarm, its challenger."""

    def __init__(
        self, spec: ModelSpec, n_features: int, champion: SignalLearner | None = None
    ) -> None:
        self._spec = spec
        self._n_features = n_features
        self._watch: Floats = np.zeros(_SIZE)
        self.champion = champion or SignalLearner(spec, n_features)
        self.challenger: SignalLearner | None = None
        self.always_waits = False
        """Whether every model, and not only the blend, stays for a shortest trial."""

    @property
    def age(self) -> int:
        """How many events the champion has learned."""
        return int(self._watch[_AGE])

    @property
    def recent_accuracy(self) -> float | None:
        return 1 - float(self._watch[_RECENT]) if self._watch[_RECENT_COUNT] else None

    @property
    def learners(self) -> list[SignalLearner]:
        return [self.champion, self.challenger] if self.challenger else [self.champion]

    def is_label_change(self, target: int) -> bool:
        """Tell whether the trial's last sample had another label."""
        return bool(self._watch[_TRIAL_COUNT] and self._watch[_LAST_LABEL] != target)

    def add_class(self) -> None:
        for learner in self.learners:
            learner.add_class()

    def as_blend(self) -> "DriftRecovery":
        """Return a copy whose champion has become a blend, or raise `ValueError`.

        A trial ends with it. If the drift was real, the alarm will open another.
        """
        spec = replace(self._spec, model="blend")
        recovery = DriftRecovery(spec, self._n_features, self.champion.as_blend())
        recovery._watch = self._watch.copy()
        return recovery

    def count_errors(self, wrong: Mask) -> None:
        """Take in samples that are not learned. Any alarm comes with the next one that is."""
        count_errors(self._watch, wrong)

    def forget_recent_accuracy(self) -> None:
        """Show no accuracy until new samples come: it was measured on another stream."""
        self._watch[_RECENT] = self._watch[_RECENT_COUNT] = 0

    def learn(
        self, rows: Rows, logits: Floats, targets: Integers, calibrates: Mask, samples: Mask
    ) -> tuple[Floats, list[Signal]]:
        """Follow the champion, which gave these logits. Return those of whichever was champion.

        `calibrates` marks labels that were not chosen by their outcome. `samples` marks those that
        were chosen by chance, which alone drive the alarm, the trial and recent accuracy.

        Each model runs to the end of the batch at once. One that is dropped midway has learned
        too much, but nothing of that is kept, so batch boundaries leave no trace.
        """
        rival = self.challenger.learn(rows, targets, calibrates) if self.challenger else logits
        return self._follow(rows, logits, rival, targets, calibrates, samples)

    def hear(self, row: Rows, logits: Floats, target: Integers, sample: Mask) -> list[Signal]:
        """Show the alarm and the challenger a label that is held back from the champion."""
        calibrates, rival = np.ones(1, np.bool_), logits
        if self.challenger:
            own = self.challenger.learn(row, target, calibrates)
            # Repeating the last label is no skill, or a burst of one wrong label would win.
            rival = logits if target[0] == self._watch[_LAST_LABEL] else own
        return self._follow(row, logits, rival, target, calibrates, sample)[1]

    def _follow(
        self, rows: Rows, logits: Floats, rival: Floats,
        targets: Integers, calibrates: Mask, samples: Mask,
    ) -> tuple[Floats, list[Signal]]:  # fmt: skip
        signals: list[Signal] = []
        at, waits = 0, self.always_waits or self._spec.model == "blend"
        while True:
            on_trial = self.challenger is not None
            kind, at = follow(self._watch, logits, rival, targets, samples, on_trial, waits, at)
            if kind is None:
                return logits, signals
            signals.append(Signal(kind, at, self._figures(kind)))
            if kind == "alarm":
                rival = logits.copy()
                rival[at:] = self._open_trial().learn(rows[at:], targets[at:], calibrates[at:])
                continue
            if kind == "promotion" and self.challenger:
                self.challenger.reputation = self.champion.reputation
                self.champion, logits[at:] = self.challenger, rival[at:]
                self._watch[_AGE] = self._watch[_CHALLENGER_AGE]
                self._watch[_USUAL:_RECENT] = 0
            self.challenger = None

    def _open_trial(self) -> SignalLearner:
        self._watch[_USUAL:_RECENT] = self._watch[_WINS:_AGE] = self._watch[_CHALLENGER_AGE] = 0
        self.challenger = SignalLearner(self._spec, self._n_features)
        self.challenger.judge_as(self.champion)
        for _ in range(self.champion.n_classes):
            self.challenger.add_class()
        self.challenger.signals = self.champion.signals and self.champion.signals.untrained()
        return self.challenger

    def _figures(self, kind: Kind) -> dict[str, float]:
        watch = self._watch.tolist()
        if kind == "alarm":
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
        recovery = cls(spec, n_features, SignalLearner.restore(spec, n_features, parts["champion"]))
        recovery._watch = checked_floats(parts["drift"]["watch"], _SIZE)
        if "challenger" in parts:
            recovery.challenger = SignalLearner.restore(spec, n_features, parts["challenger"])
            if recovery.challenger.n_classes != recovery.champion.n_classes:
                raise ValueError("the challenger and the champion differ in classes")
        return recovery


def checked_floats(stored: Any, length: int) -> Floats:
    """Return a stored vector, or raise `ValueError` unless it is finite and of this length."""
    if stored.shape != (length,) or not np.isfinite(stored).all():
        raise ValueError(f"expected {length} finite numbers")
    return np.array(stored, np.float64)
