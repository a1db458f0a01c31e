"""Opens librdkafka's clients."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from driftline.kafka.client import Admin, GroupConsumer, Producer, Reader
from driftline.kafka.librdkafka.admin import LibrdkafkaAdmin
from driftline.kafka.librdkafka.consumers import LibrdkafkaConsumer, LibrdkafkaReader
from driftline.kafka.librdkafka.handles import Opener, check_settings
from driftline.kafka.librdkafka.producer import LibrdkafkaProducer
from driftline.kafka.settings import Connection
from driftline.kafka.tokens import Tokens


class LibrdkafkaCluster:
    def __init__(
        self,
        connection: Connection,
        tokens: Tokens | None,
        open_group_admin: Callable[[], Admin] | None,
    ) -> None:
        check_settings(connection)
        self._connection = connection
        self._tokens = tokens
        self._open_group_admin = open_group_admin

    def admin(self) -> Admin:
        return LibrdkafkaAdmin(self._opener(), self._open_group_admin)

    def producer(self) -> Producer:
        return LibrdkafkaProducer(self._opener())

    def reader(self, topic: str, partition: int = 0, *, headers: bool = False) -> Reader:
        return LibrdkafkaReader(self._opener(), topic, partition, headers)

    def consumer(
        self,
        group: str,
        topics: Sequence[str],
        *,
        session_timeout: float,
        headers: bool,
        note: str = "",
    ) -> GroupConsumer:
        return LibrdkafkaConsumer(self._opener(note), group, topics, session_timeout, headers)

    def _opener(self, note: str = "") -> Opener:
        client_id = self._connection.client_id_with(note)
        return Opener(replace(self._connection, client_id=client_id), self._tokens)
