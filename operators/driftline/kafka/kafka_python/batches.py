"""Hands whole batches to a `KafkaProducer`, which still orders, retries and splits them.

Its `send` refuses a null header value and a record with neither key nor value, both of which a
worker passes on. It also costs six times as much, which would double a worker's CPU time.
"""

import random
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from kafka import TopicPartition
from kafka.partitioner import murmur2
from kafka.producer.producer_batch import ProducerBatch
from kafka.record import MemoryRecordsBuilder

from driftline.events.records import Headers
from driftline.kafka.client import Receipt
from driftline.kafka.failures import Failure
from driftline.kafka.kafka_python import internals
from driftline.kafka.kafka_python.network import Network, describe

_Record = tuple[bytes | None, bytes | None, Headers]


class PendingWrite(NamedTuple):
    """The records of one call. With a receipt it is one record, for partition 0."""

    topic: str
    keys: Sequence[bytes | None]
    values: Sequence[bytes | None]
    headers: Sequence[Headers] | None = None
    receipt: Receipt | None = None


class Batcher:
    """Packs records into batches, and counts them until the producer has settled them."""

    def __init__(self, producer: Any, network: Network) -> None:
        self.producer = producer
        self.network = network
        self.failures: list[tuple[str, Failure]] = []
        self._unsettled: dict[str, int] = defaultdict(int)
        self._changed = threading.Condition()
        self._open: dict[Any, Any] = {}
        self._keyless = random.getrandbits(31)

    def pack(self, write: PendingWrite, partition_count: int) -> None:
        headers = write.headers or [()] * len(write.values)
        records = zip(write.keys, write.values, headers, strict=True)
        if write.receipt:
            # Alone in its batch, the record is never moved by a split.
            partition = TopicPartition(write.topic, 0)
            self._submit(partition)
            self._fill(partition, records)
            self._submit(partition, write.receipt)
            return
        shares: dict[int, list[_Record]] = defaultdict(list)
        for record in records:
            spread = self._keyless if record[0] is None else murmur2(record[0]) & 0x7FFFFFFF
            shares[spread % partition_count].append(record)
        for number, share in shares.items():
            self._fill(TopicPartition(write.topic, number), share)

    def dispatch(self) -> None:
        """Send what is packed. The next records without a key go to another partition."""
        for partition in list(self._open):
            self._submit(partition)
        self._keyless += 1
        self.network.manager.loop.wakeup()

    def await_settled(self, timeout: float) -> list[str]:
        """Wait for every batch, and return the topics that still have records on their way."""
        with self._changed:
            self._changed.wait_for(lambda: not self._unsettled, timeout)
            return list(self._unsettled)

    def rebind(self, future: Any, _index: int) -> None:
        """Follow one record of a batch that was too large. The library calls this as it splits."""
        future.add_callback(self._settle, future.topic_partition.topic, 1, None)

    def _fill(self, partition: Any, records: Iterable[_Record]) -> None:
        now = int(time.time() * 1000)
        append = (self._open.get(partition) or self._begin(partition)).append
        for key, value, headers in records:
            if append(now, key, value, headers) is None:
                self._submit(partition)
                append = self._begin(partition).append
                append(now, key, value, headers)  # An empty batch takes any size.

    def _begin(self, partition: Any) -> Any:
        config = self.producer.config
        builder = MemoryRecordsBuilder(2, config["compression_attrs"], config["batch_size"])
        self._open[partition] = builder
        return builder

    def _submit(self, partition: Any, receipt: Receipt | None = None) -> None:
        if (builder := self._open.pop(partition, None)) is None:
            return
        batch = ProducerBatch(partition, builder)
        with self._changed:
            self._unsettled[partition.topic] += batch.record_count
        batch.produce_future.add_callback(
            self._settle, partition.topic, batch.record_count, receipt
        )
        internals.enqueue(self.producer, batch, follower=self)

    def _settle(self, topic: str, count: int, receipt: Receipt | None, outcome: Any) -> None:
        offset, _timestamp, error_at = outcome
        with self._changed:
            if error_at is not None:
                self.failures.append((topic, describe(error_at(0))))
            elif receipt:
                receipt.offset = offset
            self._unsettled[topic] -= count
            if not self._unsettled[topic]:
                del self._unsettled[topic]
                self._changed.notify()
