"""All that Kafka holds of a pipeline, as a file that can be put on another broker."""

import json
from contextlib import closing

import msgspec
import zstandard
from confluent_kafka import Consumer, Producer, TopicPartition

from driftline.events.records import Partition
from driftline.kafka.transfer import read_until

Record = tuple[int, bytes | None, bytes | None]
"""Timestamp, key and value."""


class StoredPipeline(msgspec.Struct):
    topics: dict[str, list[list[Record]]]
    """The records of each partition, from offset 0."""
    commits: list[tuple[str, int, int, str]]
    status: str
    """What `driftline status --json` of the release printed."""

    @classmethod
    def read(cls, path):
        return msgspec.msgpack.decode(zstandard.decompress(path.read_bytes()), type=cls)

    def write(self, path):
        path.write_bytes(zstandard.compress(msgspec.msgpack.encode(self), 19))

    def values(self, topic):
        return [json.loads(value) for log in self.topics[topic] for _, _, value in log]

    @classmethod
    def of(cls, pipeline, status):
        names = pipeline.names
        wanted = pipeline.input, names.labels, names.updates, names.snapshots, names.predictions
        topics = {
            name: [_records(pipeline, Partition(name, n)) for n in range(topic.partitions)]
            for name in wanted
            if (topic := pipeline.admin.topic(name))
        }
        commits = pipeline.admin.group_commits(names.group)
        return cls(topics, [(*at, *commit) for at, commit in commits.items()], status)

    def put_on(self, pipeline):
        """Fill an empty pipeline of the same name, as if the release had run there."""
        configs = {spec.name: dict(spec.required or {}) for spec in pipeline.names.specs()}
        producer = Producer({"bootstrap.servers": pipeline.broker})
        for name, logs in self.topics.items():
            if name != pipeline.input:
                # The records keep their timestamps, so they must not expire.
                config = {"retention.ms": "-1"} | configs.get(name, {})
                pipeline.admin.create_topic(name, len(logs), config)
            for number, log in enumerate(logs):
                for timestamp, key, value in log:
                    producer.produce(name, value, key, partition=number, timestamp=timestamp)
        assert producer.flush(60) == 0
        group = {"bootstrap.servers": pipeline.broker, "group.id": pipeline.names.group}
        with closing(Consumer(group)) as consumer:
            offsets = [TopicPartition(*commit) for commit in self.commits]
            consumer.commit(offsets=offsets, asynchronous=False)


def _records(pipeline, partition):
    assert pipeline.admin.start_offsets([partition])[partition] == 0
    end = pipeline.admin.end_offsets([partition])[partition]
    with closing(pipeline.cluster.reader(*partition)) as reader:
        reader.seek(0)
        batches = list(read_until(reader, end, partition.topic))
    return [each for b in batches for each in zip(b.timestamps, b.keys, b.values, strict=True)]
