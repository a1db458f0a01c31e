"""Opens librdkafka's clients."""

from collections.abc import Sequence
from dataclasses import replace

from driftline.kafka.client import Admin, GroupConsumer, Producer, Reader
from driftline.kafka.connection import Connection
from driftline.kafka.librdkafka.admin import LibrdkafkaAdmin
from driftline.kafka.librdkafka.consumers import LibrdkafkaConsumer, LibrdkafkaReader
from driftline.kafka.librdkafka.handles import Opener, check_settings
from driftline.kafka.librdkafka.producer import LibrdkafkaProducer


class LibrdkafkaCluster:
    def __init__(self, connection: Connection) -> None:
        check_settings(connection)
        self._connection = connection

    def admin(self) -> Admin:
        return LibrdkafkaAdmin(Opener(self._connection))

    def producer(self) -> Producer:
        return LibrdkafkaProducer(Opener(self._connection))

    def reader(self, topic: str, partition: int = 0, *, headers: bool = False) -> Reader:
        return LibrdkafkaReader(Opener(self._connection), topic, partition, headers)

    def consumer(
        self,
        group: str,
        topics: Sequence[str],
        *,
        session_timeout: float,
        headers: bool,
        note: str = "",
    ) -> GroupConsumer:
        opener = Opener(replace(self._connection, client_id=self._connection.client_id_with(note)))
        return LibrdkafkaConsumer(opener, group, topics, session_timeout, headers)
