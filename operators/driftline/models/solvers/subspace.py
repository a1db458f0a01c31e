"""The leading eigenvectors of the inter-class scatter, as axes to project onto."""

import numpy as np

from driftline.models.solvers import _class_sums
from driftline.models.solvers.class_sums import ClassSums
from driftline.models.solvers.solver import CANCELLED, LEAST_SHARE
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
        _class_sums.learn(self.sums, row, target, self._beta)

    def project(self, rows: Rows) -> Floats:
        sums = self.sums
        axes = np.zeros((self._n_components, len(sums.gram)))
        axes[: len(sums.directions)] = _class_sums.axes(sums)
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
        _class_sums.learn(sums, row, target, self._beta)
        self._current = None
        self._events_since += 1
        # From 32 classes on, the cubic cost of following the signs is spread over several events.
        if self._events_since > len(sums.counts) ** 2 // 1024:
            # The previous axes were combinations of the sums from before this row was added.
            images = self._previous @ sums.gram
            overlaps = _class_sums.products(sums, row)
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


def _project(sums: ClassSums, axes: Floats, rows: Rows) -> Floats:
    """Return each row's position on the axes, relative to the overall mean."""
    centre = sums.gram[: len(sums.counts)].sum(axis=0) / sums.counts.sum()
    positions: Floats = (_class_sums.products(sums, rows) - centre) @ axes.T
    return positions
