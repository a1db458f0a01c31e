"""Real workers on the simulated cluster, killed, stalled and rebalanced in a seeded order."""

import json
from collections import Counter
from contextlib import suppress
from random import Random

from msgspec.structs import replace

from driftline.buffer.joiner import DEFAULT_BUFFER_BYTES
from driftline.classifier.classifier import Classifier
from driftline.errors import DriftlineError
from driftline.events.fields import EventFormat
from driftline.events.records import Partition
from driftline.features.spec import FeatureSpec
from driftline.fold.fold import Fold
from driftline.fold.log import Create, HeldSelection
from driftline.fold.log_format import encode_record
from driftline.kafka.client import KafkaError
from driftline.kafka.topics import Names
from driftline.labels.held import Reason
from driftline.monitoring.metrics import Metrics
from driftline.overrides import Overrides
from driftline.replication.control import Controller
from driftline.replication.history import History
from driftline.replication.maintenance import Maintenance
from driftline.replication.quarantine import resolve, resume
from driftline.replication.replica import Replica
from driftline.worker.loop import Clients, Input, Worker
from driftline.worker.startup import identify_inputs, join_pipeline, record_starts
from harness.events import settings_at
from harness.simulation.cluster import Cluster, Consumer, Crash

NAMES = Names.of("sim")
INPUTS = {"events": 3, "labels": 2}
MOST_WORKERS = 3
TICK_SECONDS = 0.02


class Process:
    """A worker, started as the service starts one."""

    def __init__(self, cluster, buffer_bytes=DEFAULT_BUFFER_BYTES):
        self.producer, self.consumer = cluster.producer(), Consumer(cluster, cluster.partitions)
        self.replica = Replica(cluster, cluster, NAMES)
        join_pipeline(self.replica, cluster, self.producer, Overrides())
        inputs = {name: cluster.topic(name) for name in cluster.partitions}
        record_starts(self.replica, cluster, self.producer, inputs, latest=False)
        topic_ids = identify_inputs(self.replica, cluster, self.producer, inputs)
        source = Input(topic_ids, EventFormat(), buffer_bytes)
        clients = Clients(cluster, cluster, self.producer, self.consumer)
        self.metrics = Metrics("sim")
        self.worker = Worker(clients, self.replica, source, self.metrics, cluster.clock)
        self.speed = cluster.random.choice([1, 1, 4])
        self.stalled_until = 0


