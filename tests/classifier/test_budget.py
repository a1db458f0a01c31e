from functools import cache, partial

import numpy as np
import pytest

from driftline.classifier.classifier import Classifier
from driftline.events.labels import Labels
from driftline.fold.log import Change, Upgrade
from driftline.labels.examples import Examples
from driftline.models.spec import ModelSpec
from driftline.overrides import Overrides
from driftline.settings import FORMAT, Behaviour
from harness import events as harness
from harness.events import apply, messages, mixed, model_bytes, read, through_a_snapshot
from tests.models import streams


@pytest.fixture(params=[(1, "lslda"), (FORMAT, "lslda"), (FORMAT, "blend")], ids=str)
def new_fold(request):
    level, model = request.param
    return partial(harness.new_fold, level, model=ModelSpec(model))


def new_blend(rate, **settings):
    return harness.new_fold(model=ModelSpec("blend"), max_fpr=rate, benign="ham", **settings)


def learn(fold, events):
    batch = read(events).events if isinstance(events, list) else events
    result = fold.apply(Examples(batch.rows, batch.labels)).result
    return [name for verdicts in result.verdicts for name in verdicts.predictions()]


def labelled(y):
    return Labels(("ham", "spam"), y, np.zeros(len(y), bool))


@cache
def balanced(count, seed):
    events = mixed(count, count, seed)
    return read(events).events, np.array([event["label"] == "ham" for event in events])


@cache
def spam(seed):
    return read(messages("spam", 2000, seed)).events


@cache
def probes(label):
    return read(messages(label, 10_000, seed=99)).events.rows


def flagged_share(fold, label):
    return np.mean(np.array(fold.model.score(probes(label)).predictions()) != "ham")


@pytest.mark.parametrize("rate", [0.005, 0.05, 0.3])
def test_about_the_budgeted_share_of_benign_events_is_flagged(new_fold, rate):
    fold = new_fold(max_fpr=rate, benign="ham")
    learn(fold, balanced(5000, seed=0)[0])
    events, is_ham = balanced(15_000, seed=2)
    flagged = np.array(learn(fold, events)) != "ham"
    # With so small a vocabulary a row's own effect is soon overwritten, so it errs strictly.
    assert rate / 4 < flagged[is_ham].mean() < rate * 1.1
    assert fold.model.budget.achieved_rate == pytest.approx(flagged[is_ham].mean(), rel=0.5)
    assert flagged[~is_ham].mean() > 0.8


def test_the_budget_holds_through_a_flood_of_spam_only_labels(new_fold):
    fold = new_fold(max_fpr=0.005, benign="ham")
    learn(fold, mixed(9900, 100))
    for flood in range(10):
        learn(fold, spam(seed=10 + flood))
        assert flagged_share(fold, "ham") < 0.015


def test_it_says_so_and_stays_strict_while_too_few_benign_labels_exist(new_fold):
    plain, fold = new_fold(), new_fold(max_fpr=0.005, benign="ham")
    for model in (plain, fold):
        learn(model, mixed(100, 100))
    assert not fold.model.budget.is_ready
    assert flagged_share(fold, "ham") < flagged_share(plain, "ham")
    learn(fold, mixed(200, 200, seed=5))
    assert fold.model.budget.is_ready


def test_feedback_does_not_back_the_threshold(new_fold):
    fold = new_fold(max_fpr=0.05, benign="ham")
    learn(fold, [event | {"feedback": True} for event in mixed(500, 500)])
    assert not fold.model.budget.is_ready


def test_a_changed_budget_takes_effect_at_once(new_fold):
    fold = new_fold(max_fpr=0.01, benign="ham")
    learn(fold, mixed(3000, 3000))
    apply(fold, Change(Overrides(max_fpr=0.2)))
    assert flagged_share(fold, "ham") > 0.1
    apply(fold, Change(Overrides(max_fpr=0)))
    assert fold.model.budget is None


def test_a_flagged_event_gets_the_likeliest_other_class(new_fold):
    fold = new_fold(max_fpr=0.05, benign="ham")
    learn(fold, [*mixed(300, 300), *[{"text": "zzz qqq", "label": "malware"}] * 40])
    assert fold.model.score(read([{"text": "zzz qqq"}]).events.rows).predictions() == ["malware"]


def test_the_threshold_rises_at_once_when_benign_events_change():
    # The quarantine would hold such a run, and a held label must not move the threshold.
    fold = new_blend(0.01, behaviour=Behaviour(quarantine=False))
    learn(fold, mixed(2048, 2048))
    before = fold.model.budget.threshold
    newsletters = [event | {"label": "ham"} for event in messages("spam", 10, seed=3)]
    assert learn(fold, newsletters).count("spam") > 5
    assert fold.model.budget.threshold > before + 1


def test_samples_count_by_their_weight_where_few_unflagged_ones_are_answered():
    rows, y = streams.messages(40_000, 0, 2**16)
    is_answered = np.random.default_rng(0).random(len(y)) < 0.25

    def rates(weight):
        model, flagged = new_blend(0.02).model, np.zeros(len(y), bool)
        model.learn(rows[:200], labelled(y[:200]))
        for start in range(200, len(y), 200):
            span = slice(start, start + 200)
            flagged[span] = model.score(rows[span]).predicted != model.benign_class
            given = start + np.flatnonzero(flagged[span] | is_answered[span])
            model.learn(rows.take(given), labelled(y[given]), np.where(flagged[given], 1.0, weight))
        return flagged[y == 0][5000:].mean(), model.budget.achieved_rate

    true_rate, shown_rate = rates(4.0)
    assert 0.013 < true_rate < 0.022
    assert shown_rate == pytest.approx(true_rate, rel=0.4)
    assert rates(1.0)[0] < 0.01


def test_batches_and_snapshots_change_neither_decisions_nor_the_budget():
    events, whole, cut, found = mixed(3000, 3000), new_blend(0.05), new_blend(0.05), []
    for start in range(0, len(events), 777):
        cut = through_a_snapshot(cut)
        found += learn(cut, events[start : start + 777])
    assert found == learn(whole, events)
    assert model_bytes(cut) == model_bytes(whole)


@pytest.mark.parametrize("to_blend", [False, True])
def test_an_upgrade_keeps_the_threshold_and_the_rate(to_blend):
    fold = harness.new_fold(1, max_fpr=0.05, benign="ham")
    learn(fold, mixed(2000, 2010))
    threshold = fold.model.budget.threshold
    fold.apply(Upgrade(2, b"key", to_blend))
    fold = through_a_snapshot(fold)
    assert fold.model.budget.threshold == threshold
    learn(fold, mixed(2000, 2000, seed=4))
    assert 0.02 < flagged_share(fold, "ham") < 0.075


@pytest.mark.parametrize(("name", "factor"), [("weights", 0), ("correction", np.nan)])
def test_a_damaged_budget_is_refused(name, factor):
    fold = new_blend(0.05)
    learn(fold, mixed(100, 100))
    state = fold.model.state()
    state.parts["budget"][name] = state.parts["budget"][name] * factor
    with pytest.raises(ValueError, match=r"weight|finite"):
        Classifier.restore(state)
