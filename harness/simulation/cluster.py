"""An in-memory Kafka that does, at a seed's whim, all that the client interface allows."""

from collections import defaultdict

from driftline.clock import Clock
from driftline.events.records import Partition, Records
from driftline.kafka.client import (
    Assignment,
    DeliveryError,
    OutOfRange,
    Receipt,
    Topic,
    Unavailable,
)


class Crash(BaseException):
    """The process that made a call dies in it."""


class HandClock(Clock):
    def __init__(self):
        self.seconds = 1_000_000.0

    def now(self):
        return self.seconds

    def monotonic(self):
        return self.seconds

    def sleep(self, seconds):
        self.seconds += seconds


class Cluster:
    """It is its own admin client too. Trimmed records stay in `logs`, for the final check."""

    def __init__(self, random, partitions, has_topic_ids=True):
        self.random = random
        self.has_topic_ids = has_topic_ids
        self.most_fetched = defaultdict(lambda: 4)
        """By topic, the most records that one fetch gives of a partition."""
        self.clock = HandClock()
        self.is_faulty = False
        self.failed_writes = 0
        self.partitions = partitions
        self.logs = defaultdict(list)
        self.starts = defaultdict(int)
        self.commits = {}
        self.on_the_wire = []
        """Writes that their sender gave up on, or did not outlive. They may still land."""
        self.members = []
        self.shares = {}

    def chance(self, probability):
        return self.is_faulty and self.random.random() < probability

    def call(self, may_fail=False):
        if self.chance(0.002):
            raise Crash
        if may_fail and self.chance(0.02):
            raise Unavailable("simulated outage")

    def write(self, partition, key, value, timestamp=None):
        timestamp = int(self.clock.now() * 1000) if timestamp is None else timestamp
        self.logs[partition].append((timestamp, key, value))
        return len(self.logs[partition]) - 1

    def read_into(self, records, partition, start, most):
        found = self.logs[partition][start : start + most]
        for offset, (timestamp, key, value) in enumerate(found, start):
            records.topics.append(partition.topic)
            records.partitions.append(partition.number)
            records.offsets.append(offset)
            records.timestamps.append(timestamp)
            records.keys.append(key)
            records.values.append(value)
        return min(start + most, len(self.logs[partition]))

    def rebalance(self):
        self.shares = {member: set() for member in self.members}
        for topic in self.members[0].topics if self.members else ():
            for number in range(self.partitions[topic]):
                self.shares[self.random.choice(self.members)].add(Partition(topic, number))

    def evict(self, member):
        if member in self.members:
            self.members.remove(member)
            self.rebalance()

    def producer(self):
        return Producer(self)

    def reader(self, topic, partition=0, *, headers=False):
        return Reader(self, Partition(topic, partition))

    def topic(self, name):
        return Topic(f"id-of-{name}" if self.has_topic_ids else "", self.partitions.get(name, 1))

    def topic_config(self, name):
        return {}

    def admin(self):
        return self

    def close(self):
        pass

    def start_offsets(self, partitions):
        self.call(may_fail=True)
        return {partition: self.starts[partition] for partition in partitions}

    def end_offsets(self, partitions):
        self.call(may_fail=True)
        return {partition: len(self.logs[partition]) for partition in partitions}

    high_watermarks = end_offsets

    def offsets_at(self, partitions, timestamp_ms):
        def first(log):
            return next((at for at, row in enumerate(log) if row[0] >= timestamp_ms), len(log))

        self.call(may_fail=True)
        return {partition: first(self.logs[partition]) for partition in partitions}

    def group_members(self, group):
        return []

    def delete_records(self, partition, before):
        self.call(may_fail=True)
        self.starts[partition] = max(self.starts[partition], before)


class Producer:
    def __init__(self, cluster):
        self.cluster = cluster
        self.queued = []

    def send(self, topic, value, *, key=None, headers=()):
        self.append(topic, value, key=key)

    def send_many(self, topic, keys, values, headers=None):
        for key, value in zip(keys, values, strict=True):
            self.append(topic, value, key=key)

    def append(self, topic, value, *, key=None):
        self.cluster.call()
        self.queued.append(((Partition(topic, 0), key, value), Receipt()))
        return self.queued[-1][1]

    def confirm(self, timeout):
        self.cluster.call()
        if self.cluster.chance(0.2):
            return False
        if self.cluster.chance(0.05):
            self.close()
            self.cluster.failed_writes += 1
            raise DeliveryError("simulated timeout")
        queued, self.queued = self.queued, []
        for write, receipt in queued:
            receipt.offset = self.cluster.write(*write)
        self.cluster.call()
        return True

    def close(self):
        self.cluster.on_the_wire += [write for write, _ in self.queued if self.cluster.chance(0.5)]
        self.queued = []


class Reader:
    def __init__(self, cluster, partition):
        self.cluster, self.partition, self.offset = cluster, partition, 0

    def seek(self, offset):
        self.offset = offset

    def poll(self, timeout):
        self.cluster.call()
        if self.offset < self.cluster.starts[self.partition]:
            raise OutOfRange("simulated trim")
        records = Records()
        if not self.cluster.chance(0.3):
            most = max(20, self.cluster.most_fetched[self.partition.topic])
            self.offset = self.cluster.read_into(records, self.partition, self.offset, most)
        return records

    def position(self):
        return self.offset

    def close(self):
        pass


class Consumer:
    """It learns of a rebalance late, so it reads, and even commits, what it no longer owns."""

    def __init__(self, cluster, topics):
        self.cluster, self.topics = cluster, topics
        self.current = Assignment(0, frozenset())
        self.offsets = {}
        self.paused = frozenset()
        self.seen_shares = None

    def hold(self):
        cluster = self.cluster
        cluster.call()
        if cluster.chance(0.5):
            return
        if self not in cluster.members:
            cluster.members.append(self)
            cluster.rebalance()
        if self.seen_shares is not cluster.shares:
            self.seen_shares = cluster.shares
            self.current = Assignment(self.current.epoch + 1, frozenset(cluster.shares[self]))
            self.offsets = dict.fromkeys(sorted(self.current.partitions), 0)
            self.paused = frozenset()

    def pause(self, partitions):
        self.paused = frozenset(partitions)

    def poll(self, max_records, timeout):
        self.hold()
        records = Records()
        for partition, offset in self.offsets.items():
            if partition not in self.paused:
                most = self.cluster.random.randint(0, self.cluster.most_fetched[partition.topic])
                self.offsets[partition] = self.cluster.read_into(records, partition, offset, most)
        return records

    def assignment(self):
        return self.current

    def seek(self, offsets):
        self.offsets |= {at: offsets[at] for at in self.offsets if at in offsets}

    def positions(self):
        return dict(self.offsets)

    def committed(self, partitions):
        self.cluster.call(may_fail=True)
        return {at: commit for at, commit in self.cluster.commits.items() if at in partitions}

    def commit(self, commits):
        self.cluster.call()
        if self.cluster.chance(0.2):
            return False
        self.cluster.commits.update(commits)
        return True
