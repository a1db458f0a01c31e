"""What every librdkafka client needs: its settings, and sense made of its errors."""

import time
from functools import partial
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Producer

from driftline.kafka import tuning
from driftline.kafka.access import Access
from driftline.kafka.failures import (
    Code,
    Failure,
    invalid_setting,
    quieten,
    unknown_setting,
)
from driftline.kafka.settings import Connection
from driftline.kafka.tokens import Tokens
from driftline.kafka.tuning import milliseconds

# The library's own errors have negative codes.
_LOCAL_CODES = {
    KafkaError._UNKNOWN_TOPIC: Code.UNKNOWN_TOPIC_OR_PARTITION,
    KafkaError._UNKNOWN_PARTITION: Code.UNKNOWN_TOPIC_OR_PARTITION,
    KafkaError._AUTO_OFFSET_RESET: Code.OFFSET_OUT_OF_RANGE,
    KafkaError._LOG_TRUNCATION: Code.OFFSET_OUT_OF_RANGE,
    KafkaError._UNSUPPORTED_FEATURE: Code.UNSUPPORTED_VERSION,
    KafkaError._ASSIGNMENT_LOST: Code.UNKNOWN_MEMBER_ID,
    KafkaError._MAX_POLL_EXCEEDED: Code.UNKNOWN_MEMBER_ID,
} | dict.fromkeys(
    (
        *(KafkaError._TIMED_OUT, KafkaError._TIMED_OUT_QUEUE, KafkaError._MSG_TIMED_OUT),
        *(KafkaError._TRANSPORT, KafkaError._RESOLVE, KafkaError._ALL_BROKERS_DOWN),
        *(KafkaError._WAIT_COORD, KafkaError._DESTROY_BROKER, KafkaError._SSL),
        KafkaError._NOENT,  # no leader
        KafkaError._AUTHENTICATION,  # `Access` hears of it too, and knows whether it is final
    ),
    Code.REQUEST_TIMED_OUT,
)


def describe(error: KafkaError) -> Failure:
    """Describe an error of the library."""
    return Failure(_LOCAL_CODES.get(error.code(), error.code()), error.str())


def check_settings(connection: Connection) -> None:
    """Try each given setting on a client with no broker. The library's errors quote the value."""
    for name, value in connection.settings.items():
        try:
            Producer({"logger": quieten("librdkafka"), name: value})
        except KafkaException as error:
            reason = error.args[0].str()
            if "No such configuration property" in reason:
                raise unknown_setting(connection, name) from None
            if not reason.startswith("Failed to create"):  # That may need another of them.
                raise invalid_setting(connection, name) from None
        except (TypeError, ValueError, AttributeError):
            raise unknown_setting(connection, name) from None


def _token(tokens: Tokens, connection: Connection, _config: str) -> tuple[Any, ...]:
    # The library asks again shortly before the expiry. Given one that is past, it would wait 10 s.
    value, expires_at = tokens.current
    return value, max(expires_at, time.time() + 1), "", dict(connection.oauth_extensions)


class Opener:
    """Opens clients for one user of the adapter, and hears why their connections fail."""

    def __init__(self, connection: Connection, tokens: Tokens | None) -> None:
        self.connection = connection
        self.access = Access(connection, tokens)
        self._tokens = tokens

    def open(self, kind: Any, config: dict[str, Any]) -> Any:
        given = dict(self.connection.settings)
        if self._tokens:
            self._tokens.start()
            config = config | {"oauth_cb": partial(_token, self._tokens, self.connection)}
        try:
            return kind(self._common() | config | given)
        except KafkaException as error:
            if given:
                raise invalid_setting(self.connection, *given) from None
            raise describe(error.args[0]).error("start a Kafka client") from None

    def _on_error(self, error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self.access.note_failure(error.str())

    def _common(self) -> dict[str, Any]:
        connection = self.connection
        security = {
            "ssl.ca.location": connection.ssl_ca_file,
            "ssl.certificate.location": connection.ssl_cert_file,
            "ssl.key.location": connection.ssl_key_file or connection.ssl_cert_file,
            "ssl.key.password": connection.ssl_key_password,
            "sasl.mechanism": connection.sasl_on_the_wire,
        }
        if not self._tokens:
            security["sasl.username"] = connection.sasl_username
            security["sasl.password"] = connection.sasl_password
        return {name: str(value) for name, value in security.items() if value} | {
            "bootstrap.servers": connection.bootstrap,
            "client.id": connection.client_id,
            "security.protocol": connection.security_protocol,
            "logger": quieten("librdkafka"),
            "error_cb": self._on_error,
            "allow.auto.create.topics": False,
            "enable.metrics.push": False,
            "socket.nagle.disable": True,
            "socket.timeout.ms": milliseconds(tuning.REQUEST_TIMEOUT),
            "socket.connection.setup.timeout.ms": milliseconds(tuning.CONNECT_TIMEOUT),
            "reconnect.backoff.max.ms": milliseconds(tuning.RECONNECT_BACKOFF),
            "topic.metadata.refresh.interval.ms": milliseconds(tuning.METADATA_AGE),
        }
