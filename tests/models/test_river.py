import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from river import (
    checks,
    datasets,
    evaluate,
    linear_model,
    metrics,
    naive_bayes,
    preprocessing,
    tree,
)

from driftline import IIS, LSLDA, Blend, IISClassifier
from driftline.models.solvers.full import FULL_LIMIT
from tests.models.streams import as_dict, blobs, trained

ESTIMATORS = [
    *(Blend(solver=solver) for solver in ("auto", "diagonal")),
    *(LSLDA(solver=solver) for solver in ("auto", "full", "dual", "diagonal")),
    *(kind(solver=solver) for kind in (IIS, IISClassifier) for solver in ("exact", "iterative")),
]


@pytest.fixture(params=ESTIMATORS, ids=lambda model: f"{model}-{model.solver}")
def model(request):
    return request.param.clone()


def answer(model, x):
    return model.transform_one(x) if isinstance(model, IIS) else model.predict_proba_one(x)


def test_every_check_of_river_passes(model):
    assert not model._unit_test_skips()
    assert "check_learn_many_matches_learn_one" in {c.__name__ for c in checks.yield_checks(model)}
    checks.check_estimator(model)


def test_a_pickled_model_goes_on_as_the_original(model):
    X, y = blobs(0, 60, 5, 3)
    copy = pickle.loads(pickle.dumps(trained(model, X[:30], y[:30])))
    x = as_dict(X[0])
    assert answer(trained(copy, X[30:], y[30:]), x) == answer(trained(model, X[30:], y[30:]), x)


def test_a_frame_teaches_exactly_what_its_rows_do_and_keeps_its_index(model):
    X, y = blobs(1, 40, 5, 3)
    X[X < 1] = 0
    frame = pd.DataFrame(X, index=range(100, 140))
    one_by_one = model.clone()
    for x, label in zip(X, y.tolist(), strict=True):
        one_by_one.learn_one({name: value for name, value in as_dict(x).items() if value}, label)
    model.learn_many(frame, pd.Series(y))
    assert answer(model, as_dict(X[0])) == answer(one_by_one, as_dict(X[0]))
    for kind in {"transform", "predict_proba"} & {name[:-5] for name in dir(model)}:
        many = getattr(model, f"{kind}_many")(frame)
        assert many.loc[139].to_dict() == pytest.approx(
            getattr(model, f"{kind}_one")(as_dict(X[39]))
        )


def test_an_untrained_classifier_predicts_nothing():
    model, frame = LSLDA(), pd.DataFrame({"a": [1.0, 2.0]})
    assert model.predict_one({"a": 1}) is None
    assert model.predict_many(frame).tolist() == [None, None]
    assert model.predict_proba_many(frame).shape == model.transform_many(frame).shape == (2, 0)


@pytest.mark.parametrize("projection", [IIS(), IIS(solver="iterative"), LSLDA()], ids=str)
@pytest.mark.parametrize(
    "classifier",
    [linear_model.LogisticRegression(), naive_bayes.GaussianNB(), tree.HoeffdingTreeClassifier()],
    ids=str,
)
def test_a_projection_feeds_any_river_classifier(projection, classifier):
    pipeline = preprocessing.StandardScaler() | projection.clone() | classifier.clone()
    score = evaluate.progressive_val_score(datasets.Phishing(), pipeline, metrics.Accuracy())
    assert score.get() > 0.8


@pytest.mark.parametrize(
    "value", [float("nan"), -np.inf, np.float32("nan"), 1e16, 10**400, "1.5", None, [1], 1j, pd.NA],
    ids=lambda value: repr(value)[:12],
)  # fmt: skip
def test_a_value_that_is_no_usable_number_is_named_and_changes_nothing(model, value):
    model.learn_one({"a": 1}, "ham")
    before = pickle.dumps(model)
    frame = pd.DataFrame({"new": [1.0, 2.0], "bad": pd.Series([1, value], dtype=object)})
    for attempt in (
        lambda: model.learn_one({"new": 1, "bad": value}, "spam"),
        lambda: model.learn_many(frame, pd.Series(["spam", "spam"])),
        lambda: answer(model, {"bad": value}),
    ):
        with pytest.raises(ValueError, match="Feature 'bad' must be"):
            attempt()
    assert pickle.dumps(model) == before


def test_a_bad_label_or_event_is_refused_and_changes_nothing(model):
    before = pickle.dumps(model)
    for label in (None, float("nan"), pd.NA, ["spam"]):
        with pytest.raises(ValueError, match="A label must be"):
            model.learn_one({"a": 1}, label)
    with pytest.raises(ValueError, match="2 rows, but 1 labels"):
        model.learn_many(pd.DataFrame({"a": [1, 2]}), pd.Series(["spam"]))
    with pytest.raises(ValueError, match="put a featurizer"):
        model.learn_one("free prize", "spam")
    assert pickle.dumps(model) == before


def test_any_kind_of_number_and_of_name_is_accepted(model):
    plain = model.clone()
    for value, label in ((True, "a"), (np.int8(3), 2), (Decimal("1.5"), "a"), (np.True_, 2)):
        model.learn_one({"x": value, 1: 2, ("y", 0): value}, label)
        plain.learn_one({("y", 0): float(value), 1: 2.0, "x": float(value)}, label)
    assert answer(model, {"x": 2}) == answer(plain, {"x": 2})


def test_full_refuses_too_many_features_with_the_remedy():
    model = LSLDA(solver="full")
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match="'diagonal'"):
        model.learn_one(dict.fromkeys(range(FULL_LIMIT + 1), 1), "spam")
    assert pickle.dumps(model) == before


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        *((kind, "beta", v) for kind in (LSLDA, IIS) for v in (0, 1.01, np.nan, "0.9", True)),
        *((LSLDA, "ridge", value) for value in (0, -1, np.inf, None)),
        *((IIS, "n_components", value) for value in (0, 1.5, True, None, 10**9)),
        (LSLDA, "solver", "exact"),
        (IIS, "solver", "full"),
        (IISClassifier, "solver", "diagonal"),
    ],
)
def test_a_parameter_out_of_range_is_named(kind, name, value):
    with pytest.raises(ValueError, match=f"{name}.* must be .*, not {value!r}"):
        kind(**{name: value})
