"""The generated data sets that the two papers describe."""

from statistics import NormalDist

import numpy as np

_VARIANCE = 0.8


def rotating_stream(angles, seed):
    """Two Gaussian classes at (1, 1) and (-1, -1), turned by one angle for each event."""
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=len(angles)).astype(np.int32)
    means = np.sqrt(2) * np.column_stack([np.cos(angles + np.pi / 4), np.sin(angles + np.pi / 4)])
    return (2 * y[:, None] - 1) * means + rng.normal(0, np.sqrt(_VARIANCE), means.shape), y


def best_accuracy():
    """The accuracy on `rotating_stream` of a classifier that knows the means."""
    return NormalDist().cdf(np.sqrt(2 / _VARIANCE))


def _shuffled_gaussians(means, variances, size, seed):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(len(means)).repeat(size))
    return rng.normal(np.array(means)[y], np.sqrt(variances)[y]), y


def two_classes(seed, means=((0, 1), (0, -2))):
    """The data of the IIS paper's Figure 1."""
    return _shuffled_gaussians(means, [(1, 25), (2, 25)], 50, seed)


def three_classes(seed):
    """The data of the IIS paper's Table 2."""
    return _shuffled_gaussians([(0, 5, 5), (0, 5, 10), (5, 5, 10)], np.full((3, 3), 5), 200, seed)


def mislabelled(y, per_class, seed):
    """Give this many events of each class the label of another, at random."""
    rng = np.random.default_rng(seed)
    classes, wrong = y.max() + 1, y.copy()
    for label in range(classes):
        chosen = rng.choice(np.flatnonzero(y == label), per_class, replace=False)
        wrong[chosen] = (label + rng.integers(1, classes, per_class)) % classes
    return wrong
