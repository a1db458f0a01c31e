"""Least-squares linear discriminant analysis as a River classifier."""

from collections.abc import Sequence
from typing import Any

from river import base

from driftline.models.classifier import LearnerClassifier
from driftline.models.solvers.full import FULL_LIMIT, TOO_MANY_FEATURES
from driftline.models.spec import DEFAULT_BETA, DEFAULT_RIDGE, ModelSpec
from driftline.models.vocabulary import Event, checked, frame_events


class LSLDA(LearnerClassifier, base.SupervisedTransformer, base.MiniBatchSupervisedTransformer):  # type: ignore[misc]
    """Least-squares LDA that learns one event at a time and forgets old ones.

    It tracks the ridge regression of one-hot labels on the features, with older events weighted
    down. New features and new labels may appear at any time, and a missing feature counts as 0.
    In front of another estimator it acts as a supervised projection.

    Parameters
    ----------
    beta
        The weight that an event keeps at each step, from 0.5 to 1. The model remembers about
        `1 / (1 - beta)` events, and with 1 it never forgets.
    ridge
        The penalty on the squared weights. It does not fade as events are forgotten.
    solver
        `"full"` is exact, needs no scaling of the features, and holds up to 1,024 of them.
        `"dual"` is exact over the last 1,024 events or so, for any number of features.
        `"diagonal"` is approximate and costs only an event's non-zeros, which suits text.
        `"auto"` is `"full"` until more than 256 features were seen, and then `"diagonal"`.

    Examples
    --------
    >>> from driftline import LSLDA
    >>> model = LSLDA(beta=0.999)
    >>> model.learn_one({"invoice": 1, "urgent": 1}, "spam")
    >>> model.learn_one({"invoice": 1, "minutes": 1}, "ham")
    >>> model.predict_one({"urgent": 1})
    'spam'
    >>> {label: round(fit, 2) for label, fit in model.transform_one({"urgent": 1}).items()}
    {'spam': 0.95, 'ham': 0.05}

    Seven classes, and columns on very different scales:

    >>> from river import datasets, evaluate, metrics
    >>> evaluate.progressive_val_score(datasets.ImageSegments(), LSLDA(), metrics.Accuracy())
    Accuracy: 90.56%

    References
    ----------
    Y.-R. Yeh and Y.-C. F. Wang, "Least-Squares LDA via Rank-One Updates with Concept Drift".
    """

    def __init__(
        self, beta: float = DEFAULT_BETA, ridge: float = DEFAULT_RIDGE, solver: str = "auto"
    ) -> None:
        super().__init__(ModelSpec("lslda", solver, beta, ridge))
        self.beta = beta
        self.ridge = ridge
        self.solver = solver

    def transform_one(self, x: dict[Any, Any]) -> dict[Any, float]:
        """Project an event: return the least-squares fit Wᵀx + b under each label."""
        fits = self._learner.fits(self._vocabulary.rows([checked(x)]))
        return dict(zip(self._classes, fits[0].tolist(), strict=True))

    def transform_many(self, X: Any) -> Any:
        """Project the rows of a data frame."""
        return self._class_frame(self._learner.fits(self._vocabulary.rows(frame_events(X))), X)

    def _learn(self, examples: Sequence[tuple[Event, Any]]) -> None:
        events = (x for x, _ in examples)
        if self.solver == "full" and self._vocabulary.size_with(events) > FULL_LIMIT:
            raise ValueError(TOO_MANY_FEATURES)
        super()._learn(examples)
