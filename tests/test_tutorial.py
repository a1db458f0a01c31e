"""Runs the tutorial's commands as printed, changing only addresses and names."""

import json
import shlex
import subprocess
import sys
import urllib.request
from contextlib import suppress
from pathlib import Path

from harness.guides import Guide
from harness.prometheus import ROOT, require_prometheus
from harness.waiting import free_port, wait_until


def fetched(port, path):
    with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}{path}") as reply:
        return reply.read().decode()
    return ""


def test_the_tutorial(broker, new_pipeline, tmp_path):
    require_prometheus()
    pipeline, http, web = new_pipeline(6, "librdkafka"), free_port(), free_port()
    (tmp_path / "deploy").symlink_to(ROOT / "deploy")
    guide = Guide("tutorial.md", "tutorial", broker, pipeline, tmp_path)

    def keep_running(command):
        process = subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL)
        pipeline.callback(process.wait)
        pipeline.callback(process.kill)

    assert "5,000 learned" in guide.run_through("driftline explain")
    assert "<html" in (tmp_path / "first.html").read_text()
    assert guide.blocks.pop(0).startswith("deploy/local-kafka")  # The tests' broker stands in.
    guide.run_through("driftline worker")
    serve = shlex.split(guide.blocks.pop(0))
    keep_running(
        [Path(sys.executable).with_name(serve[0]), *serve[1:], *pipeline.flags, "--port", str(http)]
    )
    wait_until(lambda: fetched(http, "/readyz"), "the server", 120, 0.1)
    answer = json.loads(guide.run_through("curl", ("8080", str(http))).split("Sent")[0])
    assert answer["prediction"] == "phishing"

    typing = ("driftline review", "printf 11q | driftline review")
    assert "Sent 2 labels." in guide.run_through("driftline status", typing)
    guide.worker.wait_for("model_learned_events", 5002)

    guide.run_through("tutorial.yml", ("9108", str(guide.worker.port)))
    rules = tmp_path / "tutorial.yml"
    rules.write_text(rules.read_text().replace("5s", "500ms"))
    keep_running(shlex.split(guide.blocks.pop(0).replace("9090", str(web))))
    wait_until(
        lambda: '"1"' in fetched(web, "/api/v1/query?query=driftline_ready"), "a scrape", 60, 0.2
    )
    guide.run_through("nobody mapped")
    wait_until(
        lambda: "DriftlineDeadLetters" in fetched(web, "/api/v1/alerts"), "the alert", 60, 0.2
    )
    assert not guide.blocks
