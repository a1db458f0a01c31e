"""Which snapshots are kept: the newest few, and older ones at widening intervals."""

from collections.abc import Sequence

RECENT = 3
# (seconds, how many such periods keep a snapshot)
_PERIODS = ((600, 3), (3600, 6), (86400, 7))


def positions_to_keep(written_at: Sequence[float]) -> set[int]:
    """Choose among snapshots, given oldest first by when they were written.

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
