"""Live pipelines that the releases made go on under this one. `record_pipeline` has their story."""

import json
from collections import defaultdict
from contextlib import closing
from pathlib import Path

import pytest
from msgspec.structs import asdict

from driftline.fold.fold import Fold
from driftline.fold.log import Update, Upgrade
from driftline.fold.log_format import decode_record, encode_record
from driftline.kafka.topics import Names
from driftline.replication.stored_names import with_stored_names
from driftline.settings import FORMAT
from harness.events import labels_only, read, unlabelled
from harness.pipeline import Pipeline
from harness.stored_pipeline import StoredPipeline
from harness.waiting import wait_until
from tests.formats import record_pipeline as story

NAMES = Names.of(story.NAME)
URLS = {event["id"]: event["url"] for event in story.EVENTS}


@pytest.fixture(params=[1, 2], ids=["ee22c6f", "f56f836"])
def level(request):
    return request.param


@pytest.fixture
def stored(level):
    return StoredPipeline.read(Path(__file__).parent / f"version-{level}" / "pipeline")


def versions(log):
    """Yield the one fold after each record."""
    yield (fold := Fold.create(log[0][2], 0))
    for offset, (timestamp, _, value) in enumerate(log[1:], 1):
        assert not fold.apply_encoded(value, offset, timestamp).refusal
        yield fold


def test_every_version_is_rebuilt_as_the_release_served_it(stored):
    served = defaultdict(list)
    for prediction in stored.values(NAMES.predictions):
        served[prediction["model_version"]].append(prediction)
    for fold in versions(stored.topics[NAMES.updates][0]):
        predictions = served.pop(fold.version, [])
        events = [{"url": URLS[prediction["id"]]} for prediction in predictions]
        verdicts = fold.model.score(read(events, features=fold.settings.features).events.rows)
        assert verdicts.predictions() == [prediction["prediction"] for prediction in predictions]
        for found, prediction in zip(verdicts.probabilities, predictions, strict=True):
            assert list(found) == pytest.approx(list(prediction["probabilities"].values()))
    assert not served
    status = json.loads(stored.status)
    assert (fold.version, fold.model.learned) == (status["model_version"], status["learned"])
    assert asdict(fold.late_labels.counts).items() >= status["late_labels"].items()
    assert fold.model.budget.threshold == pytest.approx(status["budget"]["threshold"])
    assert fold.model.budget.achieved_rate == pytest.approx(status["budget"]["false_positive_rate"])


def test_what_a_frozen_worker_writes_after_the_migration_is_learned(stored):
    [log] = stored.topics[NAMES.updates]
    records = [decode_record(value) for _, _, value in log]
    last = max(at for at, r in enumerate(records) if isinstance(r, Update) and r.entries)
    migration = log[last][0], None, encode_record(Upgrade(FORMAT, b"key"))
    *_, fold = versions([*log[:last], migration, *log[last:]])
    assert fold.settings.level == FORMAT
    assert fold.model.learned == json.loads(stored.status)["learned"]


def test_a_worker_migrates_the_pipeline_and_learns_each_label_once(
    stored, level, private_broker, tmp_path
):
    broker = private_broker({"log.message.timestamp.after.max.ms": 2**62})
    forever = {"retention.ms": "-1"}
    with Pipeline(broker.address, story.NAME, tmp_path, story.PARTITIONS, config=forever) as live:
        stored.put_on(live)
        refuses_beside_an_older_worker(live, level)
        worker = migrates_and_goes_on(live, stored)
        if level > 1:
            reaches_back_across_the_migration(live, stored, worker)
        assert worker.metric("digest_mismatches_total") == 0


def refuses_beside_an_older_worker(live, level):
    older = live.cluster.consumer(
        NAMES.group, [live.input], session_timeout=60, headers=False, note="level2"
    )
    with closing(older):
        wait_until(lambda: older.hold() or older.assignment().partitions, "the older worker")
        worker = live.launch()
        assert worker.wait_exit() == 2
        assert "Stop those first" in worker.log
        assert "Stop those first" in live.command("upgrade", expect=2).stderr
    assert live.json("status")["level"] == level


def migrates_and_goes_on(live, stored):
    learned = json.loads(stored.status)["learned"] + len(story.BACKLOG)
    worker = live.start(*story.FLAGS, "--dead-letter-topic=own")
    assert with_stored_names(live.cluster, live.admin, NAMES).dead_letter == "own"
    assert "from snapshot" in worker.log
    live.wait_agreed([worker], learned)
    assert worker.metric("model_format_level") == FORMAT

    # Within the label window of the recording, whenever this runs.
    then = stored.topics[NAMES.updates][0][-1][0] / 1000
    halves = labels_only(story.WAITING_FOR_LABELS) + unlabelled(story.WAITING_FOR_EVENTS)
    live.send_stamped((live.input, half, then) for half in halves)
    live.wait_agreed([worker], learned + len(halves))
    sent = {e["id"] for e in stored.values(live.input) + halves if "url" in e}
    assert sorted(prediction["id"] for prediction in live.predictions()) == sorted(sent)
    return worker


def reaches_back_across_the_migration(live, stored, worker):
    past = stored.values(NAMES.predictions)[150]
    explained = live.json("explain", "--url", URLS[past["id"]], "--version", past["model_version"])
    assert explained["probabilities"] == pytest.approx(past["probabilities"])

    learned = worker.metric("model_learned_events")
    live.send(story.by("mallory", story.EVENTS[660:665]) + story.EVENTS[665:670])
    live.wait_agreed([worker], learned + 5)
    assert live.json("undo", "--labeller", "bo")["labels"] == 50
    live.wait_agreed([worker], learned + 5 - 50)
