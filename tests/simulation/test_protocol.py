"""The delivery protocol under seeded faults, over the real worker, fold and snapshot code."""

from collections import Counter
from dataclasses import replace

import pytest

from driftline.classifier import hardness
from driftline.fold.fold import Fold
from driftline.labels import label_table, quarantine
from driftline.replication.identity import NO_ID
from driftline.settings import Behaviour
from driftline.worker import startup
from driftline.worker.event_buffer import EventBuffer
from driftline.worker.outbox import Outbox
from driftline.worker.pacing import Pacer
from harness.simulation import schedules
from harness.simulation.schedules import KINDS, Schedule, nth_schedule, run

COMMANDS = ["pause", "resume", "resume", "set", "rollback"]
LATE = {"label_window": 3600, "max_fpr": 0.1, "benign": "ham"}


def goes_wrong(kind, problem):
    """Tell whether one of the first few schedules of a kind shows the problem."""
    return any(problem in " ".join(run(kind(seed)).all_problems()) for seed in range(20))


def late_labels(seed, copies=1, **options):
    return Schedule(seed, label_topics=("labels",), label_copies=copies, options=LATE | options)


def tiny_table(seed):
    """Labels are further out of order than the table holds, so it forgets what it learned."""
    behaviour = Behaviour(label_disorder=False)
    return replace(late_labels(seed, copies=2, label_capacity=3, behaviour=behaviour), events=30)


def test_every_event_is_served_each_label_is_learned_once_and_replicas_are_equal():
    faults = Counter()
    for number in range(2 * len(KINDS)):
        result = run(nth_schedule(number))
        assert result.all_problems() == [], f"schedule {number}"
        faults += result.faults
    struck = {"crashes", "freezes", "rebalances", "failed writes", "writes that landed late"}
    assert faults.keys() >= struck | {"labels logged again", "trimmed logs", "changes of features"}


@pytest.mark.parametrize("seed", range(2))
def test_a_tiny_label_table_misses_joins_but_never_doubles_one(seed):
    result = run(tiny_table(seed))
    assert result.problems == []
    assert 0 < len(result.learned) < len(result.labelled)
    assert set(result.learned.values()) == {1}


@pytest.mark.parametrize("are_late", [False, True])
def test_pauses_changes_and_rollbacks_keep_replicas_equal_and_double_no_label(are_late):
    faults = Counter()
    for seed in range(10):
        if seed >= 3 and faults.keys() >= set(COMMANDS):
            break
        schedule = late_labels(seed, copies=2, commands=COMMANDS)
        result = run(schedule if are_late else replace(schedule, label_topics=()))
        assert result.problems == []
        assert set(result.learned.values()) == {1}
        faults += result.faults
    assert faults.keys() >= set(COMMANDS)


def test_held_labels_survive_faults_and_overflow_and_are_learned_once(monkeypatch):
    monkeypatch.setattr(quarantine, "MAX_LABELS", 5)
    monkeypatch.setattr(hardness, "_WHILE_UNKNOWN", 0.0)
    faults = Counter()
    for seed in range(2):
        result = run(schedules.held_labels(seed))
        assert result.all_problems() == [], f"seed {seed}"
        faults += result.faults
    assert faults.keys() >= {"bursts", "pause", "resume", "release", "crashes", "rebalances"}


def test_it_fails_if_a_snapshot_lacks_the_held_labels(monkeypatch):
    monkeypatch.setattr(quarantine.Quarantine, "state", lambda _: quarantine.QuarantineState())
    assert goes_wrong(schedules.held_labels, "replicas differ")


@pytest.mark.parametrize("kind", [schedules.small_table, schedules.small_buffer])
def test_it_fails_without_reading_in_step(kind, monkeypatch):
    monkeypatch.setattr(Pacer, "release", lambda _pacer, fetched, _fold: fetched)
    assert goes_wrong(kind, "labels were lost")


def test_it_fails_if_inputs_without_ids_share_one(monkeypatch):
    monkeypatch.setattr(startup, "input_id", lambda *_: NO_ID)
    assert goes_wrong(schedules.no_topic_ids, "labels were lost")


def test_it_fails_if_an_input_takes_up_the_id_that_appears(monkeypatch):
    monkeypatch.setattr(startup, "input_id", lambda name, topic, _: topic.id or f"name:{name}")
    monkeypatch.setattr(Fold, "new_labels", lambda _, examples: (examples, None))
    assert goes_wrong(schedules.no_topic_ids, "labels were learned twice")


def test_it_fails_without_the_watermark(monkeypatch):
    monkeypatch.setattr(Fold, "_watermark", lambda *_: 0)
    assert goes_wrong(schedules.inline_labels, "labels were learned twice")


def test_it_fails_if_an_update_is_not_resent(monkeypatch):
    def append_once(outbox, record):
        steps = append(outbox, record)
        try:
            next(steps)
        except StopIteration as done:
            return done.value
        outbox._producer.queued.clear()
        yield
        return -1

    append = Outbox.append
    monkeypatch.setattr(Outbox, "append", append_once)
    assert goes_wrong(schedules.inline_labels, "labels were lost")


def test_it_fails_if_a_new_owner_does_not_rebuild_the_buffer(monkeypatch):
    monkeypatch.setattr(EventBuffer, "adopt", lambda *_: None)
    assert goes_wrong(late_labels, "labels were lost")


def test_it_fails_if_held_events_are_not_read_again_for_other_features(monkeypatch):
    monkeypatch.setattr(EventBuffer, "read_again", lambda buffer: buffer.joiner.clear())
    assert goes_wrong(schedules.changing_features, "labels were lost")


def test_it_fails_if_the_table_forgets_what_it_evicts(monkeypatch):
    monkeypatch.setattr(label_table.LabelTable, "_forget", lambda *_: None)
    assert goes_wrong(tiny_table, "labels were learned twice")
