"""The leading eigenvectors of the inter-class scatter, as axes to project onto."""

import numpy as np

from driftline.models.solvers.class_sums import CANCELLED, ClassSums, absorb, normalise, products
from driftline.models.solvers.solver import LEAST_SHARE
from driftline.rows import Floats, Rows


class IterativeSubspace:
    """The paper's estimate. An axis is a row of coefficients over the base vectors of `sums`."""

    def __init__(self, n_components: int, beta: float) -> None:
        self.sums = ClassSums(0)
        self._n_components, self._beta = n_components, beta

    def add_class(self) -> None:
        self.sums.add_class()
        if len(self.sums.directions) < min(self._n_components, len(self.sums.counts) - 1):
            self.sums.add_direction()

    def learn(self, row: Rows, target: int) -> None:
        _absorb(self.sums, self._beta, row, target)

    def project(self, rows: Rows) -> Floats:
        sums = self.sums
        axes, image = np.zeros((self._n_components, len(sums.gram))), np.empty(len(sums.gram))
        for direction, axis in zip(sums.directions, axes, strict=False):
            normalise(sums.gram, direction, axis, image)
        return _project(sums, axes, rows)


class ExactSubspace:
    """The eigenvectors themselves, from the Gram matrix of the class sums.

    An eigenvector has no sign of its own, so each takes the one that is nearer its predecessor.
    """

    def __init__(self, n_components: int, beta: float) -> None:
        self.sums = ClassSums(0)
        self._beta = beta
        self._previous: Floats = np.zeros((n_components, 0))
        self._current: Floats | None = self._previous
        self._events_since = 0

    def add_class(self) -> None:
        self.sums.add_class()
        self._previous, self._current = np.pad(self._previous, ((0, 0), (0, 1))), None

    def learn(self, row: Rows, target: int) -> None:
        sums = self.sums
        _absorb(sums, self._beta, row, target)
        self._current = None
        self._events_since += 1
        # From 32 classes on, the cubic cost of following the signs is spread over several events.
        if self._events_since > len(sums.counts) ** 2 // 1024:
            # The previous axes were combinations of the sums from before this row was added.
            images = self._previous @ sums.gram
            overlaps = products(sums.table, row.indices, row.values)
            images -= np.outer(self._previous[:, target] * sums.unit, overlaps)
            self._previous = self._current = self._axes_near(images)
            self._events_since = 0

    def project(self, rows: Rows) -> Floats:
        if self._current is None:
            self._current = self._axes_near(self._previous @ self.sums.gram)
        return _project(self.sums, self._current, rows)

    def _axes_near(self, images: Floats) -> Floats:
        axes = _eigenvectors(self.sums.gram, self.sums.counts, len(images))
        axes[(axes * images).sum(axis=1) < 0] *= -1
        return axes


def _eigenvectors(gram: Floats, counts: Floats, wanted: int) -> Floats:
    """Return the leading eigenvectors over the class sums, and zeros beyond the scatter's rank.

    With the centred and weighted class means as the rows of A, the scatter is AᵀA. If q is an
    eigenvector of the small AAᵀ, then Aᵀq is one of the scatter.
    """
    shares = counts / counts.sum()
    roots = np.sqrt(shares)
    scales = np.divide(roots, counts, out=np.zeros(len(counts)), where=shares > LEAST_SHARE)
    means = gram * scales * scales[:, None]
    centring = np.eye(len(counts)) - np.outer(roots, roots)
    values, vectors = np.linalg.eigh(centring @ means @ centring)
    rank = min(wanted, int((values > max(CANCELLED * means.trace(), 1e-200)).sum()))
    leading = vectors.T[::-1][:rank] / np.sqrt(values[::-1][:rank, None])
    axes = np.zeros((wanted, len(counts)))
    axes[:rank] = leading @ centring * scales
    return axes


def _absorb(sums: ClassSums, beta: float, row: Rows, target: int) -> None:
    sums.unit = absorb(
        sums.table, sums.gram, sums.directions, sums.counts, sums.unit, beta,
        row.indices, row.values, target,
    )  # fmt: skip


def _project(sums: ClassSums, axes: Floats, rows: Rows) -> Floats:
    """Return each row's position on the axes, relative to the overall mean."""
    overlaps = np.empty((len(rows), len(sums.gram)))
    for row in range(len(rows)):
        span = slice(rows.starts[row], rows.starts[row + 1])
        overlaps[row] = products(sums.table, rows.indices[span], rows.values[span])
    centre = sums.gram[: len(sums.counts)].sum(axis=0) / sums.counts.sum()
    positions: Floats = (overlaps - centre) @ axes.T
    return positions
