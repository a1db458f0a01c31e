"""Gathers what the report shows while a replay runs."""

from dataclasses import replace

import numpy as np

from driftline.classifier.classifier import Classifier
from driftline.events.batch import Events
from driftline.events.records import Records
from driftline.events.verdicts import Verdicts
from driftline.overrides import Overrides
from driftline.replay.loop import Replay, ReplayOptions
from driftline.replay.report.messages import Messages
from driftline.replay.report.mistakes import WorstMistakes
from driftline.replay.report.scores import ScoreHistograms
from driftline.settings import Settings

LABEL_BUDGETS = {0.02: (0.015, 0.005), 0.1: (0.08, 0.02)}
"""For a share of events that is labelled, its review rate and its audit rate."""


class Collector:
    """Follows a replay, and runs others beside it on the same records.

    One differs for each share of labels. Another repeats the replay a batch behind, and stops
    before each of the worst mistakes: the model that has since learned the label cannot explain it.
    """

    def __init__(self, model: Classifier, options: ReplayOptions) -> None:
        self.messages = Messages()
        self.scores = ScoreHistograms()
        self.mistakes = WorstMistakes()
        self.by_share: dict[float, Replay] = {}
        """The replays by their share of labels. None has all, if the user's replay has."""
        self._repeat = _beside(model, model.settings, options)
        if not options.learn:
            return
        settings = model.settings
        for share, (review_rate, audit_rate) in LABEL_BUDGETS.items():
            rates = Overrides(review_rate=review_rate, audit_rate=audit_rate)
            chosen = replace(options, labels_for="review")
            self.by_share[share] = _beside(model, rates.applied_to(settings), chosen)
        if options.labels_for != "all":
            settings = Overrides(review_rate=0, audit_rate=0).applied_to(settings)
            self.by_share[1] = _beside(model, settings, replace(options, labels_for="all"))

    def observe(self, events: Events, verdicts: Verdicts) -> None:
        """Take a run of events that the user's replay has served."""
        if not verdicts.classes:
            return
        labels = events.labels
        judged = labels.present & ~labels.feedback
        targets = labels.targets(verdicts.classes)
        self.scores.add(targets[judged], verdicts.probabilities[judged])
        self.mistakes.add(events, verdicts, np.where(judged, targets, -1))

    def feed(self, records: Records) -> None:
        """Take the records that the user's replay has just been fed."""
        for run in self.by_share.values():
            run.feed(records)
        new = [mistake for mistake in self.mistakes.all() if mistake.content is not None]
        places = list(zip(records.topics, records.offsets, strict=True)) if new else []
        found = {mistake: places.index((mistake.file, mistake.line)) for mistake in new}
        start = 0
        for mistake, at in sorted(found.items(), key=lambda pair: pair[1]):
            self._repeat.feed(records[start:at])
            mistake.explain_with(self._repeat.model)
            start = at
        self._repeat.feed(records[start:])

    def finish(self) -> None:
        for run in self.by_share.values():
            run.finish()


def _beside(model: Classifier, settings: Settings, options: ReplayOptions) -> Replay:
    copy = Classifier.restore(model.state())
    copy.change_settings(settings)
    run = Replay(copy, options)
    run.input_report.quiet = True
    return run
