"""The featurizers as River users meet them."""

import collections
import pickle

import pytest
from river import checks, linear_model

from driftline.features.transformers import (
    EmailFeaturizer,
    EventFeaturizer,
    TextFeaturizer,
    URLFeaturizer,
    ValueFeaturizer,
)
from tests.features.helpers import row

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
    expected = summed(row(**{field: EVENT[field]}))
    assert kind().transform_one(EVENT[field]) == expected
    assert kind().transform_one(EVENT) == expected
    assert kind(on="body").transform_one({"body": EVENT[field]}) == expected


def test_an_event_gives_the_workers_row():
    assert EventFeaturizer().transform_one(EVENT | {"id": 7}) == summed(row(**EVENT))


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


def test_mistakes_are_named():
    with pytest.raises(KeyError, match="on="):
        TextFeaturizer().transform_one({"body": "hello"})
    with pytest.raises(TypeError, match="TextFeaturizer cannot read"):
        TextFeaturizer().transform_one(b"hello")
    with pytest.raises(ValueError, match="bits"):
        TextFeaturizer(bits=40)
