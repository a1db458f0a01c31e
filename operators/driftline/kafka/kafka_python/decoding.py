"""Fetched batches to plain tuples.

The library makes two objects a record, at several times the cost, and stops for good at a
header name that is not UTF-8, which any producer can send.
"""

from typing import Any

from kafka.consumer.fetcher import Fetcher
from kafka.errors import KafkaError
from kafka.record.util import decode_varint

from driftline.events.records import Headers
from driftline.kafka.kafka_python import internals

Row = tuple[int, int, bytes | None, bytes | None, Headers]
"""Offset, timestamp, key, value and headers."""


class FetchedRows(Fetcher.PartitionRecords):  # type: ignore[misc]
    """What one fetch brought for one partition. Batches are unpacked only as they are taken."""

    def __init__(self, fetch_offset: int, partition: Any, batches: Any, **options: Any) -> None:
        super().__init__(fetch_offset, partition, batches, **options)
        self._batches = batches
        self._rows: list[Row] = []
        self._batch_end = fetch_offset
        self.bytes_read = batches.size_in_bytes()  # tells the library to give others their turn

    def take(self, n: int) -> list[Row]:
        taken: list[Row] = []
        while len(taken) < n and (self._rows or self._unpack_next()):
            wanted = n - len(taken)
            taken += self._rows[:wanted]
            del self._rows[:wanted]
        self.next_fetch_offset = self._rows[0][0] if self._rows else self._batch_end
        if not self._rows and not self._batches.has_next():
            self.drain()
        return taken

    def _unpack_next(self) -> bool:
        if (batch := self._batches.next_batch()) is None:
            return False
        if self.check_crcs and not batch.validate_crc():
            self.drain()  # or the next call would go on after this batch
            raise KafkaError(f"the batch at offset {self._batch_end} is corrupt")
        rows: list[Row]
        if batch.magic < 2:  # written before Kafka 0.11
            rows = [(old.offset, old.timestamp or 0, old.key, old.value, ()) for old in batch]
            end = rows[-1][0] + 1
        else:
            rows = decode(batch) if self._is_visible(batch) else []
            end, self.leader_epoch = batch.next_offset, batch.leader_epoch
        if rows and rows[0][0] < self.fetch_offset:
            rows = [row for row in rows if row[0] >= self.fetch_offset]
        self._rows, self._batch_end = rows, max(end, self._batch_end)
        return True

    def _is_visible(self, batch: Any) -> bool:
        if not batch.is_transactional:
            return not batch.is_control_batch
        aborted = self.aborted_transactions
        while aborted and aborted[0].first_offset <= batch.last_offset:
            self.aborted_producer_ids.add(aborted.popleft().producer_id)
        if not batch.is_control_batch:
            return batch.producer_id not in self.aborted_producer_ids
        if any(marker.abort for marker in batch):  # Compaction may have emptied the batch.
            self.aborted_producer_ids.discard(batch.producer_id)
        return False


def decode(batch: Any) -> list[Row]:
    """Unpack a batch of format 2. Its varints are zigzag-coded; the usual sizes are inlined."""
    data, at = internals.encoded_records(batch)
    first_offset, first_time = batch.base_offset, batch.first_timestamp
    rows: list[Row] = []
    for _ in range(batch.records_count):
        while data[at] > 127:  # the record's length, which its fields imply
            at += 1
        at += 2  # that varint's last byte, and the unused attributes
        if (byte := data[at]) & 129:
            time_delta, at = decode_varint(data, at)
        else:
            time_delta, at = byte >> 1, at + 1
        if (byte := data[at]) < 128:
            offset_delta, at = byte >> 1, at + 1
        elif data[at + 1] < 128:
            offset_delta, at = (byte & 127) >> 1 | data[at + 1] << 6, at + 2
        else:
            offset_delta, at = decode_varint(data, at)
        key, at = _sized(data, at)
        value, at = _sized(data, at)
        headers: Headers = ()
        if data[at]:
            headers, at = _headers(data, at)
        else:
            at += 1
        rows.append((first_offset + offset_delta, first_time + time_delta, key, value, headers))
    if batch.timestamp_type == batch.LOG_APPEND_TIME:
        return [(row[0], batch.max_timestamp, *row[2:]) for row in rows]
    return rows


def _sized(data: bytes, at: int) -> tuple[bytes | None, int]:
    byte = data[at]
    if byte & 1:  # a negative length
        return None, at + 1
    if byte < 128:
        size, at = byte >> 1, at + 1
    elif data[at + 1] < 128:
        size, at = (byte & 127) >> 1 | data[at + 1] << 6, at + 2
    else:
        size, at = decode_varint(data, at)
    return data[at : at + size], at + size


def _headers(data: bytes, at: int) -> tuple[Headers, int]:
    count, at = decode_varint(data, at)
    headers = []
    for _ in range(count):
        name, at = _sized(data, at)
        value, at = _sized(data, at)
        headers.append(((name or b"").decode(errors="replace"), value))
    return headers, at
