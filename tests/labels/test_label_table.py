"""What the label table makes of wild timestamps, and of events that it has evicted."""

import pytest

from driftline.labels import label_table
from driftline.labels.label_entries import TableState
from driftline.labels.label_table import LabelTable
from driftline.labels.records import HeldEvent, LateLabel, Origin
from driftline.settings import Settings
from harness.events import settings_at

NOW, YEAR = 10**12, 365 * 86_400_000
ORIGIN = Origin("topic", 0)


def teach(table, settings, number, label="spam", timestamp=NOW, offset=0):
    """Offer a label, then its event, and return what is learned."""
    table.offer(LateLabel(str(number), label, False, timestamp, ORIGIN, offset), settings, NOW)
    match = table.match(HeldEvent(str(number), NOW, ORIGIN, number, None, None, b""), settings)
    return match and match.label.label


@pytest.mark.parametrize("is_wild_first", [True, False])
def test_a_label_stamped_a_year_ahead_is_counted_and_hides_no_other(is_wild_first):
    table, settings = LabelTable(TableState()), Settings(label_window=60)
    labels = [("wild", NOW + YEAR), ("right", NOW + 1000)][:: 1 if is_wild_first else -1]
    assert {teach(table, settings, 1, *label) for label in labels} == {None, "right"}
    assert (table.counts.joined, table.counts.expired, table.counts.waiting) == (1, 1, 0)


def test_at_level_1_it_hides_the_other_as_it_does_from_earlier_releases():
    table, settings = LabelTable(TableState()), settings_at(level=1, label_window=60)
    assert teach(table, settings, 1, "wild", NOW + YEAR) is teach(table, settings, 1) is None


@pytest.mark.parametrize(("level", "joined"), [(1, 2), (2, 7)])
def test_an_evicted_event_is_never_learned_again_and_hides_older_ones_only_much_later(
    level, joined, monkeypatch
):
    monkeypatch.setattr(label_table, "_PLACES_KEPT", 5)
    table, settings = (
        LabelTable(TableState()),
        settings_at(level=level, label_window=60, label_capacity=2),
    )
    learned = []
    for offset, number in enumerate([*range(20, 0, -1), *range(20, 12, -1)]):
        table = LabelTable(table.state())
        learned += [number] if teach(table, settings, number, offset=offset) else []
    assert learned == list(range(20, 20 - len(learned), -1))
    assert len(learned) == joined
