import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import confluent_kafka
import pytest

from driftline.events.records import Partition
from driftline.kafka.client import Commit, KafkaError
from driftline.kafka.connection import Connection
from harness.clients import Clients, consume, numbered, read, share_out
from harness.waiting import wait_until


def test_polls_respect_their_limit_and_lose_nothing(clients, unique):
    partitions = clients.topic(unique, 3)
    values = numbered(500)
    clients.write(unique, values, values)
    consumer = clients.consumer(unique, unique)
    seen = []
    while len(seen) < 500:
        records = wait_until(lambda: consumer.poll(7, 0.05), "records", interval=0)
        assert len(records) <= 7
        assert records.headers is None
        seen += records.values
    assert sorted(seen) == sorted(values)
    assert consumer.positions() == clients.admin.end_offsets(partitions)
    consumer.close()
    assert clients.admin.group_commits(unique) == {}


def test_a_poll_waits_neither_to_fill_nor_for_its_timeout(clients, unique):
    partitions = clients.topic(unique)
    consumer = clients.consumer(unique, unique)
    share_out([consumer], partitions)
    with ThreadPoolExecutor() as pool:
        polled = pool.submit(consumer.poll, 5000, 60)
        clients.write(unique, [b"only"])
        assert polled.result(timeout=30).values == [b"only"]


def test_a_backlog_does_not_wait_on_idle_partitions(broker, unique):
    # A fetch that left out the backlog would be kept for longer than `consume` waits.
    patient = {"fetch.max.wait.ms": "60000", "request.timeout.ms": "90000"}
    with Clients(Connection(broker, settings=patient)) as clients:
        clients.topic(unique, 2)
        clients.write(unique, [bytes(4000)] * 1000, [b"one key"] * 1000)
        assert len(consume(clients.consumer(unique, unique), 1000, max_records=50)) == 1000


def test_what_came_while_kafka_python_was_busy_comes_in_one_poll(broker, unique):
    with Clients(Connection(broker)) as clients:
        clients.topic(unique)
        clients.write(unique, [b"first"])
        consumer = clients.consumer(unique, unique)
        consume(consumer, 1)
        for value in numbered(3):
            clients.write(unique, [value])
        assert consume(consumer, 1).values == numbered(3)


def test_the_holes_that_compaction_leaves_are_passed(clients, unique):
    eager = {"cleanup.policy": "compact", "segment.ms": "1", "min.cleanable.dirty.ratio": "0"}
    [partition] = clients.topic(unique, config=eager)
    clients.write(unique, numbered(6), [b"a", b"b", b"a", b"c", b"c", b"c"])
    reader = clients.reader(unique)

    def compacted():
        clients.write(unique, [b"rolls the segment"], [b"z"])
        reader.seek(0)
        return read(reader, 3).offsets[:3] == [1, 2, 5]

    wait_until(compacted, "compaction", timeout=60)
    ends = clients.admin.end_offsets([partition])
    reader.seek(3)
    assert read(reader, lambda: reader.position() == ends[partition]).offsets[0] == 5
    consumer = clients.consumer(unique, unique)
    assert consume(consumer, lambda: consumer.positions() == ends).values[:3] == [b"1", b"2", b"5"]


def test_aborted_records_are_unseen_and_the_position_passes_markers(broker, clients, unique):
    [partition] = clients.topic(unique)
    writer = confluent_kafka.Producer({"bootstrap.servers": broker, "transactional.id": unique})
    writer.init_transactions(30)
    for value in (b"aborted", b"kept", b"aborted", b"kept too", b"aborted", b"open"):
        writer.begin_transaction()
        writer.produce(unique, value)
        writer.flush(30)
        if value != b"open":
            (writer.abort_transaction if value == b"aborted" else writer.commit_transaction)(30)
    assert clients.admin.end_offsets([partition]) == {partition: 10}
    assert clients.admin.high_watermarks([partition]) == {partition: 11}
    consumer, reader = clients.consumer(unique, unique), clients.reader(unique)
    records = consume(consumer, lambda: consumer.positions() == {partition: 10})
    assert (records.values, records.offsets) == ([b"kept", b"kept too"], [2, 6])
    assert read(reader, lambda: reader.position() == 10).offsets == [2, 6]
    consumer.seek({partition: 7})
    assert not consume(consumer, lambda: consumer.positions() == {partition: 10})
    writer.commit_transaction(30)
    assert consume(consumer, lambda: consumer.positions() == {partition: 12}).values == [b"open"]
    writer.close()


def test_an_empty_partition_gets_a_position(clients, unique):
    partitions = clients.topic(unique, 2)
    consumer = clients.consumer(unique, unique)
    assert not consume(consumer, lambda: consumer.positions() == dict.fromkeys(partitions, 0))


@pytest.mark.parametrize("offset", [2, 99], ids=["aged out", "past the end"])
def test_a_position_out_of_range_resets_to_the_earliest(clients, unique, trimmed, offset):
    consumer = clients.consumer(unique, unique)
    share_out([consumer], [trimmed])
    consumer.seek({trimmed: offset})
    assert consume(consumer, 5).offsets == [5, 6, 7, 8, 9]
    assert consumer.positions() == {trimmed: 10}


def test_a_seek_right_after_the_assignment_beats_the_commit(clients, unique):
    [partition] = clients.topic(unique)
    clients.write(unique, numbered(10))
    for offset in (7, 1, 4):
        consumer = clients.consumer(unique, unique)
        wait_until(lambda c=consumer: c.hold() or c.assignment().partitions, "a grant", interval=0)
        consumer.seek({partition: offset, Partition("not-owned", 0): 0})
        assert consumer.positions() == {partition: offset}
        assert consume(consumer, 10 - offset).offsets == list(range(offset, 10))
        assert consumer.commit({partition: Commit(5, "")})
        consumer.close()


