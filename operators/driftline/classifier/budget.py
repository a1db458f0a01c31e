"""The false-positive budget: a threshold that flags about a chosen share of benign events.

Past scores go stale as the model moves, so recent benign rows are kept and scored again. The model
has learned them since, which flatters it, so each row's own effect on its score is taken off.

The kept rows' quantile lags when the mix of benign events changes. So each benign sample that is
flagged also raises the threshold at once, and each that is not lowers it a little, in the ratio of
the budget. With that correction the kept rows need to be scored far less often.
"""

import math
from collections.abc import Iterator

import numpy as np

from driftline.classifier._budget import correct
from driftline.classifier.drift import Arrays, checked_floats
from driftline.models.learner import Learner
from driftline.packing import pack_rows, unpack_rows
from driftline.rows import Floats, Integers, Mask, Rows
from driftline.settings import Behaviour

_CHECK_EVERY, _RAREST_CHECKS = 32, 512
_ROWS_OVER_THRESHOLD = 10
_MAX_ENTRIES = 8_000_000
_SENTINELS = 16
_SENTINEL_MOVE = 0.25
# Refreshes are spaced so that, on average, a check scores no more kept rows than this.
_RESCORED, _RESCORED_IF_STEADY, _RESCORED_IF_UNCORRECTED = 512, 160, 256
# About the share of benign events that a young model flags at even odds.
_YOUNG_RATE = 0.015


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
    """The threshold for one benign label: the kept rows' weighted quantile, plus a correction."""

    def __init__(self, rate: float, behaviour: Behaviour) -> None:
        self.rate = rate
        self.behaviour = behaviour
        self._quantile = self._unbacked_threshold
        self._refreshed_quantile = self._correction = 0.0
        self.is_ready = False
        """Whether enough benign labels back the threshold."""
        self._rows: list[Rows] = []
        self._own_effects: Floats = np.empty(0)
        self._new_rows: list[Rows] = []
        self._new_scores: Floats = np.empty(0)
        self._weights: Floats = np.empty(0)
        """Those of the kept rows, and then of the new ones."""
        self._sentinels = Rows.empty()
        self._sentinel_scores: Floats = np.empty(0)
        self._rows_at_refresh = self._checks_since_refresh = 0
        self._effects_are_void = False
        self._recently_flagged = self._recently_seen = 0.0

    @property
    def threshold(self) -> float:
        """The suspicion above which an event is flagged."""
        return self._quantile + self._correction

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
        scores = suspicion(logits, benign)
        is_flagged = scores > self.threshold
        if self.behaviour.corrected_budget:
            fading = 1 - self.rate / (2 * _ROWS_OVER_THRESHOLD)
            is_flagged, self._correction, self._recently_flagged, self._recently_seen = correct(
                scores, weights, self.rate, fading, self._quantile, self._correction,
                self._recently_flagged, self._recently_seen,
            )  # fmt: skip
        if len(kept := np.flatnonzero(weights)):
            self._new_rows.append(rows.take(kept))
            self._new_scores = np.concatenate([self._new_scores, scores[kept]])
            self._weights = np.concatenate([self._weights, weights[kept]])
        return flag(logits, benign, is_flagged)

    def next_check(self, learned: int) -> int:
        """Return the count of learned events, above this one, at which `check` is due."""
        # A young model moves fast, so it is checked after each eighth of its life, or sooner.
        eighth = 2 ** learned.bit_length() // 16 if self.behaviour.corrected_budget else 0
        interval = min(max(eighth, _CHECK_EVERY), _RAREST_CHECKS)
        return (learned // interval + 1) * interval

    def note_new_model(self) -> None:
        """What the kept rows did to the former model says nothing about this one."""
        self._effects_are_void = True

    def check(self, learner: Learner, benign: int) -> None:
        """Take in the new rows, and move or refresh the threshold."""
        new, self._new_rows = Rows.concatenate(self._new_rows), []
        effects = suspicion(learner.logits(new), benign) - self._new_scores
        if not self.behaviour.corrected_budget:
            self._count_flags(self._new_scores)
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
            len(rows) - math.ceil(_ROWS_OVER_THRESHOLD / self.rate),
            int(rows.starts.searchsorted(rows.starts[-1] - _MAX_ENTRIES)),
        )
        rows = rows[first:]
        self._rows, self._rows_at_refresh, self._checks_since_refresh = [rows], len(rows), 0
        self._own_effects = self._own_effects[first:] * (not self._effects_are_void)
        self._weights = self._weights[len(self._weights) - len(self._new_scores) - len(rows) :]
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

    @property
    def _unbacked_threshold(self) -> float:
        """Until samples back the budget, a stricter one asks for higher odds."""
        return (
            max(0.0, math.log(_YOUNG_RATE / self.rate)) if self.behaviour.corrected_budget else 0.0
        )

    def _count_flags(self, scores: Floats) -> None:
        fading = (1 - self.rate / (2 * _ROWS_OVER_THRESHOLD)) ** len(scores)
        flagged = np.count_nonzero(scores > self.threshold)
        self._recently_flagged = self._recently_flagged * fading + flagged
        self._recently_seen = self._recently_seen * fading + len(scores)

    def _refresh_is_due(self, learner: Learner, arrived: int, has_moved: bool) -> bool:
        """A refresh costs as much as scoring every kept row, so many rows make it rarer."""
        kept, new = self._rows_at_refresh, len(self._own_effects) - self._rows_at_refresh
        if not self.behaviour.corrected_budget:
            is_affordable = self._checks_since_refresh * _RESCORED_IF_UNCORRECTED >= kept
            return (has_moved and is_affordable) or kept + new > 1.1 * kept
        # In a flood of bad events, no benign sample comes to correct the threshold.
        is_steady = learner.is_steady and arrived >= _RAREST_CHECKS // 16
        rescored = _RESCORED_IF_STEADY if is_steady else _RESCORED
        is_affordable = self._checks_since_refresh * rescored >= kept
        gets_ready = not self.is_ready and self._is_backed(kept + new)
        # Rows from before a change of model flatter the new one, so they are replaced soon.
        has_void_rows = self.behaviour.prompt_budget and new > 0 and self._own_effects[0] == 0
        return gets_ready or has_void_rows or (is_affordable and (has_moved or new > 0.1 * kept))

    def _is_backed(self, n_rows: int) -> bool:
        return (n_rows + 1) * self.rate >= 1

    def _find_quantile(self, scores: Floats, ranking: Integers) -> tuple[int, float]:
        """Return how many of the kept rows' scores may pass the quantile, and the quantile."""
        if not self.behaviour.corrected_budget:
            # A new benign event beats the k-th highest of n with probability k / (n + 1).
            rank = math.floor((len(scores) + 1) * self.rate)
            return rank, float(scores[ranking[rank - 1]] if rank else scores.max(initial=0.0))
        if not len(scores):
            return 0, self._unbacked_threshold
        # Later rows count for more: the first ones met a model that knew little.
        above = (self._weights[: len(scores)] * np.arange(1, len(scores) + 1))[ranking].cumsum()
        allowed = self.rate * above[-1] * (len(scores) + 1) / len(scores)
        rank = min(int(above.searchsorted(allowed, side="right")), len(scores) - 1)
        quantile = float(scores[ranking[rank]])
        if rank:
            short = (above[rank] - allowed) / (above[rank] - above[rank - 1])
            quantile += float(short * (scores[ranking[rank - 1]] - quantile))
        if not self._is_backed(len(scores)):
            quantile = max(quantile, self._unbacked_threshold)
        return rank, quantile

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
            "correction": np.array([self._correction]),
            "weights": self._weights,
        }

    def restore(self, state: Arrays, n_features: int) -> None:
        """Take on a stored state, or raise `ValueError` if it contradicts itself."""

        def pair(name: str) -> Iterator[float]:
            return map(float, checked_floats(state[name], 2))

        def rows_with(rows_name: str, numbers_name: str) -> tuple[Rows, Floats]:
            rows = unpack_rows(state[rows_name].tobytes(), n_features)
            return rows, checked_floats(state[numbers_name], len(rows))

        self._quantile, self._refreshed_quantile = pair("thresholds")
        self.is_ready, self._effects_are_void = map(bool, pair("flags"))
        self._rows_at_refresh, self._checks_since_refresh = map(int, pair("counts"))
        self._recently_flagged, self._recently_seen = pair("recent")
        rows, self._own_effects = rows_with("rows", "own_effects")
        new_rows, self._new_scores = rows_with("new_rows", "new_scores")
        self._rows, self._new_rows = [rows], [new_rows]
        self._sentinels, self._sentinel_scores = rows_with("sentinels", "sentinel_scores")
        self._correction = checked_floats(state["correction"], 1).item()
        self._weights = checked_floats(state["weights"], len(rows) + len(new_rows))
        if (self._weights <= 0).any():
            raise ValueError("a benign sample has no weight")


def _packed(batches: list[Rows]) -> np.ndarray:
    rows = Rows.concatenate(batches)
    return np.asarray(pack_rows(rows, np.ones(len(rows), np.bool_))[0])
