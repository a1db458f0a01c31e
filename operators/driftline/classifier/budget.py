"""The false-positive budget: a threshold that flags about a chosen share of benign events.

Past scores go stale as the model moves, so recent benign rows are kept and scored again. The model
has learned them since, which flatters it, so each row's own effect on its score is taken off.
"""

import math
from collections.abc import Iterator
from typing import Self

import numpy as np

from driftline.classifier.drift import Arrays, checked_floats
from driftline.models.learner import Learner
from driftline.packing import pack_rows, unpack_rows
from driftline.rows import Floats, Integers, Mask, Rows

CHECK_EVERY = 32
ROWS_OVER_THRESHOLD = 10
_MAX_ENTRIES = 8_000_000
_SENTINELS = 16
_SENTINEL_MOVE = 0.25


def suspicion(logits: Floats, benign: int) -> Floats:
    """Return the log-odds that each row is not benign."""
    if logits.shape[1] == 2:
        return logits[:, 1 - benign] - logits[:, benign]
    others: Floats = np.logaddexp.reduce(np.delete(logits, benign, axis=1), axis=1)
    return others - logits[:, benign]


def flag(logits: Floats, benign: int, is_flagged: Mask) -> Integers:
    """Return the benign class, or for flagged rows the likeliest other one."""
    if logits.shape[1] == 2:
        return np.where(is_flagged, 1 - benign, benign)
    others = logits.copy()
    others[:, benign] = -np.inf
    return np.where(is_flagged, others.argmax(axis=1), benign)


