"""Audits, reviews and actions, as `replay` plays them."""

from collections import Counter
from statistics import fmean

import pytest

from driftline.classifier.classifier import Classifier
from driftline.errors import SettingsError
from driftline.overrides import Overrides, new_settings
from driftline.scoring.predictions import predictions_for
from driftline.scoring.selection import FIRST_LABELS
from driftline.scoring.step import Scorer
from harness.events import mixed, read, unlabelled, urls
from harness.labelling import near_copies, play

URLS = urls(6000)


def asked(predictions, reason):
    return [found["id"] for found in predictions if found["review"] == reason]


def test_without_a_rate_nothing_is_asked_and_without_benign_there_is_no_action():
    _, predictions = play(URLS[:300])
    assert {(found["review"], found["campaign"]) for found in predictions} == {(None, None)}
    assert "action" not in predictions[-1]


def test_the_audit_depends_on_the_key_and_the_id_alone():
    def audits(events, **settings):
        return set(asked(play(events, audit_rate=0.1, **settings)[1], "audit"))

    drawn = audits(URLS[:3000])
    assert len(drawn) == pytest.approx(300, abs=50)
    assert audits(URLS[:3000][::-1], review_rate=0.3, batch=70) == drawn
    assert len(audits(URLS[:3000], seed=1) & drawn) < 60


@pytest.mark.parametrize("rate", [0.02, 0.3])
def test_the_review_rate_holds_while_the_model_moves(rate):
    _, predictions = play(mixed(6000, 6000), review_rate=rate)
    for start in (4000, 8000):
        shares = [found["review"] is not None for found in predictions[start : start + 4000]]
        assert fmean(shares) == pytest.approx(rate, rel=0.2)


def test_a_flood_of_copies_does_not_send_what_follows_it_to_review():
    flood = [{"text": near_copies(1)[0]["text"]}] * 5000
    events = [*URLS[:3000], *flood, *URLS[3000:4500]]
    _, predictions = play(events, "review", review_rate=0.2)
    assert fmean(found["review"] is not None for found in predictions[-1500:]) < 0.3


def test_the_events_in_review_are_those_that_the_model_gets_wrong():
    _, predictions = play(mixed(2000, 2000), review_rate=0.05)
    reviewed, others = (
        fmean(p["prediction"] != p["label"] for p in predictions[1000:] if p["review"] == reason)
        for reason in ("uncertain", None)
    )
    assert reviewed > 5 * others


def test_an_audit_never_changes_the_action():
    without, with_audit = (
        play(URLS[:3000], benign="benign", review_rate=0.1, audit_rate=rate)[1] for rate in (0, 0.5)
    )
    assert [found["action"] for found in with_audit] == [found["action"] for found in without]
    actions = {
        (found["action"], bool(found["review"]), found["prediction"]) for found in without[100:]
    }
    assert actions == {
        ("allow", False, "benign"),
        ("block", False, "phishing"),
        ("review", True, "benign"),
        ("review", True, "phishing"),
    }


def test_an_empty_model_asks_for_labels_without_flooding_the_queue():
    model, scorer = Classifier(new_settings(Overrides(audit_rate=0.001))), Scorer()
    events = read(unlabelled(URLS[:2000])).events

    def questions():
        decisions = scorer.score(events, model, 0)
        return Counter(found.review for found in predictions_for(decisions))["uncertain"]

    assert [questions(), questions()] == [FIRST_LABELS, 0]
    benign = read([event for event in URLS if event["label"] == "benign"][:40]).events
    model.learn(benign.rows, benign.labels)
    assert questions() == 40


def test_the_model_gets_only_the_labels_that_were_asked_for_and_is_judged_on_all():
    run, predictions = play(URLS, "review", review_rate=0.04, audit_rate=0.01)
    summary = run.summary()
    assert summary["learned"] == sum(found["review"] is not None for found in predictions) < 520
    assert summary["scored"] > 5990


def test_flagged_gives_the_labels_of_flags_and_audits():
    run, predictions = play(URLS, "flagged", audit_rate=0.05)
    given = [p for p in predictions if p["review"] or p["prediction"] != "benign"]
    assert run.summary()["learned"] + run.summary()["quarantined"] == len(given)


def test_a_mode_that_lacks_its_setting_names_it():
    with pytest.raises(SettingsError, match="--review-rate"):
        play(URLS[:10], "review")
    with pytest.raises(SettingsError, match="--benign"):
        play([event | {"label": event["label"][0]} for event in URLS[:200]], "flagged")
