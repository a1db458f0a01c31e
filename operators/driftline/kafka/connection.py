"""The way in: `connect` turns a `Connection` into a `Cluster` of the chosen library."""

from dataclasses import replace
from importlib.util import find_spec

from driftline.errors import SettingsError
from driftline.kafka.client import Cluster
from driftline.kafka.settings import CLIENTS, Connection, check_tls_files
from driftline.kafka.tokens import Tokens, tokens_for

__all__ = ["CLIENTS", "Connection", "connect"]


def connect(connection: Connection) -> Cluster:
    """Load the chosen library and check files and settings. No server is asked yet."""
    if connection.uses_tls:
        check_tls_files(connection)
    tokens = tokens_for(connection)
    if connection.client == "kafka-python":
        return _kafka_python(connection, tokens)
    if find_spec("confluent_kafka") is None:
        raise SettingsError(
            "--client librdkafka needs the 'fast' extra. In Driftline's source folder run "
            "pip install '.[fast]', or use --client kafka-python."
        )
    from driftline.kafka.librdkafka.cluster import LibrdkafkaCluster

    if any("ssl" in name or "sasl" in name for name in connection.settings):
        return LibrdkafkaCluster(connection, tokens, None)  # Only librdkafka can sign in so.
    client_id = connection.settings.get("client.id", connection.client_id)
    plain = replace(connection, client="kafka-python", client_id=client_id, settings={})
    return LibrdkafkaCluster(connection, tokens, lambda: _kafka_python(plain, tokens).admin())


def _kafka_python(connection: Connection, tokens: Tokens | None) -> Cluster:
    from driftline.kafka.kafka_python.cluster import KafkaPythonCluster

    return KafkaPythonCluster(connection, tokens)
