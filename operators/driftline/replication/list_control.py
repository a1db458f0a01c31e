"""Changing a pipeline's lists, for the commands and the console. Expiries are times in ms."""

from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from driftline.errors import SettingsError
from driftline.events.limits import CHUNK_BYTES
from driftline.fold import log
from driftline.fold.policy_state import StoredList
from driftline.policy.entries import Kinds, entry_key, usable_keys, value_keys
from driftline.policy.limits import MAX_IMPORTED_ENTRIES, check_list_name
from driftline.replication.control import Controller
from driftline.replication.list_store import LostList
from driftline.replication.policy_report import current_file, list_contents, no_such_list

# An import stores only its changes, until they are this many chunks or as large as the list.
_MOST_CHANGES = 200


class ListChange(NamedTuple):
    version: int
    added: int
    removed: int
    notes: list[str]


def add_entries(
    controller: Controller, name: str, entries: Iterable[str], expires_at: int | None = None
) -> ListChange:
    """Add entries, or renew their expiry. The list is made if there is none."""
    check_list_name(name)
    keys = _few_keys(entries)
    version = controller.submit(log.AddEntries(name, keys, expires_at))
    return ListChange(version, len(keys), 0, _notes(controller, name))


def remove_entries(controller: Controller, name: str, entries: Iterable[str]) -> ListChange:
    """Raise `SettingsError`, and change nothing, unless every entry is there to be removed."""
    controller.replica.catch_up()
    keys, state = _few_keys(entries), controller.fold.policy
    present = list_contents(state, controller.replica.lists, name, now=0)
    declared, kinds = current_file(state).lists.get(name, ()), Kinds.of(present)

    def cover(key: str) -> str:
        wider = [found for found in value_keys(key, kinds) if found in present and found != key]
        return f" The entry {wider[0]!r} covers it." if wider else ""

    for key in keys:
        if key in declared:
            raise SettingsError(f"{key!r} is in the policy's own [lists]. Change the policy.")
        if key not in present:
            raise SettingsError(f"{key!r} is no entry of {name!r}, so nothing changed.{cover(key)}")
    notes = [f"{key!r} still matches.{why}" for key in keys if (why := cover(key))]
    return ListChange(controller.submit(log.RemoveEntries(name, keys)), 0, len(keys), notes)


def import_entries(
    controller: Controller, name: str, entries: Iterable[str], expires_at: int | None = None
) -> ListChange:
    """Replace all of a list. Nothing changes until the last step, which is one log record."""
    check_list_name(name)
    keys, notes = usable_keys(entries)
    if not 0 < len(keys) <= MAX_IMPORTED_ENTRIES:
        raise SettingsError(
            f"An import takes 1 to {MAX_IMPORTED_ENTRIES:,} entries, but there are {len(keys):,}. "
            f"Nothing changed. To be rid of the list, use `driftline list remove {name} --all`."
        )
    controller.replica.catch_up()
    stored = controller.fold.policy.lists.get(name, StoredList())
    store, producer = controller.replica.lists, controller.producer
    chunks, old = list[log.ListChunk](), set[str]()
    with suppress(LostList):
        chunks, old = list(stored.chunks), store.keys(stored.chunks)
    new, gone = keys - old, old - keys
    stored_keys = sum(chunk.entries for chunk in chunks) + len(new) + len(gone)
    most_chunks = _MOST_CHANGES + sum(map(len, keys)) // CHUNK_BYTES
    if stored_keys > 2 * len(keys) or len(chunks) > most_chunks:
        chunks = store.write(producer, keys, removes=False)
    else:
        chunks += store.write(producer, gone, removes=True)
        chunks += store.write(producer, new, removes=False)
    old.difference_update(stored.removed)
    old.update(stored.added)
    added, removed = len(keys - old), len(old - keys)
    record = log.ImportList(name, tuple(chunks), len(keys), added, removed, expires_at)
    return ListChange(controller.submit(record), added, removed, notes + _notes(controller, name))


def delete_list(controller: Controller, name: str) -> int:
    """Return the version from which the list has only what the policy declares."""
    controller.replica.catch_up()
    state = controller.fold.policy
    file = current_file(state)
    if name not in state.lists:
        raise no_such_list(name, state.lists)
    if name in file.list_names and name not in file.lists:
        raise SettingsError(
            f"A rule uses {name!r}. Apply a policy without it, or with {name} = [] in [lists]."
        )
    return controller.submit(log.DeleteList(name))


def _few_keys(entries: Iterable[str]) -> list[str]:
    keys = list(dict.fromkeys(map(entry_key, entries)))
    if len("\n\n".join(keys).encode()) > CHUNK_BYTES:
        raise SettingsError(
            f"One command takes {CHUNK_BYTES >> 10} KiB of entries. Use `driftline list import`."
        )
    return keys


def _notes(controller: Controller, name: str) -> list[str]:
    is_used = name in current_file(controller.fold.policy).list_names
    return [] if is_used else [f"No rule uses {name!r} yet."]
