"""A reviewer's place in the queue, through rebalances and stale items."""

from itertools import takewhile

import msgspec

from driftline.events.label_details import Source
from driftline.events.records import Partition, Records
from driftline.kafka.client import Assignment
from driftline.kafka.topics import Names
from driftline.review.queue import ReviewItem
from driftline.review.session import Session

QUEUE = Partition("p.review", 0)


class Queue:
    """One partition, as a member of its group sees it."""

    def __init__(self, *values):
        self.values, self.position, self.epoch, self.commits = values, 0, 1, [0]

    def rebalance(self):
        self.epoch, self.position = self.epoch + 1, self.commits[-1]

    def assignment(self):
        return Assignment(self.epoch, frozenset([QUEUE]))

    def poll(self, max_records, timeout):
        if (at := self.position) == len(self.values):
            return Records()
        self.position += 1
        return Records([QUEUE.topic], [0], [at], [0], [None], [self.values[at]])

    def commit(self, commits):
        self.commits.append(commits[QUEUE].offset)


def item(event_id, expires_at=2**60):
    source = Source("in", 0, 0)
    return msgspec.json.encode(
        ReviewItem(event_id, "audit", None, {}, None, 1, source, None, expires_at, [])
    )


def rest(items):
    return [found.id for found in takewhile(bool, items)]


def test_an_item_is_not_asked_again_because_somebody_joined():
    queue = Queue(item("a"), item("b"))
    items = Session(queue, None, Names.of("p")).items()
    assert next(items).id == "a"
    queue.rebalance()
    assert rest(items) == ["b"]
    assert queue.commits[-1] == 2


def test_a_slow_reviewer_does_not_take_back_what_another_has_done():
    queue = Queue(item("a"), item("b"), item("c"))
    items = Session(queue, None, Names.of("p")).items()
    next(items)
    queue.commits.append(3)
    queue.rebalance()
    assert rest(items) == []
    assert queue.commits[-1] == 3


def test_stale_and_foreign_records_are_passed_over_in_few_commits():
    queue = Queue(*[item(str(n), expires_at=5) for n in range(1500)], b"{", None, item("a"))
    session = Session(queue, None, Names.of("p"))
    assert rest(session.items()) == ["a"]
    assert (session.expired, queue.commits) == (1500, [0, 1000, 1503])
