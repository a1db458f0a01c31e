"""Real `driftline` processes on a real broker, and what a user can see of them."""

import json
import os
import re
import signal
import subprocess
import sys
import urllib.error
import urllib.request
from collections import Counter
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource
from prometheus_client.parser import text_string_to_metric_families

from driftline.events.records import Partition
from driftline.kafka.connection import Connection, connect
from driftline.kafka.topics import Names
from driftline.kafka.transfer import confirm_all, read_until
from harness.waiting import free_port, wait_until

DRIFTLINE = [sys.executable, "-m", "driftline"]
START_TIMEOUT = 180


def run(*arguments, expect=0, env=None, **options):
    """Run a command to its end, and check its exit status."""
    result = subprocess.run(
        [*DRIFTLINE, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=300,
        env=os.environ | (env or {}),
        **options,
    )
    assert result.returncode == expect, f"exit {result.returncode}:\n{result.stderr}"
    assert "Traceback" not in result.stderr, result.stderr
    return result


class Message(NamedTuple):
    key: bytes | None
    value: bytes | None
    headers: dict


class WorkerProcess:
    """`driftline worker`, with its log in a file."""

    def __init__(self, arguments, log, env=None, command=DRIFTLINE):
        self.port = free_port()
        self._log = Path(log)
        with self._log.open("wb") as output:
            self.process = subprocess.Popen(
                [*command, "worker", *map(str, arguments), "--metrics-port", str(self.port)],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=os.environ | (env or {}),
            )

    @property
    def log(self):
        return self._log.read_text(errors="replace")

    def get(self, path):
        """Return the status and the body, or (None, "") if nothing listens yet."""
        assert self.process.poll() is None, f"The worker has ended:\n{self.log}"
        try:
            with urllib.request.urlopen(f"http://127.0.0.1:{self.port}{path}", timeout=30) as reply:
                return reply.status, reply.read().decode()
        except urllib.error.HTTPError as error:
            with error:
                return error.code, error.read().decode()
        except OSError:
            return None, ""

    def samples(self, name, **labels):
        """Return the series of `driftline_NAME` that have these labels."""
        # Parsing the whole page would cost more than the worker does.
        lines = re.findall(rf"^driftline_{name}\b.*\n", self.get("/metrics")[1], re.MULTILINE)
        return [
            sample
            for family in text_string_to_metric_families("".join(lines))
            for sample in family.samples
            if labels.items() <= sample.labels.items()
        ]

    def metric(self, name, **labels):
        """Return the sum of those series, or None if there is none."""
        values = [sample.value for sample in self.samples(name, **labels)]
        return sum(values) if values else None

    def wait_ready(self):
        wait_until(lambda: self.get("/readyz")[0] == 200, "readiness", START_TIMEOUT, 0.05)
        return self

    def wait_for(self, name, value, timeout=90, **labels):
        """Wait until a metric has exactly this value."""
        try:
            wait_until(lambda: self.metric(name, **labels) == value, name, timeout, 0.1)
        except AssertionError as error:
            found = self.metric(name, **labels)
            raise AssertionError(f"{name} is {found}, not {value}:\n{self.log}") from error

    def wait_exit(self, timeout=START_TIMEOUT):
        status = self.process.wait(timeout)
        assert "Traceback" not in self.log, self.log
        return status

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        assert self.wait_exit(60) == 0, self.log

    def wait_logged(self, text):
        def is_logged():
            has_ended = self.process.poll() is not None
            assert text in self.log or not has_ended, f"The worker has ended:\n{self.log}"
            return text in self.log

        wait_until(is_logged, f"{text!r} in {self._log}", START_TIMEOUT, 0.05)

    def state(self):
        """Return what equal replicas share: (version, learned, digest)."""
        return tuple(self.metric(f"model_{n}") for n in ("version", "learned_events", "digest"))

    @contextmanager
    def frozen(self):
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def kill(self):
        self.process.kill()
        self.process.wait()


class Pipeline(ExitStack):
    """An input topic and the workers on it. Leaving the `with` block kills those still running."""

    def __init__(
        self, broker, name, folder, partitions=1, client="kafka-python", config=None, replicas=1
    ):
        super().__init__()
        self.name, self.input, self.names = name, f"{name}-input", Names.of(name)
        self.flags = ["--bootstrap", broker, "--name", name, "--client", client]
        self.cluster = connect(Connection(broker, "librdkafka"))
        self.admin = self.enter_context(closing(self.cluster.admin()))
        self.producer = self.enter_context(closing(self.cluster.producer()))
        self.admin.create_topic(self.input, partitions, config or {}, replicas=replicas)
        self.broker = broker
        self._folder = Path(folder)
        self._started = 0

    def launch(self, *arguments, **options):
        """Start a worker without waiting for it."""
        return self.launch_bare("--input", self.input, *arguments, **options)

    def launch_bare(self, *arguments, **options):
        """Start a worker whose arguments name its inputs."""
        self._started += 1
        log = self._folder / f"{self.name}-worker-{self._started}.log"
        worker = WorkerProcess([*self.flags, *arguments], log, **options)
        self.callback(worker.kill)
        return worker

    def start(self, *arguments, **options):
        return self.launch(*arguments, **options).wait_ready()

    def start_many(self, count, *arguments):
        """Start workers, and wait until they have shared out the partitions."""
        workers = [self.launch(*arguments) for _ in range(count)]
        for worker in workers:
            worker.wait_ready()
        self.wait_balanced(workers)
        return workers

    def wait_balanced(self, workers):
        def is_balanced():
            owned = [len(w.samples("input_lag_records", topic=self.input)) for w in workers]
            return all(owned) and sum(owned) == self.admin.topic(self.input).partitions

        wait_until(is_balanced, "every worker to own partitions", 90, 0.1)

    def command(self, *arguments, **options):
        return run(*arguments, *self.flags, **options)

    def json(self, *arguments):
        return json.loads(self.command(*arguments, "--json").stdout)

    def send(self, events, topic=None):
        """Send dicts as JSON, keyed by their id. Bytes and None go as they are."""
        for event in events:
            is_dict = isinstance(event, dict)
            key = str(event["id"]).encode() if is_dict and "id" in event else None
            value = json.dumps(event).encode() if is_dict else event
            self.producer.send(topic or self.input, value, key=key)
        confirm_all(self.producer)

    def send_stamped(self, records):
        """Send (topic, dict, seconds since the epoch), spread evenly over the partitions."""
        producer = Producer({"bootstrap.servers": self.broker, "queue.buffering.max.messages": 0})
        counts, sent = {}, Counter()
        for topic, event, seconds in records:
            counts[topic] = counts.get(topic) or self.admin.topic(topic).partitions
            sent[topic] += 1
            partition, timestamp = sent[topic] % counts[topic], round(seconds * 1000)
            producer.produce(topic, json.dumps(event), partition=partition, timestamp=timestamp)
        assert producer.flush(60) == 0

    def read(self, topic):
        """Return all that a topic holds now, partition by partition."""
        partitions = [Partition(topic, n) for n in range(self.admin.topic(topic).partitions)]
        starts, ends = self.admin.start_offsets(partitions), self.admin.end_offsets(partitions)
        messages = []
        for partition in partitions:
            with closing(self.cluster.reader(topic, partition.number, headers=True)) as reader:
                reader.seek(starts[partition])
                for batch in read_until(reader, ends[partition], topic):
                    headers = [dict(pairs or ()) for pairs in batch.headers or []]
                    messages += map(Message, batch.keys, batch.values, headers)
        return messages

    def configure(self, topic, settings):
        """Change a topic's settings, as an administrator would."""
        changes = [
            ConfigEntry(key, value, incremental_operation=AlterConfigOpType.SET)
            for key, value in settings.items()
        ]
        administrator = AdminClient({"bootstrap.servers": self.broker})
        resource = ConfigResource("topic", topic, incremental_configs=changes)
        administrator.incremental_alter_configs([resource])[resource].result(30)
        wait_until(lambda: settings.items() <= self.admin.topic_config(topic).items(), "settings")

    @contextmanager
    def refusing(self, *topics):
        """Make the broker refuse every write to these topics."""
        for topic in topics:
            self.configure(topic, {"max.message.bytes": "1"})
        yield
        for topic in topics:
            self.configure(topic, {"max.message.bytes": "1048588"})

    def reconnect(self):
        """Spare the next call a timeout, after the broker was restarted."""
        self.admin = self.enter_context(closing(self.cluster.admin()))

    def first(self, topic):
        partition = Partition(topic, 0)
        return self.admin.start_offsets([partition])[partition]

    def end(self, topic):
        partition = Partition(topic, 0)
        return self.admin.end_offsets([partition])[partition]

    def wait_agreed(self, workers, learned):
        """Wait until all input is served and the replicas are equal. Return their state."""
        self.wait_drained()
        for worker in workers:
            worker.wait_for("model_learned_events", learned)

        def agreed():
            states = {worker.state() for worker in workers}
            is_current = min(states)[:2] == (self.end(self.names.updates), learned)
            return len(states) == 1 and is_current and states.pop()

        return wait_until(agreed, "the replicas to agree", interval=0.1)

    def predictions(self):
        return [json.loads(message.value) for message in self.read(self.names.predictions)]

    def lag(self, topic=None):
        """Return how many offsets of an input the group has not committed."""
        topic = topic or self.input
        partitions = [Partition(topic, n) for n in range(self.admin.topic(topic).partitions)]
        commits = self.admin.group_commits(self.names.group)
        return sum(
            end - (commits[partition].offset if partition in commits else 0)
            for partition, end in self.admin.end_offsets(partitions).items()
        )

    def wait_drained(self, topic=None, timeout=120):
        wait_until(lambda: self.lag(topic) == 0, "the input to be served", timeout, 0.1)

    def probe(self, events):
        """Send unlabelled events with fresh ids, and return their predictions in order."""
        self.send(events)
        self.wait_drained()
        by_id = {prediction["id"]: prediction for prediction in self.predictions()}
        return [by_id[event["id"]] for event in events]
