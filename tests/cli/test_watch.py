import json
import re
import signal
import subprocess

import pytest

from harness.events import urls
from harness.pipeline import DRIFTLINE, Pipeline
from harness.waiting import wait_until

pytestmark = pytest.mark.kafka


def test_watch_shows_the_last_predictions_then_new_ones_as_text(broker, client, unique, tmp_path):
    with Pipeline(broker, unique, tmp_path, 2, client) as pipeline:
        assert "Check --name, or start a worker" in pipeline.command("watch", expect=2).stderr
        worker = pipeline.start("--keep=url", "--benign=benign")
        pipeline.send(urls(300))
        worker.wait_for("model_learned_events", 300)
        pipeline.send([b"[1]"], pipeline.names.predictions)

        past = pipeline.command("watch", "--last=400", "--no-follow", "--json")
        ids = [json.loads(line)["id"] for line in past.stdout.splitlines()]
        assert sorted(ids) == sorted(event["id"] for event in urls(300))
        assert past.stderr == "Passing over a record that is no prediction.\n"

        with (screen := tmp_path / "screen").open("w") as output:
            command = [*DRIFTLINE, "watch", "--last=3", *pipeline.flags]
            watch = subprocess.Popen(command, stdout=output)
        pipeline.callback(watch.kill)
        wait_until(lambda: screen.read_text().count("\n") == 2, "the past predictions")
        pipeline.send([{"id": "new", "url": "http://a.test/\x1b[2J\u202e\n"}])
        wait_until(lambda: "new" in screen.read_text().splitlines()[-1], "the new prediction")
        watch.send_signal(signal.SIGINT)
        assert watch.wait(60) == 0
    *older, line = screen.read_text().splitlines()
    assert (len(older), line.isprintable()) == (2, True)
    assert re.match(r'[\d:]{8}  \w+ \d+% +action=\w+ id="new" url="http://a.test/', line)
