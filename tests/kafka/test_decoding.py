"""Batches at which kafka-python's own decoder stops."""

import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st
from kafka import TopicPartition
from kafka.errors import KafkaError
from kafka.protocol.consumer import IsolationLevel
from kafka.record import MemoryRecords, MemoryRecordsBuilder
from kafka.record.default_records import DefaultRecordBatch
from kafka.record.util import calc_crc32c

from driftline.kafka.kafka_python.decoding import PartitionRecords

blobs = st.none() | st.binary(max_size=80)
headers = st.lists(st.tuples(st.binary(max_size=4), blobs), max_size=2)


class RawName(bytes):
    def encode(self, *_):
        return self


def batch(*records, magic=2, codec=0, offset=0):
    builder = MemoryRecordsBuilder(magic, codec, 1 << 20)
    for record in records:
        builder.append(5, *record)
    builder.close()
    return bytearray(struct.pack(">q", offset) + builder.buffer()[8:])


def fetched(data):
    committed = IsolationLevel.READ_COMMITTED
    batches = MemoryRecords(bytes(data))
    return PartitionRecords(0, TopicPartition("topic", 0), batches, isolation_level=committed)


@given(st.lists(st.tuples(blobs, blobs, headers), min_size=1, max_size=5), st.integers(0, 4))
def test_any_header_name_is_read(records, codec):
    sent = [(key, value, [(RawName(n), v) for n, v in pairs]) for key, value, pairs in records]
    taken = fetched(batch(*sent, codec=codec)).take(9)
    assert [(record.key, record.value, record.headers) for record in taken] == [
        (key, value, [(name.decode(errors="replace"), v) for name, v in pairs])
        for key, value, pairs in records
    ]


def test_records_from_before_kafka_0_11_are_read():
    records = fetched(batch((b"key", b"first"), (None, b"second"), magic=1))
    assert [record.value for record in records.take(9)] == [b"first", b"second"]
    assert records.next_fetch_offset == 2


def test_a_marker_that_compaction_removed_stops_nothing():
    header = DefaultRecordBatch.HEADER_STRUCT
    attributes = DefaultRecordBatch.CONTROL_MASK | DefaultRecordBatch.TRANSACTIONAL_MASK
    empty = bytearray(header.pack(0, header.size - 12, 0, 2, 0, attributes, 0, 5, 5, 7, 0, -1, 0))
    struct.pack_into(">I", empty, 17, calc_crc32c(bytes(empty[21:])))
    [record] = fetched(empty + batch((None, b"next"), offset=1)).take(9)
    assert (record.offset, record.value) == (1, b"next")


def test_a_damaged_batch_is_refused():
    damaged = batch((b"key", b"value"), offset=1)
    damaged[-2] ^= 1
    records = fetched(batch((None, b"whole")) + damaged)
    assert [record.value for record in records.take(9)] == [b"whole"]
    with pytest.raises(KafkaError, match="offset 1 is corrupt"):
        records.take(9)
    assert not records  # or the fetcher would ask it for more without end
