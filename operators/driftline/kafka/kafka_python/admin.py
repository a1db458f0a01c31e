"""`Admin` on kafka-python."""

from collections.abc import Collection
from typing import Any
from uuid import UUID

from kafka import TopicPartition, errors
from kafka.admin import ConfigResource

from driftline.events.records import Partition
from driftline.kafka.admin import Declined, RetryingAdmin, topic_id
from driftline.kafka.client import Commit, Member, Topic
from driftline.kafka.failures import Code, Failure
from driftline.kafka.kafka_python import internals
from driftline.kafka.kafka_python.consumers import as_commits
from driftline.kafka.kafka_python.network import Network, describe


class KafkaPythonAdmin(RetryingAdmin):
    def __init__(self, client: Any, network: Network) -> None:
        self._network = network
        self._client = client

    def close(self) -> None:
        self._client.close()

    def _explain(self, error: Exception) -> Failure:
        if isinstance(error, RuntimeError) and "controller" in str(error):
            error = errors.NotControllerError()  # how the library reports two in a row
        if not isinstance(error, errors.KafkaError):
            raise error
        self._network.access.check()
        internals.forget_routes(self._client, self._network.manager.cluster)
        return describe(error)

    def _topic(self, name: str) -> Topic:
        [topic] = self._client.describe_topics([name])
        _check(topic["error_code"])
        # Brokers before Kafka 2.8 have no ids.
        identifier = UUID(str(topic.get("topic_id") or UUID(int=0)))
        replicas = min((len(each["replica_nodes"]) for each in topic["partitions"]), default=1)
        return Topic(topic_id(identifier), len(topic["partitions"]), replicas)

    def _nodes(self) -> list[int]:
        return [node["broker_id"] for node in self._client.describe_cluster()["brokers"]]

    def _config(self, kind: str, name: str) -> dict[str, str]:
        answer = self._client.describe_configs([ConfigResource(kind, name)], config_filter="all")
        if not (config := answer[kind][name]) and kind == "topic":
            # The library drops the error code. If the topic is there, we may not read them.
            self._topic(name)
            _check(Code.TOPIC_AUTHORIZATION_FAILED)
        return {key: entry["value"] or "" for key, entry in config.items()}

    def _create_topic(
        self, name: str, partitions: int, replicas: int, config: dict[str, str]
    ) -> None:
        wanted = {
            name: {"num_partitions": partitions, "replication_factor": replicas, "configs": config}
        }
        [topic] = self._client.create_topics(wanted, raise_errors=False)["topics"]
        _check(topic["error_code"], topic.get("error_message"))

    def _offsets(
        self, partitions: Collection[Partition], timestamp: int, committed: bool
    ) -> dict[Partition, int]:
        wanted = {TopicPartition(*partition): timestamp for partition in partitions}
        isolation = "read_committed" if committed else "read_uncommitted"
        found = self._client.list_partition_offsets(wanted, isolation)
        return {Partition(*partition): answer.offset for partition, answer in found.items()}

    def _delete_records(self, partition: Partition, before: int) -> None:
        self._client.delete_records({TopicPartition(*partition): before})

    def _group_members(self, group: str) -> list[Member]:
        description = self._client.describe_groups([group])[group]
        if description["error"]:
            raise errors.KafkaError(description["error"])
        return [
            Member(member["client_id"], member["client_host"].lstrip("/"), _owned(member))
            for member in description["members"]
        ]

    def _group_commits(self, group: str) -> dict[Partition, Commit]:
        return as_commits(internals.group_offsets(self._client, group))


def _check(code: int, detail: str | None = None) -> None:
    if code:
        raise Declined(code, detail or errors.for_code(code).message)


def _owned(member: dict[str, Any]) -> frozenset[Partition]:
    assignment = member["member_assignment"]  # empty during a rebalance
    topics = assignment["assigned_partitions"] if assignment else ()
    return frozenset(
        Partition(topic["topic"], number) for topic in topics for number in topic["partitions"]
    )
