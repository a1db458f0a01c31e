"""Signals against content alone, ids as features, and other learners on the same inputs."""

import numpy as np
from river import linear_model, optim, preprocessing, tree
from sklearn.ensemble import HistGradientBoostingClassifier

from benchmarks.signals.streams import BAD_LABELS, LABEL_DELAY, entities_of, precision, replay
from benchmarks.speed.measure import print_table
from benchmarks.speed.streams import read_stream
from driftline.signals import _weights
from driftline.signals._weights import Input, Shared

_RIVER_MODELS = [
    *(linear_model.LogisticRegression(optim.SGD(rate)) for rate in (0.001, 0.003, 0.01)),
    tree.HoeffdingTreeClassifier(),
]


def with_signals(events, bad, content):
    """Return Driftline's scores, and its inputs, with the log-odds of `content` among them."""
    entities, mentions = entities_of(events), []
    scores = replay(events, bad, entities, lambda run, _: mentions.append(run.rows.mentions))
    singles = (batch[at : at + 1] for batch in mentions for at in range(len(batch)))
    weights = np.zeros(Shared.N_SHARED + Input.PER_ENTITY * len(entities))
    shares = content.clip(1e-9, 1 - 1e-9)
    inputs = [
        _weights.adjust(weights, event, np.array([[0.0, log_odds]]), 0)
        for event, log_odds in zip(singles, np.log(shares / (1 - shares)), strict=True)
    ]
    return scores, np.array(inputs)


def scaled_rows(inputs):
    """Standardize by the events so far, which needs no label."""
    scaler, rows = preprocessing.StandardScaler(), []
    for values in inputs.tolist():
        scaler.learn_one(row := dict(enumerate(values)))
        rows.append(scaler.transform_one(row))
    return rows


def river_scores(model, rows, is_bad, is_labelled):
    scores = []
    for at, row in enumerate(rows):
        scores.append(model.predict_proba_one(row).get(True, 0.0))
        if (due := at - LABEL_DELAY) >= 0 and is_labelled[due]:
            model.learn_one(rows[due], bool(is_bad[due]))
    return np.array(scores)


def tree_scores(inputs, is_bad, is_labelled):
    """Before each tenth of the stream, fit boosted trees to all labels that have come."""
    scores, tenth = np.zeros(len(inputs)), len(inputs) // 10
    for start in range(tenth, 10 * tenth, tenth):
        known = np.flatnonzero(is_labelled[: start - LABEL_DELAY])
        trees = HistGradientBoostingClassifier(random_state=0).fit(inputs[known], is_bad[known])
        span = slice(start, start + tenth if start < 9 * tenth else None)
        scores[span] = trees.decision_function(inputs[span])
    return scores


def compare(stream, bad, share):
    is_bad = np.array([event["label"] == bad for event in stream])
    is_labelled = np.random.default_rng(0).random(len(stream)) < share
    events = [
        e if keep else e | {"label": None} for e, keep in zip(stream, is_labelled, strict=True)
    ]
    content = replay([{"features": {}} | event for event in events], bad)
    ids = replay([e | {"features": e.get("features", {}) | e["entities"]} for e in events], bad)
    ours, inputs = with_signals(events, bad, content)
    rows = scaled_rows(inputs)
    river = [river_scores(model.clone(), rows, is_bad, is_labelled) for model in _RIVER_MODELS]
    runs = [[content], [ids], [ours], river, [tree_scores(inputs, is_bad, is_labelled)]]
    return [f"{max(precision(is_bad, scores) for scores in each):.1f}" for each in runs]


def report(data):
    headers = ["content alone", "ids in `features`", "`--entity`", "River's best", "boosted trees"]
    rows = (
        [name, labels, *compare(read_stream(data, name), bad, share)]
        for name, bad in BAD_LABELS.items()
        for labels, share in (("all", 1), ("a tenth", 0.1))
    )
    print_table(["stream", "labels", *headers], list(rows))
