"""Incremental inter-class scatter (IIS) as a River transformer and a River classifier."""

from numbers import Integral
from typing import Any

from river import base
from river.utils import dataframe

from driftline.models.classifier import LearnerClassifier
from driftline.models.solvers.subspace import ExactSubspace, IterativeSubspace
from driftline.models.spec import DEFAULT_BETA, ModelSpec
from driftline.models.vocabulary import (
    Event,
    Vocabulary,
    check_label,
    checked,
    frame_events,
    frame_examples,
)

_MOST_COMPONENTS = 10_000


class IIS(base.SupervisedTransformer, base.MiniBatchSupervisedTransformer):
    """Projects events onto the directions in which the class means lie furthest apart.

    These are the leading eigenvectors of the inter-class scatter matrix. An event costs only its
    non-zeros, so there may be any number of features. Their scale matters: weight text with
    TF-IDF, and standardise columns that have different units.

    Parameters
    ----------
    n_components
        How many coordinates to return, under the keys 0, 1 and so on. K classes span at most
        K - 1 directions, and the coordinates beyond them are 0.
    beta
        The weight that an event keeps at each step, from 0.5 to 1. With 1 it never forgets.
    solver
        `"iterative"` is the paper's algorithm. `"exact"` computes what that converges to.

    Examples
    --------
    >>> from driftline import IIS
    >>> projection = IIS(n_components=1)
    >>> projection.learn_one({"links": 0, "words": 9}, "ham")
    >>> projection.learn_one({"links": 4, "words": 9}, "spam")
    >>> round(abs(projection.transform_one({"links": 5, "words": 70})[0]), 6)
    3.0

    In front of any River classifier:

    >>> from river import datasets, evaluate, metrics, naive_bayes, preprocessing
    >>> model = preprocessing.StandardScaler() | IIS() | naive_bayes.GaussianNB()
    >>> evaluate.progressive_val_score(datasets.Phishing(), model, metrics.Accuracy())
    Accuracy: 88.47%

    References
    ----------
    "An Incremental Subspace Learning Algorithm to Categorize Large Scale Text Data".
    """

    def __init__(self, n_components: int = 3, beta: float = 1.0, solver: str = "exact") -> None:
        ModelSpec("iis", solver, beta).check()
        whole = isinstance(n_components, Integral) and not isinstance(n_components, bool)
        if not whole or not 1 <= n_components <= _MOST_COMPONENTS:
            raise ValueError(
                f"n_components must be a whole number from 1 to {_MOST_COMPONENTS:,}, "
                f"not {n_components!r}."
            )
        self.n_components = n_components
        self.beta = beta
        self.solver = solver
        kind = IterativeSubspace if solver == "iterative" else ExactSubspace
        self._subspace = kind(n_components, float(beta))
        self._vocabulary = Vocabulary()
        self._classes: dict[Any, int] = {}

    def learn_one(self, x: dict[Any, Any], y: Any) -> None:  # type: ignore[override]
        """Learn one event. Its features and its label may be new."""
        check_label(y)
        self._learn(checked(x), y)

    def learn_many(self, X: Any, y: Any) -> None:
        """Learn the rows of a data frame, exactly as `learn_one` would in turn."""
        for x, label in frame_examples(X, y):
            self._learn(x, label)

    def transform_one(self, x: dict[Any, Any]) -> dict[Any, float]:
        """Return the event's coordinates, relative to the mean of all events."""
        positions = self._subspace.project(self._vocabulary.rows([checked(x)]))
        return dict(enumerate(positions[0].tolist()))

    def transform_many(self, X: Any) -> Any:
        """Project the rows of a data frame."""
        positions = self._subspace.project(self._vocabulary.rows(frame_events(X)))
        columns = range(self.n_components)
        return dataframe.to_native_frame(positions, like=dataframe.into_frame(X), columns=columns)

    def _learn(self, x: Event, y: Any) -> None:
        if y not in self._classes:
            self._classes[y] = len(self._classes)
            self._subspace.add_class()
        if growth := self._vocabulary.add(x):
            self._subspace.sums.add_features(growth)
        self._subspace.learn(self._vocabulary.rows([x]), self._classes[y])


class IISClassifier(LearnerClassifier):
    """Predicts the class whose mean is nearest in the IIS subspace.

    Rare features are weighted up as it learns, so text needs no TF-IDF in front. It knows nothing
    of the spread within a class, and is usually less accurate than `LSLDA`.

    Parameters
    ----------
    beta
        The weight that an event keeps at each step, from 0.5 to 1. With 1 it never forgets.
    solver
        `"iterative"` is the paper's algorithm. `"exact"` computes what that converges to.

    Examples
    --------
    >>> from driftline import IISClassifier
    >>> from river import datasets, evaluate, metrics
    >>> evaluate.progressive_val_score(datasets.Phishing(), IISClassifier(), metrics.Accuracy())
    Accuracy: 86.63%
    """

    def __init__(self, beta: float = DEFAULT_BETA, solver: str = "exact") -> None:
        super().__init__(ModelSpec("iis", solver, beta))
        self.beta = beta
        self.solver = solver
