import random
import time
from dataclasses import replace

import pytest

from driftline.kafka.client import DeliveryError, RecordTooLarge
from driftline.kafka.connection import Connection
from harness.clients import Clients, consume, numbered, read


def noise(size):
    return random.Random(size).randbytes(size)


def test_records_arrive_whole_and_in_order(clients, unique):
    clients.topic(unique)
    headers = [("reason", b"\xff"), ("reason", b""), ("n\u00e4me", None)]
    before = time.time() * 1000 - 1
    clients.producer.send(unique, b"first", key=b"k", headers=headers)
    clients.producer.send_many(unique, [None, b""], [b"second", b""])
    clients.producer.send_many(unique, [], [])
    clients.producer.send(unique, None, key=b"tombstone")
    clients.producer.send(unique, None)
    clients.confirm()
    records = consume(clients.consumer(unique, unique, headers=True), 5)
    assert records.values == [b"first", b"second", b"", None, None]
    assert records.keys == [b"k", None, b"", b"tombstone", None]
    assert [list(found) for found in records.headers] == [headers, [], [], [], []]
    assert (records.topics, records.partitions) == ([unique] * 5, [0] * 5)
    assert records.offsets == [0, 1, 2, 3, 4]
    assert all(before <= stamp <= time.time() * 1000 + 1 for stamp in records.timestamps)


def test_confirming_nothing_succeeds(clients):
    assert clients.producer.confirm(0)


def test_more_than_a_default_queue_holds_keeps_its_order(clients, unique):
    clients.topic(unique)
    values = numbered(110_000)
    clients.write(unique, values)
    assert read(clients.reader(unique), len(values)).values == values


def test_receipts_give_the_offsets_in_partition_0(clients, unique):
    clients.topic(unique, 3)
    values = [b"small", noise(512 << 10), None, noise(512 << 10), b"last"]
    receipts = [clients.producer.append(unique, value, key=b"key") for value in values]
    clients.confirm()
    assert [receipt.offset for receipt in receipts] == [0, 1, 2, 3, 4]
    assert read(clients.reader(unique), 5).values == values


def test_records_without_keys_do_not_all_go_to_one_partition(clients, unique):
    partitions = clients.topic(unique, 4)
    for _ in range(3000):
        clients.write(unique, [b"value"])
        if all(clients.admin.end_offsets(partitions).values()):
            return
    pytest.fail("A partition got nothing")


@pytest.mark.parametrize("size", [1_100_000, 65 << 20])
def test_a_record_too_large_is_named_and_the_producer_goes_on(clients, unique, size):
    clients.topic(unique)
    clients.write(unique, [b"before"])
    clients.producer.send(unique, bytes(size))
    clients.producer.send(unique, b"behind")
    with pytest.raises(RecordTooLarge, match=unique):
        clients.confirm()
    receipt = clients.producer.append(unique, b"after")
    clients.confirm()
    assert read(clients.reader(unique, receipt.offset), 1).values == [b"after"]


def test_the_topic_decides_what_is_too_large_and_readers_get_it_all(clients, unique):
    clients.topic(unique, config={"max.message.bytes": str(8 << 20)})
    values = [b"before", noise(6 << 20), b"after"]
    clients.write(unique, values)
    assert read(clients.reader(unique), 3).values == values
    assert consume(clients.consumer(unique, unique), 3).values == values


def test_small_records_reach_a_topic_that_takes_only_small_batches(clients, unique):
    clients.topic(unique, config={"max.message.bytes": "20000"})
    values = [b"%0100d" % number for number in range(3000)]
    # kafka-python splits a batch that is refused. librdkafka has to be told the size.
    settings = {"batch.size": "20000"} if clients.connection.client == "librdkafka" else {}
    with Clients(replace(clients.connection, settings=settings)) as writer:
        writer.write(unique, values)
    assert read(clients.reader(unique), len(values)).values == values


def test_a_write_to_a_missing_topic_fails_in_bounded_time(clients, unique):
    # The time must not be up before the first `confirm`, even on a machine that stalls.
    hasty = replace(clients.connection, settings={"delivery.timeout.ms": "4000"})
    with Clients(hasty) as writer:
        writer.producer.send(unique, b"lost")
        assert not writer.producer.confirm(0)
        with pytest.raises(DeliveryError, match=unique):
            writer.confirm()
        assert writer.producer.confirm(0)


@pytest.mark.parametrize("name", ["no spaces", "x" * 600])
def test_a_write_to_an_invalid_name_fails_on_confirming(clients, name):
    clients.producer.send(name, b"lost")
    with pytest.raises(DeliveryError, match=name):
        clients.confirm()


def test_a_record_that_the_broker_finds_invalid_fails(clients, unique):
    clients.topic(unique, config={"cleanup.policy": "compact"})
    clients.producer.send(unique, b"no key")
    with pytest.raises(DeliveryError, match=unique):
        clients.confirm()
    clients.write(unique, [b"value"], [b"key"])
    assert read(clients.reader(unique), 1).values == [b"value"]


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_each_codec_is_written_by_one_library_and_read_by_the_other(broker, clients, unique, codec):
    other = "librdkafka" if clients.connection.client == "kafka-python" else "kafka-python"
    # Only compressed does this fit the topic.
    values = [b"spam " * 400_000, b"ham"]
    clients.topic(unique)
    with Clients(Connection(broker, other, settings={"compression.type": codec})) as writer:
        writer.write(unique, values)
    assert read(clients.reader(unique), 2).values == values
