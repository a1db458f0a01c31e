"""Section 3.1 of the IIS paper: generated data."""

import numpy as np
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from benchmarks.papers.common import dense_events, linear_map, panels, print_table, save, trained
from driftline import IIS
from harness.synthetic import mislabelled, three_classes, two_classes

SEEDS = range(100)
MISLABELLED = (5, 10, 15, 20)
TABLE_2 = {
    "IIS": [(1, 0.9999, 0.9970, 0.9963), (1, 0.9999, 0.9990, 0.9960)],
    "LDA": [(0.9577, 0.8043, 0.7073, 0.6296), (1, 0.9992, 0.9968, 0.9958)],
}


def _axes(method, X, y):
    """Return a unit row for each of the K - 1 directions that a method finds."""
    if method == "PCA":
        axes = PCA(y.max()).fit(X).components_
    elif method == "LDA":
        axes = LinearDiscriminantAnalysis(solver="eigen").fit(X, y).scalings_.T[: y.max()]
    else:
        model = trained(IIS(y.max(), solver=method.split()[1]), dense_events(X), y)
        axes = linear_map(model, X.shape[1])[0].T
    return axes / np.linalg.norm(axes, axis=1, keepdims=True)


def _cosines(first, second):
    return abs((first * second).sum(axis=1))


def directions(_, figures):
    """Figure 1, with the means as printed and with their coordinates swapped."""
    styles = {"IIS exact": "k-", "IIS iterative": "C2-", "LDA": "C3-.", "PCA": "C4--"}
    layouts = {"as printed": ((0, 1), (0, -2)), "swapped": ((1, 0), (-2, 0))}
    figure, axes = panels(2)
    rows = []
    for panel, (name, means) in zip(axes, layouts.items(), strict=True):
        X, y = two_classes(0, means)
        panel.scatter(*X.T, c=np.where(y, "C0", "C1"), s=8)
        for method, style in styles.items():
            ends = X.mean(axis=0) + np.outer([-20, 20], _axes(method, X, y)[0])
            panel.plot(*ends.T, style, lw=1.2, label=method)
        panel.set(title=f"Means {name}", xlim=(-7, 7), ylim=(-14, 14))
        rows.append([name, *(np.mean([_accuracy(m, means, s) for s in SEEDS]) for m in styles)])
    axes[0].legend(loc="lower right", fontsize="small")
    save(figure, figures, "iis-directions")
    print_table(["means", *styles], rows)


def _accuracy(method, means, seed):
    (X, y), (test, truth) = two_classes(seed, means), two_classes(seed + len(SEEDS), means)
    axes = _axes(method, X, y)
    return LinearDiscriminantAnalysis().fit(X @ axes.T, y).score(test @ axes.T, truth)


def mislabelling(*_):
    """Table 2, as medians over seeds, and how near the iteration comes to its limit."""
    rows, clean = [], {}
    for method in ("IIS exact", "IIS iterative", "LDA"):
        cosines = np.empty((len(SEEDS), len(MISLABELLED), 2))
        for seed in SEEDS:
            X, y = three_classes(seed)
            clean[method, seed] = _axes(method, X, y)
            for column, count in enumerate(MISLABELLED):
                noisy = _axes(method, X, mislabelled(y, count, seed))
                cosines[seed, column] = _cosines(clean[method, seed], noisy)
        for axis, printed in enumerate(TABLE_2[method[:3]]):
            medians = zip(np.median(cosines[:, :, axis], axis=0), printed, strict=True)
            cells = [f"{ours:.4f} ({theirs})" for ours, theirs in medians]
            rows.append([method, axis + 1, *cells, cosines[:, -1, axis].min()])
    print_table(["method", "direction", *MISLABELLED, "worst seed at 20"], rows)

    near = [_cosines(clean["IIS exact", seed], clean["IIS iterative", seed])[0] for seed in SEEDS]
    print(
        f"First direction, iterative against exact: median {np.median(near):.3f}, "
        f"below 0.9 for {np.sum(np.less(near, 0.9))} of {len(SEEDS)} seeds.\n"
    )
