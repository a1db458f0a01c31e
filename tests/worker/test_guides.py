"""The guide to poisoning, run as printed."""

import pytest

from harness.events import unlabelled, urls
from harness.guides import Guide
from harness.pipeline import Pipeline
from harness.waiting import wait_until


@pytest.fixture
def pipeline(broker, unique, tmp_path):
    with Pipeline(broker, unique, tmp_path, partitions=6) as pipeline:
        yield pipeline


def test_the_guide_to_poisoning(broker, pipeline, tmp_path):
    def flagged(round_name):
        probes = [event for event in urls(300, seed=0) if event["label"] == "phishing"]
        predictions = pipeline.probe(unlabelled(probes, prefix=round_name))
        return sum(p["prediction"] == "phishing" for p in predictions) / len(probes), predictions

    guide = Guide("poisoning.md", "drill", broker, pipeline, tmp_path)
    guide.run_through("driftline worker")
    guide.worker.wait_for("model_learned_events", 8000)
    wait_until(lambda: guide.worker.metric("snapshot_lag_records") == 0, "a snapshot")
    version = guide.run_through("snapshots list").splitlines()[-1].split()[1]
    healthy, before = flagged("healthy")

    assert guide.run_through("explain").startswith("benign")
    assert flagged("poisoned")[0] < 0.2 < 0.9 < healthy
    assert guide.worker.metric("model_drift_alarms") > 0

    assert "PAUSED, 8,000 events" in guide.run_through("rollback", ("123", version))
    _, after = flagged("restored")
    assert [p["probabilities"] for p in after] == [p["probabilities"] for p in before]

    guide.run_through("retrained.model", ("123", version))
    guide.worker.wait_for("model_learned_events", 9000)
    assert not guide.blocks