class World:
    """`commands` are those that an operator runs now and then. `faults` counts what struck."""

    def __init__(
        self, seed, inputs=INPUTS, *, commands=(), buffer_bytes=DEFAULT_BUFFER_BYTES, **settings
    ):
        self.random = Random(seed)
        self.cluster = Cluster(self.random, inputs)
        self.processes = []
        self.faults = Counter()
        self._commands = commands
        self._buffer_bytes = buffer_bytes
        created = settings_at(**{"features": FeatureSpec(bits=10)} | settings)
        self.cluster.write(NAMES.log, None, encode_record(Create(created)))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.worker.buffer.close()

    def send(self, topic, record, timestamp=None):
        partition = Partition(topic, self.random.randrange(self.cluster.partitions[topic]))
        self.cluster.write(partition, None, json.dumps(record).encode(), timestamp)

    def start(self):
        self.processes.append(process := Process(self.cluster, self._buffer_bytes))
        return process

    def kill(self, process):
        self.faults["crashes"] += 1
        self.processes.remove(process)
        process.producer.close()
        process.worker.buffer.close()
        self.cluster.evict(process.consumer)

    def tick(self):
        """Let one worker take a step, unless a fault strikes."""
        cluster = self.cluster
        cluster.clock.sleep(TICK_SECONDS)
        if not self.processes or (len(self.processes) < MOST_WORKERS and cluster.chance(0.05)):
            with suppress(Crash, KafkaError):
                self.start()
            return
        if cluster.on_the_wire and cluster.chance(0.1):
            self.faults["writes that landed late"] += 1
            cluster.write(*cluster.on_the_wire.pop(self.random.randrange(len(cluster.on_the_wire))))
        [process] = self.random.choices(self.processes, [each.speed for each in self.processes])
        if cluster.chance(0.004):
            self.faults["freezes"] += 1
            process.stalled_until = cluster.clock.now() + self.random.uniform(0.2, 3)
            cluster.evict(process.consumer)
        if cluster.chance(0.004):
            self.faults["rebalances"] += 1
            cluster.rebalance()
        if process.stalled_until <= cluster.clock.now():
            self._act(process)

    def lag(self, topics=None):
        """Count what no owner has served. Commits will not do, as a former owner may undo one."""
        intakes = [process.worker.intake for process in self.processes]
        served = {at: intake.delivered[at] for intake in intakes for at in intake.owned}
        return sum(
            len(records) - served.get(at, 0)
            for at, records in self.cluster.logs.items()
            if at.topic in (topics or self.cluster.partitions)
        )

    def settle(self):
        """End the faults, and let the workers finish. Return whether they did."""
        self.cluster.is_faulty = False
        if not self.processes:
            self.start()
        quiet_rounds = 0
        for _ in range(5000):
            written = sum(map(len, self.cluster.logs.values()))
            self.cluster.clock.sleep(TICK_SECONDS)
            for process in self.processes:
                process.worker.step()
            is_busy = self.lag() or any(p.worker.buffer.is_rebuilding for p in self.processes)
            is_quiet = not is_busy and written == sum(map(len, self.cluster.logs.values()))
            quiet_rounds = quiet_rounds + 1 if is_quiet else 0
            if quiet_rounds == 10:
                return True
        return False

    def fold_afresh(self, on_outcome=lambda outcome: None):
        """Fold the whole log, the trimmed part too."""
        log = self.cluster.logs[NAMES.log]
        fold = Fold.create(log[0][2], 0)
        for offset, (timestamp, _, value) in enumerate(log[1:], 1):
            on_outcome(fold.apply_encoded(value, offset, timestamp))
        return fold

    def published(self, topic):
        return [value for _, _, value in self.cluster.logs[Partition(topic, 0)]]

    def controller(self):
        replica = Replica(self.cluster, self.cluster, NAMES)
        replica.restore()
        replica.catch_up()
        return Controller(replica, self.cluster, self.cluster.producer())

    def command(self, kind):
        controller = self.controller()
        replica = controller.replica
        settings = replica.fold.settings
        if kind == "set":
            controller.change(Overrides(max_fpr=self.random.choice([0, 0.1, 0.2]), benign="ham"))
        elif kind == "changes of features":
            features = replace(settings.features, version=3 - settings.features.version)
            controller.deploy(Classifier(replace(settings, features=features)).state())
        elif kind == "pause":
            controller.pause(True)
        elif kind == "resume":
            resume(controller, History(self.cluster, self.cluster, NAMES, replica.store))
        elif kind == "release":
            history = History(self.cluster, self.cluster, NAMES, replica.store)
            resolve(controller, history, HeldSelection(reasons=[Reason.BURST, Reason.PAUSED]))
        elif kept := replica.store.whole():
            history = History(self.cluster, self.cluster, NAMES, replica.store)
            controller.return_to(history.fold_at(self.random.choice(kept).model_version))
        self.faults[kind] += 1

    def _act(self, process):
        cluster, replica = self.cluster, process.replica
        try:
            process.worker.step()
            if cluster.chance(0.015):
                producer = cluster.producer()
                maintenance = Maintenance(cluster, cluster, producer, NAMES, replica.log_id)
                maintenance.save(replica.fold.snapshot(replica.log_id), cluster.clock.now())
            if self._commands and cluster.chance(0.025):
                with suppress(DriftlineError):
                    self.command(self.random.choice(self._commands))
        except KafkaError:
            self.faults["failed calls"] += 1
        except Crash:
            self.kill(process)
