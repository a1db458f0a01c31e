"""The model that a pipeline serves: named classes, drift recovery and the budget."""

import copy
import dataclasses
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from driftline.classifier.budget import Budget, suspicion
from driftline.classifier.drift import Arrays, DriftRecovery, Kind
from driftline.events.labels import Label, Labels
from driftline.events.limits import MAX_CLASSES
from driftline.events.verdicts import Verdicts
from driftline.features import url_lists
from driftline.models.learner import stored_classes
from driftline.rows import Floats, Integers, Mask, Rows
from driftline.settings import Settings, benign_label
from driftline.signals.mention import are_lost
from driftline.signals.reputation import Reputation
from driftline.signals.weights import SignalWeights

_BIASED_EXCESS = 3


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
    held: dict[int, str] = field(default_factory=dict)
    """Why a row's label was held back."""
    released: dict[int, int] = field(default_factory=dict)
    """How many held labels were learned just after a row. `learned` includes them."""

    @property
    def taken(self) -> int:
        """How many of the rows' labels were learned or held. The class limit refused any other."""
        return self.learned - sum(self.released.values()) + len(self.held)

    def extend(self, later: "LearnResult") -> None:
        """Add what came of the rows that follow."""
        self.verdicts += later.verdicts
        self.drifts += [drift._replace(row=self.rows + drift.row) for drift in later.drifts]
        self.new_classes += [self.rows + row for row in later.new_classes]
        self.held |= {self.rows + row: reason for row, reason in later.held.items()}
        self.released |= {self.rows + row: count for row, count in later.released.items()}
        self.rows += later.rows
        self.learned += later.learned

    def add_released(self, row: int, count: int) -> None:
        self.released[row] = self.released.get(row, 0) + count
        self.learned += count


