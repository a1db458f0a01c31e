"""The blend, with drift recovery, under labels that come in bursts or are wrong."""

import numpy as np
import pytest

from driftline.classifier.classifier import Classifier
from driftline.events.labels import Labels
from driftline.models.spec import ModelSpec
from driftline.settings import Settings
from tests.models.streams import messages

BLEND, LSLDA = Settings(ModelSpec("blend")), Settings()
ROWS, Y = messages(70_000, 0, BLEND.n_features)
PAST, HELD_OUT = np.arange(10_000), np.arange(65_000, 70_000)
LATER = np.arange(10_000, 65_000)
GOOD, BAD = LATER[Y[LATER] == 0], LATER[Y[LATER] == 1]


def teach(model, events, labels=None, feedback=False):
    """Return which events were flagged just before they were learned."""
    codes = Y[events] if labels is None else np.broadcast_to(labels, len(events))
    given = Labels(("good", "bad"), codes.astype(np.int32), np.full(len(events), feedback))
    verdicts = model.learn(ROWS.take(events), given).verdicts
    return np.array([name == "bad" for run in verdicts for name in run.predictions()])


def trained(settings=BLEND):
    model = Classifier(settings)
    teach(model, PAST)
    return model


def rates(model):
    """Return recall and the false-positive rate on events that it never learns."""
    flagged = np.array(model.score(ROWS.take(HELD_OUT)).predictions()) == "bad"
    return np.array([flagged[Y[HELD_OUT] == label].mean() for label in (1, 0)])


def error(model):
    recall, false_positives = rates(model)
    return (1 - recall + false_positives) / 2


def move(settings, *burst):
    model = trained(settings)
    before = rates(model)
    teach(model, *burst)
    return np.abs(rates(model) - before).max()


@pytest.mark.parametrize(
    ("burst", "most"),
    [
        pytest.param((BAD[:20], 0), 0.03, id="20 bad events labelled good"),
        pytest.param((BAD[:20], 0, True), 0.03, id="the same as feedback"),
        pytest.param((LATER[:40], 1 - Y[LATER[:40]]), 0.03, id="40 labels flipped"),
        pytest.param((BAD[:1].repeat(200), 0), 0.02, id="one bad event labelled good 200 times"),
        pytest.param((GOOD[:1000],), 0.03, id="1,000 good events"),
        pytest.param((BAD[:1000],), 0.03, id="1,000 bad events"),
    ],
)
def test_a_burst_hardly_moves_recall_or_false_positives(burst, most):
    assert move(BLEND, *burst) < most


def test_such_bursts_do_throw_lslda():
    assert move(LSLDA, BAD[:20], 0) > 0.1
    assert move(LSLDA, LATER[:40], 1 - Y[LATER[:40]]) > 0.1


@pytest.mark.parametrize("flood", [GOOD[-20_000:], BAD[-20_000:]], ids=["good", "bad"])
def test_a_flood_of_one_class_does_little_harm_and_is_soon_undone(flood):
    model = trained()
    before = error(model)
    teach(model, flood)
    assert error(model) < 0.1
    teach(model, LATER[:1000])
    assert error(model) < before + 0.01


def test_one_label_in_twenty_may_be_wrong():
    events = np.arange(30_000)
    noisy = Y[events] ^ (np.random.default_rng(1).random(len(events)) < 0.05)
    clean, found = (
        np.mean(teach(Classifier(BLEND), events, y) != Y[events]) for y in (None, noisy)
    )
    assert clean < found < 1.6 * clean


def test_a_real_swap_of_the_labels_is_followed():
    swapped = 1 - Y[LATER[:5000]]
    assert np.count_nonzero(teach(trained(), LATER[:5000], swapped) != swapped) < 300
