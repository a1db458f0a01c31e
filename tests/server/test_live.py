"""A server beside a real worker."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

from driftline import load_model
from driftline.events.fields import EventFormat
from driftline.features.content import Content
from driftline.features.featurizer import Featurizer
from driftline.fold.fold import Fold
from harness.events import unlabelled, urls, write_events
from harness.pipeline import run
from harness.server import serving
from harness.waiting import wait_until

PROBES = unlabelled(urls(16, start=5000), "probe-")


def wait_current(server, pipeline):
    def is_current():
        return server.score(PROBES[0])["model_version"] == pipeline.end(pipeline.names.updates)

    pipeline.wait_drained()
    wait_until(is_current, "the server to follow the log")


def probabilities(predictions):
    return [prediction["probabilities"] for prediction in predictions]


def folded(pipeline):
    """Return the probes' probabilities at each version, by a fold of its own."""
    first, *others = pipeline.read(pipeline.names.updates)
    fold, found = Fold.create(first.value, 0), {}
    rows = Featurizer(fold.settings.features).rows([Content(url=probe["url"]) for probe in PROBES])
    for offset, message in enumerate(others, 1):
        fold.apply_encoded(message.value, offset)
        verdicts = fold.model.score(rows)
        shares = verdicts.probabilities.tolist()
        found[fold.version] = [dict(zip(verdicts.classes, row, strict=True)) for row in shares]
    return found


def test_every_way_in_agrees_while_the_model_learns_and_after_a_deployment(pipeline, tmp_path):
    pipeline.start()
    with serving(pipeline.names, pipeline.cluster) as server, ThreadPoolExecutor(16) as clients:
        learned, heard = threading.Event(), set()

        def call(probe):
            answers = []
            while not learned.wait(0.05):
                answers.append(server.score(probe))
                heard.add(answers[-1]["model_version"])
            return answers

        calls = clients.map(call, PROBES)
        try:
            for start in range(0, 150, 50):
                pipeline.send(urls(50, start))
                wait_current(server, pipeline)
                end = pipeline.end(pipeline.names.updates)
                wait_until(lambda end=end: end in heard, "a caller to get this version")
        finally:
            learned.set()
        expected, versions = folded(pipeline), set()
        for at, answers in enumerate(calls):
            for answer in answers:
                assert answer["probabilities"] == expected[answer["model_version"]][at]
                versions.add(answer["model_version"])
        assert len(versions) > 2

        served = probabilities(server.score(PROBES))
        assert probabilities(pipeline.probe(PROBES)) == served

        # Another model, on other features.
        saved, output = tmp_path / "other.model", tmp_path / "predictions.jsonl"
        events = write_events(tmp_path / "events.jsonl", urls(300, seed=1) + PROBES)
        run("replay", events, "--model", "lslda", "--save", saved, "--predictions", output)
        replayed = probabilities(map(json.loads, output.read_text().splitlines()[300:]))
        assert replayed == list(map(load_model(saved).predict_proba_one, PROBES)) != served
        pipeline.command("deploy", saved)
        wait_current(server, pipeline)
        assert probabilities(server.score(PROBES)) == replayed


def test_only_what_is_sent_to_events_is_learned(pipeline):
    # The server was not told the worker's second name for labels.
    worker = pipeline.start(
        "--field", "label=label", "--field", "label=verdict", "--label-window", 600
    )
    options = {"token": "sesame", "forward": pipeline.input}
    with serving(pipeline.names, pipeline.cluster, EventFormat(), **options) as server:
        events = [{"url": event["url"], "label": "a", "verdict": "b"} for event in urls(20)]
        ids = [answer["id"] for answer in server.score(events)]
        wait_until(lambda: len(pipeline.predictions()) == 20, "the worker's predictions")
        assert [(p["id"], p["label"]) for p in pipeline.predictions()] == [(i, None) for i in ids]

        labels = [{"id": ids[0], "label": "ham"}, {"text": "win", "label": "spam"}]
        assert server.post(labels, "/v1/events") == (202, b'{"accepted":2}\n')
        assert len(pipeline.read(pipeline.input)) == 22
        worker.wait_for("model_learned_events", 2)
        wait_current(server, pipeline)
        assert server.score(PROBES[0])["probabilities"].keys() == {"ham", "spam"}
    assert len(pipeline.admin.group_members(pipeline.names.group)) == 1
