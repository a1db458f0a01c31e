"""Generated texts as hashed rows, cheap enough for streams of a million events."""

import numpy as np

from driftline.rows import Rows

_COMMON, _TELLING, _UNIQUE = 10, 6, 8


def documents(count, seed, n_features, turnover=0.0):
    """Return rows of unit length and their classes, 0 or 1.

    A row has words that both classes use, words that lean to its class, and words that never
    recur. With `turnover`, that many of the leaning words are replaced at each event.
    """
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=count).astype(np.int32)
    common = (2000 * rng.random((count, _COMMON)) ** 3).astype(np.int64)
    leaning = y[:, None] ^ (rng.random((count, _TELLING)) < 0.1)
    ranks = 1000 * rng.random((count, _TELLING)) ** 2 - turnover * np.arange(count)[:, None]
    telling = 2**32 + 2 * np.floor(ranks).astype(np.int64) + leaning
    words = np.hstack([common, telling, rng.integers(2**40, 2**60, size=(count, _UNIQUE))])
    hashes = words.ravel().astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)
    length = words.shape[1]
    values = np.full(words.size, length**-0.5, np.float32)
    return Rows(np.arange(count + 1) * length, (hashes % n_features).astype(np.uint32), values), y
