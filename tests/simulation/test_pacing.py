"""Who waits for whom when inputs are read in step, on a cluster whose clock moves only by hand."""

import json
from collections import Counter

import pytest

from driftline.events.records import Partition
from driftline.fold.log import Join
from driftline.fold.log_format import decode_record
from driftline.kafka.client import Commit
from harness.simulation.world import NAMES, World

EVENTS, LABELS = Partition("events", 0), Partition("labels", 0)
YEAR_MS = 365 * 86_400_000


def event(number):
    return {"id": str(number), "features": {"number": number}}


def label(number):
    return {"id": str(number), "label": "spam" if number % 3 else "ham"}


@pytest.fixture
def world():
    with World(0, {"events": 1, "labels": 1}, label_window=3600, label_capacity=40) as world:
        world.cluster.most_fetched |= {"events": 500, "labels": 500}
        yield world


def start_one_for_each_topic(world):
    workers = world.start(), world.start()
    cluster = world.cluster
    cluster.members = [process.consumer for process in workers]
    cluster.shares = dict(zip(cluster.members, [{EVENTS}, {LABELS}], strict=True))
    return workers


def step(world, *processes, seconds=2.0):
    for _ in range(round(seconds / 0.1)):
        world.cluster.clock.sleep(0.1)
        for process in processes:
            process.worker.step()


def send_backlog(world, numbers, seconds_apart=0.01):
    for number in numbers:
        world.cluster.clock.sleep(seconds_apart)
        world.send("events", event(number))
        world.send("labels", label(number))


def counts(world):
    return world.fold_afresh().late_labels.counts


@pytest.mark.parametrize("seconds_apart", [0, 0.01])
def test_labels_wait_for_a_slower_worker_that_owns_their_events(world, seconds_apart):
    send_backlog(world, range(200), seconds_apart)
    _, quick = start_one_for_each_topic(world)
    step(world, quick, seconds=20)
    assert world.lag(["labels"]) >= 190
    assert world.settle()
    assert (counts(world).joined, counts(world).expired) == (200, 0)


def test_labels_that_follow_all_their_events_in_one_partition_all_join(world):
    for record in [*map(event, range(200)), *map(label, range(200))]:
        world.send("events", record)
    assert world.settle()
    assert counts(world).joined == 200


def test_labels_in_any_order_all_join_though_the_table_is_small(world):
    for number in range(200):
        world.send("events", event(number))
    for number in world.random.sample(range(200), 200):
        world.send("labels", label(number))
    assert world.settle()
    assert counts(world).joined == 200


def test_a_worker_that_stands_still_is_given_up_on_and_named(world, caplog):
    send_backlog(world, range(200))
    _, quick = start_one_for_each_topic(world)
    step(world, quick, seconds=25)
    assert world.lag(["labels"])
    step(world, quick, seconds=20)
    assert not world.lag(["labels"])
    assert "Reading on without events:0, which has not moved for 30 s" in caplog.text


def test_a_worker_of_a_release_that_keeps_no_step_is_not_waited_for(world):
    send_backlog(world, range(200))
    _, quick = start_one_for_each_topic(world)
    for offset in (1, 2):
        world.cluster.commits[EVENTS] = Commit(offset, '{"topic_id": "id-of-events"}')
        step(world, quick, seconds=13)
    assert not world.lag(["labels"])


def test_live_events_never_wait_for_a_backlog_of_labels():
    inputs = {"events": 1, "labels": 1}
    with World(0, inputs, label_window=3600, buffer_bytes=32 << 10) as world:
        live, _frozen = start_one_for_each_topic(world)
        world.cluster.most_fetched["events"] = 10**6
        step(world, live)
        world.send("labels", label(0))
        for round_number in range(1, 21):
            for number in range(20):
                world.send("events", event(number))
            step(world, live, seconds=0.3)
            assert len(world.published(NAMES.predictions)) == 20 * round_number


@pytest.mark.parametrize("label_window", [0, 3600])
def test_live_traffic_asks_nothing_of_the_cluster(label_window, monkeypatch):
    with World(0, label_window=label_window) as world:
        process, calls = world.start(), Counter()
        step(world, process)
        for name in ("end_offsets", "topic"):
            monkeypatch.setattr(world.cluster, name, lambda *_, name=name: calls.update([name]))
        for number in range(30):
            world.send("events", event(number))
            world.send("labels", label(number) if label_window else event(number) | label(number))
            step(world, process, seconds=0.5)
        step(world, process)
        assert process.replica.fold.model.learned == 30
        assert not calls


@pytest.mark.parametrize("error_ms", [YEAR_MS, -(10**9)])
@pytest.mark.parametrize("topic", ["events", "labels"])
def test_wild_timestamps_stall_nothing_and_lose_nothing(world, topic, error_ms):
    for first in range(0, 200, 50):
        wild = event(-first - 1) if topic == "events" else label(-first - 1)
        world.send(topic, wild, round(world.cluster.clock.now() * 1000) + error_ms)
        send_backlog(world, range(first, first + 50))
    started = world.cluster.clock.now()
    start_one_for_each_topic(world)
    assert world.settle()
    assert world.cluster.clock.now() - started < 10
    assert counts(world).joined == 200


def test_a_label_long_before_its_event_holds_up_nothing_and_joins(world):
    world.send("labels", label(1000))
    for number in range(300):
        world.cluster.clock.sleep(1)
        world.send("events", event(number))
        if number % 15 == 0:
            world.send("labels", label(number))
    world.send("events", event(1000))
    started = world.cluster.clock.now()
    start_one_for_each_topic(world)
    assert world.settle()
    assert world.cluster.clock.now() - started < 10
    assert counts(world).joined == 21


def test_a_join_that_falls_between_a_deployment_and_its_undoing_is_written_again(
    world, monkeypatch
):
    process = world.start()
    world.send("events", event(1))
    assert world.settle()
    write = world.cluster.write

    def overtaken(partition, key, value, timestamp=None):
        if partition != NAMES.log or not isinstance(decode_record(value), Join):
            return write(partition, key, value, timestamp)
        monkeypatch.undo()
        world.command("changes of features")
        offset = write(partition, key, value)
        world.command("changes of features")
        return offset

    monkeypatch.setattr(world.cluster, "write", overtaken)
    world.send("labels", label(1))
    assert world.settle()
    assert process.replica.fold.counts.outdated_records == counts(world).joined == 1


def test_a_new_group_joins_labels_to_events_that_are_older_than_the_window(world):
    """The pipeline stood still for days, so the window is counted from its last events."""
    send_backlog(world, range(10))
    world.cluster.clock.sleep(30 * 3600)
    for number in range(10, 20):
        world.send("events", event(number) | ({"label": "ham"} if number == 19 else {}))
    assert world.settle()
    world.kill(world.processes[0])
    world.cluster.commits.clear()
    for number in range(10, 19):
        world.send("labels", label(number))
    world.cluster.clock.sleep(5 * 3600)
    process = world.start()
    assert world.settle()
    assert counts(world).joined == 19
    assert len({json.loads(value)["id"] for value in world.published(NAMES.predictions)}) == 20
    assert len(world.published(NAMES.predictions)) == 20
    assert process.worker.buffer.oldest_offset(EVENTS) == 10