def test_commits_keep_their_metadata_and_start_the_next_owner(clients, unique):
    used, unused = clients.topic(unique, 2)
    for value in numbered(5):
        clients.producer.append(unique, value)
    clients.confirm()
    first = clients.consumer(unique, unique)
    commit = Commit(3, '{"id": "\u00e9"}')
    assert not first.commit({used: commit})
    share_out([first], [used, unused])
    assert first.committed([used, unused]) == first.committed([]) == {}
    assert first.commit({})
    assert first.commit({used: commit})
    first.close()
    second = clients.consumer(unique, unique)
    assert consume(second, 2).offsets == [3, 4]
    assert second.committed([used, unused]) == {used: commit}


def test_holding_neither_loses_nor_repeats_records(clients, unique):
    [partition] = clients.topic(unique)
    clients.write(unique, numbered(60))
    consumer = clients.consumer(unique, unique)
    share_out([consumer], [partition])
    offsets = []
    while len(offsets) < 60:
        for _ in range(20):
            consumer.hold()
        assert consumer.positions().get(partition, 0) == len(offsets)
        offsets += consume(consumer, 1, max_records=13).offsets
    assert offsets == list(range(60))


def test_pausing_at_random_neither_loses_nor_repeats_nor_leaks_records(clients, unique):
    partitions = clients.topic(unique, 3)
    keys = numbered(3000)
    clients.write(unique, [bytes(4000)] * len(keys), keys)  # more than is ever fetched ahead
    ends = clients.admin.end_offsets(partitions)
    consumer = clients.consumer(unique, unique)
    share_out([consumer], partitions)
    reached, chance = dict.fromkeys(partitions, 0), random.Random(0)

    def step(paused):
        consumer.pause([*paused, Partition("not-owned", 0)])
        consumer.hold()
        if chance.random() < 0.05:
            moved = chance.choice(partitions)
            reached[moved] = max(reached[moved] - 5, 0)
            consumer.seek({moved: reached[moved]})
        records = consumer.poll(100, 0.02)
        for number, offset in zip(records.partitions, records.offsets, strict=True):
            assert partitions[number] not in paused
            assert offset == reached[partitions[number]]
            reached[partitions[number]] += 1
        assert consumer.positions().items() <= reached.items()
        return all(reached[at] == ends[at] for at in partitions if at not in paused)

    wait_until(lambda: step(partitions[1:]), "the partition that is not paused", interval=0)
    wait_until(
        lambda: step(chance.sample(partitions, chance.randrange(3))) and reached == ends,
        "the others",
        interval=0,
    )


def test_a_rebalance_ends_a_pause(clients, unique):
    partitions = clients.topic(unique, 2)
    clients.write(unique, [bytes(4000)] * 1000, numbered(1000))
    consumer = clients.consumer(unique, unique)
    share_out([consumer], partitions)
    consumer.pause(partitions)
    assert not consumer.poll(5000, 0.3)
    other = clients.consumer(unique, unique)
    share_out([consumer, other], partitions)
    other.close()
    share_out([consumer], partitions)
    assert sorted(consume(consumer, 1000).keys) == sorted(numbered(1000))


def test_each_of_many_records_has_its_own_headers(clients, unique):
    clients.topic(unique)
    headers = [[("traceparent", b"00-1")], [], [("a", None), ("a", b"2")]]
    clients.producer.send_many(unique, [None] * 3, numbered(3), headers)
    clients.confirm()
    records = consume(clients.consumer(unique, unique, headers=True), 3)
    assert list(map(list, records.headers)) == headers


def test_added_partitions_are_picked_up(clients, administrator, unique):
    clients.topic(unique)
    alert = replace(clients.connection, settings={"metadata.max.age.ms": "200"})
    if alert.client == "librdkafka":
        alert = replace(alert, settings={"topic.metadata.refresh.interval.ms": "200"})
    with Clients(alert) as watching:
        consumer = watching.consumer(unique, unique)
        share_out([consumer], [Partition(unique, 0)])
        administrator.create_partitions({unique: 3})
        share_out([consumer], clients.topic(unique, 3))
        clients.write(unique, numbered(30), numbered(30))
        assert set(consume(consumer, 30).partitions) == {0, 1, 2}


def test_a_header_name_that_is_not_utf8_stops_nothing(broker, clients, unique):
    class Garbled(str):
        def encode(self, *_):
            return b"\xff\xfe"

    clients.topic(unique)
    with Clients(replace(clients.connection, client="kafka-python")) as writer:
        # Enough of them that Python specialises the code that reads them.
        for _ in range(50):
            writer.producer.send(unique, b"odd", headers=[(Garbled(), b"value")])
        writer.write(unique, [b"next"])
    records = consume(clients.consumer(unique, unique, headers=True), 51)
    assert records.values == [b"odd"] * 50 + [b"next"]
    assert all(name.isprintable() for name, _ in records.headers[0])


def test_a_session_timeout_that_the_broker_refuses_is_explained(clients, unique):
    clients.topic(unique)
    with pytest.raises(KafkaError, match="--session-timeout"):
        consume(clients.consumer(unique, unique, session_timeout=0.2), 1)


def test_the_time_that_the_broker_sets_is_the_timestamp(broker, clients, unique):
    clients.topic(unique, config={"message.timestamp.type": "LogAppendTime"})
    writer = confluent_kafka.Producer({"bootstrap.servers": broker})
    writer.produce(unique, b"value", timestamp=1)
    writer.close()
    assert read(clients.reader(unique), 1).timestamps[0] > 10**12
