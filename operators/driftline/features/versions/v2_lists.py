"""Rows of events that have several URLs, in feature version 2. Frozen, as logs hold such rows.

First come the entries of the other fields, then for each URL an entry of value 0 and the entries
that it would have alone. A model scores and learns the row with the URL that it trusts least.
Later versions have `segments` instead.
"""

from collections.abc import Callable

import numpy as np

from driftline.rows import Floats, Integers, Mask, Rows


def as_lists(urls: Rows, counts: list[int], rooms: Integers) -> Rows:
    """Return a row for each count, made of the rows of that many URLs, within its room."""
    sizes = np.diff(urls.starts)
    limits = np.repeat(rooms // np.maximum(counts, 1) - 1, counts)
    places = np.arange(urls.starts[-1]) - np.repeat(urls.starts[:-1], sizes)
    urls = _without(urls, places < np.repeat(limits, sizes))
    firsts = urls.starts[:-1]
    starts = (urls.starts + np.arange(len(urls.starts)))[np.cumsum([0, *counts])]
    return Rows(starts, np.insert(urls.indices, firsts, 0), np.insert(urls.values, firsts, 0))


def list_rows(rows: Rows) -> Integers:
    """Return the positions of the rows that have several URLs."""
    first, last = rows.starts[0], rows.starts[-1]
    [marks] = (rows.values[first:last] == 0).nonzero()
    return np.unique(rows.starts.searchsorted(first + marks, "right") - 1) if len(marks) else marks


def choose_urls(rows: Rows, suspicion: Callable[[Rows], Floats] | None) -> tuple[Rows, Integers]:
    """Return the rows with only the most suspicious URL of each list, and the entries kept.

    `suspicion` scores rows. Where there is none, the URLs of a list share the weight of one.
    """
    rows = rows.trimmed()
    scales = (rows.values != 0).astype(np.float32)
    for row in list_rows(rows).tolist():
        start, stop = rows.starts[row : row + 2]
        bounds = np.append(start + np.flatnonzero(scales[start:stop] == 0), stop)
        if suspicion is None:
            scales[bounds[0] : stop] /= np.sqrt(len(bounds) - 1)
            continue
        urls = Rows(bounds, rows.indices, rows.values)
        worst = int(suspicion(_without(urls, scales)).argmax())
        scales[bounds[0] : bounds[worst]] = scales[bounds[worst + 1] : stop] = 0
    kept = np.flatnonzero(scales)
    values = rows.values[kept] * scales[kept]
    return Rows(kept.searchsorted(rows.starts), rows.indices[kept], values), kept


def _without(rows: Rows, scales: Floats | Mask) -> Rows:
    """Return the rows without the entries whose scale is 0."""
    first, last = rows.starts[0], rows.starts[-1]
    kept = first + np.flatnonzero(scales[first:last])
    return Rows(kept.searchsorted(rows.starts), rows.indices[kept], rows.values[kept])
