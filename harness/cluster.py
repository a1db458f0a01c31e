"""Three real Kafka nodes, each of which a test can kill, stop, freeze and start again."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

from kafka import KafkaAdminClient
from kafka.errors import KafkaError

from harness.broker import LocalKafka
from harness.waiting import wait_until

_REPLICATED = {
    "default.replication.factor": 3,
    "min.insync.replicas": 2,
    "offsets.topic.replication.factor": 3,
    "transaction.state.log.replication.factor": 3,
    "transaction.state.log.min.isr": 2,
    "replica.lag.time.max.ms": 5000,  # how long a frozen follower holds up writes
}


class LocalCluster:
    """`nodes` are `LocalKafka`s, each both broker and controller. Topics get three replicas."""

    def __init__(self, folder, settings=None):
        self.nodes = [LocalKafka(Path(folder) / f"node-{number}") for number in (1, 2, 3)]
        self.address = ",".join(node.address for node in self.nodes)
        voters = [f"{at}@127.0.0.1:{node.port + 1}" for at, node in enumerate(self.nodes, 1)]
        shared = _REPLICATED | {"controller.quorum.voters": ",".join(voters)} | (settings or {})
        for number, node in enumerate(self.nodes, 1):
            node.settings = shared | {"node.id": number}

    def start(self):
        """Start all nodes that are down, together, since none comes up without a majority."""
        with ThreadPoolExecutor() as pool:
            list(pool.map(LocalKafka.start, [node for node in self.nodes if not node.running]))
        return self

    def leader(self, partition):
        """Return the node that leads a partition, once a node that answers does."""

        def find():
            leaders = [
                each["leader_id"]
                for each in self._partitions([partition.topic])
                if each["partition_index"] == partition.number and each["leader_id"] > 0
            ]
            return leaders and self.nodes[leaders[0] - 1].running and self.nodes[leaders[0] - 1]

        return wait_until(find, f"a leader of {partition}", timeout=60, interval=0.2)

    def await_in_sync(self):
        """Wait until every replica has caught up, as one does between the steps of a restart."""

        def in_sync():
            found = self._partitions(None)
            return found and all(len(it["isr_nodes"]) == len(it["replica_nodes"]) for it in found)

        wait_until(in_sync, "all replicas to be in sync", timeout=120, interval=0.5)

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_):
        for node in self.nodes:
            node.kill()

    def _partitions(self, topics):
        up = [node.address for node in self.nodes if node.running]
        with (
            suppress(KafkaError),
            closing(KafkaAdminClient(bootstrap_servers=up, request_timeout_ms=2000)) as admin,
        ):
            return [each for topic in admin.describe_topics(topics) for each in topic["partitions"]]
        return []
