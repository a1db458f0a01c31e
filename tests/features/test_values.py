"""Named values, alone and beside text."""

import math
import random

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from driftline.features.content import Content
from driftline.features.values import MAX_VALUES
from driftline.models.learner import Learner
from driftline.models.spec import ModelSpec
from tests.features.helpers import FEATURIZER, VERSION_1, parts, row


def values(**features):
    """The values of a row in version 1."""
    return [value for _, value in row(VERSION_1, features=features)]


def learn(contents, targets):
    learner = Learner(ModelSpec("blend"), 2**20)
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


def names(**features):
    return {part.text for part in parts(text="hi", features=features) if part.field == "features"}


def test_nested_values_are_read_under_dotted_names():
    nested = {"device": {"emulator": True, "os": {"name": "x"}}, "tags": ["a", "b"], "at": [2, 3]}
    flat = {"device.emulator": True, "device.os.name": "x", "at.0": 2, "at.1": 3}
    assert names(**nested) == names(**flat) | {"tags=a", "tags=b"}


def test_a_value_that_holds_itself_is_read():
    loop = {"a": "x"}
    loop |= dict.fromkeys("bcdefghij", loop)
    assert "b.a=x" in names(**loop)


def test_missing_values_add_nothing():
    assert row(features={"a": 2, "b": math.nan, "c": None, "d": {}}) == row(features={"a": 2})


@pytest.mark.parametrize("name", ["id", "user_id", "accountId", "geo.asn"])
def test_an_id_is_a_name_and_no_amount(name):
    assert names(**{name: 100_001}) == names(**{name: "100001"}) == {f"{name}=100001"}
    assert row(features={name: 100_001}) != row(features={name: 100_002})


@pytest.mark.parametrize("time", [1_700_000_000, 1.7e12, 17 * 10**17, "2023-11-14T22:13:20Z"])
def test_a_time_is_read_as_its_hour(time):
    assert names(at=time) == {"at (hour)=22"}


@pytest.mark.parametrize(
    ("first", "second", "shared"),
    [
        ("192.0.2.7", "::ffff:192.0.2.9", {"a=192.0.2.0/24", "a=192.0.0.0/16"}),
        ("2001:db8:1:2::7", "2001:DB8:1:3::9", {"a=2001:db8::/32", "a=2001:db8:1::/48"}),
        ("ann@example.com", "bob@Example.com", {"a=@example.com"}),
    ],
)
def test_addresses_share_their_network_or_domain(first, second, shared):
    assert names(a=first) & names(a=second) == shared


def test_a_timestamp_and_a_serial_id_do_not_harm_telling_numbers():
    rng = np.random.default_rng(1)
    targets = (rng.random(2_000) < 0.3).astype(int)
    telling = [{"age": rng.lognormal(5 - 2 * t), "tries": rng.normal(3 + t)} for t in targets]
    more = [v | {"at": 1_700_000_000 + 40 * n, "user_id": 10**6 + n} for n, v in enumerate(telling)]

    def auc(events):
        logits = learn([Content(features=event) for event in events], targets)
        return roc_auc_score(targets, logits[:, 1] - logits[:, 0])

    assert auc(more) > auc(telling) - 0.01 > 0.9


def test_an_account_age_catches_spam_that_copies_good_text():
    texts, targets = messages(3_000)
    rng = random.Random(2)
    good = [text for text, target in zip(texts, targets, strict=True) if not target]
    contents = [
        Content(
            rng.choice(good) if target and rng.random() < 0.5 else text,
            features={"age": rng.uniform(0, 7) if target else rng.uniform(10, 2_000)},
        )
        for text, target in zip(texts, targets, strict=True)
    ]
    predicted = learn(contents, targets).argmax(axis=1)
    assert np.mean(predicted[2_000:] == targets[2_000:]) > 0.98


@pytest.mark.parametrize("beside", [{}, {"text": "hello"}])
@pytest.mark.parametrize(
    ("written", "value"),
    [(" 12.50", 12.5), ("-1e3", -1000), ("TRUE", True), ("n/a", None), ("", None), ("inf", None)],
)
def test_a_value_written_as_text_is_read_as_in_a_table(written, value, beside):
    as_text, typed = ({"a": 1, "b": {"c": each}} for each in (written, value))
    assert row(features=as_text, **beside) == row(features=typed, **beside)


def test_codes_and_long_ids_keep_their_digits():
    assert row(features={"area": "007"}) != row(features={"area": 7})
    first, second = ({"user_id": str(10**18 + n), "plan": "free"} for n in (1, 2))
    assert row(features=first) != row(features=second)


@pytest.mark.parametrize("name", ["amount", "bytes_out", "start_balance", "format", "weights"])
@pytest.mark.parametrize("size", [2 * 10**9, 2 * 10**12])
def test_a_large_amount_is_no_time(name, size):
    assert ("features", name) in parts(features={name: size})


@pytest.mark.parametrize("name", ["ts", "time", "created_at", "lastSeen", "a.timestamp_ms", "date"])
def test_a_number_under_the_name_of_a_time_is_its_hour(name):
    assert parts(features={name: 1_700_000_000}) == [("features", f"{name} (hour)=22")]
