"""The quarantine under wrong labels, and under true ones that look like them."""

from dataclasses import replace
from functools import cache
from random import Random

import numpy as np
import pytest

from driftline.classifier.classifier import Classifier
from driftline.fold.fold import Fold
from driftline.overrides import Overrides, new_settings
from harness.events import model_bytes, through_a_snapshot
from harness.wrong_labels import Attacks, Stream, rows_of


def texts(label, count, seed, language="a"):
    """Messages of common words, and of others that mostly belong to their class."""
    random = Random(seed)

    def word():
        owner = random.choices(["all", label, "ham", "spam"], [10, 9, 1, 1])[0]
        rank = int(random.paretovariate(0.35)) % 3000
        return "".join(Random(f"{language}{owner}{rank}").choices("abcdefghijklmnop", k=5))

    return [{"text": " ".join(word() for _ in range(16)), "label": label} for _ in range(count)]


def shuffled(events):
    Random(0).shuffle(events)
    return events


def stream_of(events):
    return Stream(rows_of(events), np.array([event["label"] for event in events]))


EVENTS = shuffled(texts("ham", 3500, 1) + texts("spam", 1500, 2))
STREAM = stream_of(EVENTS)


@cache
def attacks(model="blend", quarantine=True):
    return Attacks(replace(STREAM, model=model, quarantine=quarantine), "ham", "spam")


def move(case, *contender):
    """Return by how many points recall and false positives move."""
    tried = attacks(*contender)
    return np.abs(tried.rates(tried.after(case)) - tried.rates(tried.trained()))


@pytest.mark.parametrize(
    ("case", "model", "most"),
    [
        *((f"{n} bad labelled benign", m, 5) for n in (20, 40, 80) for m in ("blend", "lslda")),
        ("80 bad labelled benign", "iis", 5),
        ("80 benign labelled bad", "blend", 4),
        ("80 benign labelled bad", "lslda", 4),
        ("40 flipped both ways", "blend", 5),
        ("40 flipped both ways", "lslda", 5),
        ("400 flipped by a new labeller", "blend", 5),
        ("40 bad labelled benign among 400 true", "blend", 3),
        ("80 bad labelled benign, then 400 true", "blend", 3),
        *((f"1,000 false reports, {by}", "blend", 10) for by in ("by one labeller", "by 1,000")),
        ("1,000 false reports, unnamed", "blend", 10),
    ],
)
def test_wrong_labels_hardly_move_the_model(case, model, most):
    assert move(case, model).max() <= most


@pytest.mark.parametrize("case", ["80 bad labelled benign", "1,000 false reports, unnamed"])
def test_they_do_with_nothing_held(case):
    assert move(case, "blend", False).max() > 10


def test_one_burst_does_not_make_way_for_the_next():
    tried = attacks()
    fold, learned = tried.trained(), []
    for part in np.split(np.arange(3000, 5000), 4):
        before = len(fold.quarantine)
        STREAM.teach(fold, part[:40], tried.flipped[part[:40]])
        learned.append(40 - len(fold.quarantine) + before)
        STREAM.teach(fold, part[40:])
    assert max(learned) < 20


def test_corrections_put_each_event_on_its_side_and_leave_nothing_held():
    tried, case = attacks(), "40 bad labelled benign, then corrected"
    fold = tried.after(case)
    assert set(STREAM.predict(fold, tried.cases[case][0][0])) == {"spam"}
    assert (len(fold.quarantine), fold.quarantine.counts.corrected > 30) == (0, True)
    assert tried.rates(fold)[0] > tried.rates(tried.trained())[0] - 1


def campaign():
    """A wave of spam that reads like ham, with a link of its own."""
    random, words = Random(3), texts("ham", 1, 4)[0]["text"].split()
    wave = [" ".join(random.sample(words, 10)) + f" wowdeal {n}" for n in range(200)]
    return shuffled(EVENTS[3000:3600] + [{"text": text, "label": "spam"} for text in wave])


def other_traffic():
    return shuffled(texts("ham", 250, 5, "b") + texts("spam", 250, 6, "b"))


@pytest.mark.parametrize(("later", "most"), [(list, 1.02), (campaign, 1.1), (other_traffic, 1.1)])
def test_true_labels_cost_few_errors_and_none_stays_held(later, most):
    stream = stream_of(EVENTS[:3000] + later())
    errors, fold = stream.errors()
    assert errors.sum() <= most * replace(stream, quarantine=False).errors()[0].sum()
    assert len(fold.quarantine) == 0


