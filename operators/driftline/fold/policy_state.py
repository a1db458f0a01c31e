"""A pipeline's policy and lists, as its log has set them. Rollbacks and undos leave them alone."""

import msgspec
from msgspec.structs import replace

from driftline.fold import log
from driftline.policy.limits import MAX_EDITED_ENTRIES, MAX_LISTS, check_list_name

NO_BENIGN_LABEL = (
    "Until the label of good events is known, `score` is 0, and what no rule matches is allowed. "
    "Unless it has a usual name such as ham, name it with `driftline set --benign LABEL`."
)

_COMMANDS_KEPT = 1000
_KEYS_REMEMBERED = 5
_TEXT_KEPT = 2 << 20
_RETIRED_KEPT = 4096
# A record's time is that of its command's clock, which may be ahead of the workers'.
_SLACK_MS = 86_400_000


class StoredList(msgspec.Struct, frozen=True):
    """Times are in ms, and an expiry of None means never."""

    chunks: tuple[log.ListChunk, ...] = ()
    imported: int = 0
    imported_at: int | None = None
    import_expires: int | None = None
    added: dict[str, int | None] = {}
    removed: tuple[str, ...] = ()


class Revision(msgspec.Struct, frozen=True):
    """A policy, in force from `version` on."""

    version: int
    timestamp: int
    record: log.ApplyPolicy


class ListAction(msgspec.Struct, frozen=True):
    """A command on a list, without the bulk of its record."""

    version: int
    timestamp: int
    record: log.ListCommand
    entries: int = 0


class PolicyState(msgspec.Struct, frozen=True):
    """Each command makes a new one, so snapshots and threads share it.

    It keeps its own history, as hourly imports would push out the commands that an undo needs.
    """

    version: int = 0
    """The version that the last of its commands made."""
    revisions: tuple[Revision, ...] = ()
    first_version: int | None = None
    lists: dict[str, StoredList] = {}
    list_actions: tuple[ListAction, ...] = ()
    retired: tuple[tuple[int, bytes], ...] = ()
    """Chunks that only the history needs, each with the version that replaced it."""

    @property
    def current(self) -> Revision | None:
        return self.revisions[-1] if self.revisions else None

    def chunks_needed(self, since: int) -> set[bytes]:
        """Return the digests of the chunks of every list from this version on."""
        in_force = {chunk.digest for stored in self.lists.values() for chunk in stored.chunks}
        return in_force | {digest for version, digest in self.retired if version > since}

    def with_policy(self, revision: Revision) -> "PolicyState":
        """Raise `ValueError` if the policy is not the one that the command has seen."""
        based_on = revision.record.based_on
        if based_on not in (None, self.current.version if self.current else 0):
            raise ValueError("another policy was applied in between")
        revisions = [*self.revisions, revision][-_COMMANDS_KEPT:]
        while sum(len(kept.record.text) for kept in revisions) > _TEXT_KEPT:
            del revisions[0]
        first = self.first_version or revision.version
        return replace(self, version=revision.version, revisions=(*revisions,), first_version=first)

    def with_list_command(self, record: log.ListCommand, version: int, now: int) -> "PolicyState":
        """Raise `ValueError` or `SettingsError` past a limit."""
        check_list_name(record.name)
        before = self.lists.get(record.name, StoredList())
        after = _changed(before, record, now)
        lists = self.lists | {record.name: after}
        if isinstance(record, log.DeleteList):
            del lists[record.name]
        if len(lists) > MAX_LISTS:
            raise ValueError(f"a pipeline has at most {MAX_LISTS} lists, so one must go first")
        if len(after.added) + len(after.removed) > MAX_EDITED_ENTRIES:
            raise ValueError(
                f"at most {MAX_EDITED_ENTRIES:,} entries are added and removed one by one; "
                "`driftline list import` takes more"
            )
        kept = {chunk.digest for chunk in after.chunks}
        retired = [(version, chunk.digest) for chunk in before.chunks if chunk.digest not in kept]
        return replace(
            self,
            version=version,
            lists=lists,
            list_actions=(*self.list_actions, _action(record, version, now))[-_COMMANDS_KEPT:],
            retired=(*self.retired, *retired)[-_RETIRED_KEPT:],
        )


def _changed(stored: StoredList, record: log.ListCommand, now: int) -> StoredList:
    added = {key: at for key, at in stored.added.items() if at is None or at > now - _SLACK_MS}
    match record:
        case log.ImportList():
            return StoredList(record.chunks, record.entries, now, record.expires_at)
        case log.AddEntries():
            return replace(stored, added=added | dict.fromkeys(record.keys, record.expires_at))
        case log.RemoveEntries():
            gone = set(record.keys)
            removed = sorted(gone.union(stored.removed)) if stored.chunks else []
            kept = {key: at for key, at in added.items() if key not in gone}
            return replace(stored, added=kept, removed=tuple(removed))
        case log.DeleteList():
            return StoredList()


def _action(record: log.ListCommand, version: int, now: int) -> ListAction:
    match record:
        case log.ImportList():
            return ListAction(version, now, replace(record, chunks=()), record.entries)
        case log.AddEntries() | log.RemoveEntries():
            brief = replace(record, keys=[key[:200] for key in record.keys[:_KEYS_REMEMBERED]])
            return ListAction(version, now, brief, len(record.keys))
        case log.DeleteList():
            return ListAction(version, now, record)
