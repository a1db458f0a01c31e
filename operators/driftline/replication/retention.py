"""Which snapshots are kept, and where the log may be trimmed."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from driftline.settings import Settings

RECENT = 3
# Without a history: (seconds, how many such periods keep a snapshot)
_PERIODS = ((600, 3), (3600, 6), (86400, 7))

# The history loses about one part in this many when its oldest snapshot goes.
_PARTS = 24
# A rebuild folds at most about this much of the log, which takes seconds.
_REBUILD_BYTES = 32 << 20
# Folding a record costs as much as this many bytes of rows, however small it is.
_RECORD_COST_BYTES = 2048
# Snapshots lie at least this many of their own sizes apart, so that most of the room is log.
_LOG_PER_SNAPSHOT = 8
# The rest is for what Kafka has yet to compact or delete.
_USABLE_SHARE = 0.9


class Stored(Protocol):
    """What retention knows of a snapshot."""

    @property
    def model_version(self) -> int: ...
    @property
    def written_at(self) -> float: ...
    @property
    def size(self) -> int: ...
    @property
    def log_bytes(self) -> int: ...


class Retention(NamedTuple):
    kept: set[int]
    """The positions of the snapshots that stay."""
    trim_before: int
    """The log offset below which nothing is needed."""


def plan_retention(snapshots: Sequence[Stored], settings: Settings, now: float) -> Retention:
    """Choose among one log's snapshots, given oldest first. The newest `RECENT` always stay."""
    last_to_go = len(snapshots) - RECENT
    if last_to_go < 0:
        return Retention(set(range(len(snapshots))), 0)
    if not settings.history:
        kept = positions_to_keep([snapshot.written_at for snapshot in snapshots])
        return Retention(kept, snapshots[last_to_go].model_version)
    room = _USABLE_SHARE * (settings.history_mb << 20)
    spaced = sorted({*_spaced(snapshots, settings, room), *range(last_to_go, len(snapshots))})
    size = 0
    for at in reversed(spaced):
        size += snapshots[at].size
        if at < last_to_go and size + snapshots[-1].log_bytes - snapshots[at].log_bytes > room:
            return _from(spaced[spaced.index(at) + 1], spaced, snapshots)
        if at <= last_to_go and snapshots[at].written_at <= now - settings.history:
            return _from(at, spaced, snapshots)
    if size + snapshots[-1].log_bytes > room:
        return _from(0, spaced, snapshots)
    return Retention(set(spaced), 0)


def _from(first: int, spaced: list[int], snapshots: Sequence[Stored]) -> Retention:
    return Retention({at for at in spaced if at >= first}, snapshots[first].model_version)


def _spaced(snapshots: Sequence[Stored], settings: Settings, room: float) -> list[int]:
    """Keep each snapshot that is far enough from the last one kept, so that none is displaced."""
    kept = [0]
    for at, snapshot in enumerate(snapshots):
        before, worth = snapshots[kept[-1]], _LOG_PER_SNAPSHOT * snapshot.size
        grown = snapshot.log_bytes - before.log_bytes
        work = grown + _RECORD_COST_BYTES * (snapshot.model_version - before.model_version)
        if (
            grown >= max(worth, room / _PARTS)
            or work >= max(worth, _REBUILD_BYTES)
            or snapshot.written_at - before.written_at
            >= settings.history * max(worth / room, 1 / _PARTS)
        ):
            kept.append(at)
    return kept


def positions_to_keep(written_at: Sequence[float]) -> set[int]:
    """Choose the newest few snapshots, and older ones at widening intervals.

    Each period keeps its first snapshot, so a later one never displaces it. Periods without any
    do not count, so an idle pipeline loses nothing.

    >>> sorted(positions_to_keep([0, 60, 120, 180, 600, 660, 720, 780, 840]))
    [0, 4, 6, 7, 8]
    """
    positions = range(len(written_at))
    kept = set(positions[-RECENT:])
    for seconds, count in _PERIODS:
        firsts = {written_at[position] // seconds: position for position in reversed(positions)}
        kept.update(firsts[period] for period in sorted(firsts)[-count:])
    return kept
