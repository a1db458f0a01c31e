"""The guide to poisoning, run as printed."""

import re

import pytest

from harness.events import unlabelled, urls
from harness.guides import Guide
from harness.pipeline import Pipeline


@pytest.fixture
def pipeline(broker, unique, tmp_path):
    with Pipeline(broker, unique, tmp_path, partitions=6) as pipeline:
        yield pipeline


def test_the_guide_to_poisoning(broker, pipeline, tmp_path):
    def flagged(round_name):
        probes = [event for event in urls(300, seed=0) if event["label"] == "phishing"]
        predictions = pipeline.probe(unlabelled(probes, prefix=round_name))
        share = sum(p["prediction"] == "phishing" for p in predictions) / len(probes)
        return share, [p["probabilities"] for p in predictions]

    guide = Guide("poisoning.md", "drill", broker, pipeline, tmp_path)
    guide.run_through("driftline worker")
    guide.worker.wait_for("model_learned_events", 8000)
    healthy = flagged("healthy")
    guide.run_through("poison.jsonl")
    assert flagged("poisoned")[0] > healthy[0] - 0.05 > 0.85
    held = guide.worker.metric("model_quarantined_labels", reason="burst")
    assert re.search(r"account-4711 +benign +burst", guide.run_through("driftline quarantine"))
    assert f"Discarded {held:,.0f} labels" in guide.run_through("quarantine discard")
    guide.worker.wait_for("model_quarantined_labels", 0)
    assert "without 2,000 labels" in guide.run_through("driftline undo")
    guide.worker.wait_for("model_learned_events", 8000)
    assert flagged("restored") == healthy
    assert "the model is that of version 5." in guide.run_through("rollback")
    assert not guide.blocks
