"""Opens kafka-python's clients with Driftline's settings."""

from collections.abc import Mapping, Sequence
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from kafka.errors import KafkaConfigurationError
from kafka.net.sasl.oauth import AbstractTokenProvider

from driftline.kafka import tuning
from driftline.kafka.access import Access
from driftline.kafka.client import Admin, GroupConsumer, Producer, Reader
from driftline.kafka.failures import invalid_setting, quieten, unknown_setting
from driftline.kafka.kafka_python.admin import KafkaPythonAdmin
from driftline.kafka.kafka_python.consumers import KafkaPythonConsumer, KafkaPythonReader
from driftline.kafka.kafka_python.network import Network
from driftline.kafka.kafka_python.producer import KafkaPythonProducer
from driftline.kafka.settings import Connection
from driftline.kafka.tokens import Tokens
from driftline.kafka.tuning import milliseconds

_DEFAULTS = KafkaAdminClient.DEFAULT_CONFIG | KafkaProducer.DEFAULT_CONFIG
_DEFAULTS |= KafkaConsumer.DEFAULT_CONFIG
_CODECS = {"none": None, "gzip": "gzip", "snappy": "snappy", "lz4": "lz4", "zstd": "zstd"}
_BOOLEANS = {"true": True, "false": False}


class _TokenProvider(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, tokens: Tokens, extensions: Mapping[str, str]) -> None:
        self._tokens = tokens
        self._extensions = extensions

    def token(self) -> str:
        return self._tokens.current.value

    def extensions(self) -> Mapping[str, str]:
        return self._extensions


class KafkaPythonCluster:
    def __init__(self, connection: Connection, tokens: Tokens | None) -> None:
        quieten("kafka")
        self._connection = connection
        self._tokens = tokens
        self._versions: Any = None
        self._given: dict[str, Any] = {
            name.replace(".", "_"): _parse(connection, name) for name in connection.settings
        }
        self._common = {
            "bootstrap_servers": connection.bootstrap,
            "client_id": connection.client_id,
            "security_protocol": connection.security_protocol,
            "ssl_cafile": connection.ssl_ca_file,
            "ssl_certfile": connection.ssl_cert_file,
            "ssl_keyfile": connection.ssl_key_file,
            "ssl_password": connection.ssl_key_password,
            "sasl_mechanism": connection.sasl_on_the_wire,
            "sasl_oauth_token_provider": tokens
            and _TokenProvider(tokens, connection.oauth_extensions),
            "sasl_plain_username": connection.sasl_username,
            "sasl_plain_password": connection.sasl_password,
            "bootstrap_timeout_ms": milliseconds(tuning.CONNECT_TIMEOUT),
            "request_timeout_ms": milliseconds(tuning.REQUEST_TIMEOUT),
            "reconnect_backoff_max_ms": milliseconds(tuning.RECONNECT_BACKOFF),
            "metadata_max_age_ms": milliseconds(tuning.METADATA_AGE),
            "metrics_enabled": False,
            "enable_auto_commit": False,
            "isolation_level": "read_committed",
            "fetch_max_bytes": tuning.FETCH_BYTES,
        }

    def admin(self) -> Admin:
        return KafkaPythonAdmin(*self._open(KafkaAdminClient))

    def producer(self) -> Producer:
        timeout = self._given.get("delivery_timeout_ms", milliseconds(tuning.DELIVERY_TIMEOUT))
        return KafkaPythonProducer(self._open_producer, timeout / 1000)

    def reader(self, topic: str, partition: int = 0, *, headers: bool = False) -> Reader:
        consumer, network = self._open(KafkaConsumer, auto_offset_reset="none")
        return KafkaPythonReader(consumer, network, topic, partition, headers)

    def consumer(
        self,
        group: str,
        topics: Sequence[str],
        *,
        session_timeout: float,
        headers: bool,
        note: str = "",
    ) -> GroupConsumer:
        consumer, network = self._open(
            KafkaConsumer,
            group_id=group,
            client_id=self._connection.client_id_with(note),
            auto_offset_reset="earliest",
            partition_assignment_strategy=[RoundRobinPartitionAssignor],
            session_timeout_ms=milliseconds(session_timeout),
            heartbeat_interval_ms=milliseconds(session_timeout / tuning.HEARTBEATS_PER_SESSION),
        )
        return KafkaPythonConsumer(consumer, network, topics, headers)

    def _open_producer(self) -> tuple[Any, Network]:
        return self._open(
            KafkaProducer,
            acks="all",
            enable_idempotence=True,
            batch_size=tuning.BATCH_BYTES,
            max_block_ms=50,
            # The adapter keeps the deadline: the library's does not run before it has connected.
            overrides={"delivery_timeout_ms": 2**31, "linger_ms": 0},
        )

    def _open(
        self, kind: Any, overrides: dict[str, int] | None = None, **config: Any
    ) -> tuple[Any, Network]:
        if self._tokens:
            self._tokens.start()
        network = Network(Access(self._connection, self._tokens), self._versions)
        config = self._common | config | self._given | (overrides or {}) | {"kafka_client": network}
        try:
            client = kind(**{name: config[name] for name in config.keys() & kind.DEFAULT_CONFIG})
        except (KafkaConfigurationError, ValueError):
            if not self._given:
                raise
            raise invalid_setting(self._connection, *self._connection.settings) from None
        self._versions = network.manager.broker_version_data
        return client, network


def _parse(connection: Connection, name: str) -> object:
    """Give a setting the type of its default. Those that take Python objects cannot be given."""
    text = connection.settings[name]
    default = _DEFAULTS.get(name.replace(".", "_"))
    try:
        if name == "compression.type":
            return _CODECS[text]
        if name == "proxy.url" or isinstance(default, str):
            return text
        if isinstance(default, bool):
            return _BOOLEANS[text.lower()]
        if isinstance(default, int):
            if not text.isdecimal():
                raise ValueError
            return int(text)
    except (KeyError, ValueError):
        raise invalid_setting(connection, name) from None
    raise unknown_setting(connection, name)
