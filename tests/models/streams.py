"""Generated streams, and reference solutions that share no code with the models."""

import numpy as np

from driftline.models.learner import Learner
from driftline.models.spec import ModelSpec
from driftline.rows import Rows

N_FEATURES = 4096
SOLVERS = [
    ("blend", "auto"),
    ("blend", "diagonal"),
    ("lslda", "auto"),
    ("lslda", "full"),
    ("lslda", "dual"),
    ("lslda", "diagonal"),
    ("iis", "exact"),
    ("iis", "iterative"),
]


def blobs(seed, events, features, classes):
    """Gaussian classes away from the origin. Class k first occurs at event k."""
    rng = np.random.default_rng(seed)
    y = np.concatenate([np.arange(classes), rng.integers(classes, size=events - classes)])
    means = 2 + 1.5 * rng.normal(size=(classes, features))
    return means[y] + rng.normal(size=(events, features)), y.astype(np.int32)


def documents(seed, events, classes, vocabulary=600, length=12):
    """Rows of unit length in which each class favours its own words. Some words repeat."""
    rng = np.random.default_rng(seed)
    y = rng.integers(classes, size=events).astype(np.int32)
    words = rng.integers(vocabulary, size=(events, length))
    topical = rng.random((events, length)) < 0.4
    words = np.where(topical, words % 10 * classes + y[:, None], words).astype(np.uint32)
    values = np.full(words.size, length**-0.5, np.float32)
    return Rows(np.arange(events + 1) * length, words.ravel(), values), y


def messages(count, seed, n_features, turnover=0.0):
    """Return rows of unit length and their classes, 0 or 1.

    A row has words that both classes use, words that lean to its class, and words that never
    recur. With `turnover`, that many of the leaning words are replaced at each event.
    """
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=count).astype(np.int32)
    common = (2000 * rng.random((count, 10)) ** 3).astype(np.int64)
    leaning = y[:, None] ^ (rng.random((count, 6)) < 0.1)
    ranks = 1000 * rng.random((count, 6)) ** 2 - turnover * np.arange(count)[:, None]
    telling = 2**32 + 2 * np.floor(ranks).astype(np.int64) + leaning
    words = np.hstack([common, telling, rng.integers(2**40, 2**60, size=(count, 8))])
    hashes = words.ravel().astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)
    length = words.shape[1]
    values = np.full(words.size, length**-0.5, np.float32)
    return Rows(np.arange(count + 1) * length, (hashes % n_features).astype(np.uint32), values), y


def as_rows(X, dtype=np.float32):
    events, features = X.shape
    indices = np.tile(np.arange(features, dtype=np.uint32), events)
    return Rows(np.arange(events + 1) * features, indices, X.astype(dtype).ravel())


def as_dict(x):
    return dict(enumerate(x.tolist()))


def new_learner(classes, *settings, **named):
    learner = Learner(ModelSpec(*settings, **named), N_FEATURES)
    for _ in range(classes):
        learner.add_class()
    return learner


def learn(learner, rows, y):
    return learner.learn(rows, y, np.ones(len(y), bool))


def trained(model, X, y):
    for x, label in zip(X, y.tolist(), strict=True):
        model.learn_one(as_dict(x), label)
    return model


def affine_map(model, features):
    """Read a model's projection off `transform_one`, as a matrix and an offset."""
    points = np.vstack([np.zeros(features), np.eye(features)])
    images = np.array([list(model.transform_one(as_dict(x)).values()) for x in points])
    return images[1:] - images[0], images[0]


def ages(events, beta):
    return beta ** np.arange(events)[::-1]


def weighted_ridge(X, Y, beta, ridge):
    weights = ages(len(X), beta)
    x_mean, y_mean = np.average(X, 0, weights), np.average(Y, 0, weights)
    weighted = (X - x_mean).T * weights
    W = np.linalg.solve(weighted @ (X - x_mean) + ridge * np.eye(X.shape[1]), weighted @ Y)
    return W, y_mean - x_mean @ W


def same_state(first, second):
    return first.keys() == second.keys() and all(
        first[name].shape == second[name].shape and first[name].tobytes() == second[name].tobytes()
        for name in first
    )
