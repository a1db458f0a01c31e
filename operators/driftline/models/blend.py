"""The blend of LSLDA and IIS as a River classifier."""

from driftline.models.classifier import LearnerClassifier
from driftline.models.spec import DEFAULT_BETA, DEFAULT_RIDGE, ModelSpec


class Blend(LearnerClassifier):
    """A classifier that mixes LSLDA's fit with votes from each class's feature counts.

    On text, mail and URLs it errs less than either paper's method, and stays steady when labels
    come in bursts or are wrong. New features and new labels may appear at any time, and a missing
    feature counts as 0. Unlike `LSLDA` it gives no projection.

    Parameters
    ----------
    beta
        The weight that an event keeps at each step, from 0.5 to 1. The model remembers about
        `1 / (1 - beta)` events, and with 1 it never forgets.
    ridge
        LSLDA's penalty on its squared weights.
    solver
        `"diagonal"` blends from the first event. `"auto"` is exact LSLDA, which is better on a few
        numeric columns, until more than 256 features were seen.

    Examples
    --------
    >>> from driftline import Blend
    >>> model = Blend()
    >>> model.learn_one({"invoice": 1, "urgent": 1}, "spam")
    >>> model.learn_one({"invoice": 1, "minutes": 1}, "ham")
    >>> model.predict_one({"urgent": 1})
    'spam'
    """

    def __init__(
        self, beta: float = DEFAULT_BETA, ridge: float = DEFAULT_RIDGE, solver: str = "auto"
    ) -> None:
        super().__init__(ModelSpec("blend", solver, beta, ridge))
        self.beta = beta
        self.ridge = ridge
        self.solver = solver
