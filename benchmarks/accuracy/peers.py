"""Vowpal Wabbit and River, each in several settings."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import vowpalwabbit
from river import (
    drift,
    feature_extraction,
    linear_model,
    multiclass,
    naive_bayes,
    optim,
    preprocessing,
    tree,
)

from benchmarks.accuracy.runs import Run
from benchmarks.accuracy.streams import Event
from driftline.features.mail import read_mail
from harness.wrong_labels import rows_of

_TOKEN = re.compile(r"\w+|[^\w\s]")
_SAFE_FOR_VW = str.maketrans(" \t\r\n:|", "____;!")
_WORD_CHARS, _GRAM_CHARS = 10_000, 1_000

VW_SETTINGS = (
    "--loss_function logistic -l 8",
    "--loss_function logistic --adaptive --invariant -l 2",
    "--loss_function squared --adaptive --invariant -l 0.2",
    "--loss_function logistic --adaptive --invariant -l 0.5",
    "--loss_function logistic -l 2",
)


def _token_groups(event: Event) -> list[list[str]]:
    """Words, word pairs and character 4-grams; of mail, parsed by Driftline, also its headers."""
    text, extras = event.get("text") or event.get("url") or "", ""
    if isinstance(text, list):
        text = " ".join(text)
    if "email" in event:
        mail = read_mail(event["email"])
        text, extras = mail.text, " ".join([mail.headers, *mail.links, *mail.images])[:_WORD_CHARS]
    text = text[:_WORD_CHARS].lower()
    words = _TOKEN.findall(text)
    groups = (
        words,
        [f"{first} {second}" for first, second in pairwise(words)],
        [text[at : at + 4] for at in range(min(len(text), _GRAM_CHARS) - 3)],
        _TOKEN.findall(extras.lower()),
    )
    return [list(dict.fromkeys(group)) for group in groups]


def vw_example(event: Event) -> str:
    """Each group of tokens is a namespace of unit length."""
    return " ".join(
        f"|{name}:{1 / math.sqrt(len(group)):.4f} "
        + " ".join("_" + token.translate(_SAFE_FOR_VW) for token in group)
        for name, group in zip("wpch", _token_groups(event), strict=True)
        if group
    )


def vw_on_ngrams(events: list[Event], targets: np.ndarray) -> Iterator[Run]:
    return _vw_runs(list(map(vw_example, events)), targets, VW_SETTINGS)


def vw_on_driftline_rows(events: list[Event], targets: np.ndarray) -> Iterator[Run]:
    """The same rows that Driftline learns from, which leaves only the learners to differ."""
    rows, examples = rows_of(events), []
    for at in range(len(rows)):
        row = rows[at : at + 1].trimmed()
        entries = zip(row.indices.tolist(), row.values.tolist(), strict=True)
        examples.append("| " + " ".join(f"{index}:{value:.4f}" for index, value in entries))
    return _vw_runs(examples, targets, VW_SETTINGS[:3])


def _vw_runs(examples: list[str], targets: np.ndarray, settings: Sequence[str]) -> Iterator[Run]:
    n_classes = targets.max() + 1
    reduction = f"--oaa {n_classes} --scores" if n_classes > 2 else ""
    for setting in settings:
        model = vowpalwabbit.Workspace(f"--quiet -b 22 {setting} {reduction}")
        scores = np.zeros((len(targets), n_classes))
        for at, (features, target) in enumerate(zip(examples, targets, strict=True)):
            example = model.parse(f"{target + 1 if reduction else 2 * target - 1} {features}")
            scores[at, 0 if reduction else 1 :] = model.predict(example)
            model.learn(example)
            model.finish_example(example)
        model.finish()
        yield Run(setting, scores)


def river_on_ngrams(events: list[Event], targets: np.ndarray) -> Iterator[Run]:
    """Linear models on TF-IDF of all the tokens, and naive Bayes on the words."""
    groups = [_token_groups(event) for event in events]
    words = [dict.fromkeys(each[0] + each[3], 1) for each in groups]
    yield _river_run("words, MultinomialNB", naive_bayes.MultinomialNB(alpha=0.1), words, targets)

    tfidf = feature_extraction.TFIDF(
        strip_accents=False, lowercase=False, tokenizer=lambda text: text.split("\0")
    )
    weighted = []
    for each in groups:
        text = "\0".join(f"{name}{token}" for name, group in enumerate(each) for token in group)
        tfidf.learn_one(text)
        weighted.append(tfidf.transform_one(text))
    models = {
        "LogisticRegression, SGD(3)": linear_model.LogisticRegression(optim.SGD(3)),
        "PAClassifier": linear_model.PAClassifier(C=1, mode=2, learn_intercept=False),
        "PAClassifier with intercept": linear_model.PAClassifier(C=0.3, mode=2),
    }
    for name, model in models.items():
        wrapped = multiclass.OneVsRestClassifier(model) if targets.max() > 1 else model
        yield _river_run(f"TFIDF, {name}", wrapped, weighted, targets)


def river_on_values(events: list[Event], targets: np.ndarray) -> Iterator[Run]:
    """Models for named numbers, with and without a drift detector."""
    rows = [event["features"] for event in events]
    is_bag_of_words = all(value == 1 for row in rows for value in row.values())
    if is_bag_of_words:
        models: dict[str, Any] = {
            "MultinomialNB": naive_bayes.MultinomialNB(),
            "LogisticRegression, SGD(0.1)": linear_model.LogisticRegression(optim.SGD(0.1)),
            "PAClassifier": linear_model.PAClassifier(),
        }
    else:
        models = {
            f"StandardScaler, LogisticRegression, SGD({rate})": preprocessing.StandardScaler()
            | linear_model.LogisticRegression(optim.SGD(rate))
            for rate in (0.01, 0.1, 1)
        } | {"HoeffdingAdaptiveTreeClassifier": tree.HoeffdingAdaptiveTreeClassifier(seed=1)}
    for name, model in models.items():
        yield _river_run(name, model.clone(), rows, targets)
        retraining = drift.DriftRetrainingClassifier(model.clone())
        yield _river_run(f"DriftRetrainingClassifier, {name}", retraining, rows, targets)


def _river_run(setting: str, model: Any, rows: list[Any], targets: np.ndarray) -> Run:
    n_classes = targets.max() + 1
    scores = np.zeros((len(rows), n_classes))
    for at, (row, target) in enumerate(zip(rows, targets.tolist(), strict=True)):
        for label, chance in model.predict_proba_one(row).items():
            scores[at, int(label)] = chance
        model.learn_one(row, target if n_classes > 2 else bool(target))
    return Run(setting, scores)
