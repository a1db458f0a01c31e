"""Random schedules of traffic and faults, and the check of what came of one."""

import json
from collections import Counter
from dataclasses import dataclass, field, replace
from random import Random

from driftline.fold.log import Rollback, Switch
from driftline.fold.snapshots import encode_snapshot
from driftline.settings import Behaviour
from harness.simulation.world import NAMES, World

_EVENT_SECONDS = 0.01
_BACKLOG_TICKS = 400
_YEAR_MS = 365 * 86_400_000


@dataclass(frozen=True)
class Schedule:
    """Live traffic, then a backlog of most of the events, then live traffic again."""

    seed: int
    events: int = 60
    label_every: int = 1
    label_topics: tuple = ()
    """Where late labels go. Without any, events carry their labels."""
    label_copies: int = 1
    event_topics: tuple = ("events",)
    has_topic_ids: bool = True
    """If not, the broker starts to give them during the backlog."""
    has_wild_timestamps: bool = False
    id_length: int = 1
    lies: range = range(0)
    """The events whose label contradicts their content."""
    most_fetched: dict = field(default_factory=dict)
    """By topic. The one with the larger fetches runs ahead in the backlog."""
    options: dict = field(default_factory=dict)
    """For `World`."""


def inline_labels(seed):
    # The filter for producers' repeats would hide a fault of the watermarks.
    options = {"behaviour": Behaviour(repeat_filter=False)}
    return Schedule(seed, 50, 2, event_topics=("events", "labels"), options=options)


def no_topic_ids(seed):
    return replace(inline_labels(seed), has_topic_ids=False, options={"level": 1 + seed % 3})


def small_table(seed):
    options = {"label_window": 3600, "label_capacity": 60}
    topics = Random(seed).choice([("labels",), ("labels",), ("events",)])
    fetched = {"events": 10 if topics == ("labels",) else 100, "labels": 100}
    return Schedule(
        seed, 150, 1, topics, has_wild_timestamps=True, most_fetched=fetched, options=options
    )


def small_buffer(seed):
    options = {"label_window": 3600, "buffer_bytes": 128 << 10, "level": 1 + seed % 3}
    schedule = Schedule(seed, 300, 10, ("labels",), has_wild_timestamps=True, id_length=900)
    return replace(schedule, most_fetched={"events": 100, "labels": 1}, options=options)


def changing_features(seed):
    options = {"label_window": 3600, "commands": ["changes of features"]}
    topics = Random(seed).choice([(), ("labels",), ("events", "labels")])
    return Schedule(seed, 50, 1 if topics else 2, topics, label_copies=2, options=options)


def held_labels(seed):
    """A burst of wrong labels among pauses and releases. In the end all is released."""
    is_late = seed % 2
    options = {"label_window": 3600 * is_late, "commands": ["pause", "resume", "resume", "release"]}
    topics = ("labels",) * is_late
    return Schedule(seed, 300, 1, topics, lies=range(250, 290), options=options)


KINDS = (inline_labels, no_topic_ids, small_table, small_buffer, changing_features)


def nth_schedule(number):
    return KINDS[number % len(KINDS)](number)


@dataclass
class Result:
    problems: list
    """What is wrong besides the labels."""
    labelled: Counter
    learned: Counter
    faults: Counter

    def all_problems(self):
        counts = {
            "labels were lost": len(self.labelled - self.learned),
            "labels were learned twice": len(self.learned - self.labelled),
        }
        return self.problems + [f"{count} {what}" for what, count in counts.items() if count]