class Budget:
    """Keeps the threshold for one benign label, as format level 1 does. All samples weigh 1."""

    def __init__(self, rate: float) -> None:
        self.rate = rate
        self._quantile = self._refreshed_quantile = 0.0
        self.is_ready = False
        """Whether enough benign labels back the threshold."""
        self._rows: list[Rows] = []
        self._own_effects: Floats = np.empty(0)
        self._new_rows: list[Rows] = []
        self._new_scores: Floats = np.empty(0)
        self._sentinels = Rows.empty()
        self._sentinel_scores: Floats = np.empty(0)
        self._rows_at_refresh = self._checks_since_refresh = 0
        self._effects_are_void = False
        self._recently_flagged = self._recently_seen = 0.0

    @property
    def threshold(self) -> float:
        """The suspicion above which an event is flagged."""
        return self._quantile

    @property
    def achieved_rate(self) -> float | None:
        """The share of recent benign samples that passed the threshold before they were learned."""
        return self._recently_flagged / self._recently_seen if self._recently_seen else None

    def summary(self) -> dict[str, float | None]:
        return {
            "max_fpr": self.rate,
            "threshold": self.threshold,
            "ready": self.is_ready,
            "false_positive_rate": self.achieved_rate,
        }

    def decide(self, logits: Floats, benign: int) -> Integers:
        """Return each row's class under the threshold."""
        return flag(logits, benign, suspicion(logits, benign) > self.threshold)

    def learn(self, rows: Rows, logits: Floats, benign: int, weights: Floats) -> Integers:
        """Decide on each row, and keep those with a weight: the benign samples."""
        kept = np.flatnonzero(weights)
        self._remember(rows.take(kept), suspicion(logits[kept], benign))
        return self.decide(logits, benign)

    def next_check(self, learned: int) -> int:
        """Return the count of learned events, above this one, at which `check` is due."""
        return (learned // CHECK_EVERY + 1) * CHECK_EVERY

    def note_new_model(self) -> None:
        """What the kept rows did to the former model says nothing about this one."""
        self._effects_are_void = True

    def check(self, learner: Learner, benign: int) -> None:
        """Take in the new rows, and move or refresh the threshold."""
        new, self._new_rows = Rows.concatenate(self._new_rows), []
        effects = suspicion(learner.logits(new), benign) - self._new_scores
        self._measure(self._new_scores)
        self._new_scores = np.empty(0)
        if len(new):
            self._rows.append(new)
            self._own_effects = np.concatenate([self._own_effects, effects])
        moves = suspicion(learner.logits(self._sentinels), benign) - self._sentinel_scores
        has_moved = len(moves) > 0 and np.abs(moves).mean() > _SENTINEL_MOVE
        self._checks_since_refresh += 1
        if self._effects_are_void or self._refresh_is_due(learner, len(new), has_moved):
            self.refresh(learner, benign)
        elif len(moves) and self.is_ready:
            self._quantile = self._refreshed_quantile + float(moves.mean())

    def refresh(self, learner: Learner, benign: int) -> None:
        """Score the kept rows again and set the threshold from them."""
        rows = Rows.concatenate(self._rows)
        first = max(
            len(rows) - math.ceil(ROWS_OVER_THRESHOLD / self.rate),
            int(rows.starts.searchsorted(rows.starts[-1] - _MAX_ENTRIES)),
        )
        rows = rows[first:]
        self._rows, self._rows_at_refresh, self._checks_since_refresh = [rows], len(rows), 0
        self._own_effects = self._own_effects[first:] * (not self._effects_are_void)
        self._effects_are_void = False
        scores = suspicion(learner.logits(rows), benign)
        fair_scores = scores - self._own_effects
        ranking = np.argsort(-fair_scores, kind="stable")
        rank, self._quantile = self._find_quantile(fair_scores, ranking)
        self.is_ready = self._is_backed(len(rows))
        # Until the next refresh, the threshold follows the rows that lie nearest to it.
        nearest = ranking[max(0, rank - _SENTINELS // 2) :][:_SENTINELS]
        self._sentinels, self._sentinel_scores = rows.take(nearest), scores[nearest]
        self._refreshed_quantile = self._quantile

    def _remember(self, rows: Rows, scores: Floats) -> None:
        """Keep benign rows, with their suspicion from before they were learned."""
        self._new_rows.append(rows)
        self._new_scores = np.concatenate([self._new_scores, scores])

    def _measure(self, scores: Floats) -> None:
        fading = (1 - self.rate / (2 * ROWS_OVER_THRESHOLD)) ** len(scores)
        flagged = np.count_nonzero(scores > self.threshold)
        self._recently_flagged = self._recently_flagged * fading + flagged
        self._recently_seen = self._recently_seen * fading + len(scores)

    def _refresh_is_due(self, learner: Learner, arrived: int, has_moved: bool) -> bool:
        # A refresh costs as much as scoring every kept row, so many rows make it rarer.
        is_affordable = self._checks_since_refresh * CHECK_EVERY * 8 >= self._rows_at_refresh
        return (has_moved and is_affordable) or len(self._own_effects) > 1.1 * self._rows_at_refresh

    def _is_backed(self, n_rows: int) -> bool:
        return (n_rows + 1) * self.rate >= 1

    def _find_quantile(self, scores: Floats, ranking: Integers) -> tuple[int, float]:
        """Return how many of the kept rows' scores may pass the quantile, and the quantile."""
        # A new benign event beats the k-th highest of n with probability k / (n + 1).
        rank = math.floor((len(scores) + 1) * self.rate)
        return rank, float(scores[ranking[rank - 1]] if rank else scores.max(initial=0.0))

    def state(self) -> Arrays:
        return {
            "thresholds": np.array([self._quantile, self._refreshed_quantile]),
            "flags": np.array([self.is_ready, self._effects_are_void], np.float64),
            "counts": np.array([self._rows_at_refresh, self._checks_since_refresh], np.float64),
            "recent": np.array([self._recently_flagged, self._recently_seen], np.float64),
            "rows": _packed(self._rows),
            "own_effects": self._own_effects,
            "new_rows": _packed(self._new_rows),
            "new_scores": self._new_scores,
            "sentinels": _packed([self._sentinels]),
            "sentinel_scores": self._sentinel_scores,
        }

    @classmethod
    def restore(cls, rate: float, n_features: int, state: Arrays) -> Self:
        def pair(name: str) -> Iterator[float]:
            return map(float, checked_floats(state[name], 2))

        def rows_with(rows_name: str, numbers_name: str) -> tuple[Rows, Floats]:
            rows = unpack_rows(state[rows_name].tobytes(), n_features)
            return rows, checked_floats(state[numbers_name], len(rows))

        budget = cls(rate)
        budget._quantile, budget._refreshed_quantile = pair("thresholds")
        budget.is_ready, budget._effects_are_void = map(bool, pair("flags"))
        budget._rows_at_refresh, budget._checks_since_refresh = map(int, pair("counts"))
        budget._recently_flagged, budget._recently_seen = pair("recent")
        rows, budget._own_effects = rows_with("rows", "own_effects")
        new_rows, budget._new_scores = rows_with("new_rows", "new_scores")
        budget._rows, budget._new_rows = [rows], [new_rows]
        budget._sentinels, budget._sentinel_scores = rows_with("sentinels", "sentinel_scores")
        return budget


def _packed(batches: list[Rows]) -> np.ndarray:
    rows = Rows.concatenate(batches)
    return np.asarray(pack_rows(rows, np.ones(len(rows), np.bool_))[0])
