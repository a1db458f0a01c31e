import numpy as np

from driftline.pipeline.verdicts import merge_verdicts
from tests.support.events import new_fold, read, swapped, urls


def learn(fold, events):
    """Return which of the events were predicted wrongly before they were learned."""
    batch = read(events).events
    verdicts = merge_verdicts(fold.learn(batch.rows, batch.labels).verdicts)
    predicted = [name for run in verdicts for name in run.predictions()]
    return np.array([name != event["label"] for name, event in zip(predicted, events, strict=True)])


def test_a_steady_stream_raises_no_alarm():
    for seed in range(3):
        fold = new_fold()
        learn(fold, urls(10_000, seed=seed))
        assert not fold.drift_events


def test_after_a_swap_a_challenger_takes_over_and_errs_far_less_than_forgetting():
    before, after = urls(7000), swapped(urls(3000, start=7000))
    guarded, unguarded = new_fold(), new_fold()
    for fold in (guarded, unguarded):
        learn(fold, before)
    errors = learn(guarded, after).sum()
    assert [event.kind for event in guarded.drift_events] == ["alarm", "promotion"]
    assert guarded.drift_events[0].learned < 7030
    assert errors < 150
    # Feedback is learned like any label, but opens no trial.
    assert learn(unguarded, [event | {"feedback": True} for event in after]).sum() > 3 * errors
    assert not unguarded.drift_events


def test_a_challenger_that_does_not_win_is_dismissed():
    fold = new_fold()
    learn(fold, urls(4000) + swapped(urls(12, start=4000)) + urls(5000, start=4012))
    assert [event.kind for event in fold.drift_events] == ["alarm", "dismissal"]
    assert fold.model.contest.challenger is None


def test_a_run_of_one_label_promotes_no_model_that_knows_only_that_label():
    fold = new_fold()
    learn(fold, urls(3000))
    learn(fold, [event | {"label": "benign"} for event in urls(3000, start=3000)])
    assert fold.counts.alarms > 0
    assert fold.counts.promotions == 0


def test_a_class_first_seen_midway_soon_reaches_high_recall():
    events = urls(23_000)
    wrong = learn(new_fold(), events)[[event["label"] == "malware" for event in events]]
    assert wrong[50:250].mean() < 0.1


def test_feedback_on_mistakes_alone_promotes_nothing_and_keeps_the_error():
    fair, later = urls(10_000), urls(10_000, seed=1)
    frozen, fold = new_fold(), new_fold()
    for model in (frozen, fold):
        learn(model, fair)
    frozen.paused, accuracy, wrong = True, fold.model.contest.recent_accuracy, []
    for start in range(0, len(later), 50):
        stretch = later[start : start + 50]
        predicted = fold.model.score(read(stretch).events.rows).predictions()
        mistakes = [e for e, name in zip(stretch, predicted, strict=True) if e["label"] != name]
        learn(fold, [event | {"feedback": True} for event in mistakes])
        wrong += mistakes
    assert fold.model.learned == len(fair) + len(wrong)
    assert (fold.counts.alarms, fold.model.contest.recent_accuracy) == (0, accuracy)
    assert len(wrong) / len(later) < learn(frozen, later).mean() + 0.01
