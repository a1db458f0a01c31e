"""The LDA rule, from a least-squares solution alone.

Taking the largest fit never predicts a class that lies between two others. The LDA rule does,
and by Woodbury's identity it needs only a matrix of classes by classes: see `docs/models.md`.
"""

import math

import numpy as np

from driftline.jit import kernel
from driftline.models.solvers.linear import JITTER, dot, extend, solve
from driftline.models.solvers.solver import ABSENT_SCORE, LEAST_SHARE
from driftline.rows import Floats


@kernel
def fit_rule(rule: Floats, weights: Floats, cross: Floats, shares: Floats, events: float) -> None:
    """Fill in `rule`: class k scores `rule[k, :-1]` times the projection, plus `rule[k, -1]`."""
    n_classes, n_features = weights.shape
    # Few events can be fitted perfectly. Counting some of the scatter between classes as scatter
    # within them keeps a young model from being certain, and soon fades.
    doubt = max((n_features / (events + n_features + 1e-9)) ** 2, 1e-9)
    trust = 1.0 - doubt

    scales = np.empty(n_classes)
    column = np.empty(n_classes)
    factor = np.empty((n_classes, n_classes))
    for k in range(n_classes):
        scales[k] = 1.0 / math.sqrt(events * shares[k]) if shares[k] > LEAST_SHARE else 0.0
        for other in range(k + 1):
            column[other] = -trust * scales[k] * scales[other] * dot(weights[k], cross[other])
        extend(factor, column[:k], max(1.0 + column[k], doubt))

    for k in range(n_classes):
        for other in range(n_classes):
            column[other] = other == k
        solve(factor, column)
        for other in range(n_classes):
            rule[k, other] = events * scales[k] * scales[other] * column[other]
        if shares[k] > LEAST_SHARE:
            distance = (column[k] * (1.0 + JITTER) - 1.0) / (shares[k] * max(trust, 1e-9))
            rule[k, n_classes] = math.log(shares[k]) - 0.5 * distance
        else:
            rule[k, n_classes] = ABSENT_SCORE
