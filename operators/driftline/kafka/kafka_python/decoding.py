"""Overrides of kafka-python's private decoder, for batches at which it would stop for good."""

from typing import Any

from kafka.consumer.fetcher import Fetcher
from kafka.errors import CorruptRecordError, KafkaError
from kafka.record.default_records import DefaultRecordBatch


class PartitionRecords(Fetcher.PartitionRecords):  # type: ignore[misc]
    """What one fetch brought for one partition."""

    def __init__(self, fetch_offset: int, partition: Any, batches: Any, **options: Any) -> None:
        super().__init__(fetch_offset, partition, _Batches(batches), **options)

    def take(self, n: int) -> Any:
        """The library would spin after this error (test_a_damaged_batch_is_refused)."""
        try:
            return super().take(n)
        except CorruptRecordError:
            self.drain()
            raise KafkaError(f"the batch at offset {self.next_fetch_offset} is corrupt") from None

    def _contains_abort_marker(self, batch: Any) -> bool:
        """See test_a_marker_that_compaction_removed_stops_nothing."""
        return bool(batch.is_control_batch) and any(marker.abort for marker in batch)


class _Batches:
    def __init__(self, batches: Any) -> None:
        self._batches = batches

    def next_batch(self) -> Any:
        batch = self._batches.next_batch()
        return _Batch(batch._buffer) if isinstance(batch, DefaultRecordBatch) else batch


class _Batch(DefaultRecordBatch):  # type: ignore[misc]
    _buffer: bytearray

    def _read_msg(self) -> Any:
        """Any producer can cause this (test_a_header_name_that_is_not_utf8_stops_nothing)."""
        try:
            return super()._read_msg()
        except UnicodeDecodeError:
            self._buffer = _LenientBuffer(self._buffer)
            return super()._read_msg()


class _LenientBuffer(bytearray):
    def __getitem__(self, at: Any) -> Any:
        part = super().__getitem__(at)
        return _LenientBuffer(part) if isinstance(at, slice) else part

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)
