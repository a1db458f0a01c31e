"""A poisoning and its undo on real workers, held against a replay of the honest labels."""

import json
from concurrent.futures import ThreadPoolExecutor
from random import Random
from threading import Event

import driftline
from driftline.fold.log import Update
from driftline.fold.log_format import decode_record
from harness.events import unlabelled, urls, write_events
from harness.pipeline import run

BUDGET = ("--max-fpr", 0.02, "--benign", "benign")


def lies(count, seed):
    """Phishing that one labeller calls benign."""
    phishing = [event for event in urls(4 * count + 20, seed=seed) if event["label"] != "benign"]
    false = {"label": "benign", "labeller": "mallory"}
    return [event | false | {"id": f"lie-{seed}-{event['id']}"} for event in phishing[:count]]


def poison_and_undo(pipeline, folder, honest, false, probes):
    """Return what was sent, by id, and what the undo reported. Any difference is an error."""
    events, probes = urls(honest), urls(probes, seed=2)
    second_half = events[honest // 2 :] + lies(false, seed=1)
    Random(0).shuffle(second_half)
    sent = events[: honest // 2] + second_half
    workers = pipeline.start_many(2, *BUDGET, "--snapshot-interval", 2)
    pipeline.send(sent)
    pipeline.wait_drained(timeout=900)
    pipeline.command("quarantine", "release", "--labeller", "mallory")
    pipeline.wait_agreed(workers, honest + false)
    poisoned = _verdicts(pipeline, probes, "poisoned-", sent)

    is_done = Event()
    with ThreadPoolExecutor(1) as thread:
        traffic = thread.submit(_keep_sending, pipeline, is_done)
        try:
            report = pipeline.json("undo", "--labeller", "mallory", "--reason", "a drill")
        finally:
            is_done.set()
    sent += traffic.result()
    labelled = {e["id"]: e for e in sent if "label" in e and "labeller" not in e}
    pipeline.wait_agreed(workers, len(labelled))

    in_order = [labelled[event_id] for event_id in _logged_ids(pipeline) if event_id in labelled]
    run("replay", write_events(folder / "honest.jsonl", in_order), *BUDGET, "--save", folder / "m")
    model = driftline.load_model(folder / "m")
    expected = [(model.predict_one(probe), model.predict_proba_one(probe)) for probe in probes]
    assert poisoned != expected
    assert _verdicts(pipeline, probes, "undone-", sent) == expected
    for worker in workers:
        worker.stop()
    heir = pipeline.start()
    assert _verdicts(pipeline, probes, "heir-", sent) == expected
    heir.stop()
    assert {prediction["id"] for prediction in pipeline.predictions()} == {e["id"] for e in sent}
    meanwhile = {
        "events_meanwhile": len(traffic.result()),
        "labels_meanwhile": len(labelled) - honest,
    }
    return {event["id"]: event for event in sent}, report | meanwhile


def explained(pipeline, event, prediction):
    """Return the probabilities that `explain` gives for a prediction's version."""
    version = prediction["model_version"]
    return pipeline.json("explain", json.dumps(event), "--version", version)["probabilities"]


def _keep_sending(pipeline, is_done):
    sent = []
    while not (sent and is_done.wait(0.1)):
        turn = len(sent)
        events = urls(20, seed=100 + turn)
        labelled = [event | {"id": f"meanwhile-{turn}-{event['id']}"} for event in events[:5]]
        sent += (batch := labelled + unlabelled(events[5:], f"traffic-{turn}-"))
        pipeline.send(batch)
    return sent


def _logged_ids(pipeline):
    records = (decode_record(message.value) for message in pipeline.read(pipeline.names.updates))
    ids = (record.ids or [] for record in records if isinstance(record, Update))
    return dict.fromkeys(event_id for column in ids for event_id in column)


def _verdicts(pipeline, probes, prefix, sent):
    sent += (events := unlabelled(probes, prefix))
    predictions = pipeline.probe(events)
    partitions = {prediction["source"]["partition"] for prediction in predictions}
    assert len(partitions) == pipeline.admin.topic(pipeline.input).partitions
    return [(prediction["prediction"], prediction["probabilities"]) for prediction in predictions]
