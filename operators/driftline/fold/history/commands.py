"""The commands that took effect on a pipeline, and what they imply for each of its versions."""

from collections.abc import Sequence
from types import UnionType

import msgspec

from driftline.fold import log
from driftline.fold.history.exclusions import NEVER, Exclusion, Exclusions

_ACTIONS_KEPT = 1000
_CHANGING = log.Switch | log.Rollback | log.Rebuilt | log.Unblock | log.Erase


class Action(msgspec.Struct, frozen=True):
    """A command's record, with the version that it made and its time in ms."""

    version: int
    timestamp: int
    record: log.Command


class CommandHistoryState(msgspec.Struct):
    actions: list[Action] = []
    complete_from: int = 0


class CommandHistory:
    """Holds the newest actions, and all that a block depends on."""

    def __init__(self, state: CommandHistoryState) -> None:
        self.actions = list(state.actions)
        self.complete_from = state.complete_from
        """Every action after this version is here."""

    def state(self) -> CommandHistoryState:
        return CommandHistoryState(list(self.actions), self.complete_from)

    def add(self, action: Action) -> None:
        self.actions.append(action)
        spare = [old for old in self.actions if not _bears_on_blocks(old.record)]
        if len(spare) > _ACTIONS_KEPT:
            self.actions.remove(spare[0])
            self.complete_from = max(self.complete_from, spare[0].version)

    @property
    def last_change(self) -> int:
        """The version of the last action that a rebuild must have known of."""
        changes = (a for a in self.actions if isinstance(a.record, _CHANGING))
        return max((action.version for action in changes), default=0)

    def in_force(self, version: int) -> dict[int, Exclusion]:
        """Return the undos that had been made by this version and not taken back, by version."""
        earlier = [action for action in self.actions if action.version <= version]
        return {undo.version: undo for undo in exclusions_of(earlier).undos}

    def left_out(self, version: int) -> dict[int, Exclusion]:
        """Return the undos that held for this version's model. A rollback may go behind some."""
        action = self._origin(version, log.Switch | log.Rebuilt)
        out = self.in_force(action.version) if action else {}
        rollbacks = (a.version for a in self.actions if isinstance(a.record, log.Rollback))
        last = max((at for at in rollbacks if at <= version), default=0)
        # A rollback's model is rebuilt without what was erased by then.
        return out | {
            at: undo for at, undo in self.in_force(last).items() if undo.selection.erasure
        }

    def deployment_behind(self, version: int) -> Action | None:
        """Return the deployment from whose file this version's model descends."""
        return self._origin(version, log.Switch)

    def unknown_to(self, version: int) -> list[Exclusion]:
        """Return the undos in force now whose labels this version's model may have learned."""
        out = self.left_out(version)
        undos = self.in_force(NEVER).values()
        return [undo for undo in undos if undo.first < version and undo.version not in out]

    def discarded(self, version: int) -> list[range]:
        """Return the log offsets whose labels rollbacks have kept from this version's model."""
        spans = []
        for action in reversed(self.actions):
            if action.version <= version and isinstance(action.record, log.Rollback):
                version = action.record.version
                spans.append(range(version, action.version))
        return spans

    def _origin(self, version: int, kinds: UnionType | type) -> Action | None:
        """Return the last such action in a model's descent, which follows rollbacks."""
        for action in reversed(self.actions):
            if action.version <= version:
                if isinstance(action.record, log.Rollback):
                    version = action.record.version
                elif isinstance(action.record, kinds):
                    return action
        return None


def exclusions_of(actions: Sequence[Action]) -> Exclusions:
    """Return the undos that are in force after these actions."""
    undos: dict[int, Exclusion] = {}
    for action in actions:
        match action.record:
            case log.Undo(selection=selection, first=first, block=block):
                blocked = dict.fromkeys(selection.labellers if block else (), NEVER)
                undos[action.version] = Exclusion(action.version, selection, first, blocked)
            case log.TakeBack(version=version):
                undos.pop(version, None)
            case log.Unblock(labeller=name):
                for undo in undos.values():
                    if undo.blocked_until.get(name) == NEVER:
                        undo.blocked_until[name] = action.version
    return Exclusions(undos.values())


def _bears_on_blocks(record: log.Command) -> bool:
    is_block = isinstance(record, log.Undo) and record.block
    return is_block or isinstance(record, log.TakeBack | log.Unblock)
