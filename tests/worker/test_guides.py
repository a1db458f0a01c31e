"""Runs the commands of the guides as printed, changing only addresses, names and the version."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from harness.events import unlabelled, urls
from harness.pipeline import Pipeline
from harness.waiting import wait_until

DOCS = Path(__file__).parents[2] / "docs"


class Reader:
    """Goes through a page block by block, and lets the worker finish after each."""

    def __init__(self, page, name, broker, pipeline, folder):
        text = (DOCS / page).read_text().replace("127.0.0.1:9092", broker)
        text = text.replace(f"{name}-events", pipeline.input)
        text = re.sub(rf"(?<=[= ]){name}(?=\n|-labels)", pipeline.name, text)
        self.blocks = re.findall(r"```sh\n(.*?)```", text, re.DOTALL)
        self.pipeline, self.folder = pipeline, folder
        self.exports = ""
        self.inputs, self.worker = [], None

    def run_through(self, marker, replace=("", "")):
        """Run the blocks up to the first that holds `marker`, and return what that one printed."""
        while True:
            block = self.blocks.pop(0)
            printed = self._run(block.replace(*replace))
            for topic in self.inputs:
                self.pipeline.wait_drained(topic)
            if marker in block:
                return printed

    def _run(self, block):
        if block.startswith("driftline worker"):
            arguments = shlex.split(block)[2:]
            self.inputs = re.findall(r"--input (\S+)", block)
            self.worker = self.pipeline.start(*arguments)
            return ""
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        result = subprocess.run(
            ["bash", "-ec", self.exports + block],
            cwd=self.folder,
            env=os.environ | {"PATH": path},
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, block + result.stderr
        self.exports += "".join(re.findall(r"^export .*\n", block, re.MULTILINE))
        return result.stdout


@pytest.fixture
def pipeline(broker, unique, tmp_path):
    with Pipeline(broker, unique, tmp_path, partitions=6) as pipeline:
        yield pipeline


def test_the_guide_to_labels(broker, pipeline, tmp_path):
    reader = Reader("labels.md", "guide", broker, pipeline, tmp_path)
    assert "30,000 learned" in reader.run_through("--label-delay")
    reader.run_through("driftline worker")
    reader.worker.wait_for("model_learned_events", 1500)
    assert "1,500 joined" in reader.run_through("driftline status")
    reader.run_through("feedback")
    reader.worker.wait_for("model_late_labels", 1, state="corrected")
    assert reader.worker.metric("labels_total", kind="feedback") == 1
    achieved = re.search(r"false positives +([\d.]+)%", reader.run_through("--max-fpr"))
    assert 1.5 < float(achieved[1]) < 2.2
    reader.worker.wait_for("model_max_fpr", 0.02)
    assert not reader.blocks


def test_the_guide_to_poisoning(broker, pipeline, tmp_path):
    def flagged(round_name):
        probes = [event for event in urls(300, seed=0) if event["label"] == "phishing"]
        predictions = pipeline.probe(unlabelled(probes, prefix=round_name))
        return sum(p["prediction"] == "phishing" for p in predictions) / len(probes), predictions

    reader = Reader("poisoning.md", "drill", broker, pipeline, tmp_path)
    reader.run_through("driftline worker")
    reader.worker.wait_for("model_learned_events", 8000)
    wait_until(lambda: reader.worker.metric("snapshot_lag_records") == 0, "a snapshot")
    version = reader.run_through("snapshots list").splitlines()[-1].split()[1]
    healthy, before = flagged("healthy")

    assert reader.run_through("explain").startswith("benign")
    assert flagged("poisoned")[0] < 0.2 < 0.9 < healthy
    assert reader.worker.metric("model_drift_alarms") > 0

    assert "PAUSED, 8,000 events" in reader.run_through("rollback", ("123", version))
    _, after = flagged("restored")
    assert [p["probabilities"] for p in after] == [p["probabilities"] for p in before]

    reader.run_through("retrained.model", ("123", version))
    reader.worker.wait_for("model_learned_events", 9000)
    assert not reader.blocks
