"""What can happen to an input topic, and to the group's place in it."""

import json

import confluent_kafka
import pytest

from driftline.events.records import Partition
from harness.events import unlabelled, urls
from harness.registry import StandInRegistry
from harness.waiting import wait_until


def ids(events):
    return sorted(event["id"] for event in events)


def test_aborted_events_are_unseen_and_lag_reaches_zero_past_markers(new_pipeline, client):
    pipeline, events = new_pipeline(2, client), urls(4)
    writer = confluent_kafka.Producer(
        {"bootstrap.servers": pipeline.broker, "transactional.id": pipeline.name}
    )
    writer.init_transactions(60)
    # The second partition holds nothing but an aborted event and its marker.
    for event, partition in zip(events, (0, 0, 0, 1), strict=True):
        writer.begin_transaction()
        writer.produce(pipeline.input, json.dumps(event), partition=partition)
        writer.flush(30)
        (writer.commit_transaction if event is events[1] else writer.abort_transaction)(30)
    writer.close()
    worker = pipeline.start()
    pipeline.wait_agreed([worker], 1)
    worker.wait_for("input_lag_records", 0)
    assert ids(pipeline.predictions()) == [events[1]["id"]]
    assert worker.metric("input_gap_records_total") == 0


def test_lag_counts_what_waits_behind_an_open_transaction_and_the_log_says_why(pipeline):
    writer = confluent_kafka.Producer(
        {"bootstrap.servers": pipeline.broker, "transactional.id": pipeline.name}
    )
    writer.init_transactions(60)
    worker = pipeline.start()
    writer.begin_transaction()
    writer.produce(pipeline.input, json.dumps(urls(1)[0]))
    writer.flush(30)
    pipeline.send(unlabelled(urls(5000, 1)))
    worker.wait_for("input_lag_records", 5001)
    assert "5,001 records, of which 5,001 wait behind an open" in pipeline.command("status").stdout
    worker.wait_logged(f"open transaction: 5,001 in {pipeline.input}:0 from offset 0.")
    writer.abort_transaction(30)
    writer.close()
    worker.wait_for("input_lag_records", 0)
    assert worker.metric("events_total") == 5000


def test_a_worker_stays_unready_for_as_long_as_its_schema_registry_is_down(pipeline):
    with StandInRegistry() as registry:
        registry.failure = 503
        worker = pipeline.start("--schema-registry", registry.url)
        pipeline.send([b"\0\0\0\0\x01\x02a"])
        worker.wait_for("ready", 0)
        answer, attempts, answers = registry.answer, [], set()
        registry.answer = lambda *request: attempts.append(request) or answer(*request)
        wait_until(
            lambda: answers.add(worker.get("/readyz")[0]) or len(attempts) > 3, "retries", 60
        )
        assert answers == {503}
        registry.failure = None
        pipeline.wait_drained()
        worker.wait_ready()


def test_input_that_retention_deleted_unread_is_counted_and_passed(new_pipeline, client):
    pipeline, events = new_pipeline(2, client), urls(300)
    partitions = [Partition(pipeline.input, number) for number in range(2)]

    def send_and_delete(lost):
        pipeline.send(lost)
        for partition, end in pipeline.admin.end_offsets(partitions).items():
            pipeline.admin.delete_records(partition, end)

    worker = pipeline.start()
    pipeline.send(events[:50])
    pipeline.wait_drained()
    worker.stop()
    send_and_delete(events[50:100])
    worker = pipeline.start()
    worker.wait_for("input_gap_records_total", 50)
    pipeline.wait_drained()
    with worker.frozen():
        send_and_delete(events[100:200])
        pipeline.send(events[200:])
    pipeline.wait_drained()

    # A fetch that was under way when the worker froze may have saved some of the events.
    served = ids(pipeline.predictions())
    worker.wait_for("input_gap_records_total", len(events) - len(served))
    assert set(served) >= set(ids(events[:50] + events[200:]))
    assert "Retention deleted offsets" in worker.log


