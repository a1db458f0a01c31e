"""What Driftline needs of a Kafka client, and what each call guarantees.

No exception of a client library passes this interface, and no call blocks without a deadline.
Each object is used by one thread at a time. Times are in seconds.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from driftline.errors import DriftlineError
from driftline.events.records import Headers, Partition, Records

CLIENT_ID = "driftline"
NOTE_SEPARATOR = "+"


class KafkaError(DriftlineError):
    """The cluster did not do what was asked."""


class Unavailable(KafkaError):
    """No broker answered in time, or it asked for a retry. The same call may work later."""


class Forbidden(KafkaError):
    """Authentication failed, or an ACL or a policy refuses the call."""


class SettingRefused(Forbidden):
    """The cluster's policy, or its kind of broker, does not allow a new topic's settings."""


class Unsupported(KafkaError):
    """The broker lacks the call, as some lack DescribeConfigs or DeleteRecords."""


class DeliveryError(KafkaError):
    """At least one record was not written. Others, earlier or later, may have been."""


class RecordTooLarge(DeliveryError):
    """The client or the broker refused a record for its size."""


class OutOfRange(KafkaError):
    """The position that a `Reader` wants is not, or no longer, in the partition."""


class Token(NamedTuple):
    """A bearer token, and when it expires in seconds since the epoch."""

    value: str
    expires_at: float


class Commit(NamedTuple):
    """The next offset to read in a partition, and the text stored with it."""

    offset: int
    metadata: str


class Assignment(NamedTuple):
    """The partitions that a consumer owns. `epoch` rises with every grant, revocation and loss."""

    epoch: int
    partitions: frozenset[Partition]


class Topic(NamedTuple):
    """A topic that exists."""

    id: str
    """Differs once the topic was deleted and made again. Empty if the broker gives no ids."""
    partitions: int
    replicas: int = 1


class Member(NamedTuple):
    """One consumer of a group."""

    client_id: str
    host: str
    partitions: frozenset[Partition]

    @property
    def note(self) -> str | None:
        """The note given to `Cluster.consumer`, or None if a user's own client.id hides it."""
        name, _, note = self.client_id.partition(NOTE_SEPARATOR)
        return note if name == CLIENT_ID else None


@dataclass(slots=True)
class Receipt:
    """Where a record was written. `offset` is set once `Producer.confirm` has returned True."""

    offset: int = -1


class Producer(Protocol):
    """Writes with `acks=all`. Keys are partitioned as the Java client does."""

    def send(
        self, topic: str, value: bytes | None, *, key: bytes | None = None, headers: Headers = ()
    ) -> None:
        """Queue one record. Any failure is reported by `confirm`."""

    def send_many(
        self,
        topic: str,
        keys: Sequence[bytes | None],
        values: Sequence[bytes],
        headers: Sequence[Headers] | None = None,
    ) -> None:
        """Queue many records, at less cost than a `send` for each. The arguments are columns."""

    def append(self, topic: str, value: bytes | None, *, key: bytes | None = None) -> Receipt:
        """Queue one record for partition 0. It is ordered among appends, not among sends."""

    def confirm(self, timeout: float) -> bool:
        """Send at once what is queued, and return whether all of it was acknowledged in time.

        After False, call it again. Every record settles within a bounded time; if any failed,
        `DeliveryError` is raised once all have settled, and the producer starts clean. Until this
        is called, nothing need be sent at all.
        """

    def close(self) -> None:
        """Release the connections without waiting for what is queued."""


class GroupConsumer(Protocol):
    """A member of a consumer group that reads committed records and never commits by itself.

    A position that has aged out resets to the earliest offset. An outage gives empty polls.
    """

    def poll(self, max_records: int, timeout: float) -> Records:
        """Return as soon as any records are there, without waiting to fill `max_records`.

        It may return early and empty during a rebalance.
        """

    def hold(self) -> None:
        """Stay in the group and take part in rebalances, without taking or skipping records."""

    def pause(self, partitions: Collection[Partition]) -> None:
        """Make polls leave out exactly these partitions, until the next call or the next epoch.

        It makes no request and keeps what was fetched ahead, so it may be called for every poll.
        Partitions that are not owned are ignored.
        """

    def assignment(self) -> Assignment:
        """Return what is owned now, without a request. Only `poll` and `hold` change it."""

    def seek(self, offsets: Mapping[Partition, int]) -> None:
        """Make the next poll start at these offsets. Partitions no longer owned are ignored."""

    def positions(self) -> dict[Partition, int]:
        """Return the offsets that polling has reached, past transaction markers too.

        It makes no request, and leaves out partitions whose position is not yet known.
        """

    def committed(self, partitions: Collection[Partition]) -> dict[Partition, Commit]:
        """Return the group's commits, leaving out partitions that have none."""

    def commit(self, commits: Mapping[Partition, Commit]) -> bool:
        """Store offsets. Return False if a rebalance or an outage may have prevented it.

        Nothing is stored unless all the partitions are owned.
        """

    def close(self) -> None:
        """Leave the group, so that its partitions move at once."""


class Reader(Protocol):
    """Reads one partition, in no group. It never resets its position by itself."""

    def seek(self, offset: int) -> None:
        """Make the next poll start at this offset."""

    def poll(self, timeout: float) -> Records:
        """Return a few megabytes at most, as soon as any are there, or raise `OutOfRange`."""

    def position(self) -> int:
        """Return the next offset to read, past any holes. It makes no request."""

    def close(self) -> None:
        """Release the connections."""


class Admin(Protocol):
    """Looks at and manages topics and groups. Every answer is fresh from the cluster."""

    def topic(self, name: str) -> Topic | None:
        """Describe a topic without creating it, or return None if there is none."""

    def topic_config(self, name: str) -> dict[str, str]:
        """Return a topic's settings, defaults included, or raise `Unsupported`."""

    def create_topic(
        self, name: str, partitions: int, config: Mapping[str, str], *, replicas: int = 1
    ) -> None:
        """Create a topic unless it exists, and return once every partition has a leader.

        It has the cluster's default replication, or `replicas` if that is more.
        """

    def start_offsets(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        """Return the earliest offset that each partition retains."""

    def end_offsets(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        """Return the offset that a reader of committed records can reach in each partition."""

    def high_watermarks(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        """Return the offset after each last record. An open transaction keeps the end below it."""

    def offsets_at(
        self, partitions: Collection[Partition], timestamp_ms: int
    ) -> dict[Partition, int]:
        """Return the offset of each first record stamped at or after a time, or else the end."""

    def delete_records(self, partition: Partition, before: int) -> None:
        """Drop the records below an offset, or raise `Unsupported`."""

    def group_members(self, group: str) -> list[Member]:
        """Return a group's members; none if it is empty or unknown."""

    def group_commits(self, group: str) -> dict[Partition, Commit]:
        """Return all that a group has committed."""

    def close(self) -> None:
        """Release the connections."""


class Cluster(Protocol):
    """Opens clients of one library on one cluster."""

    def admin(self) -> Admin:
        """Connect, or raise one error that names the address and the likely cause."""

    def producer(self) -> Producer:
        """Open a producer."""

    def reader(self, topic: str, partition: int = 0, *, headers: bool = False) -> Reader:
        """Open a reader. It reads nothing before its first `seek`."""

    def consumer(
        self,
        group: str,
        topics: Sequence[str],
        *,
        session_timeout: float,
        headers: bool,
        note: str = "",
    ) -> GroupConsumer:
        """Join a group. Partitions that the topics gain later are picked up too.

        Others see `note` as `Member.note`. Keep it short and in ASCII: every request carries it.
        """