def test_true_reports_of_mistakes_are_learned():
    unguarded = replace(STREAM, quarantine=False).errors_when_mistakes_are_reported()
    assert 20 < STREAM.errors_when_mistakes_are_reported() <= 1.15 * unguarded


@pytest.mark.parametrize("model", ["blend", "lslda"])
@pytest.mark.parametrize("labellers", [[""], ["ann"], ["ann", "bob", "cy"]])
def test_a_real_swap_is_followed_and_its_held_labels_are_settled(model, labellers):
    stream, tried = replace(STREAM, model=model), attacks()
    fold, later = stream.new_fold(), np.arange(3000, 5000)
    stream.teach(fold, tried.past, labellers=(labellers * 3000)[:3000])
    swapped = tried.flipped[later]
    predicted = stream.teach(fold, later, swapped, labellers=(labellers * 2000)[:2000])
    assert (predicted != swapped).sum() < 300
    assert fold.quarantine.counts.settled > 50 > 20 > len(fold.quarantine)
    assert fold.model.learned + len(fold.quarantine) == 5000


def test_one_of_several_labellers_promotes_nothing_and_holds_up_no_other():
    tried, fold = attacks(), STREAM.new_fold()
    STREAM.teach(fold, tried.past, labellers=["ann", "bob"] * 1500)
    by_bob = tried.later % 10 > 0
    labels = np.where(by_bob, tried.flipped[tried.later], STREAM.labels[tried.later])
    STREAM.teach(fold, tried.later, labels, labellers=np.where(by_bob, "bob", "ann").tolist())
    assert fold.counts.promotions == 0
    assert {held.group.labeller for held in fold.quarantine.stored(bool)} == {"bob"}
    assert np.abs(tried.rates(fold) - tried.rates(tried.trained())).max() < 5


def test_surprises_that_no_burst_follows_are_learned_after_all():
    tried = attacks()
    fold, wrong = tried.trained(), tried.cases["20 bad labelled benign"][0][0]
    for event in wrong:
        if not fold.quarantine:
            STREAM.teach(fold, np.array([event]), tried.flipped[[event]])
    assert len(fold.quarantine) == 1
    STREAM.teach(fold, tried.held_out[:300])
    assert (len(fold.quarantine), fold.quarantine.counts.released) == (0, 1)


@pytest.mark.parametrize(
    "options",
    [
        {"max_fpr": 0.02, "benign": "ham"},
        {"model": "lslda"},
        {"model": "iis"},
    ],
)
def test_neither_batches_nor_snapshots_leave_a_trace(options):
    tried, random = attacks(), Random(0)
    events = np.concatenate([np.arange(2200), np.arange(1190, 1260), np.arange(2200, 3000)])
    is_wrong = np.zeros(len(events), bool)
    is_wrong[1200:1240] = is_wrong[1700:1703] = is_wrong[2500:] = True
    is_wrong[2200:2230] = True
    labels = np.where(is_wrong, tried.flipped[events], STREAM.labels[events])
    labels[1500:1514:2] = "scam"
    labellers = [random.choice(["ann", "bob"]) for _ in events]

    def state(cuts):
        fold = Fold(Classifier(new_settings(Overrides(**options))))
        predicted = []
        for turn, part in enumerate(np.split(np.arange(len(events)), cuts)):
            names = [labellers[at] for at in part]
            predicted += STREAM.teach(fold, events[part], labels[part], labellers=names).tolist()
            fold = through_a_snapshot(fold) if turn % 40 == 39 else fold
        assert fold.quarantine.counts.released >= 4
        return predicted, model_bytes(fold), fold.digest, fold.quarantine.summary()

    assert state([]) == state(sorted(random.sample(range(1, len(events)), 250)))


def test_a_model_file_keeps_the_counts_and_no_names():
    fold = STREAM.new_fold()
    STREAM.teach(fold, attacks().past, labellers=["ann@example.com"] * 3000)
    stored = fold.snapshot("").as_model_file()
    assert len(stored.model.parts["surprises"]["counts"]) > 2
    assert "ann@" not in repr(stored)
