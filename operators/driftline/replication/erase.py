"""`driftline erase`: a tombstone in the log, then a rebuild without the labels that it names.

The tombstone takes effect at once. If the command is killed after it, run it again.
"""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field

from driftline.activity import records as activity
from driftline.errors import SettingsError
from driftline.events.entities import as_counted, hash_entity
from driftline.fold import log
from driftline.fold.erasures import Erasures, hash_id
from driftline.fold.fold import Fold
from driftline.fold.forgetting import held_for
from driftline.fold.history.commands import CommandHistory, CommandHistoryState, exclusions_of
from driftline.fold.undo.erased_search import ErasedSearch
from driftline.fold.undo.rebuild import Rebuild, rebuild_base
from driftline.kafka.transfer import confirm_all
from driftline.replication.control import Controller
from driftline.replication.history import History
from driftline.replication.inputs import input_origins
from driftline.replication.rebuild_start import rebuild_start
from driftline.replication.times import iso_time
from driftline.replication.undo import Rebuilder
from driftline.replication.undo_plan import UndoLimits


@dataclass
class Erased:
    version: int
    events: int = 0
    """The labelled events that were taken out of the model or the quarantine."""
    kept_ids: list[str] = field(default_factory=list)
    """The events whose labels cannot be unlearned."""
    kept_unnamed: int = 0
    """An entity's labels from before the history, of which only the number is known."""
    notes: list[str] = field(default_factory=list)


def tombstone_for(
    controller: Controller, ids: Sequence[str], entities: Sequence[tuple[str, str]], now: float
) -> log.Erase:
    """Hash what is to be erased, and note where the inputs end."""
    controller.replica.catch_up()
    controller.migrate()  # The oldest pipelines have no key before that.
    settings, admin = controller.fold.settings, controller.admin
    sources, key = dict(settings.features.entities), settings.audit_key
    if unknown := [name for name, _ in entities if name not in sources]:
        remedy = f"Use one of: {', '.join(sources)}" if sources else "It has none, so use --id"
        raise SettingsError(f"The pipeline has no entity {unknown[0]!r}. {remedy}.")
    origins = input_origins(admin, controller.fold)
    ends = [(origins[at], end) for at, end in admin.high_watermarks(origins).items()]
    hashes = [hash_entity(name, as_counted(sources[name], value), key) for name, value in entities]
    return log.Erase([hash_id(event_id, key) for event_id in ids], hashes, ends, round(1000 * now))


def erase(controller: Controller, history: History, tombstone: log.Erase) -> Erased:
    controller.replica.catch_up()
    held = held_for(controller.fold.quarantine, tombstone, controller.fold.settings.audit_key)
    report = Erased(version := controller.submit(tombstone))
    if tombstone.entities and controller.admin.topic(topic := controller.replica.names.activity):
        forget = activity.Forget(tombstone.entities, tombstone.ends)
        controller.producer.append(topic, activity.encode(forget))
        confirm_all(controller.producer)

    live, limits = controller.fold, UndoLimits.of(controller.fold, history)
    search = ErasedSearch(live, live.erasures.all[version])
    history.advance(search, limits.start.version, version, "Searching")
    found = sorted(search.found.values())
    out_of_reach = bisect_left(
        found, True, key=lambda label: _is_in_reach(controller, limits, label[0])
    )
    kept = {event_id for _, event_id in found[:out_of_reach]}
    if kept:
        report.notes.append(_why_kept(limits, found[out_of_reach - 1][0]))
    if not limits.start.is_creation:
        older, report.kept_unnamed = _before(history.fold_at(limits.start.version), tombstone)
        kept |= older.difference(label.id for label in held)
        report.notes.append(f"The history begins at {iso_time(limits.start.time)}.")
    report.kept_ids, report.events = sorted(kept), len(found) - out_of_reach
    if report.events:
        first, selection = found[out_of_reach][0], log.Selection(erasure=version)
        record = log.Undo("", "", live.commands.last_change, selection, first, report.events)
        report.version, _ = Rebuilder(controller, history, limits, record, first).run()
    return report


