"""Section 3.2 of the IIS paper: a linear SVM on a few dimensions of news text, in five folds."""

import time
from functools import partial

import numpy as np
from scipy.special import entr
from sklearn.decomposition import IncrementalPCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import f1_score
from sklearn.model_selection import KFold
from sklearn.svm import LinearSVC

from benchmarks.papers.common import (
    panels,
    print_table,
    projected,
    read_events,
    save,
    sparse_events,
    trained,
)
from driftline import IIS

# The last size is five passes over a fold's training documents.
SIZES = (10, 100, 1000, 6080, 30_400)
# The paper's Tables 3 and 4 on RCV1: F1 for each of its four classes, and seconds to reduce.
PAPER = {
    "IIS iterative, 10": ((0.596, 0.117, 0.443, 0.192), 1.85),
    "IIS iterative, 100": ((0.711, 0.213, 0.762, 0.793), 17.1),
    "IIS iterative, 1,000": ((0.744, 0.430, 0.877, 0.759), 177),
    "IIS iterative, 6,080": ((0.873, 0.443, 0.875, 0.850), 2288),  # At 10,000.
    "IIS iterative, 30,400": ((0.846, 0.491, 0.881, 0.882), 26_884),  # At 100,000.
    "IG 3": ((0.696, 0, 0.524, 0.451), 136),
    "IG 500": ((0.835, 0.716, 0.843, 0.869), 137),
    "IPCA 3": ((0.632, 0, 0.376, 0), 28_960),
    "IPCA 500": ((0.782, 0.180, 0.858, 0.802), 3_763_296),
}


def _iis(solver, size, X, y):
    seen = np.arange(size) % len(y)
    events = np.array(sparse_events(X[: min(size, len(y))]))
    model = trained(IIS(3, solver=solver), events[seen], y[seen])
    return lambda documents: projected(model, sparse_events(documents))


def _information_gain(dimensions, X, y):
    """Keep the words whose presence leaves the least entropy in the class."""
    with_word = (X > 0).T @ np.eye(y.max() + 1)[y]
    entropy = sum(
        entr(counts).sum(axis=1) - entr(counts.sum(axis=1))
        for counts in (with_word, np.bincount(y) - with_word)
    )
    best = np.argsort(entropy)[:dimensions]
    return lambda documents: documents[:, best].toarray()


def _incremental_pca(dimensions, X, _):
    return IncrementalPCA(dimensions, batch_size=max(100, dimensions)).fit(X).transform


METHODS = {
    **{
        f"IIS {solver}, {size:,}": partial(_iis, solver, size)
        for solver, sizes in (("exact", SIZES[:-1]), ("iterative", SIZES))
        for size in sizes
    },
    **{f"IG {dimensions}": partial(_information_gain, dimensions) for dimensions in (3, 500)},
    **{f"IPCA {dimensions}": partial(_incremental_pca, dimensions) for dimensions in (3, 500)},
}


def _evaluate(method, X, y, test, truth):
    """Return micro F1, macro F1, each class's F1, and the seconds to reduce and to train."""
    started = time.process_time()
    reduce = method(X, y)
    reducing = time.process_time() - started
    reduced = reduce(X)
    scale = reduced.std() or 1.0
    started = time.process_time()
    svm = LinearSVC(C=1 / reduced.shape[1], dual=False).fit(reduced / scale, y)
    training = time.process_time() - started
    predicted = svm.predict(reduce(test) / scale)
    by_class = f1_score(truth, predicted, average=None)
    return [np.mean(predicted == truth), by_class.mean(), *by_class, reducing, training]


def categorisation(data, figures):
    """Figures 2 and 3, and Tables 3 and 4."""
    events = read_events(data, "ag_news")
    classes, y = np.unique([e["label"] for e in events], return_inverse=True)
    texts = np.array([e["text"] for e in events], object)
    for solver in ("exact", "iterative"):  # Keep imports out of the times.
        trained(IIS(solver=solver), [{0: 1}, {1: 1}], [0, 1]).transform_one({0: 1})
    folds = []
    for train, test in KFold(5, shuffle=True, random_state=0).split(texts):
        words = TfidfVectorizer(sublinear_tf=True, stop_words="english", min_df=3)
        fold = words.fit_transform(texts[train]), y[train], words.transform(texts[test]), y[test]
        folds.append([_evaluate(method, *fold) for method in METHODS.values()])
    results = dict(zip(METHODS, np.mean(folds, axis=0).tolist(), strict=True))

    header = ["method, events", "micro F1", "macro F1", *classes, "reduce (s)", "SVM (s)"]
    rows = [[name, *result, *_paper_cells(name)] for name, result in results.items()]
    print_table([*header, "paper: macro F1", "paper: reduce (s)"], rows)
    _plot(results, figures)


def _paper_cells(name):
    return [np.mean(PAPER[name][0]), f"{PAPER[name][1]:,}"] if name in PAPER else ["", ""]


def _plot(results, figures):
    figure, axes = panels(2)
    for column, (panel, measure) in enumerate(zip(axes, ("micro F1", "macro F1"), strict=True)):
        for solver in ("IIS exact", "IIS iterative"):
            curve = [result[column] for name, result in results.items() if name.startswith(solver)]
            panel.semilogx(SIZES[: len(curve)], curve, "o-", label=f"{solver}, 3")
        for colour, name in enumerate(list(results)[-4:], start=2):
            panel.axhline(results[name][column], color=f"C{colour}", ls="--", lw=1, label=name)
        panel.set(xlabel="events that IIS learned", ylabel=measure, ylim=(0.2, 0.95))
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right center")
    save(figure, figures, "iis-text")
