"""Late labels while a pipeline catches up, with far less room than the backlog would need."""

import time

import pytest

from harness.events import labels_only, unlabelled, urls
from harness.waiting import wait_until


@pytest.fixture
def backlog(new_pipeline):
    """Return a function that sends labels a second after their events, and gives the flags."""

    def send(events, label_every, partitions, client):
        pipeline = new_pipeline(partitions, client)
        labels, first = f"{pipeline.name}-labels", time.time() - events / 10
        pipeline.admin.create_topic(labels, partitions, {})
        distinct = urls(min(events, 5000))
        stream = [distinct[n % len(distinct)] | {"id": str(n)} for n in range(events)]
        stamped = [(pipeline.input, e, first + n / 10) for n, e in enumerate(unlabelled(stream))]
        late = [(labels, e, first + n / 10 + 1) for n, e in enumerate(labels_only(stream))]
        return pipeline, stamped + late[::label_every], ["--input", labels, "--label-window", 3600]

    return send


def test_a_backlog_larger_than_the_table_and_the_buffer_joins_whole(backlog):
    pipeline, records, flags = backlog(60_000, 20, 3, "kafka-python")
    pipeline.send_stamped(records)
    worker = pipeline.start(*flags, "--label-capacity", 1000, "--label-buffer-mb", 8)
    worker.wait_for("model_late_labels", 3000, 300, state="joined")
    worker.wait_for("events_total", 63_000)
    assert worker.metric("label_buffer_evictions_total") > 30_000


@pytest.mark.parametrize(
    ("events", "label_every", "room", "client"),
    [
        (500, 1, ("--label-capacity", 100), "kafka-python"),
        (20_000, 20, ("--label-buffer-mb", 2), "librdkafka"),
    ],
)
def test_two_workers_keep_in_step_though_each_is_in_turn_the_slower(
    backlog, events, label_every, room, client
):
    pipeline, records, flags = backlog(events, label_every, 1, client)
    workers = [pipeline.launch(*flags, *room, "--session-timeout", 60) for _ in range(2)]

    def owners():
        return {s.labels["topic"]: w for w in workers for s in w.samples("input_lag_records")}

    wait_until(lambda: len(set(owners().values())) == 2, "each to own a topic", 120, 0.1)
    of_events, of_labels = owners()[pipeline.input], owners()[flags[1]]
    # The quicker one would serve all its backlog while the slower one sleeps.
    quicker, slower = (of_labels, of_events) if events == 500 else (of_events, of_labels)
    with slower.frozen():
        with quicker.frozen():
            pipeline.send_stamped(records)
        lags = []

        def is_waiting():
            lags.append(quicker.metric("input_lag_records"))
            return lags[-1] and lags[-10:] == lags[-1:] * 10

        wait_until(is_waiting, "the quicker one to wait amid its backlog", 60, 0.1)
    for worker in workers:
        worker.wait_for("model_late_labels", events // label_every, 300, state="joined")


def test_labels_join_events_that_were_scored_under_another_group(pipeline):
    events = urls(200)
    worker = pipeline.start("--label-window", 3600)
    pipeline.send(unlabelled(events))
    pipeline.wait_drained()
    worker.stop()
    worker = pipeline.start("--group", f"{pipeline.name}-new")
    pipeline.send(labels_only(events))
    worker.wait_for("model_late_labels", 200, state="joined")
    assert len(pipeline.predictions()) == 200
