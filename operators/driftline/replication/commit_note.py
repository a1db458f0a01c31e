"""What a worker stores beside each committed offset."""

import msgspec

from driftline.kafka.client import Commit


class Pace(msgspec.Struct, frozen=True, omit_defaults=True):
    """How far a partition's owner has got, for workers that read in step with it."""

    offset: int = 0
    """The events below it have been offered to the labels that wait."""
    time: int = 0
    """The timestamp of the records that come next; 0 until some were fetched."""
    horizon: int | None = None
    """Where it carries late labels, the timestamp up to which they fit its share of the table."""
    joined: int = 0
    """The log position up to which its events were supplied to the labels that asked."""
    rereading: int = 0
    """How many old offsets its owner must still read before it can supply more."""
    lead: int = 0
    """The percentage of its allowance by which it may be ahead. A new owner starts from that."""


class CommitNote(msgspec.Struct, omit_defaults=True):
    """The metadata of a commit. One that another tool made has none, and is taken on trust."""

    topic_id: str | None = None
    buffered_from: int | None = None
    """The oldest offset in the late-label buffer, from which a new owner rebuilds it."""
    usable: bool = True
    """False until the topic has yielded an event."""
    pace: Pace | None = None
    member: str = ""
    """The owner's `Member.note`, which a user's own client.id would hide."""

    @classmethod
    def of(cls, commit: Commit) -> "CommitNote":
        try:
            return msgspec.json.decode(commit.metadata, type=cls)
        except ValueError:
            return cls()
