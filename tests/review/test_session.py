"""A reviewer's place in the queue, through rebalances and stale items."""

import io
import json
import sys
from itertools import takewhile

import msgspec

from driftline.cli.review_dialogue import Dialogue
from driftline.events.label_details import Source
from driftline.events.records import Partition, Records
from driftline.kafka.client import CLIENT_ID, NOTE_SEPARATOR, Assignment, Commit, Member
from driftline.kafka.topics import Names
from driftline.review.queue import ReviewItem
from driftline.review.session import Session
from driftline.review.team import Team

QUEUE = Partition("p.review", 0)


class Queue:
    """One partition, as a member of its group sees it. It is the admin client and producer too."""

    def __init__(self, *values):
        self.values, self.position, self.epoch, self.commits = list(values), 0, 1, [0]
        self.owned, self.note, self.members, self.answers = frozenset([QUEUE]), "", [], []

    def join(self):
        """Return the session of a new reviewer, who takes the partition over."""
        team = Team(self, "p.reviewers", 1)
        self.members.append(Member(f"{CLIENT_ID}{NOTE_SEPARATOR}{team.me}", "", self.owned))
        self.rebalance()
        return Session(self, self, Names.of("p"), team)

    def rebalance(self):
        self.epoch, self.position = self.epoch + 1, self.commits[-1]

    def assignment(self):
        return Assignment(self.epoch, self.owned)

    def poll(self, max_records, timeout):
        if (at := self.position) == len(self.values):
            return Records()
        self.position += 1
        return Records([QUEUE.topic], [0], [at], [0], [None], [self.values[at]])

    def commit(self, commits):
        offset, self.note = commits[QUEUE]
        self.commits.append(offset)

    def committed(self, _):
        return {QUEUE: Commit(self.commits[-1], self.note)}

    group_commits = committed

    def group_members(self, group):
        return self.members

    def send(self, topic, value, key):
        (self.values if topic == QUEUE.topic else self.answers).append(value)

    def confirm(self, timeout):
        return True

    def hold(self):
        pass


def item(event_id, expires_at=2**60, labels=()):
    source = Source("in", 0, 0)
    return msgspec.json.encode(
        ReviewItem(
            event_id, "audit", None, {}, None, 1, source, None, expires_at, [], labels=labels
        )
    )


def rest(items):
    return [found.id for found in takewhile(bool, items)]


def test_an_item_is_not_asked_again_because_somebody_joined():
    queue = Queue(item("a"), item("b"))
    items = queue.join().items()
    assert next(items).id == "a"
    queue.rebalance()
    assert rest(items) == ["b"]
    assert queue.commits[-1] == 2


def test_a_slow_reviewer_does_not_take_back_what_another_has_done():
    queue = Queue(item("a"), item("b"), item("c"))
    items = queue.join().items()
    next(items)
    queue.commits.append(3)
    queue.rebalance()
    assert rest(items) == []
    assert queue.commits[-1] == 3


def test_stale_and_foreign_records_are_passed_over_in_few_commits():
    queue = Queue(*[item(str(n), expires_at=5) for n in range(1500)], b"{", None, item("a"))
    session = queue.join()
    assert rest(session.items()) == ["a"]
    assert (session.expired, queue.commits) == (1500, [0, 1000, 1502, 1503])


def test_an_item_on_one_screen_comes_to_another_only_once_it_is_given_up():
    queue = Queue(item("a"), item("b"))
    first = queue.join()
    assert next(first.items()).id == "a"
    second = queue.join().items()
    assert rest(second) == ["b"]
    first.hand_back()
    assert rest(second) == ["a"]


def test_the_item_of_a_reviewer_who_died_is_asked_again():
    queue = Queue(item("a"))
    next(queue.join().items())
    queue.members.clear()
    assert rest(queue.join().items()) == ["a"]


def test_a_reviewer_without_a_partition_is_told_why():
    queue = Queue()
    queue.owned = frozenset()
    assert "kafka-topics --alter --topic p.review --partitions 12" in queue.join().why_idle()


def answer(queue, keys, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO(keys))
    queue.members.clear()
    queue.answers.clear()
    Dialogue(queue.join(), "ann").run()
    return [(found["id"], found["label"]) for found in map(json.loads, queue.answers)]


def test_a_key_keeps_its_meaning_through_new_classes_and_sessions(monkeypatch):
    two, three = ["benign", "phishing"], ["benign", "malware", "phishing"]
    queue = Queue(item("a", labels=two), *(item(name, labels=three) for name in "bcde"))
    assert answer(queue, "22q", monkeypatch) == [("a", "phishing"), ("b", "phishing")]
    assert answer(queue, "23q", monkeypatch) == [("c", "phishing"), ("d", "malware")]


def test_a_reviewer_goes_back_to_keep_or_correct_answers(monkeypatch):
    queue = Queue(*(item(name, labels=["ham", "spam"]) for name in "abcd"))
    given = answer(queue, "b11bb2 1q", monkeypatch)
    assert given == [("a", "ham"), ("b", "ham"), ("a", "spam"), ("c", "ham")]
    assert json.loads(queue.answers[0])["source"] == {"topic": "in", "partition": 0, "offset": 0}
