"""Turns what either library reports into the errors of `client`, in the same words."""

import logging
import re
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from driftline.errors import SettingsError
from driftline.kafka.client import (
    DeliveryError,
    Forbidden,
    KafkaError,
    OutOfRange,
    RecordTooLarge,
    Unavailable,
    Unsupported,
)
from driftline.kafka.settings import MSK_IAM, OAUTH, Connection

log = logging.getLogger("driftline.kafka")


class Code(IntEnum):
    """The error codes of Kafka's protocol that Driftline tells apart."""

    UNKNOWN_SERVER_ERROR = -1
    OFFSET_OUT_OF_RANGE = 1
    UNKNOWN_TOPIC_OR_PARTITION = 3
    REQUEST_TIMED_OUT = 7
    MESSAGE_TOO_LARGE = 10
    INVALID_TOPIC = 17
    RECORD_LIST_TOO_LARGE = 18
    ILLEGAL_GENERATION = 22
    UNKNOWN_MEMBER_ID = 25
    INVALID_SESSION_TIMEOUT = 26
    REBALANCE_IN_PROGRESS = 27
    TOPIC_AUTHORIZATION_FAILED = 29
    GROUP_AUTHORIZATION_FAILED = 30
    CLUSTER_AUTHORIZATION_FAILED = 31
    UNSUPPORTED_VERSION = 35
    TOPIC_ALREADY_EXISTS = 36
    INVALID_REPLICATION_FACTOR = 38
    INVALID_CONFIG = 40
    POLICY_VIOLATION = 44
    GROUP_ID_NOT_FOUND = 69


# Those that the protocol guide marks as retriable, and those that end with the next rebalance.
_TRANSIENT = {
    *(2, 3, 5, 6, 7, 8, 9, 13, 14, 15, 16, 19, 20, 41, 51, 56, 70, 71, 72, 74, 75, 78, 80, 83, 84),
    *(88, 89, 100, 103, 106, 122, 123, 133),
    Code.ILLEGAL_GENERATION,
    Code.UNKNOWN_MEMBER_ID,
    Code.REBALANCE_IN_PROGRESS,
}
_TOO_LARGE = (Code.MESSAGE_TOO_LARGE, Code.RECORD_LIST_TOO_LARGE)
_ASK_FOR_ACL = (Forbidden, "Ask the cluster's administrator for an ACL that allows it.")
_CHECK_SIZE = (
    KafkaError,
    "Raise the topic's max.message.bytes, or lower --client-setting batch.size to it.",
)
_ADVICE: dict[int, tuple[type[KafkaError], str]] = {
    Code.OFFSET_OUT_OF_RANGE: (OutOfRange, "The partition does not hold that offset."),
    Code.UNKNOWN_TOPIC_OR_PARTITION: (Unavailable, "Check that the topic exists."),
    Code.INVALID_TOPIC: (KafkaError, "A topic's name has up to 249 of a-z, A-Z, 0-9 and ._-"),
    Code.INVALID_SESSION_TIMEOUT: (
        KafkaError,
        "Choose a --session-timeout between the broker's group.min.session.timeout.ms and "
        "group.max.session.timeout.ms.",
    ),
    Code.UNSUPPORTED_VERSION: (Unsupported, "This kind or version of broker lacks the call."),
    Code.INVALID_REPLICATION_FACTOR: (KafkaError, "Check that all of the brokers are up."),
    Code.POLICY_VIOLATION: (Forbidden, "A policy of the cluster or the topic rules it out."),
    Code.TOPIC_AUTHORIZATION_FAILED: _ASK_FOR_ACL,
    Code.GROUP_AUTHORIZATION_FAILED: _ASK_FOR_ACL,
    Code.CLUSTER_AUTHORIZATION_FAILED: _ASK_FOR_ACL,
    Code.MESSAGE_TOO_LARGE: _CHECK_SIZE,
    Code.RECORD_LIST_TOO_LARGE: _CHECK_SIZE,
}

