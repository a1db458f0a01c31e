"""Our decoder for kafka-python, against that library's encoder."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from kafka import TopicPartition
from kafka.errors import KafkaError
from kafka.record import MemoryRecords, MemoryRecordsBuilder

from driftline.kafka.kafka_python.decoding import FetchedRows

# Around the sizes at which a varint gains a byte.
sizes = st.sampled_from([0, 1, 63, 64, 65, 8191, 8192, 8193, 1 << 20])
blobs = st.none() | st.binary(max_size=4) | sizes.map(lambda size: b"\xff" * size)
headers = st.lists(st.tuples(st.text(max_size=4), blobs), max_size=2)
timestamps = st.integers(0, 200) | st.integers(0, 2**42)
records = st.lists(st.tuples(sizes, timestamps, blobs, blobs, headers), min_size=1, max_size=6)


def fetched(builder, offset=0, damage=False):
    builder.close()
    data = builder.buffer()
    data[-2] ^= damage
    return FetchedRows(offset, TopicPartition("topic", 0), MemoryRecords(bytes(data)))


@given(records, st.sampled_from(range(5)), st.integers(0, 100), st.integers(1, 4))
def test_any_batch_decodes_to_what_was_encoded(records, codec, start, step):
    builder, expected = MemoryRecordsBuilder(2, codec, 1 << 30), []
    for hole, timestamp, key, value, headers in records:
        builder.skip(hole)
        offset = builder.append(timestamp, key, value, headers).offset
        if offset >= start:
            expected.append((offset, timestamp, key, value, headers or ()))
    rows, taken = fetched(builder, start), []
    while rows:
        taken += rows.take(step)
        assert [row for row in expected if row[0] < rows.next_fetch_offset] == taken
    assert taken == expected
    assert rows.next_fetch_offset == max(start, offset + 1)


def test_records_from_before_kafka_0_11_are_read():
    builder = MemoryRecordsBuilder(1, 0, 1000)
    builder.append(5, b"key", b"first")
    builder.append(6, None, b"second")
    rows = fetched(builder)
    assert rows.take(9) == [(0, 5, b"key", b"first", ()), (1, 6, None, b"second", ())]
    assert rows.next_fetch_offset == 2


def test_a_damaged_batch_is_refused():
    builder = MemoryRecordsBuilder(2, 0, 1000)
    builder.append(5, b"key", b"value")
    with pytest.raises(KafkaError, match="corrupt"):
        fetched(builder, damage=True).take(9)
