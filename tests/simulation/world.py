"""Real workers on the simulated cluster, killed, stalled and rebalanced in a seeded order."""

import json
from contextlib import suppress
from random import Random

from driftline.errors import DriftlineError
from driftline.events.fields import EventFormat
from driftline.events.records import Partition
from driftline.features.spec import FeatureSpec
from driftline.fold.fold import Fold
from driftline.fold.log import Create
from driftline.fold.log_format import encode_record
from driftline.fold.overrides import Overrides
from driftline.fold.settings import Settings
from driftline.kafka.client import KafkaError
from driftline.kafka.topics import Names
from driftline.monitoring.metrics import Metrics
from driftline.replication.control import Controller
from driftline.replication.maintenance import Maintenance
from driftline.replication.replica import Replica
from driftline.worker.loop import Clients, Input, Worker
from driftline.worker.startup import join_pipeline
from tests.simulation.cluster import Cluster, Consumer, Crash

NAMES = Names.of("sim")
INPUTS = {"events": 3, "labels": 2}
MOST_WORKERS = 3


class Process:
    def __init__(self, cluster):
        self.producer, self.consumer = cluster.producer(), Consumer(cluster, INPUTS)
        self.replica = Replica(cluster, cluster, NAMES)
        join_pipeline(self.replica, self.producer, Overrides())
        source = Input({name: cluster.topic(name).id for name in INPUTS}, EventFormat())
        clients = Clients(cluster, cluster, self.producer, self.consumer)
        self.worker = Worker(clients, self.replica, source, Metrics("sim"), cluster.clock)
        self.stalled_until = 0


class World:
    def __init__(self, seed, *, with_commands=False, **settings):
        self.random = Random(seed)
        self.cluster = Cluster(self.random, INPUTS)
        self.processes = []
        self.crashes = 0
        self._with_commands = with_commands
        create = Create(Settings(features=FeatureSpec(bits=10), level=2, **settings))
        self.cluster.write(NAMES.log, None, encode_record(create, 2))

    def run(self, records):
        """Feed (topic, record) pairs amid faults, then let the workers finish in peace."""
        self.cluster.is_faulty = True
        for topic, record in records:
            partition = Partition(topic, self.random.randrange(INPUTS[topic]))
            self.cluster.write(partition, None, json.dumps(record).encode())
            for _ in range(8):
                self._tick()
        self.cluster.is_faulty = False
        self._settle()
        for process in self.processes:
            process.worker.buffer.close()

    def fold_afresh(self, on_learn=lambda rows, labels: None):
        """Fold the whole log, the trimmed part too."""
        log = self.cluster.logs[NAMES.log]
        fold = Fold.create(log[0][2], 0)
        for offset, (timestamp, _, value) in enumerate(log[1:], 1):
            outcome = fold.apply_encoded(value, offset, timestamp)
            on_learn(outcome.examples.rows, outcome.examples.labels)
        return fold

    def published(self, topic):
        return [value for _, _, value in self.cluster.logs[Partition(topic, 0)]]

    def _tick(self):
        cluster = self.cluster
        cluster.clock.sleep(0.05)
        if not self.processes or (len(self.processes) < MOST_WORKERS and cluster.chance(0.05)):
            with suppress(Crash, KafkaError):
                self.processes.append(Process(cluster))
            return
        if cluster.on_the_wire and cluster.chance(0.1):
            late = cluster.on_the_wire.pop(self.random.randrange(len(cluster.on_the_wire)))
            cluster.write(*late)
        process = self.random.choice(self.processes)
        if cluster.chance(0.005):
            process.stalled_until = cluster.clock.now() + self.random.uniform(1, 15)
            cluster.evict(process.consumer)
        if cluster.chance(0.005):
            cluster.rebalance()
        if process.stalled_until <= cluster.clock.now():
            self._act(process)

    def _act(self, process):
        cluster = self.cluster
        try:
            process.worker.step()
            if cluster.chance(0.03):
                replica = process.replica
                maintenance = Maintenance(
                    cluster, cluster, cluster.producer(), NAMES, replica.log_id
                )
                maintenance.save(replica.fold.snapshot(replica.log_id), cluster.clock.now())
            if self._with_commands and cluster.chance(0.01):
                self._command()
        except KafkaError:
            pass
        except Crash:
            self.crashes += 1
            self.processes.remove(process)
            process.producer.close()
            process.worker.buffer.close()
            cluster.evict(process.consumer)

    def _command(self):
        replica = Replica(self.cluster, self.cluster, NAMES)
        controller = Controller(replica, self.cluster, self.cluster.producer())
        with suppress(DriftlineError):
            replica.restore()
            replica.catch_up()
            kind = self.random.choice(["pause", "resume", "resume", "set", "rollback"])
            if kind == "set":
                controller.change(
                    Overrides(max_fpr=self.random.choice([0, 0.1, 0.2]), benign="ham")
                )
            elif kind != "rollback":
                controller.pause(kind == "pause")
            elif kept := replica.store.whole():
                controller.roll_back(self.random.choice(kept).model_version)

    def _settle(self):
        if not self.processes:
            self.processes.append(Process(self.cluster))
        quiet_rounds = 0
        for _ in range(20_000):
            written = sum(map(len, self.cluster.logs.values()))
            self.cluster.clock.sleep(0.05)
            for process in self.processes:
                process.worker.step()
            is_quiet = written == sum(map(len, self.cluster.logs.values()))
            quiet_rounds = quiet_rounds + 1 if is_quiet else 0
            if quiet_rounds == 100:
                return
        raise AssertionError("The workers never came to rest")
