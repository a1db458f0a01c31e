"""Section 3 of the LSLDA paper."""

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_extraction.text import TfidfVectorizer

from benchmarks.papers.common import (
    dense_events,
    linear_map,
    panels,
    predictions,
    print_table,
    read_events,
    save,
    sparse_events,
    trained,
)
from driftline import LSLDA
from harness.synthetic import best_accuracy, rotating_stream

QUARTER_TURN = -np.pi / 2
CHECK_EVERY = 10


def boundary(_, figures):
    """Figure 1, and the same stream at length."""
    X, y = rotating_stream(np.arange(2000) // 1000 * QUARTER_TURN, seed=0)
    figure, axes = panels(2, width=3.6)
    for panel, seen in zip(axes, (1000, 2000), strict=True):
        recent = slice(seen - 1000, seen)
        panel.scatter(*X[recent].T, c=np.where(y[recent], "C0", "C1"), s=4, alpha=0.5)
        for beta, style in ((1, "k--"), (0.99, "k-")):
            W, b = linear_map(trained(LSLDA(beta), dense_events(X[:seen]), y[:seen]), 2)
            normal, offset = W[:, 1] - W[:, 0], b[1] - b[0]
            foot = -offset * normal / (normal @ normal)
            along = 9 * np.array([-normal[1], normal[0]]) / np.linalg.norm(normal)
            panel.plot(*np.column_stack([foot - along, foot + along]), style, label=f"β = {beta}")
        panel.set(title=f"After {seen:,} events", xlim=(-4, 4), ylim=(-4, 4), aspect="equal")
    axes[1].legend(loc="lower right")
    save(figure, figures, "lslda-boundary")

    time = np.arange(200_000)
    rows = []
    for name, turns in (("abrupt", time // 1000 % 2), ("gradual", time / 1000)):
        X, y = rotating_stream(turns * QUARTER_TURN, seed=1)
        events = dense_events(X)
        rows.append([name, *(_late_accuracy(b, events, y) for b in (1, 0.99)), best_accuracy()])
    print_table(["drift", "β = 1", "β = 0.99", "best possible"], rows)


def _late_accuracy(beta, events, y):
    start = len(y) * 9 // 10
    model, right = trained(LSLDA(beta), events[:start], y[:start]), []
    for x, label in zip(events[start:], y[start:], strict=True):
        right.append(model.predict_one(x) == label)
        model.learn_one(x, label)
    return np.mean(right)


def pendigits(data, figures):
    """Figure 2: digit 2 takes over the label of 1, and 4 that of 3."""
    events = read_events(data, "pendigits")
    figure, (panel,) = panels(1, width=7)
    rows = []
    for beta in (1, 0.99, 0.95, 0.9):
        model = LSLDA(beta)
        before, after = (_accuracy_curve(model, events, pair) for pair in (("1", "3"), ("2", "4")))
        curve = np.concatenate([before, after])
        panel.plot(CHECK_EVERY * np.arange(1, len(curve) + 1), curve, lw=1, label=f"β = {beta}")
        recovered = np.flatnonzero(after >= 0.95)
        delay = CHECK_EVERY * (recovered[0] + 1) if len(recovered) else "never"
        rows.append([f"{beta}", before[-50:].mean(), delay, after[-50:].mean(), after[-50:].std()])
    panel.set(xlabel="events learned", ylabel="test accuracy, current pair")
    panel.legend(loc="lower left")
    save(figure, figures, "lslda-pendigits")
    print_table(["β", "before the switch", "events back to 0.95", "at the end", "its spread"], rows)
    _compare_with_batch_lda(events)


def _digits(events, split, digits):
    chosen = [e for e in events if e["split"] == split and e["label"] in digits]
    return [e["features"] for e in chosen], np.array([digits.index(e["label"]) for e in chosen])


def _accuracy_curve(model, events, pair):
    (train, y), (test, truth) = _digits(events, "train", pair), _digits(events, "test", pair)
    curve = []
    for start in range(0, len(y), CHECK_EVERY):
        trained(model, train[start : start + CHECK_EVERY], y[start : start + CHECK_EVERY])
        curve.append(np.mean(predictions(model, test) == truth))
    return np.array(curve)


def _compare_with_batch_lda(events):
    (train, y), (test, truth) = (_digits(events, part, "0123456789") for part in ("train", "test"))
    ours = predictions(trained(LSLDA(beta=1), train, y), test)
    batch = LinearDiscriminantAnalysis().fit([list(x.values()) for x in train], y)
    theirs = batch.predict([list(x.values()) for x in test])
    print_table(
        ["LSLDA, β = 1", "scikit-learn's LDA", "same prediction"],
        [[np.mean(ours == truth), np.mean(theirs == truth), f"{np.mean(ours == theirs):.4f}"]],
    )


def new_classes(data, figures):
    """Figure 3: two of five classes arrive after half of the other three was learned."""
    events = read_events(data, "ohsumed5")
    np.random.default_rng(0).shuffle(events)
    _, y = np.unique([e["label"] for e in events], return_inverse=True)
    is_train = np.array([e["split"] == "train" for e in events])
    texts = np.array([e["text"] for e in events], object)
    words = TfidfVectorizer(sublinear_tf=True, stop_words="english").fit(texts[is_train])
    documents = np.array(sparse_events(words.transform(texts)))
    early = np.flatnonzero(is_train & (y < 3))[::2]
    late = np.setdiff1d(np.flatnonzero(is_train), early)
    truth = y[~is_train]
    groups = {"classes 1-3": truth < 3, "classes 4-5": truth >= 3, "all": truth >= 0}

    figure, axes = panels(2)
    rows = []
    for panel, solver in zip(axes, ("dual", "diagonal"), strict=True):
        model = trained(LSLDA(beta=1, solver=solver), documents[early], y[early])
        steps, curves = [late[:0], *np.array_split(late, 20)], []
        for step in steps:
            right = predictions(trained(model, documents[step], y[step]), documents[~is_train])
            curves.append([np.mean((right == truth)[group]) for group in groups.values()])
        panel.plot(np.cumsum([len(step) for step in steps]), curves, label=list(groups))
        panel.set(title=solver, xlabel="events since the new classes began", ylim=(0, 1))
        ends = zip(curves[0], curves[-1], strict=True)
        rows.append([solver, *(f"{first:.3f} → {last:.3f}" for first, last in ends)])
    axes[0].set(ylabel="test accuracy")
    axes[0].legend(loc="lower right")
    save(figure, figures, "lslda-new-classes")
    print_table(["solver", *groups], rows)
