"""A model of the content, followed by the weights of the signals."""

import copy
from dataclasses import replace
from typing import Self

from driftline.models.parts.learner import PartsLearner
from driftline.models.solvers.solver import NEVER
from driftline.models.spec import ModelSpec
from driftline.models.state import State
from driftline.rows import Floats, Integers, Mask, Rows
from driftline.signals.reputation import Reputation
from driftline.signals.weights import SignalWeights


class SignalLearner(PartsLearner):
    """Without `signals`, or for rows without mentions, it is a plain `PartsLearner`."""

    signals: SignalWeights | None = None
    reputation: Reputation | None = None
    """Only a champion has it, and teaches it the labels that it learns."""

    def add_class(self) -> None:
        super().add_class()
        if self.signals:
            self.signals.add_class()

    def logits(self, rows: Rows) -> Floats:
        logits = super().logits(rows)
        if self.signals and rows.mentions is not None:
            if self.reputation:
                self.reputation.rate(rows.mentions)
            self.signals.adjust(logits, rows.mentions)
        return logits

    def learn(
        self, rows: Rows, targets: Integers, calibrates: Mask, stop_from: int = NEVER
    ) -> Floats:
        if not self.signals or rows.mentions is None:
            return super().learn(rows, targets, calibrates, stop_from)
        logits = super().learn(replace(rows, mentions=None), targets, calibrates, stop_from)
        done = slice(len(logits))
        if self.reputation:
            self.reputation.learn(rows.mentions[done], targets[done])
        self.signals.learn(logits, rows.mentions[done], targets[done], calibrates[done])
        return logits

    def as_blend(self) -> Self:
        blend = super().as_blend()
        blend.signals = copy.deepcopy(self.signals)
        blend.reputation = self.reputation
        return blend

    def state(self) -> State:
        return super().state() | (self.signals.state() if self.signals else {})

    @classmethod
    def restore(cls, spec: ModelSpec, n_features: int, state: State) -> Self:
        learner = super().restore(spec, n_features, state)
        learner.signals = SignalWeights.restore(state, learner.n_classes)
        return learner
