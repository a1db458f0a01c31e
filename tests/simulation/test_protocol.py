"""The delivery protocol under seeded faults, over the real worker, fold and snapshot code."""

import json
from collections import Counter

import pytest

from driftline.fold.fold import Fold
from driftline.fold.label_table import LabelTable
from driftline.fold.snapshots import encode_snapshot
from driftline.worker.intake import Intake
from driftline.worker.outbox import Outbox
from tests.simulation.world import NAMES, World

SEEDS = range(12)
NUMBERS = range(1, 201)


def event(number):
    """Its one feature is its number, so a learned row says which event it is."""
    return {"id": str(number), "features": {"number": number}}


def label(number):
    return {"id": str(number), "label": "spam" if number % 3 else "ham"}


def times_learned(world):
    counts = Counter()
    world.fold_afresh(lambda rows, _: counts.update(map(int, rows.trimmed().values)))
    return counts


def assert_served_alike(world):
    predicted = {json.loads(value)["id"] for value in world.published(NAMES.predictions)}
    assert predicted == set(map(str, NUMBERS))
    expected = encode_snapshot(world.fold_afresh().snapshot(""))
    for process in world.processes:
        assert encode_snapshot(process.replica.fold.snapshot("")) == expected


def check_labelled_events(seed):
    world = World(seed)
    labelled = [number for number in NUMBERS if number % 5]
    records = [event(n) | label(n) if n in labelled else event(n) for n in NUMBERS]
    world.run(("events", r) for record in records for r in (record, {"junk": record["id"]}))
    assert_served_alike(world)
    assert len(set(world.published(NAMES.dead_letter))) == len(NUMBERS)
    assert times_learned(world) == Counter(labelled)
    return world


def run_late_labels(seed, repeats=1, **settings):
    world = World(seed, label_window=3600, max_fpr=0.1, benign="ham", **settings)
    timed = [(number, "events", event(number)) for number in NUMBERS]
    timed += [
        (number + world.random.uniform(-10, 40), "labels", label(number))
        for number in list(NUMBERS) * repeats
    ]
    world.run((topic, record) for _, topic, record in sorted(timed, key=lambda entry: entry[0]))
    assert_served_alike(world)
    return times_learned(world)


@pytest.mark.parametrize("seed", SEEDS)
def test_every_event_is_served_and_each_label_is_learned_once(seed):
    world = check_labelled_events(seed)
    assert world.crashes > 0
    assert world.fold_afresh().counts.repeated > 0
    assert world.cluster.starts[NAMES.log] > 0


@pytest.mark.parametrize("seed", SEEDS[:6])
def test_each_late_label_is_learned_once(seed):
    assert run_late_labels(seed) == Counter(NUMBERS)


@pytest.mark.parametrize("seed", SEEDS[:4])
def test_a_small_label_table_misses_joins_but_never_doubles_one(seed):
    counts = run_late_labels(seed, repeats=2, label_capacity=8)
    assert set(counts.values()) == {1}


@pytest.mark.parametrize("seed", SEEDS[:6])
def test_replicas_agree_through_pauses_changes_and_rollbacks(seed):
    world = World(seed, with_commands=True)
    world.run(("events", event(number) | label(number)) for number in NUMBERS)
    assert_served_alike(world)
    assert max(times_learned(world).values()) == 1


@pytest.mark.parametrize("seed", SEEDS[:4])
def test_commands_never_make_a_late_label_count_twice(seed):
    assert set(run_late_labels(seed, repeats=2, with_commands=True).values()) == {1}


def test_it_fails_without_the_watermark(monkeypatch):
    monkeypatch.setattr(Fold, "_watermark", lambda *_: 0)
    with pytest.raises(AssertionError):
        check_labelled_events(0)


def test_it_fails_if_an_update_is_not_resent(monkeypatch):
    def append_once(outbox, record, level):
        steps = append(outbox, record, level)
        try:
            next(steps)
        except StopIteration as done:
            return done.value
        outbox._producer.queued.clear()
        yield
        return -1

    append = Outbox.append
    monkeypatch.setattr(Outbox, "append", append_once)
    with pytest.raises(AssertionError):
        check_labelled_events(0)


def test_it_fails_if_a_new_owner_does_not_rebuild_the_buffer(monkeypatch):
    adopt = Intake.adopt
    monkeypatch.setattr(
        Intake, "adopt", lambda *args: [taken._replace(note=None) for taken in adopt(*args)]
    )
    assert run_late_labels(0) != Counter(NUMBERS)


def test_it_fails_without_the_floor_under_evicted_labels(monkeypatch):
    monkeypatch.setattr(LabelTable, "_raise_floor", lambda *_: None)
    assert max(run_late_labels(0, repeats=2, label_capacity=8).values()) > 1