def version_without_erased(live: Fold, history: History, version: int) -> Fold:
    """Return a past version, rebuilt if it has labels that were erased since."""
    past = history.fold_at(version)
    erased = [undo for undo in live.commands.unknown_to(version) if undo.selection.erasure]
    left = _left_behind(live, history, version).values()
    firsts = [*(undo.first for undo in erased), *map(min, left)]
    if not firsts:
        return past
    earlier = [action for action in live.commands.actions if action.version <= version]
    commands, exclusions = CommandHistory(CommandHistoryState(earlier)), exclusions_of(earlier)
    base = rebuild_base(commands, exclusions, min(firsts))
    if base < history.start().version:
        clean = erased[-1].version if erased else max(live.erasures.all)
        raise SettingsError(
            f"Version {version} has labels that were erased since, and the history no longer "
            f"reaches back to them. Choose a version from {clean} on."
        )
    rebuild = Rebuild(history.fold_at(base), commands, exclusions, {}, live.erasures)
    history.advance(rebuild, base, version, "Leaving out erased labels")
    return rebuild.fold


def roll_back(controller: Controller, history: History, version: int) -> int:
    """Serve a past version without the labels that were erased since. Return the new version."""
    controller.replica.catch_up()
    served = controller.return_to(version_without_erased(controller.fold, history, version))
    # Later rebuilds know only by an undo where an erasure's labels begin.
    for erasure, offsets in _left_behind(controller.fold, history, version).items():
        live, first = controller.fold, min(offsets)
        limits, selection = UndoLimits.of(live, history), log.Selection(erasure=erasure)
        if _is_in_reach(controller, limits, first):
            record = log.Undo("", "", live.commands.last_change, selection, first, len(offsets))
            Rebuilder(controller, history, limits, record, first).run()
    return served


def _left_behind(live: Fold, history: History, version: int) -> dict[int, list[int]]:
    """Return, by erasure, the offsets of this version's labels that a `deploy` hid from it."""
    own, left = live.commands.deployment_behind(version), {}
    start = max(history.start().version, own.version if own else 0)
    unlearned_from = {undo.selection.erasure: undo.first for undo in live.exclusions.undos}
    for at, tombstone in live.erasures.since(version):
        if live.commands.deployment_behind(at) != own:
            search = ErasedSearch(live, tombstone, only_new=False)
            history.advance(search, start, version, "Searching")
            end = unlearned_from.get(at, at)
            if offsets := [offset for offset, _ in search.found.values() if offset < end]:
                left[at] = offsets
    return left


def _is_in_reach(controller: Controller, limits: UndoLimits, offset: int) -> bool:
    if limits.deployment and offset < limits.deployment.version:
        return False
    live, store, oldest = controller.fold, controller.replica.store, limits.start.version
    return rebuild_start(live.commands, live.exclusions, store, oldest, offset).version >= oldest


def _why_kept(limits: UndoLimits, offset: int) -> str:
    if limits.deployment and offset < limits.deployment.version:
        return f"The file deployed at version {limits.deployment.version} cannot be taken apart."
    return "Unlearning them would bring back labels that an earlier undo took out."


def _before(oldest: Fold, tombstone: log.Erase) -> tuple[set[str], int]:
    """Return what the oldest version knows of the erased labels: some ids, and a count."""
    key, reputation = oldest.settings.audit_key, oldest.model.reputation
    learned = (entry.latest.id for entry in oldest.late_labels.state().entries if entry.learned)
    ids = {*Erasures([(0, tombstone)], key).named_ids(learned)}
    ids.update(label.id for label in held_for(oldest.quarantine, tombstone, key))
    return ids, reputation.labels_of(tombstone.entities) if reputation else 0