class Classifier:
    """Scores and learns rows. Its state does not depend on how they were batched."""

    def __init__(self, settings: Settings, recovery: DriftRecovery | None = None) -> None:
        self.settings = settings
        self.recovery = recovery or DriftRecovery(settings.model, settings.n_features)
        self.budget = _new_budget(settings)
        self.classes: tuple[str, ...] = ()
        self.learned = 0
        self.reputation: Reputation | None = None
        if recovery is None:
            self.set_up_signals()

    @property
    def benign_class(self) -> int | None:
        """The benign class's index, if a budget is in force."""
        if self.budget and len(self.classes) > 1 and self.settings.benign in self.classes:
            return self.classes.index(self.settings.benign)
        return None

    @property
    def age(self) -> int:
        """How many events the champion has learned."""
        return self.recovery.age

    @property
    def recent_accuracy(self) -> float | None:
        return self.recovery.recent_accuracy

    @property
    def has_challenger(self) -> bool:
        return self.recovery.challenger is not None

    def score(self, rows: Rows) -> Verdicts:
        """Judge rows. It changes no model, so threads may share one while none learns.

        Mentions get the reputation that they are first scored with, and keep it for their label.
        """
        return self._verdicts(self.recovery.champion.logits(self.choose_urls(rows)[0]))

    def set_up_signals(self, *, afresh: bool = False) -> None:
        """Fit the signals' weights and the reputation to the entities and the benign label."""
        count, benign = (
            len(self.settings.features.entities),
            benign_label(self.settings, self.classes),
        )
        if count and not self.reputation:
            self.reputation = Reputation()
        if self.reputation:
            self.reputation.follow(self.classes, benign)
        self.recovery.champion.reputation = self.reputation
        for learner in self.recovery.learners:
            if afresh or count != (learner.signals.n_entities if learner.signals else 0):
                learner.signals = SignalWeights(count, learner.n_classes) if count else None
            if learner.signals:
                index = self.classes.index(benign) if benign in self.classes else None
                learner.signals.name_benign(index)

    def contributions(self, row: Rows) -> tuple[Floats, Floats]:
        """Split one row's logits into a share for each entry, and a baseline."""
        return self.recovery.champion.contributions(row)

    def unseen(self, rows: Rows) -> int:
        """Count the entries whose feature was never learned."""
        return self.recovery.champion.unseen(rows)

    def capacity_problem(self, rows: Rows) -> str | None:
        """Return why the solver cannot serve such rows, with the remedy."""
        return self.recovery.champion.capacity_problem(rows)

    def choose_urls(self, rows: Rows) -> tuple[Rows, Integers | None]:
        """Keep the most suspicious URL of each list. Say which entries stay, unless all do."""
        if not len(self._url_lists(rows)):
            return rows, None
        benign = benign_label(self.settings, self.classes)
        if benign not in self.classes or len(self.classes) < 2:
            chosen, kept = url_lists.choose_urls(rows, None)
        else:
            logits, index = self.recovery.champion.logits, self.classes.index(benign)
            chosen, kept = url_lists.choose_urls(rows, lambda urls: suspicion(logits(urls), index))
        return dataclasses.replace(chosen, mentions=rows.mentions), kept

    def learn(self, rows: Rows, labels: Labels, weights: Floats | None = None) -> LearnResult:
        """Test, then train, row by row. Rows without a usable label are only scored.

        A row's weight says how many events it stands for as a sample, and is 0 if it is none.
        """
        weights = (~labels.feedback).astype(np.float64) if weights is None else weights
        if rows.mentions:  # Such a row is not scored as it was served, so it is no sample.
            weights = weights * ~are_lost(rows.mentions)
        result = LearnResult()
        # A list's URL is chosen by the model as it is just before that row, whatever the batch.
        for stop in [*self._url_lists(rows).tolist(), len(rows)]:
            while (start := result.rows) < stop:
                is_full = len(self.classes) == MAX_CLASSES
                new = None if is_full else labels[start:stop].first_outside(self.classes)
                span = slice(start, stop if new is None else start + max(new, 1))
                chosen = self.choose_urls(rows[span])[0]
                if new == 0:
                    self._learn_new_class(chosen, labels[span], result)
                else:
                    self._learn_known(chosen, labels[span], weights[span], result)
        return result

    def forget_recent_accuracy(self) -> None:
        self.recovery.forget_recent_accuracy()

    def drop_biased_budget(self) -> None:
        """Start the budget afresh if its benign rows were plainly chosen for being flagged."""
        if self.budget and (self.budget.achieved_rate or 0) > _BIASED_EXCESS * self.budget.rate:
            self.budget = _new_budget(self.settings)

    def as_blend(self) -> "Classifier":
        """Return this model as a blend, or raise `ValueError` with the remedy."""
        blend = copy.copy(self)
        blend.recovery = self.recovery.as_blend()
        blend.settings = replace(self.settings, model=replace(self.settings.model, model="blend"))
        return blend

    def _url_lists(self, rows: Rows) -> Integers:
        has_lists = self.settings.features.version >= 2
        return url_lists.list_rows(rows) if has_lists else np.empty(0, np.int64)

    def change_settings(self, settings: Settings) -> None:
        """Take on other live settings, keeping the benign rows that still serve."""
        old, self.settings = self.settings, settings
        has_new_entities = settings.features.entities != old.features.entities
        self.set_up_signals(afresh=has_new_entities)
        is_void = settings.benign != old.benign or has_new_entities
        if self.budget is None or not settings.max_fpr or is_void:
            self.budget = _new_budget(settings)
            return
        self.budget.is_corrected = settings.behaviour.corrected_budget
        if settings.max_fpr != old.max_fpr:
            self.budget.rate = settings.max_fpr
            if (benign := self.benign_class) is not None:
                self.budget.refresh(self.recovery.champion, benign)

    def inherit_budget(self, predecessor: "Classifier") -> None:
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
        self.set_up_signals()
        # No model could have got this one right, so it is no sample.
        self._learn_run(
            row, label.targets(self.classes), np.zeros(1, np.bool_), np.zeros(1), result
        )
        result.verdicts[-1] = verdict

    def _learn_known(
        self, rows: Rows, labels: Labels, weights: Floats, result: LearnResult
    ) -> None:
        targets, calibrates = labels.targets(self.classes), ~labels.feedback
        cuts = []
        if self.budget:
            # The kept rows are scored at fixed counts of learned events, never at batch boundaries.
            taught, due = np.flatnonzero(targets >= 0), self.learned
            while (due := self.budget.next_check(due)) <= self.learned + len(taught):
                cuts.append(int(taught[due - self.learned - 1]) + 1)
        for start, stop in zip([0, *cuts], [*cuts, len(rows)], strict=True):
            if start < stop:
                run = slice(start, stop)
                self._learn_run(rows[run], targets[run], calibrates[run], weights[run], result)

    def _learn_run(
        self, rows: Rows, targets: Integers, calibrates: Mask, weights: Floats, result: LearnResult
    ) -> None:
        logits, signals = self.recovery.learn(rows, targets, calibrates, weights > 0)
        for kind, row, figures in signals:
            learned = self.learned + int(np.count_nonzero(targets[:row] >= 0))
            result.drifts.append(Drift(kind, result.rows + row, learned, figures))
        learned = int(np.count_nonzero(targets >= 0))
        self.learned += learned
        result.learned += learned
        result.rows += len(rows)
        budget, benign = self.budget, self.benign_class
        if budget is None or benign is None:
            result.verdicts.append(Verdicts.likeliest(self.classes, logits))
            return
        predicted = budget.learn(rows, logits, benign, weights * (targets == benign))
        result.verdicts.append(Verdicts(self.classes, logits, predicted))
        if any(signal.kind == "promotion" for signal in signals):
            budget.note_new_model()
        if learned and budget.next_check(self.learned - 1) == self.learned:
            budget.check(self.recovery.champion, benign)

    def _verdicts(self, logits: Floats) -> Verdicts:
        if self.budget and (benign := self.benign_class) is not None:
            return Verdicts(self.classes, logits, self.budget.decide(logits, benign))
        return Verdicts.likeliest(self.classes, logits)

    def state(self) -> ModelState:
        parts = self.recovery.state() | ({"budget": self.budget.state()} if self.budget else {})
        parts |= {"reputation": self.reputation.state()} if self.reputation else {}
        return ModelState(self.settings, self.classes, self.learned, parts)

    @classmethod
    def restore(cls, state: ModelState) -> "Classifier":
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
                model.budget.restore(state.parts["budget"], settings.n_features)
        except KeyError as error:
            raise ValueError(f"the part {error} is missing") from None
        if not len(set(state.classes)) == len(state.classes) == model.recovery.champion.n_classes:
            raise ValueError("its classes do not match its weights")
        model.classes, model.learned = state.classes, state.learned
        if "reputation" in state.parts:
            model.reputation = Reputation()
            model.reputation.load(state.parts["reputation"])
        model.set_up_signals()
        return model


def _new_budget(settings: Settings) -> Budget | None:
    if not settings.max_fpr:
        return None
    return Budget(settings.max_fpr, is_corrected=settings.behaviour.corrected_budget)