_CHECK_PASSWORD = "Check --sasl-mechanism, --sasl-username and the password."
# OpenSSL's and the brokers' words reach us only as text, through both libraries.
_REFUSALS = {
    r"certificate verify failed": (
        "Its certificate is not trusted. Check --ssl-ca-file, and that the certificate names "
        "the host in --bootstrap."
    ),
    r"alert (bad certificate|certificate|unknown ca)": (
        "It wants a client certificate that it trusts. Check --ssl-cert-file and --ssl-key-file."
    ),
    # librdkafka says the same of a broker that dies during the sign-in, with a "Local:" cause.
    r"SaslAuthenticationFailed|SASL authentication error(?!.*Local:)|Unsupported ?SASL ?mech": (
        _CHECK_PASSWORD
    ),
}
_CHECK_TOKEN = {
    OAUTH: "It refused the token. Check --oauth-scope, --oauth-extension and whom it trusts.",
    MSK_IAM: "Check --aws-region, and that the IAM policy allows kafka-cluster:Connect.",
}


class Failure(NamedTuple):
    """A protocol error code, with the library's description. Outages count as timeouts."""

    code: int
    detail: str

    @property
    def is_transient(self) -> bool:
        return self.code in _TRANSIENT

    def error(self, action: str) -> KafkaError:
        """Return the error for a failed `action`, such as "read topic 'mail'"."""
        transient = (Unavailable, "Check that the brokers are up and can be reached.")
        default = transient if self.is_transient else (KafkaError, "See the broker's log.")
        kind, advice = _ADVICE.get(self.code, default)
        return kind(f"Cannot {action}: {self.detail.rstrip('. ')}. {advice}")


def undelivered(failures: Sequence[tuple[str, Failure]]) -> DeliveryError:
    """Return one error for the failed writes to these topics.

    A record that is too large is named first, since it can make those behind it fail too.
    """
    topic, failure = min(failures, key=lambda failed: failed[1].code not in _TOO_LARGE)
    kind = RecordTooLarge if failure.code in _TOO_LARGE else DeliveryError
    return kind(str(failure.error(f"write to topic {topic!r}")))


def refusal(connection: Connection, detail: str) -> Forbidden | None:
    """Return an error if a failed connection was down to certificates or credentials."""
    for pattern, advice in _REFUSALS.items():
        if re.search(pattern, detail, re.IGNORECASE):
            if advice == _CHECK_PASSWORD:
                advice = _CHECK_TOKEN.get(connection.sasl_mechanism or "", advice)
            return Forbidden(
                f"Cannot sign in to Kafka at {connection.bootstrap}. {advice} ({detail})"
            )
    return None


def unreachable(connection: Connection, detail: str) -> Unavailable:
    return Unavailable(
        f"No Kafka broker answered at {connection.bootstrap}. Check --bootstrap, that the broker "
        f"is running, and that its listener speaks {connection.security_protocol} "
        f"(--security-protocol). ({detail})"
    )


def unknown_setting(connection: Connection, name: str) -> SettingsError:
    return SettingsError(
        f"{connection.client} has no setting {name} that --client-setting can give. "
        "Check its spelling for that library."
    )


def invalid_setting(connection: Connection, *names: str) -> SettingsError:
    return SettingsError(
        f"{connection.client} does not accept the value of --client-setting {', '.join(names)}. "
        "Check its type and range for that library."
    )


class _Demoter(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        log.debug("%s: %s", record.name, record.getMessage())


def quieten(name: str) -> logging.Logger:
    """Pass a library's log on at debug level, since it calls every retry an error.

    Its own debug level stays off: kafka-python's prints whole requests, passwords included.
    """
    library = logging.getLogger(name)
    library.setLevel(logging.INFO)
    library.handlers = [_Demoter()]
    library.propagate = False
    return library
