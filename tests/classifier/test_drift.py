import numpy as np

from driftline.classifier.drift import DriftRecovery
from driftline.events.verdicts import merge_verdicts
from driftline.labels.examples import Examples
from driftline.models.spec import ModelSpec
from harness.events import mixed, new_fold, read, swapped, urls


def learn(fold, events):
    """Return which of the events were predicted wrongly before they were learned."""
    batch = read(events).events
    verdicts = merge_verdicts(fold.apply(Examples(batch.rows, batch.labels)).result.verdicts)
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
    assert not fold.model.has_challenger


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


def label_only_the_mistakes(feedback):
    """Return the fold after 10,000 fair labels and then these, and its rise in true error."""
    fold, later, mistakes = new_fold(), mixed(5000, 5000, seed=7), 0
    learn(fold, mixed(5000, 5000))

    def mistaken(events):
        predicted = fold.model.score(read(events).events.rows).predictions()
        return [e for e, name in zip(events, predicted, strict=True) if e["label"] != name]

    mistakes_if_frozen = len(mistaken(later))
    for start in range(0, len(later), 50):
        reported = mistaken(later[start : start + 50])
        learn(fold, [event | {"feedback": feedback} for event in reported])
        mistakes += len(reported)
    assert fold.model.learned == 10_000 + mistakes
    return fold, (mistakes - mistakes_if_frozen) / len(later)


def test_feedback_on_mistakes_alone_raises_no_alarm_and_keeps_the_error():
    fold, rise = label_only_the_mistakes(feedback=True)
    assert not fold.drift_events
    assert fold.model.recent_accuracy > 0.9
    assert rise < 0.01


def test_the_same_labels_do_harm_if_they_pass_for_a_sample():
    fold, rise = label_only_the_mistakes(feedback=False)
    assert fold.counts.promotions > 0
    assert rise > 0.01


def test_labels_that_are_no_samples_calibrate_but_raise_no_alarm_and_measure_nothing():
    batch = read(urls(3000) + swapped(urls(300, start=3000))).events
    targets = batch.labels.targets(("benign", "phishing"))
    everything, early = np.ones(3300, bool), np.arange(3300) < 3000
    reviewed, fed_back = (DriftRecovery(ModelSpec(), new_fold().settings.n_features) for _ in "ab")
    for recovery, calibrates in ((reviewed, everything), (fed_back, early)):
        recovery.add_class()
        recovery.add_class()
        logits = recovery.champion.learn(batch.rows, targets, calibrates)
        assert not recovery.learn(batch.rows, logits, targets, calibrates, early)[1]
    assert reviewed.recent_accuracy == fed_back.recent_accuracy > 0.9
    assert (reviewed.champion.logits(batch.rows) != fed_back.champion.logits(batch.rows)).any()
    reviewed.forget_recent_accuracy()
    assert reviewed.recent_accuracy is None
