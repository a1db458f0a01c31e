"""The label table and the joiner, as a worker drives them."""

import pytest
from msgspec.structs import asdict

from driftline.buffer.joiner import Joiner
from driftline.errors import DriftlineError
from driftline.fold.log import Pause
from driftline.fold.log_format import encode_record
from driftline.labels.records import Origin
from harness.events import (
    apply,
    labels_only,
    new_fold,
    read,
    through_a_snapshot,
    unlabelled,
    updates,
    urls,
)
from harness.simulation.cluster import HandClock

EVENT = {"id": "7", "text": "win a prize"}


class Desk:
    """One worker's buffer beside a fold with a window of a minute."""

    def __init__(self, buffer_bytes=1 << 30, **settings):
        self.fold, self.joiner = (
            new_fold(label_window=60, **settings),
            Joiner(HandClock(), buffer_bytes),
        )
        self.offset = 0
        self.joins, self.taught = [], []

    def receive(self, *records, second=0):
        place = {"first": self.offset, "timestamp": second * 1000}
        self.offset += len(records)
        for update in updates(records, **place):
            self.joiner.want(apply(self.fold, update, timestamp=second * 1000).newly_waiting)
        events = read(records, late_labels=True, **place).events
        self.joiner.hold(events, ["ham"] * len(events), {"in": "input-id"}, self.fold.late_labels)
        while join := self.joiner.next_join(self.fold.late_labels, self.fold.settings):
            self.joins.append(join)
            self.taught += [match.label.label for match in apply(self.fold, join).matches]

    def label(self, label, second=0, **more):
        self.receive({"id": "7", "label": label, **more}, second=second)

    @property
    def counts(self):
        return {name: n for name, n in asdict(self.fold.late_labels.counts).items() if n}


@pytest.fixture
def desk():
    return Desk()


def test_a_label_is_joined_once_however_often_it_or_the_join_is_repeated(desk):
    desk.receive(EVENT)
    desk.label("spam")
    desk.label("spam", second=1)
    apply(desk.fold, *desk.joins)
    assert (desk.fold.model.learned, desk.counts) == (1, {"joined": 1})


def test_a_label_may_come_first_and_wait_across_a_snapshot(desk):
    desk.label("spam")
    assert desk.counts == {"waiting": 1}
    desk.fold = through_a_snapshot(desk.fold)
    desk.receive(EVENT, second=30)
    assert (desk.taught, desk.counts) == (["spam"], {"joined": 1})


def test_a_correction_is_learned_and_counted(desk):
    desk.receive(EVENT)
    desk.label("spam", second=1)
    desk.label("ham", second=2)
    assert (desk.taught, desk.counts) == (["spam", "ham"], {"joined": 1, "corrected": 1})


def test_the_label_with_the_latest_timestamp_wins_whatever_the_order(desk):
    desk.receive(EVENT)
    desk.label("ham", second=2)
    desk.label("spam", second=1)
    assert desk.taught == ["ham"]


def test_a_late_label_corrects_the_events_own_but_does_not_repeat_it(desk):
    desk.receive(EVENT | {"label": "spam"})
    desk.label("spam")
    desk.label("ham", second=1)
    assert (desk.fold.model.learned, desk.counts) == (2, {"corrected": 1})


def test_a_label_outside_the_window_expires(desk):
    desk.receive(EVENT)
    desk.label("spam", second=61)
    assert (desk.taught, desk.counts) == ([], {"expired": 1})


def test_an_id_may_be_used_again_after_the_window(desk):
    for second in (0, 500):
        desk.receive(EVENT, second=second)
        desk.label("spam", second=second + 1)
    assert desk.counts == {"joined": 2}


def test_a_label_may_come_first_for_an_id_that_is_used_again(desk):
    desk.receive(EVENT)
    desk.label("spam", second=1)
    desk.label("spam", second=500)
    desk.receive(EVENT, second=501)
    assert desk.counts == {"joined": 2}


def test_one_label_that_is_repeated_too_late_blocks_no_other(desk):
    events = urls(20)
    desk.receive(*unlabelled(events), EVENT)
    desk.label("spam", second=1)
    desk.label("spam", second=500)
    desk.receive(*labels_only(events), second=2)
    assert desk.counts == {"joined": 21, "expired": 1}


@pytest.mark.parametrize(("discard", "learned"), [(False, 30), (True, 10)])
def test_labels_wait_across_a_pause_unless_they_came_in_one_that_is_discarded(
    desk, discard, learned
):
    events = urls(30)
    desk.receive(*labels_only(events[:10]))
    apply(desk.fold, Pause(True))
    desk.receive(*labels_only(events[10:]), *unlabelled(events[20:]))
    assert desk.fold.model.learned == 0
    apply(desk.fold, Pause(False, discard))
    desk.receive(*unlabelled(events[:20]))
    assert (desk.fold.model.learned, len(desk.fold.quarantine)) == (learned, 0)
    desk.receive(*labels_only(events), second=1)
    assert desk.fold.model.learned == 30


def test_an_event_from_the_future_does_not_stretch_the_covered_window(desk):
    now = int(HandClock().now())
    desk.receive(EVENT, second=now - 10)
    desk.receive(EVENT | {"id": "8"}, second=now + 10**6)
    assert desk.joiner.covered_seconds == 10


def test_the_table_is_bounded_and_counts_the_labels_that_it_drops():
    desk = Desk(label_capacity=10)
    desk.receive(*labels_only(urls(25)))
    assert desk.counts == {"waiting": 10, "expired": 15}


def test_the_buffer_is_bounded_and_reports_what_it_covers():
    desk, events = Desk(buffer_bytes=500_000), urls(3000)
    for second, start in enumerate(range(0, 3000, 100)):
        desk.receive(*unlabelled(events[start : start + 100]), second=second)
    held = 3000 - desk.joiner.evicted
    assert 0 < held < 1500
    assert desk.joiner.oldest_offset(Origin("input-id", 0)) == desk.joiner.evicted
    assert desk.joiner.covered_seconds == 29 - desk.joiner.evicted // 100
    desk.receive(*labels_only(events), second=30)
    assert desk.counts == {"joined": held, "waiting": 3000 - held}


def test_a_full_disk_gives_a_message_with_the_remedy(desk):
    desk.joiner._store._database.execute("PRAGMA max_page_count = 10")
    with pytest.raises(DriftlineError, match=r"disk is full.*TMPDIR"):
        desk.receive(*unlabelled(urls(500)))


def test_many_joins_are_cut_to_fit_a_default_broker(desk):
    events = urls(5000)
    desk.receive(*labels_only(events))
    desk.receive(*unlabelled(events))
    assert len(desk.joins) > 1
    assert max(len(encode_record(join)) for join in desk.joins) < 600_000
    assert desk.counts == {"joined": 5000}
