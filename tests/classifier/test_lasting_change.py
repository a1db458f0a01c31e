"""Where only a few labels are audits, the quarantine still tells a new wave from a wrong run."""

import numpy as np

from driftline.classifier.classifier import Classifier
from driftline.events.fields import EventFormat
from driftline.fold.fold import Fold
from driftline.labels.examples import Examples
from driftline.overrides import Overrides, new_settings
from driftline.replay.loop import Replay, ReplayOptions
from harness.events import as_records, read, swapped, urls

SETTINGS = new_settings(Overrides(review_rate=0.08, audit_rate=0.02))


def test_a_campaign_on_trusted_sites_is_learned_once_audits_go_on_showing_it():
    events = urls(18_000, seed=3)  # The campaign begins at 10,000.
    replay = Replay(Classifier(SETTINGS), ReplayOptions(EventFormat(), labels_for="review"))
    for start in range(0, len(events), 2000):
        replay.feed(as_records(events[start : start + 2000], first=start))
    replay.finish()
    assert 0 < replay.summary()["quarantined"] < 100


def test_a_long_run_of_one_wrong_label_stays_held_though_it_answers_audits():
    fold = Fold(Classifier(SETTINGS))
    phishing = [event for event in urls(600, start=3000) if event["label"] == "phishing"]
    for events in urls(3000), swapped(phishing):
        batch = read(events, features=SETTINGS.features).events
        fold.apply(Examples(batch.rows, batch.labels, audited=np.arange(len(batch)) % 5 == 0))
    assert fold.counts.alarms
    assert len(fold.quarantine) > len(phishing) - 10 > 150


def test_the_budget_recovers_soon_after_a_promotion():
    events, served = urls(13_000), []
    options = ReplayOptions(EventFormat(), observe=lambda _, run: served.extend(run.predictions()))
    replay = Replay(Classifier(new_settings(Overrides(max_fpr=0.02, benign="benign"))), options)
    replay.feed(as_records(events))
    assert [at < 11_000 for at, kind in replay.marks if kind == "promotion"] == [True]
    pairs = zip(events[12_000:], served[12_000:], strict=True)
    assert (
        np.mean([found != "benign" for event, found in pairs if event["label"] == "benign"]) < 0.04
    )
