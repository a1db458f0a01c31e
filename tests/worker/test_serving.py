"""The main job: events in, predictions out, one model."""

import json
import signal
from random import Random

import pytest

from driftline.events.limits import MAX_CLASSES
from driftline.kafka.transfer import confirm_all
from harness.events import swapped, unlabelled, urls, write_events
from harness.pipeline import run
from harness.waiting import wait_until

UNREADABLE = {
    b'{"text": ': "invalid_json",
    b'{"text": "\xff"}': "not_utf8",
    b"[1, 2]": "not_an_object",
    b'{"subject": "hello"}': "no_content",
    None: "tombstone",
}


def test_three_workers_on_both_clients_share_one_model_that_outlasts_them(new_pipeline, tmp_path):
    pipeline, events, probes = new_pipeline(6), urls(2000), unlabelled(urls(100, 2000))

    def start_three():
        clients = ("kafka-python", "librdkafka", "kafka-python")
        workers = [pipeline.launch("--client", client) for client in clients]
        pipeline.wait_balanced([worker.wait_ready() for worker in workers])
        return workers

    workers = start_three()
    pipeline.send(events)
    state = pipeline.wait_agreed(workers, len(events))
    served = pipeline.predictions()
    assert sorted(p["id"] for p in served) == sorted(event["id"] for event in events)
    judged = [p["prediction"] == p["label"] for p in served if p["prediction"]]
    assert sum(w.metric("labelled_predictions_total") for w in workers) == len(judged)
    replayed = run("replay", write_events(tmp_path / "events.jsonl", events), "--json")
    accuracy = json.loads(replayed.stdout)["accuracy"]
    assert sum(judged) / len(judged) == pytest.approx(accuracy, abs=0.005)

    for worker in workers:
        worker.process.send_signal(signal.SIGTERM)
    assert [worker.wait_exit() for worker in workers] == [0, 0, 0]
    assert pipeline.admin.group_members(pipeline.names.group) == []
    workers = start_three()
    assert pipeline.wait_agreed(workers, len(events)) == state
    assert all(f"from snapshot {state[0]:.0f}" in worker.log for worker in workers)

    model, output = tmp_path / "model", tmp_path / "predictions.jsonl"
    pipeline.command("snapshots", "export", "--output", model)
    probe_file = write_events(tmp_path / "probes.jsonl", probes)
    run("replay", probe_file, "--load", model, "--predictions", output)
    from_file = [json.loads(line)["probabilities"] for line in output.read_text().splitlines()]
    assert [p["probabilities"] for p in pipeline.probe(probes)] == from_file
    assert len(pipeline.predictions()) == len(events) + len(probes)


def test_unreadable_records_become_dead_letters_and_harm_no_neighbour(new_pipeline, client):
    pipeline, events = new_pipeline(1, client), urls(len(UNREADABLE))
    pipeline.send(record for pair in zip(events, UNREADABLE, strict=True) for record in pair)
    worker = pipeline.start()
    pipeline.wait_agreed([worker], len(events))
    letters = pipeline.read(pipeline.names.dead_letter)
    assert {letter.value: letter.headers["reason"].decode() for letter in letters} == UNREADABLE
    assert [letter.headers["source"].decode() for letter in letters] == [
        f"{pipeline.input}:0:{offset}" for offset in (1, 3, 5, 7, 9)
    ]
    assert [p["id"] for p in pipeline.predictions()] == [event["id"] for event in events]
    assert [worker.metric("dead_letters_total", reason=r) for r in UNREADABLE.values()] == [1] * 5
    assert worker.get("/healthz") == worker.get("/readyz") == (200, "ok\n")
    assert worker.get("/other")[0] == 404


def test_fields_come_from_paths_keys_and_headers_and_can_be_kept(new_pipeline, client):
    pipeline = new_pipeline(1, client)
    for event in urls(20):
        value = json.dumps({"page": {"link": event["url"]}, "tenant": "é"}).encode()
        headers = [("verdict", event["label"].encode())]
        pipeline.producer.send(pipeline.input, value, key=event["id"].encode(), headers=headers)
    confirm_all(pipeline.producer)
    fields = ("--field=url=page.link", "--field=id=@key", "--field=label=@header.verdict")
    pipeline.wait_agreed([pipeline.start(*fields, "--keep", "tenant")], 20)
    messages = pipeline.read(pipeline.names.predictions)
    assert [message.key.decode() for message in messages] == [event["id"] for event in urls(20)]
    assert [(p["id"], p["label"], p["tenant"]) for p in pipeline.predictions()] == [
        (event["id"], event["label"], "é") for event in urls(20)
    ]


def test_each_drift_event_is_published_once_whichever_worker_maintains_the_pipeline(pipeline):
    def published():
        return [json.loads(message.value) for message in pipeline.read(pipeline.names.drift)]

    def serve(events, learned):
        worker = pipeline.start("--model", "lslda")  # It is quick to replace, and to alarm again.
        pipeline.send(events)
        pipeline.wait_agreed([worker], learned)
        wait_until(published, "a drift event", interval=0.2)
        alarms = worker.metric("model_drift_alarms")
        worker.stop()
        return alarms

    first = serve(urls(200) + swapped(urls(300, 200)), 500)
    alarms = serve(urls(100, 500), 600)
    events = published()
    assert [event["sequence"] for event in events] == list(range(1, len(events) + 1))
    assert 0 < first < alarms == sum(event["kind"] == "alarm" for event in events)


def test_one_class_gives_null_predictions_and_says_why(pipeline):
    pipeline.send(event | {"label": "spam"} for event in urls(500))
    worker = pipeline.start()
    pipeline.wait_agreed([worker], 500)
    assert {prediction["prediction"] for prediction in pipeline.predictions()} == {None}
    assert worker.metric("events_total", outcome="no_prediction") == 500
    assert worker.metric("model_classes") == 1
    assert "every label so far is 'spam'" in worker.log


def test_hostile_labels_leave_metrics_and_logs_well_formed(pipeline):
    hostile = 'a"b\\\n\x1b[2J\u202e%s{}c'
    pipeline.send(event | {"label": hostile} for event in urls(100))
    worker = pipeline.start()
    worker.wait_logged("every label so far")
    pipeline.send(event | {"label": f"{hostile}{n}"} for n, event in enumerate(urls(200, 100)))
    pipeline.wait_agreed([worker], 100 + MAX_CLASSES - 1)
    labels = {sample.labels["label"] for sample in worker.samples("labelled_predictions_total")}
    assert hostile.casefold() in labels
    assert len(labels) <= 2 * MAX_CLASSES + 1
    assert worker.metric("model_skipped_labels", reason="class_limit") == 200 - MAX_CLASSES + 1
    assert all(line.isprintable() and line[:4].isdigit() for line in worker.log.splitlines())


def test_the_largest_labelled_event_fits_the_log(pipeline):
    random = Random(0)

    def noise(words):
        return " ".join(random.randbytes(3).hex() for _ in range(words))

    event = {
        "text": noise(200_000),
        "url": [f"http://{noise(1)}.example/{noise(300).replace(' ', '/')}" for _ in range(1000)],
        "email": f"Subject: {noise(5000)}\n\n{noise(200_000)}",
        "features": {noise(2): noise(1) for _ in range(100_000)},
        "label": "spam",
    }
    pipeline.configure(pipeline.input, {"max.message.bytes": str(20 << 20)})
    pipeline.send([event])
    worker = pipeline.start()
    worker.wait_for("model_learned_events", 1, timeout=30)
    assert worker.metric("write_failures_total") == 0
