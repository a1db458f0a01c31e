"""What a worker stores beside each committed offset."""

import msgspec

from driftline.kafka.client import Commit


class CommitNote(msgspec.Struct, omit_defaults=True):
    """The metadata of a commit. One that another tool made has none, and is taken on trust."""

    topic_id: str | None = None
    buffered_from: int | None = None
    """The oldest offset in the late-label buffer, from which a new owner rebuilds it."""
    usable: bool = True
    """False until the topic has yielded an event."""

    @classmethod
    def of(cls, commit: Commit) -> "CommitNote":
        try:
            return msgspec.json.decode(commit.metadata, type=cls)
        except ValueError:
            return cls()
