"""The featurizers as River users meet them."""

import collections
import pickle

import numpy as np
import pandas as pd
import pytest
from river import checks, linear_model

from driftline.features.transformers import (
    EmailFeaturizer,
    EventFeaturizer,
    TextFeaturizer,
    URLFeaturizer,
    ValueFeaturizer,
)
from driftline.models.lslda import LSLDA
from tests.features.helpers import VERSION_1, row, whole

EVENT = {
    "text": "Free prize",
    "url": ["http://a.example/x"],
    "email": "Subject: Hi\n\nthere",
    "features": {"size": 3, "country": "NL"},
}
ONE_FIELD = [(TextFeaturizer, "text"), (URLFeaturizer, "url"), (EmailFeaturizer, "email")]


def summed(entries):
    totals = collections.defaultdict(float)
    for index, value in entries:
        totals[index] += value
    return totals


@pytest.mark.parametrize(
    "kind", [TextFeaturizer, URLFeaturizer, EmailFeaturizer, ValueFeaturizer, EventFeaturizer]
)
def test_rivers_checks_pass(kind):
    checks.check_estimator(kind())


@pytest.mark.parametrize(("kind", "field"), ONE_FIELD)
def test_a_field_gives_the_workers_row_bare_or_in_a_dict(kind, field):
    expected = summed(whole(**{field: EVENT[field]}))
    assert kind().transform_one(EVENT[field]) == expected
    assert kind().transform_one(EVENT) == expected
    assert kind(on="body").transform_one({"body": EVENT[field]}) == expected


def test_an_event_gives_the_workers_row():
    assert EventFeaturizer().transform_one(EVENT | {"id": 7}) == summed(whole(**EVENT))
    assert EventFeaturizer(version=1).transform_one(EVENT) == summed(row(VERSION_1, **EVENT))


def test_values_may_have_names_that_are_no_strings():
    assert ValueFeaturizer().transform_one({0: 2.5}) == summed(row(features={"0": 2.5}))


def test_colliding_features_add_up():
    features = {f"name{n}": 2 for n in range(1_000)}
    assert sum(ValueFeaturizer(bits=8).transform_one(features).values()) == 2_000


def test_a_pipeline_learns_and_survives_pickling():
    model = TextFeaturizer(seed=3) | linear_model.PAClassifier()
    model.learn_one("免费中奖 \ud83d", True)
    model.learn_one("明天开会", False)
    assert pickle.loads(pickle.dumps(model)).predict_one("快来免费中奖")


def test_an_unpickled_featurizer_keeps_its_version():
    old = pickle.loads(pickle.dumps(TextFeaturizer(version=1)))
    assert old.clone().transform_one("hi") == summed(row(VERSION_1, text="hi"))


def test_a_featurizer_that_the_release_pickled_keeps_its_version():
    old = TextFeaturizer()
    del old.__dict__["version"]
    assert pickle.loads(pickle.dumps(old)).transform_one("hi") == summed(row(VERSION_1, text="hi"))


@pytest.mark.parametrize("missing", [None, np.nan, np.float32("nan"), pd.NA])
def test_an_empty_cell_is_a_missing_field(missing):
    events = EventFeaturizer()
    alone = events.transform_one({"url": "a.example"})
    assert events.transform_one({"url": ["a.example", missing], "text": missing}) == alone
    assert TextFeaturizer().transform_one(missing) == {}


def test_bytes_are_a_raw_message():
    raw = "Content-Type: text/plain; charset=koi8-r\n\nприз"  # noqa: RUF001
    mail = EmailFeaturizer()
    assert mail.transform_one(raw.encode("koi8-r")) == mail.transform_one(raw)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_mini_batch_is_learned_as_its_events_are_one_by_one(library):
    frames = pytest.importorskip(library)
    texts, labels = ["win cash", "lunch?", None, "cash now"], ["spam", "ham", "ham", "spam"]
    many, single = (TextFeaturizer() | LSLDA() for _ in range(2))
    many.learn_many(frames.DataFrame({"text": texts}), frames.Series(labels))
    for text, label in zip(texts, labels, strict=True):
        single.learn_one(text, label)
    chances = many.predict_proba_many(frames.Series(["cash", "lunch"]))
    expected = [single.predict_proba_one(text)["spam"] for text in ("cash", "lunch")]
    assert list(chances["spam"]) == pytest.approx(expected)


def test_rivers_own_models_learn_mini_batches_and_the_index_is_kept():
    frame = pd.DataFrame({"url": ["bad.example/login", "good.example"]}, index=[5, 9])
    model = EventFeaturizer() | linear_model.LogisticRegression()
    model.learn_many(frame, pd.Series([True, False], index=frame.index))
    assert model.predict_many(frame).to_dict() == {5: True, 9: False}


def test_mistakes_are_named():
    with pytest.raises(KeyError, match="on="):
        TextFeaturizer().transform_one({"body": "hello"})
    with pytest.raises(TypeError, match="TextFeaturizer cannot read"):
        TextFeaturizer().transform_one(7)
    with pytest.raises(ValueError, match="bits"):
        TextFeaturizer(bits=40)
