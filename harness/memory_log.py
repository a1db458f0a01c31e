"""A pipeline's log and snapshots in memory, with stand-ins for its workers and its commands."""

import copy
from collections import defaultdict
from types import SimpleNamespace

import numpy as np

from driftline.events.records import Partition, Records
from driftline.fold.log import Create, Join, Start
from driftline.fold.log_format import encode_record
from driftline.kafka.client import Assignment, Commit, OutOfRange, Receipt, Topic
from driftline.kafka.topics import Names
from driftline.labels.records import HeldEvent, Origin
from driftline.packing import pack_rows
from driftline.replication.control import Controller
from driftline.replication.history import History
from driftline.replication.replica import Replica
from driftline.settings import FORMAT
from harness.events import FEATURES, model_bytes, read, settings_at, updates

NAMES = Names.of("memory")
UNREAD = (0, None, None)
"""Stands for a record of the input, of which only the offset matters."""


class MemoryKafka:
    """Topics of one partition. It is its own admin client and producer, and never fails."""

    def __init__(self):
        self.now = 1_700_000_000_000
        """The next record's timestamp. Each record takes a second."""
        self.topics = defaultdict(list)
        self.starts = defaultdict(int)
        self.commits = defaultdict(dict)
        self.after_append = lambda: None

    def append(self, topic, value, *, key=None):
        self.topics[topic].append((self.now, key, value))
        self.now += 1000
        receipt = Receipt(len(self.topics[topic]) - 1)
        hook, self.after_append = self.after_append, lambda: None
        try:
            hook()
        finally:
            self.after_append = hook
        return receipt

    def admin(self):
        return self

    producer = admin

    def close(self):
        pass

    def confirm(self, timeout):
        return True

    def reader(self, topic, partition=0, *, headers=False):
        return _Reader(self, topic)

    def consumer(self, group, topics, **options):
        """Return one that owns the topics, and can only commit."""
        return SimpleNamespace(
            assignment=lambda: Assignment(1, frozenset(Partition(topic, 0) for topic in topics)),
            commit=lambda commits: self.commits[group].update(commits) or True,
            close=lambda: None,
        )

    def topic(self, name):
        return Topic("input-id" if name == "in" else f"id-of-{name}", 1)

    def topic_config(self, name):
        return {}

    def group_members(self, group):
        return []

    def group_commits(self, group):
        return self.commits[group]

    def start_offsets(self, partitions):
        return {partition: self.starts[partition.topic] for partition in partitions}

    def end_offsets(self, partitions):
        return {partition: len(self.topics[partition.topic]) for partition in partitions}

    high_watermarks = end_offsets

    def offsets_at(self, partitions, timestamp_ms):
        return {
            partition: sum(at < timestamp_ms for at, _, _ in self.topics[partition.topic])
            for partition in partitions
        }


class _Reader:
    def __init__(self, kafka, topic):
        self._kafka, self._topic, self._offset = kafka, topic, 0

    def seek(self, offset):
        self._offset = offset

    def poll(self, timeout):
        if self._offset < self._kafka.starts[self._topic]:
            raise OutOfRange("trimmed")
        records = Records()
        for timestamp, key, value in self._kafka.topics[self._topic][self._offset :][:20]:
            records.topics.append(self._topic)
            records.partitions.append(0)
            records.offsets.append(self._offset)
            records.timestamps.append(timestamp)
            records.keys.append(key)
            records.values.append(value)
            self._offset += 1
        return records

    def position(self):
        return self._offset

    def close(self):
        pass


class MemoryPipeline:
    """`send` does a worker's job: it logs labels, and supplies the events that late ones need."""

    def __init__(self, level=FORMAT, kafka=None, names=NAMES, **settings):
        self.kafka, self.names = kafka or MemoryKafka(), names
        create = Create(settings_at(level, **({"features": FEATURES} | settings)))
        self.kafka.append(self.names.updates, encode_record(create))
        self.worker = self.new_replica()
        self.held = {}
        self._input_offset = 0

    @property
    def fold(self):
        self.worker.catch_up()
        return self.worker.fold

    @property
    def model(self):
        return model_bytes(self.fold)

    def moved_to(self, kafka):
        """Return a pipeline whose worker goes on in the same input, with another log."""
        moved = copy.copy(self)
        moved.kafka, moved.held = kafka, dict(self.held)
        moved.worker = moved.new_replica()
        return moved

    def start_input(self):
        self.worker.append(self.kafka, Start("in", "input-id", {}))
        return self

    def new_replica(self):
        replica = Replica(self.kafka, self.kafka, self.names)
        replica.restore()
        replica.catch_up()
        return replica

    def command(self):
        """Return what a newly started command works with."""
        replica = self.new_replica()
        history = History(self.kafka, self.kafka, self.names, replica.store)
        return Controller(replica, self.kafka, self.kafka), history

    def send(self, events, size=10**6):
        place = {"first": self._input_offset, "timestamp": self.kafka.now}
        self._input_offset += len(events)
        self.kafka.topics["in"] += [UNREAD] * (self._input_offset - len(self.kafka.topics["in"]))
        if (settings := self.fold.settings).entity:
            place |= {"features": settings.features, "key": settings.audit_key}
        for update in updates(events, size, **place):
            self.worker.append(self.kafka, update)
        if self.fold.settings.label_window:
            self._hold(read(events, late_labels=True, **place).events)
            self.supply_events()

    def commit(self):
        self.kafka.commits[self.names.group] = {Partition("in", 0): Commit(self._input_offset, "")}

    def supply_events(self):
        waiting = map(self.held.get, self.fold.late_labels.waiting_ids())
        if events := list(filter(None, waiting)):
            self.worker.append(self.kafka, Join(events))

    def snapshot(self):
        snapshot = self.fold.snapshot(self.worker.log_id)
        self.worker.store.write(self.kafka, snapshot, self.kafka.now / 1000)

    def forget_the_past(self):
        self.snapshot()
        self.kafka.starts[self.names.updates] = self.fold.version

    def _hold(self, events):
        packed, starts = pack_rows(events.rows, np.ones(len(events), np.bool_))
        for at, (event_id, label) in enumerate(
            zip(events.ids, events.labels.spelled(), strict=True)
        ):
            row, records = bytes(packed[starts[at] : starts[at + 1]]), events.records
            place = records.timestamps[at], Origin("input-id", 0), records.offsets[at]
            self.held[event_id] = HeldEvent(event_id, *place, label, None, row)
