"""Opening, feeding and draining Driftline's Kafka clients in tests."""

from contextlib import ExitStack, closing
from copy import copy

from driftline.events.records import Partition
from driftline.kafka.connection import connect
from harness.waiting import wait_until


class Clients(ExitStack):
    """A `Cluster` with an admin and a producer at hand. All that it opens closes with it."""

    def __init__(self, connection):
        super().__init__()
        self.connection = connection
        self.cluster = connect(connection)
        self.admin = self.enter_context(closing(self.cluster.admin()))
        self.producer = self.enter_context(closing(self.cluster.producer()))

    def borrowed(self):
        """Return the same admin and producer, with an exit that closes only what is opened next."""
        other = copy(self)
        ExitStack.__init__(other)
        return other

    def topic(self, name, partitions=1, config=None):
        """Create a topic and return its partitions."""
        self.admin.create_topic(name, partitions, config or {})
        return [Partition(name, number) for number in range(partitions)]

    def confirm(self):
        wait_until(lambda: self.producer.confirm(1), "acknowledgements", timeout=45, interval=0)

    def write(self, topic, values, keys=None):
        self.producer.send_many(topic, keys or [None] * len(values), values)
        self.confirm()

    def reader(self, topic, offset=0):
        reader = self.enter_context(closing(self.cluster.reader(topic)))
        if offset is not None:
            reader.seek(offset)
        return reader

    def consumer(self, group, *topics, session_timeout=10, headers=False, note=""):
        consumer = self.cluster.consumer(
            group, topics, session_timeout=session_timeout, headers=headers, note=note
        )
        return self.enter_context(closing(consumer))


def collect(poll, until):
    """Poll until there are `until` records, or `until()` holds, and return all as one `Records`."""
    found = poll()

    def enough():
        if until() if callable(until) else len(found) >= until:
            return True
        more = poll()
        for column in found.__slots__:
            if getattr(found, column) is not None:
                getattr(found, column).extend(getattr(more, column))
        return False

    wait_until(enough, "records", interval=0)
    return found


def read(reader, until):
    return collect(lambda: reader.poll(0.05), until)


def consume(consumer, until, max_records=5000):
    return collect(lambda: consumer.poll(max_records, 0.05), until)


def share_out(consumers, partitions):
    """Wait until each of the consumers owns some of the partitions, and each has one owner."""

    def shared():
        for consumer in consumers:
            consumer.hold()
        shares = [consumer.assignment().partitions for consumer in consumers]
        return all(shares) and sorted(p for share in shares for p in share) == sorted(partitions)

    wait_until(shared, "the group to share out its partitions", interval=0.005)


def numbered(count, start=0):
    return [b"%d" % number for number in range(start, start + count)]
