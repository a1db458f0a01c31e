"""Where a rebuild starts: at a version as it was served, or as an erasure has rebuilt it.

Served versions between an erasure's first label and its end still have its labels. Once that first
label has left the history, only the snapshots that the erasure wrote on its way can stand in.
"""

from typing import NamedTuple

from driftline.fold import log
from driftline.fold.history.commands import CommandHistory
from driftline.fold.history.exclusions import NEVER, Exclusions
from driftline.fold.undo.rebuild import rebuild_base
from driftline.replication.snapshot_store import Manifest, SnapshotStore


class RebuildStart(NamedTuple):
    version: int
    """It lies before the history if no start will do."""
    snapshot: Manifest | None = None


def rebuild_start(
    commands: CommandHistory, exclusions: Exclusions, store: SnapshotStore, oldest: int, first: int
) -> RebuildStart:
    """`first` is the offset of the first label that the newest undo changes."""
    base = rebuild_base(commands, exclusions, first)
    if base >= oldest:
        return RebuildStart(base)
    wanted = {undo.version: undo for undo in exclusions.undos if undo.version < NEVER}
    made_at = {
        action.record.deployment: action.version
        for action in commands.actions
        if isinstance(action.record, log.Undo)
    }
    for manifest in reversed(store.rebuilt()):
        at = manifest.model_version
        if oldest <= at <= first and manifest.rebuilt_by in made_at:
            held = commands.in_force(made_at[manifest.rebuilt_by])
            differing = ((wanted | held)[version] for version in wanted.keys() ^ held.keys())
            if all(undo.first >= at for undo in differing) and not _is_rolled_over(commands, at):
                return RebuildStart(at, manifest)
    return RebuildStart(base)


def _is_rolled_over(commands: CommandHistory, version: int) -> bool:
    return any(
        isinstance(action.record, log.Rollback) and action.record.version < version < action.version
        for action in commands.actions
    )
