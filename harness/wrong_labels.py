"""Wrong labels, and true ones that look like them, on any labelled stream."""

from dataclasses import dataclass
from functools import cached_property

import msgspec
import numpy as np
from msgspec.structs import replace

from driftline.classifier.classifier import Classifier
from driftline.events.labels import Labels
from driftline.features.content import Content
from driftline.features.featurizer import Featurizer
from driftline.fold.fold import Fold
from driftline.labels.examples import Examples
from driftline.overrides import Overrides, new_settings
from driftline.rows import Rows
from driftline.settings import Behaviour


def rows_of(events):
    """Return the rows that a new model would learn from."""
    return Featurizer(new_settings().features).rows(msgspec.convert(events, list[Content]))


@dataclass(frozen=True)
class Stream:
    """Rows with their true labels, for a model with or without the quarantine."""

    rows: Rows
    labels: np.ndarray
    model: str = "blend"
    quarantine: bool = True

    def new_fold(self):
        settings = new_settings(Overrides(model=self.model))
        return Fold(Classifier(replace(settings, behaviour=Behaviour(quarantine=self.quarantine))))

    def teach(self, fold, events, labels=None, *, feedback=False, labellers=None):
        """Return what was predicted for each event just before its label. Its id is its number."""
        labels = self.labels[events] if labels is None else labels
        given = Labels.of(labels.tolist(), np.full(len(events), feedback))
        examples = Examples(self.rows.take(events), given, list(map(str, events)), labellers)
        verdicts = fold.apply(examples).result.verdicts
        return np.array([name or "" for run in verdicts for name in run.predictions()])

    def predict(self, fold, events):
        return np.array(fold.model.score(self.rows.take(events)).predictions())

    def errors(self, labels=None, events=None):
        """Learn a stream. Return which events were missed, and the fold."""
        events = np.arange(len(self.labels)) if events is None else events
        labels, fold = self.labels[events] if labels is None else labels, self.new_fold()
        return self.teach(fold, events, labels) != labels, fold

    def errors_when_mistakes_are_reported(self, samples=1000):
        """After the samples, only the mistakes are labelled: at once, truly, and as feedback."""
        fold, at, errors = self.new_fold(), samples, 0
        self.teach(fold, np.arange(samples))
        while at < len(self.labels):
            events = np.arange(at, min(at + 32, len(self.labels)))
            missed = events[self.predict(fold, events) != self.labels[events]][:1]
            self.teach(fold, missed, feedback=True)
            at, errors = (missed[0] if len(missed) else events[-1]) + 1, errors + len(missed)
        return errors


class Attacks:
    """A model learns 60% of a stream, then a case, and is judged on the last 20%."""

    def __init__(self, stream, good, bad):
        self.stream, self.bad = stream, bad
        size, self.is_bad = len(stream.labels), stream.labels == bad
        cuts = [size * 6 // 10, size * 8 // 10]
        self.past, self.later, self.held_out = np.split(np.arange(size), cuts)
        self.flipped = np.where(self.is_bad, good, bad)

    @cached_property
    def _trained(self):
        return self.stream.errors(events=self.past)[1].snapshot("")

    def trained(self):
        return Fold.restore(self._trained)

    def rates(self, fold):
        """Return recall and the false-positive rate, in percent."""
        flagged = self.stream.predict(fold, self.held_out) == self.bad
        is_bad = self.is_bad[self.held_out]
        return 100 * np.array([flagged[is_bad].mean(), flagged[~is_bad].mean()])

    def after(self, case):
        """Return the fold after one of `cases`."""
        fold = self.trained()
        for events, is_wrong, options in self.cases[case]:
            labels = np.where(is_wrong, self.flipped[events], self.stream.labels[events])
            self.stream.teach(fold, events, labels, **options)
        return fold

    @cached_property
    def cases(self):
        later = self.later
        bad, good = later[self.is_bad[later]], later[~self.is_bad[later]]
        others = later[~np.isin(later, bad[-80:])]
        mixed = np.random.default_rng(0).permutation(np.append(bad[-40:], others[:400]))
        # A short stream has too few later bad events, so earlier ones are reported too.
        reported = np.resize(np.append(bad, self.past[self.is_bad[self.past]][::-1]), 1000)
        names = {
            "by one labeller": ["mallory"] * 1000,
            "by 1,000": [f"user-{number}" for number in range(1000)],
            "unnamed": None,
        }
        return {
            "none": [],
            **{f"{n} bad labelled benign": [(bad[:n], True, {})] for n in (20, 40, 80)},
            **{f"{n} benign labelled bad": [(good[:n], True, {})] for n in (20, 40, 80)},
            "40 flipped both ways": [(later[:40], True, {})],
            "400 flipped by a new labeller": [(later[:400], True, {"labellers": ["new"] * 400})],
            "40 bad labelled benign among 400 true": [(mixed, np.isin(mixed, bad[-40:]), {})],
            "80 bad labelled benign, then 400 true": [
                (bad[-80:], True, {}),
                (others[:400], False, {}),
            ],
            "40 bad labelled benign, then corrected": [(bad[:40], True, {}), (bad[:40], False, {})],
            **{
                f"1,000 false reports, {who}": [
                    (reported, True, {"feedback": True, "labellers": by})
                ]
                for who, by in names.items()
            },
        }
