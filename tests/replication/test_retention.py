from itertools import pairwise
from typing import NamedTuple

import pytest

from driftline.replication.retention import RECENT, plan_retention
from driftline.settings import Settings

DAY, MIB = 86_400, 1 << 20


class Stored(NamedTuple):
    model_version: int
    written_at: float
    size: int
    log_bytes: int


def keep_writing(settings, *, count, seconds, size, growth):
    """Yield the kept snapshots and the log's start after each snapshot that is written."""
    kept, start = [], Stored(0, 0, 0, 0)
    for number in range(1, count + 1):
        kept.append(Stored(10 * number, seconds * number, size, growth * number))
        plan = plan_retention(kept, settings, seconds * number)
        newest, kept = kept[-RECENT:], [kept[at] for at in sorted(plan.kept)]
        assert kept[-RECENT:] == newest
        if plan.trim_before:
            [start] = (s for s in kept[: 1 - RECENT] if s.model_version == plan.trim_before)
        yield kept, start


def test_the_log_reaches_back_as_far_as_asked_and_little_further():
    settings = Settings(history=7 * DAY)
    for kept, start in keep_writing(settings, count=2000, seconds=900, size=MIB, growth=1000):
        now = kept[-1].written_at
        assert min(now, 7 * DAY) <= now - start.written_at < 7.4 * DAY
        assert len(kept) <= 26 + RECENT


@pytest.mark.parametrize(("megabytes", "size"), [(100, MIB), (100, 10 * MIB), (4096, 2 * MIB)])
def test_the_history_stays_within_its_size_and_uses_most_of_it(megabytes, size):
    settings = Settings(history=7 * DAY, history_mb=megabytes)
    growth, used = megabytes * MIB // 200, []
    for kept, start in keep_writing(settings, count=600, seconds=60, size=size, growth=growth):
        used.append(sum(s.size for s in kept) + kept[-1].log_bytes - start.log_bytes)
    assert 0.8 < max(used) / (megabytes * MIB) <= 0.9
    if size < megabytes * MIB / 50:
        assert min(used[300:]) > 0.7 * megabytes * MIB


def test_no_version_is_far_from_a_snapshot():
    settings = Settings(history=7 * DAY)
    *_, (kept, _) = keep_writing(settings, count=500, seconds=60, size=MIB, growth=4 * MIB)
    gaps = [after.log_bytes - before.log_bytes for before, after in pairwise(kept)]
    assert max(gaps) == 32 * MIB


def test_without_a_history_the_log_ends_at_the_third_newest_snapshot():
    *_, (kept, start) = keep_writing(Settings(), count=200, seconds=60, size=MIB, growth=MIB)
    assert start == kept[-RECENT]
    assert [s.written_at // 60 for s in kept] == [1, 60, 120, 180, 190, 198, 199, 200]