def test_workers_resume_where_they_were_after_their_offsets_expired(pipeline, administrator):
    events = urls(20) + unlabelled(urls(200, 20))
    worker = pipeline.start()
    pipeline.send(events[:120])
    pipeline.wait_drained()
    worker.stop()
    administrator.delete_groups([pipeline.names.group])
    assert pipeline.admin.group_commits(pipeline.names.group) == {}
    pipeline.send(events[120:])
    worker = pipeline.start()
    pipeline.wait_drained()
    assert ids(pipeline.predictions()) == ids(events)
    assert "has no commit; going on from offset 120" in worker.log


def test_start_latest_skips_only_what_preceded_the_pipeline(pipeline, administrator):
    pipeline.send(urls(30))
    pipeline.start("--start", "latest").stop()
    administrator.delete_groups([pipeline.names.group])
    pipeline.send(urls(10, 30))
    pipeline.wait_agreed([pipeline.start("--start", "latest")], 10)
    assert ids(pipeline.predictions()) == ids(urls(10, 30))


@pytest.mark.parametrize(
    ("record", "cause"),
    [(b"\0\0\0\0\x07\x0chello", "Schema Registry"), (b'{"body": "hello"}', "--field text=body")],
    ids=["Avro", "wrong field"],
)
def test_a_topic_of_unusable_records_stops_the_worker_and_is_not_copied(pipeline, record, cause):
    pipeline.send([record] * 1000)
    worker = pipeline.launch()
    assert worker.wait_exit() == 2
    assert cause in worker.log.splitlines()[-1]
    assert len(pipeline.read(pipeline.names.dead_letter)) < 100


def test_an_input_made_again_stops_the_worker_and_is_then_read_as_new(
    new_pipeline, client, administrator
):
    pipeline = new_pipeline(1, client)
    worker = pipeline.start()
    pipeline.send(urls(50))
    pipeline.wait_agreed([worker], 50)
    administrator.delete_topics([pipeline.input])
    wait_until(lambda: pipeline.admin.topic(pipeline.input) is None, "the topic to go")
    pipeline.admin.create_topic(pipeline.input, 1, {})
    pipeline.producer.close()  # It remembers the former topic.
    pipeline.send(urls(20, 50))
    assert worker.wait_exit() == 1
    assert "was deleted and made again" in worker.log.splitlines()[-1]
    worker = pipeline.start()
    worker.wait_for("model_learned_events", 70)
    assert set(ids(pipeline.predictions())) == set(ids(urls(70)))


def test_new_partitions_are_picked_up_without_a_restart(new_pipeline, client, administrator):
    pipeline = new_pipeline(1, client)
    worker = pipeline.start("--client-setting", "metadata.max.age.ms=500", "--start", "latest")
    pipeline.wait_balanced([worker])
    administrator.create_partitions({pipeline.input: 3})
    wait_until(lambda: pipeline.admin.topic(pipeline.input).partitions == 3, "new partitions")
    pipeline.producer.close()  # It remembers the former count.
    pipeline.send(urls(60))
    pipeline.wait_agreed([worker], 60)
    assert {p["source"]["partition"] for p in pipeline.predictions()} == {0, 1, 2}


def test_workers_that_list_their_inputs_in_another_order_agree_on_one_snapshot_writer(pipeline):
    other = f"{pipeline.name}-other"
    pipeline.admin.create_topic(other, 1, {})
    workers = [
        pipeline.launch("--input", other),
        pipeline.launch_bare("--input", other, "--input", pipeline.input),
    ]
    pipeline.send(urls(10))
    pipeline.send(urls(10, 10), other)

    def is_shared():
        return [len(worker.samples("input_lag_records")) for worker in workers] == [1, 1]

    wait_until(is_shared, "each worker to own one topic", 90, 0.1)
    pipeline.wait_agreed(workers, 20)
    assert sum(len(worker.samples("snapshot_age_seconds")) for worker in workers) == 1
