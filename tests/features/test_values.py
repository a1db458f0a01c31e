"""Named values, alone and beside text."""

import math
import random

import numpy as np
import pytest

from driftline.features.content import Content
from driftline.features.values import MAX_VALUES
from driftline.models.learner import Learner
from driftline.models.spec import ModelSpec
from tests.features.helpers import FEATURIZER, row


def values(**features):
    return [value for _, value in row(features=features)]


def learn(contents, targets):
    learner = Learner(ModelSpec(), 2**20)
    learner.add_class()
    learner.add_class()
    targets = np.array(targets, np.int32)
    return learner.learn(FEATURIZER.rows(contents), targets, np.ones(len(targets), bool))


def error(contents, targets):
    return np.mean(learn(contents, targets).argmax(axis=1) != targets)


def messages(count):
    rng = random.Random(1)
    words = ["".join(rng.choices("abcdefghijklmnop", k=5)) for _ in range(300)]
    targets = [rng.randrange(2) for _ in range(count)]
    return [" ".join(rng.choices(words[100 * t : 200 + 100 * t], k=8)) for t in targets], targets


def test_numbers_alone_stay_as_they_are():
    assert values(a=3000, b=-0.25, c=True, d=False, e=np.float32(2)) == [3000, -0.25, 1, 2]


def test_each_string_is_a_feature_of_its_own():
    assert values(country="NL") == [1]
    assert row(features={"country": "NL"}) != row(features={"country": "BE"})


def test_what_is_no_value_is_left_out():
    assert values(a=None, b=math.nan, c=[1], d={"e": 1}, f=2) == [2]


def test_huge_numbers_are_clipped():
    assert values(a=1e20, b=-math.inf, c=10**400) == pytest.approx([1e14, -1e14, 1e14])


def test_a_bag_of_words_has_a_fixed_length():
    assert np.linalg.norm(values(**{f"w{n}": 1 for n in range(400)})) == pytest.approx(4)


@pytest.mark.parametrize("text", [None, "hello"])
def test_the_order_of_names_changes_nothing_even_past_the_limit(text):
    items = [(f"name{n}", n + 1) for n in range(MAX_VALUES + 100)]
    forwards = row(text=text, features=dict(items))
    assert forwards == row(text=text, features=dict(reversed(items)))
    assert len(forwards) == len(row(text=text)) + MAX_VALUES


@pytest.mark.parametrize("text", [None, "hello"])
def test_one_huge_number_leaves_the_model_finite(text):
    sizes = [1, 2, 1e20, 1, 2, 1, 2]
    logits = learn(
        [Content(text, features={"size": size}) for size in sizes], [0, 1, 1, 0, 1, 0, 1]
    )
    assert np.isfinite(logits).all()


def test_an_irrelevant_number_does_not_harm_text():
    texts, targets = messages(4_000)
    rng = random.Random(2)
    beside = [Content(text, features={"size": rng.gauss(3000, 300)}) for text in texts]
    assert error(beside, targets) <= error([Content(text) for text in texts], targets) + 0.003


def test_a_telling_number_is_learned_beside_text():
    texts, _ = messages(1_000)
    targets = random.Random(2).choices([0, 1], k=len(texts))
    beside = [
        Content(text, features={"size": 3000 if target else 30})
        for text, target in zip(texts, targets, strict=True)
    ]
    assert error(beside, targets) < 0.15
