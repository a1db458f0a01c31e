"""The model that a pipeline serves: named classes, drift recovery and the budget."""

from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
import numpy as np

from driftline.events.labels import Labels
from driftline.events.limits import MAX_CLASSES
from driftline.events.verdicts import Verdicts
from driftline.fold.budget import CHECK_EVERY, Budget, suspicion
from driftline.fold.drift import Arrays, DriftRecovery, Kind
from driftline.fold.log import Label
from driftline.fold.settings import Settings
from driftline.models.learner import stored_classes
from driftline.rows import Floats, Integers, Mask, Rows


class ModelState(msgspec.Struct):
    """A model as plain data."""

    settings: Settings
    classes: tuple[Label, ...]
    learned: int
    parts: dict[str, Arrays]


class Drift(NamedTuple):
    """A step of drift recovery, taken when `learned` events were learned, before row `row`."""

    kind: Kind
    row: int
    learned: int
    figures: dict[str, float]


@dataclass(slots=True)
class LearnResult:
    """What came of learning some rows. Each verdict is from before its row was learned."""

    verdicts: list[Verdicts] = field(default_factory=list)
    drifts: list[Drift] = field(default_factory=list)
    new_classes: list[int] = field(default_factory=list)
    """The rows that brought a third or later class."""
    rows: int = 0
    learned: int = 0


class Model:
    """Scores and learns rows. Its state does not depend on how they were batched."""

    def __init__(self, settings: Settings, recovery: DriftRecovery | None = None) -> None:
        self.settings = settings
        self.recovery = recovery or DriftRecovery(settings.model, settings.n_features)
        self.budget = Budget(settings.max_fpr) if settings.max_fpr else None
        self.classes: tuple[str, ...] = ()
        self.learned = 0

    @property
    def benign_class(self) -> int | None:
        """The benign class's index, if a budget is in force."""
        if self.budget and len(self.classes) > 1 and self.settings.benign in self.classes:
            return self.classes.index(self.settings.benign)
        return None

    def score(self, rows: Rows) -> Verdicts:
        return self._verdicts(self.recovery.champion.logits(rows))

    def learn(self, rows: Rows, labels: Labels) -> LearnResult:
        """Test, then train, row by row. Rows without a usable label are only scored."""
        result = LearnResult()
        while result.rows < len(rows):
            start = result.rows
            new = labels[start:].first_outside(self.classes)
            if new is None or len(self.classes) == MAX_CLASSES:
                self._learn_known(rows[start:], labels[start:], result)
            elif new > 0:
                self._learn_known(rows[start : start + new], labels[start : start + new], result)
            else:
                self._learn_new_class(rows[start : start + 1], labels[start : start + 1], result)
        return result

    def change_settings(self, settings: Settings) -> None:
        """Take on other live settings, keeping the benign rows that still serve."""
        old, self.settings = self.settings, settings
        if not settings.max_fpr:
            self.budget = None
        elif self.budget is None or settings.benign != old.benign:
            self.budget = Budget(settings.max_fpr)
        elif settings.max_fpr != old.max_fpr:
            self.budget.rate = settings.max_fpr
            if (benign := self.benign_class) is not None:
                self.budget.refresh(self.recovery.champion, benign)

    def inherit_budget(self, predecessor: "Model") -> None:
        """Take over the benign rows of a model with these settings, for want of enough."""
        if self.budget and not self.budget.is_ready and predecessor.budget:
            self.budget = predecessor.budget
            self.budget.note_new_model()
            if (benign := self.benign_class) is not None:
                self.budget.check(self.recovery.champion, benign)

    def _learn_new_class(self, row: Rows, label: Labels, result: LearnResult) -> None:
        verdict = self.score(row)
        if verdict.classes:
            result.new_classes.append(result.rows)
        self.classes += (label.names[label.codes[0]],)
        self.recovery.add_class()
        # No model could have got this one right, so it is no sample.
        self._learn_run(row, label.targets(self.classes), np.zeros(1, np.bool_), result)
        result.verdicts[-1] = verdict

    def _learn_known(self, rows: Rows, labels: Labels, result: LearnResult) -> None:
        targets, samples = labels.targets(self.classes), ~labels.feedback
        cuts = []
        if self.budget:
            # The threshold moves at fixed counts of learned events, never at batch boundaries.
            first = -(self.learned + 1) % CHECK_EVERY
            cuts = (np.flatnonzero(targets >= 0)[first::CHECK_EVERY] + 1).tolist()
        for start, stop in zip([0, *cuts], [*cuts, len(rows)], strict=True):
            if start < stop:
                self._learn_run(rows[start:stop], targets[start:stop], samples[start:stop], result)

    def _learn_run(self, rows: Rows, targets: Integers, samples: Mask, result: LearnResult) -> None:
        logits, signals = self.recovery.learn(rows, targets, samples)
        result.verdicts.append(self._verdicts(logits))
        for kind, row, figures in signals:
            learned = self.learned + int(np.count_nonzero(targets[:row] >= 0))
            result.drifts.append(Drift(kind, result.rows + row, learned, figures))
        learned = int(np.count_nonzero(targets >= 0))
        self.learned += learned
        result.learned += learned
        result.rows += len(rows)
        if self.budget and (benign := self.benign_class) is not None:
            kept = np.flatnonzero(samples & (targets == benign))
            self.budget.remember(rows.take(kept), suspicion(logits[kept], benign))
            if any(signal.kind == "promotion" for signal in signals):
                self.budget.note_new_model()
            if learned and self.learned % CHECK_EVERY == 0:
                self.budget.check(self.recovery.champion, benign)

    def _verdicts(self, logits: Floats) -> Verdicts:
        if self.budget and (benign := self.benign_class) is not None:
            return Verdicts(self.classes, logits, self.budget.decide(logits, benign))
        return Verdicts.likeliest(self.classes, logits)

    def state(self) -> ModelState:
        parts = self.recovery.state() | ({"budget": self.budget.state()} if self.budget else {})
        return ModelState(self.settings, self.classes, self.learned, parts)

    @classmethod
    def restore(cls, state: ModelState) -> "Model":
        """Rebuild a model, or raise `ValueError` if the state contradicts itself."""
        settings = state.settings
        settings.check()
        # The weights take memory by class, so count those before unpacking any.
        sizes = [stored_classes(part) for part in state.parts.values()]
        if max([len(state.classes), *sizes]) > MAX_CLASSES:
            raise ValueError(f"it has more than {MAX_CLASSES} classes")
        try:
            model = cls(
                settings, DriftRecovery.restore(settings.model, settings.n_features, state.parts)
            )
            if model.budget:
                stored = state.parts["budget"]
                model.budget = Budget.restore(settings.max_fpr, settings.n_features, stored)
        except KeyError as error:
            raise ValueError(f"the part {error} is missing") from None
        if not len(set(state.classes)) == len(state.classes) == model.recovery.champion.n_classes:
            raise ValueError("its classes do not match its weights")
        model.classes, model.learned = state.classes, state.learned
        return model