def run(schedule):
    with World(schedule.seed, **schedule.options) as world:
        cluster, records = world.cluster, _records(schedule, world.random)
        cluster.has_topic_ids, cluster.is_faulty = schedule.has_topic_ids, True
        cluster.most_fetched |= schedule.most_fetched
        live = min(len(records) // 4, 12)
        _feed(world, records[:live], ticks=4)
        _feed(world, records[live:-live], ticks=0)
        for tick in range(_BACKLOG_TICKS):
            cluster.has_topic_ids |= tick == 20
            world.tick()
            if not world.lag():
                break
        _feed(world, records[-live:], ticks=4)
        has_settled = world.settle()
        if schedule.lies:
            world.command("resume")
            world.command("release")
            has_settled &= world.settle()
        return _check(schedule, world, has_settled)


def _records(schedule, random):
    """Return (topic, record, milliseconds by which its timestamp is off), in order."""
    timed = []
    for number in range(1, schedule.events + 1):
        event_id = str(number).zfill(schedule.id_length)
        # Its one feature is its number, so that a learned row says which event it is.
        event = {"id": event_id, "features": {"number": number}}
        is_spam = number % 3 > 0
        if schedule.lies:
            event["features"] = {"kind": str(is_spam)}
        label = {"id": event_id, "label": "spam" if is_spam != (number in schedule.lies) else "ham"}
        has_label, topic = number % schedule.label_every == 0, random.choice(schedule.event_topics)
        is_inline = has_label and not schedule.label_topics
        timed.append((number, topic, event | label if is_inline else event, 0))
        for _ in range(schedule.label_copies if has_label and not is_inline else 0):
            delay = random.uniform(-2, 8)
            timed.append((number + delay, random.choice(schedule.label_topics), label, 0))
        if number % (schedule.events // 5) == 0:
            wrong = random.choice([_YEAR_MS, -(10**9)]) if schedule.has_wild_timestamps else 0
            timed.append((number, random.choice(["events", "labels"]), {"junk": number}, wrong))
    return [entry[1:] for entry in sorted(timed, key=lambda entry: entry[0])]


def _feed(world, records, ticks):
    for topic, record, wrong in records:
        world.cluster.clock.sleep(_EVENT_SECONDS)
        world.send(topic, record, int(world.cluster.clock.now() * 1000) + wrong)
        for _ in range(ticks):
            world.tick()


def _check(schedule, world, has_settled):
    learned, sources, discarded = Counter(), {}, {}

    reasons = Counter()

    def count(outcome):
        examples = outcome.examples
        reasons.update(outcome.result.held.values())
        if isinstance(outcome.record, Switch | Rollback) and not outcome.refusal:
            discarded.update(sources)
        if outcome.result.taken:
            learned.update(map(int, examples.ids or examples.rows.trimmed().values))
            for match in outcome.matches:
                number, source = int(match.event.id), (match.label.origin, match.label.offset)
                # Another copy of a label may teach the model that has replaced the first one's.
                learned[number] -= discarded.pop(number, source) != source
                sources[number] = source

    fold = world.fold_afresh(count)
    expected = encode_snapshot(fold.snapshot(""))
    numbers = range(1, schedule.events + 1)
    predicted = {int(json.loads(value)["id"]) for value in world.published(NAMES.predictions)}
    held = {
        "the workers never came to rest": has_settled,
        "an event has no prediction": predicted == set(numbers),
        "a dead letter is missing": len(set(world.published(NAMES.dead_letter))) == 5,
        "a held label was lost or learned twice": (
            not schedule.lies or (fold.model.learned, len(fold.quarantine)) == (schedule.events, 0)
        ),
        "replicas differ": all(
            encode_snapshot(process.replica.fold.snapshot("")) == expected
            for process in world.processes
        ),
    }
    faults = world.faults + Counter(
        {
            "failed writes": world.cluster.failed_writes,
            "labels logged again": fold.counts.repeated,
            "bursts": reasons["burst"],
            "trimmed logs": world.cluster.starts[NAMES.log] > 0,
        }
    )
    labelled = Counter(numbers[schedule.label_every - 1 :: schedule.label_every])
    return Result(
        [problem for problem, holds in held.items() if not holds], labelled, learned, faults
    )
