"""Why an event got its score: what each word, URL part and value added to the log-odds."""

from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from driftline.classifier.budget import suspicion
from driftline.classifier.classifier import Classifier
from driftline.errors import DriftlineError
from driftline.features.content import Content
from driftline.features.featurizer import Featurizer, Part
from driftline.features.spec import FeatureSpec
from driftline.rows import Floats, Rows

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Attribution = tuple[Rows, list[Part], "csr_array"]


@dataclass(frozen=True)
class Contribution:
    field: str
    text: str
    weight: float


@dataclass(frozen=True)
class BudgetRule:
    """An event is flagged if `suspicion`, its log-odds against `benign`, exceeds `threshold`."""

    max_fpr: float
    benign: str
    threshold: float
    suspicion: float


@dataclass(frozen=True)
class Explanation:
    """`score` is the log-odds of `prediction` against `versus`: `baseline` plus all weights."""

    prediction: str
    versus: str
    probabilities: dict[str, float]
    score: float
    baseline: float
    parts: list[Contribution]
    """From the strongest for the prediction to the strongest against it."""
    budget: BudgetRule | None
    """What chose the prediction, where a false-positive budget is in force."""


_featurizer = lru_cache(maxsize=4)(Featurizer)


def attribute(features: FeatureSpec, content: Content) -> Attribution:
    """Do the slow part of an explanation, which needs no model."""
    return _featurizer(features).attribute(content)


def explain(
    model: Classifier, content: Content, attribution: Attribution | None = None
) -> Explanation:
    """Weigh the model's prediction against the likeliest other class."""
    if len(model.classes) < 2:
        raise DriftlineError(
            "The model predicts nothing yet, as it knows fewer than two classes. "
            "Let it learn events of both first."
        )
    row, parts, shares = attribution or attribute(model.settings.features, content)
    verdict = model.score(row)
    logits, chosen = verdict.logits[0], int(verdict.predicted[0])
    rival = next(int(other) for other in np.argsort(-logits) if other != chosen)
    row, kept = model.choose_urls(row)
    if kept is not None:
        shown = np.flatnonzero(shares[:, kept].sum(axis=1))
        parts, shares = [parts[at] for at in shown], shares[shown][:, kept]
    by_entry, baseline = model.contributions(row)
    totals: dict[tuple[str, str], float] = {}
    weights = shares @ (by_entry[:, chosen] - by_entry[:, rival])
    for part, weight in zip(parts, weights.tolist(), strict=True):
        totals[part.field, part.text] = totals.get((part.field, part.text), 0.0) + weight
    return Explanation(
        prediction=model.classes[chosen],
        versus=model.classes[rival],
        probabilities=dict(zip(model.classes, verdict.probabilities[0].tolist(), strict=True)),
        score=float(logits[chosen] - logits[rival]),
        baseline=float(baseline[chosen] - baseline[rival]),
        parts=sorted(
            (Contribution(*part, weight) for part, weight in totals.items()),
            key=lambda contribution: -contribution.weight,
        ),
        budget=_budget_rule(model, verdict.logits),
    )


def _budget_rule(model: Classifier, logits: Floats) -> BudgetRule | None:
    budget, benign = model.budget, model.benign_class
    if budget is None or benign is None:
        return None
    log_odds = suspicion(logits, benign).item()
    return BudgetRule(budget.rate, model.classes[benign], budget.threshold, log_odds)
