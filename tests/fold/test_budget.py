import numpy as np
import pytest

from driftline.fold.log import Change
from driftline.fold.settings import Overrides
from harness.events import apply, messages, mixed, new_fold, read


def learn(fold, events):
    batch = read(events).events
    lesson = fold.learn(batch.rows, batch.labels)
    return [name for verdicts in lesson.verdicts for name in verdicts.predictions()]


def flagged_share(fold, label):
    probes = read(messages(label, 10_000, seed=99)).events.rows
    return np.mean(np.array(fold.model.score(probes).predictions()) != "ham")


@pytest.mark.parametrize("rate", [0.005, 0.05, 0.3])
def test_about_the_budgeted_share_of_benign_events_is_flagged(rate):
    fold = new_fold(max_fpr=rate, benign="ham")
    learn(fold, mixed(5000, 5000))
    events = mixed(15_000, 15_000, seed=2)
    flagged = np.array(learn(fold, events)) != "ham"
    is_ham = np.array([event["label"] == "ham" for event in events])
    # With so small a vocabulary a row's own effect is soon overwritten, so it errs strictly.
    assert rate / 4 < flagged[is_ham].mean() < rate * 1.1
    assert fold.model.budget.achieved_rate == pytest.approx(flagged[is_ham].mean(), rel=0.5)
    assert flagged[~is_ham].mean() > 0.8


def test_the_budget_holds_through_a_flood_of_spam_only_labels():
    fold = new_fold(max_fpr=0.005, benign="ham")
    learn(fold, mixed(9900, 100))
    for flood in range(10):
        learn(fold, messages("spam", 2000, seed=10 + flood))
        assert flagged_share(fold, "ham") < 0.015


def test_it_says_so_and_stays_strict_while_too_few_benign_labels_exist():
    plain, fold = new_fold(), new_fold(max_fpr=0.005, benign="ham")
    for model in (plain, fold):
        learn(model, mixed(100, 100))
    assert not fold.model.budget.is_ready
    assert flagged_share(fold, "ham") < flagged_share(plain, "ham")
    learn(fold, mixed(200, 200, seed=5))
    assert fold.model.budget.is_ready


def test_feedback_does_not_back_the_threshold():
    fold = new_fold(max_fpr=0.05, benign="ham")
    learn(fold, [event | {"feedback": True} for event in mixed(500, 500)])
    assert not fold.model.budget.is_ready


def test_a_changed_budget_takes_effect_at_once():
    fold = new_fold(max_fpr=0.01, benign="ham")
    learn(fold, mixed(3000, 3000))
    apply(fold, Change(Overrides(max_fpr=0.2)))
    assert flagged_share(fold, "ham") > 0.1
    apply(fold, Change(Overrides(max_fpr=0)))
    assert fold.model.budget is None


def test_a_flagged_event_gets_the_likeliest_other_class():
    fold = new_fold(max_fpr=0.05, benign="ham")
    learn(fold, [*mixed(300, 300), *[{"text": "zzz qqq", "label": "malware"}] * 40])
    assert fold.model.score(read([{"text": "zzz qqq"}]).events.rows).predictions() == ["malware"]
