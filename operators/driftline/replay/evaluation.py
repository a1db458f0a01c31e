"""Test-then-train scores of a stream, kept in flat memory however long it runs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftline.events.labels import OTHER_LABELS
from driftline.rows import Floats

Counts = NDArray[np.int64]
Indices = NDArray[np.integer[Any]]

_SCORE_BINS = 1 << 17
_SCORE_RANGE = 7.4  # asinh of the largest log-odds that two float64 probabilities can have
_SMALLEST = np.finfo(np.float64).smallest_subnormal
_FIRST_STRETCH = 32
_MAX_STRETCHES = 128


class Evaluation:
    """Accuracy, confusion counts, ROC AUC and accuracy over time.

    Examples
    --------
    >>> evaluation = Evaluation()
    >>> probabilities = np.array([[0.9, 0.1], [0.6, 0.4], [0.5, 0.5]])
    >>> evaluation.add(np.array([0, 1, -1]), np.array([0, 0, 0]), probabilities)
    >>> evaluation.seen, evaluation.scored, evaluation.accuracy
    (3, 2, 0.5)
    >>> evaluation.summary(["ham", "spam"])["roc_auc"]
    1.0
    """

    def __init__(self) -> None:
        self.seen = 0
        """Rows added, with those that were left out."""
        self.confusion: Counts = np.zeros((0, 0), np.int64)
        """Counts by [true, predicted] class."""
        self._ranking = _Ranking()
        self._stretches = _Stretches()

    @property
    def scored(self) -> int:
        return int(self.confusion.sum())

    @property
    def accuracy(self) -> float | None:
        return _share(self.confusion.trace(), self.scored)

    def add(self, targets: Indices, predicted: Indices, probabilities: Floats) -> None:
        """Count the next rows, leaving out those whose target or prediction is -1.

        `probabilities` has a column for each class that the model knows by now. A target beyond
        them is a label that it does not know, and so a mistake.
        """
        rows = np.flatnonzero((targets >= 0) & (predicted >= 0))
        positions = self.seen + rows
        self.seen += len(targets)
        if not len(rows):
            return
        targets = targets[rows].astype(np.intp)
        self._count(positions, targets, predicted[rows].astype(np.intp))
        if probabilities.shape[1] == 2 and len(self.confusion) <= 2:
            self._ranking.add(targets, probabilities.take(rows, axis=0))

    def add_late(self, target: int, predicted: int) -> None:
        """Count an earlier row whose label has come only now. ROC AUC leaves it out."""
        self._count(np.array([self.seen - 1]), np.array([target]), np.array([predicted]))

    def _count(self, positions: Indices, targets: Indices, predicted: Indices) -> None:
        self.confusion = _grown(self.confusion, max(targets.max(), predicted.max()) + 1)
        np.add.at(self.confusion.reshape(-1), targets * len(self.confusion) + predicted, 1)
        self._stretches.add(positions, targets == predicted)

    def summary(self, classes: Sequence[str]) -> dict[str, Any]:
        """The scores, ready for JSON. A ratio with nothing to divide by is None.

        Targets beyond `classes` are reported together, as `OTHER_LABELS`.
        """
        names = list(classes)
        counts = _grown(self.confusion, len(names))
        if len(counts) > len(names):
            names.append(OTHER_LABELS)
            starts = np.arange(len(names))
            counts = np.add.reduceat(np.add.reduceat(counts, starts, axis=0), starts, axis=1)
        return {
            "accuracy": self.accuracy,
            "scored": self.scored,
            "classes": {
                name: {
                    "precision": _share(counts[index, index], counts[:, index].sum()),
                    "recall": _share(counts[index, index], counts[index].sum()),
                    "support": int(counts[index].sum()),
                }
                for index, name in enumerate(names)
            },
            "confusion": {
                name: dict(zip(names, row, strict=True))
                for name, row in zip(names, counts.tolist(), strict=True)
            },
            "roc_auc": self._ranking.auc() if len(names) == 2 else None,
        }

    def timeline(self) -> list[tuple[int, float]]:
        """(Position where a stretch ends, its accuracy), for each stretch with a scored row."""
        return self._stretches.points(self.seen)


class _Ranking:
    """A histogram of log-odds for each of two classes: all that ROC AUC needs."""

    def __init__(self) -> None:
        self._counts = np.zeros((2, _SCORE_BINS), np.int64)

    def add(self, targets: Indices, probabilities: Floats) -> None:
        logs = np.log(np.fmax(probabilities, _SMALLEST))
        # asinh keeps the bins fine near the boundary, yet tells very sure scores apart.
        scores = np.arcsinh(logs[:, 1] - logs[:, 0])
        bins = ((scores / _SCORE_RANGE + 1) * (_SCORE_BINS / 2)).astype(np.intp)
        np.add.at(self._counts.reshape(-1), targets * _SCORE_BINS + bins, 1)

    def auc(self) -> float | None:
        negatives, positives = self._counts.astype(np.float64)
        outranked = negatives.cumsum() - negatives / 2  # a tie counts half
        return _share((positives * outranked).sum(), positives.sum() * negatives.sum())


class _Stretches:
    """Right and scored counts in equal stretches, which double in length when they run out."""

    def __init__(self) -> None:
        self._length = _FIRST_STRETCH
        self._counts = np.zeros((2, _MAX_STRETCHES), np.int64)

    def add(self, positions: Indices, right: NDArray[np.bool_]) -> None:
        while positions[-1] >= self._length * _MAX_STRETCHES:
            merged = self._counts[:, ::2] + self._counts[:, 1::2]
            self._counts = np.hstack([merged, np.zeros_like(merged)])
            self._length *= 2
        stretches = positions // self._length
        self._counts[0] += np.bincount(stretches[right], minlength=_MAX_STRETCHES)
        self._counts[1] += np.bincount(stretches, minlength=_MAX_STRETCHES)

    def points(self, seen: int) -> list[tuple[int, float]]:
        # A short last stretch joins the one before: a few rows alone would plot as a spike.
        count = min(max(1, round(seen / self._length)), _MAX_STRETCHES)
        right, scored = np.add.reduceat(self._counts, np.arange(count), axis=1).tolist()
        ends = [*range(self._length, count * self._length, self._length), seen]
        return [(end, r / n) for end, r, n in zip(ends, right, scored, strict=True) if n]


def _grown(square: Counts, size: int) -> Counts:
    return np.pad(square, (0, size - len(square))) if size > len(square) else square


def _share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
