"""Labels reach the event that they are for, once, through real workers on a simulated cluster."""

import json

import pytest

from driftline.events.debezium import UNAVAILABLE
from driftline.events.fields import EventFormat
from driftline.events.records import Partition
from driftline.fold.log import HeldSelection, Resolve
from driftline.replay.loop import Replay, ReplayOptions
from driftline.replication.history import History
from harness.events import as_records, labels_only, model_bytes, new_fold, unlabelled, urls
from harness.simulation.world import NAMES, World

PHISHING = {"id": "m1", "url": "http://secure-login.verify.test/signin.php"}
CLEAN = {"id": "m1", "url": "https://example.test/about"}
LABEL = {"id": "m1", "label": "phishing"}


@pytest.fixture
def world():
    with World(0, {"events": 1, "labels": 1}, label_window=600, label_capacity=50) as world:
        world.settle()
        yield world


def serve(world, topic, *records):
    for record in records:
        world.send(topic, record)
    assert world.settle()
    return world.fold_afresh()


def taught(world):
    """Return the input offset and the label of each late label that the model learned."""
    found = []

    def note(outcome):
        learned = [m for at, m in enumerate(outcome.matches) if at not in outcome.result.held]
        found.extend((match.event.offset, match.label.label) for match in learned)

    world.fold_afresh(note)
    return found


def at(offset):
    return {"source": {"topic": "events", "partition": 0, "offset": offset}}


def restart(world):
    world.processes[0].worker.commit()
    world.kill(world.processes[0])


@pytest.mark.parametrize("events", [(PHISHING, CLEAN), (CLEAN, PHISHING, CLEAN)])
def test_a_label_for_an_id_with_two_contents_is_held_once(world, events):
    serve(world, "events", *events)
    serve(world, "labels", LABEL)
    fold = serve(world, "labels", LABEL)
    assert (fold.model.learned, fold.quarantine.summary()["reasons"]) == (0, {"ambiguous_id": 1})


def test_it_is_held_though_the_first_content_was_read_by_an_earlier_owner(world):
    serve(world, "events", *unlabelled(urls(300)), PHISHING)
    restart(world)
    world.send("events", CLEAN)
    fold = serve(world, "labels", LABEL)
    assert (fold.model.learned, len(fold.quarantine)) == (0, 1)


def test_a_source_leads_each_label_to_its_own_content_once(world):
    serve(world, "events", PHISHING, CLEAN, PHISHING)
    labels = [LABEL | at(0), {"id": "m1", "label": "benign"} | at(1)]
    serve(world, "labels", *labels)
    serve(world, "labels", *labels, LABEL | at(2))
    assert taught(world) == [(0, "phishing"), (1, "benign")]
    fold = serve(world, "labels", LABEL | at(1))
    assert (taught(world)[2:], fold.late_labels.counts.corrected) == ([(1, "phishing")], 1)


@pytest.mark.parametrize("first", [{}, at(0)])
@pytest.mark.parametrize("second", [{}, at(1), {"source": "web"}])
def test_labels_with_and_without_a_source_are_one_for_the_same_content(world, first, second):
    serve(world, "events", PHISHING, PHISHING)
    serve(world, "labels", LABEL | first)
    fold = serve(world, "labels", LABEL | second)
    assert (fold.model.learned, len(fold.quarantine), fold.late_labels.counts.waiting) == (1, 0, 0)


def test_a_source_in_no_input_leaves_the_id_to_go_by(world):
    serve(world, "events", PHISHING)
    serve(world, "labels", LABEL | {"source": {"topic": "http-1", "partition": 0, "offset": 9}})
    assert taught(world) == [(0, "phishing")]


def test_a_second_content_after_the_label_was_learned_is_counted_and_named(world, caplog):
    serve(world, "events", PHISHING)
    serve(world, "labels", LABEL)
    assert not serve(world, "events", PHISHING).late_labels.contested
    serve(world, "events", CLEAN)
    table = serve(world, "events", CLEAN).late_labels
    assert (table.counts.contested, list(table.contested)) == (1, ["m1"])
    assert "The id 'm1' came with other content" in caplog.text
    assert taught(world) == [(0, "phishing")]


@pytest.mark.parametrize("first", [{}, at(0)])
def test_the_same_label_again_may_be_for_an_edit_and_is_held(world, first):
    serve(world, "events", PHISHING, *[CLEAN] * bool(first))
    serve(world, "labels", LABEL | first)
    serve(world, "events", CLEAN)
    assert len(serve(world, "labels", LABEL).quarantine) == 1
    assert taught(world) == [(0, "phishing")]


def test_a_source_settles_a_correction_that_was_held(world):
    correction = {"id": "m1", "label": "benign"}
    serve(world, "events", PHISHING)
    serve(world, "labels", LABEL)
    serve(world, "events", CLEAN)
    serve(world, "labels", correction)
    serve(world, "labels", correction | at(0))
    assert taught(world) == [(0, "phishing"), (0, "benign")]


def test_an_id_may_have_other_content_after_the_window(world):
    serve(world, "events", PHISHING)
    world.cluster.clock.sleep(700)
    serve(world, "events", CLEAN)
    serve(world, "labels", LABEL)
    assert taught(world) == [(1, "phishing")]


def test_a_record_with_unmapped_content_joins_or_becomes_one_dead_letter(world):
    stray = {"id": "m2", "body": "win a prize", "label": "spam"}
    serve(world, "labels", LABEL | {"reviewed_at": "noon"}, stray, {"id": "m3", "label": "spam"})
    serve(world, "events", PHISHING)
    assert (taught(world), world.published(NAMES.dead_letter)) == ([(0, "phishing")], [])
    for _ in range(2):
        restart(world)
        world.cluster.clock.sleep(700)
        world.settle()
    assert list(map(json.loads, world.published(NAMES.dead_letter))) == [stray]


def test_such_records_become_dead_letters_when_the_table_is_full(world):
    strays = [{"id": str(n), "body": "win a prize", "label": "spam"} for n in range(200)]
    serve(world, "events", *strays)
    world.cluster.clock.sleep(2)
    world.settle()
    assert list(map(json.loads, world.published(NAMES.dead_letter))) == strays[:150]


@pytest.mark.parametrize("command", ["rollback", "deploy"])
@pytest.mark.parametrize("late", [(True, True), (False, False), (False, True)])
def test_discarded_labels_are_learned_if_they_are_sent_again(world, command, late):
    kept, discarded = urls(10), urls(20, start=10)
    serve(world, "events", *unlabelled(kept + discarded))
    past = serve(world, "labels", *labels_only(kept))
    serve(world, "labels", *(labels_only(discarded) if late[0] else discarded))
    controller = world.controller()
    if command == "rollback":
        history = History(world.cluster, world.cluster, NAMES, controller.replica.store)
        controller.return_to(history.fold_at(past.version))
        serve(world, "labels", *labels_only(kept))
    else:
        controller.deploy(past.model.state())
    assert world.fold_afresh().model.learned == 10
    for _ in range(2):
        again = labels_only(discarded) if late[1] else discarded
        assert serve(world, "labels", *again).model.learned == 30


def test_a_discarded_label_is_no_repeat(world):
    world.controller().pause(True)
    serve(world, "events", *urls(5), *urls(5))
    world.controller().submit(Resolve(HeldSelection(), True, 5))
    world.controller().pause(False)
    assert serve(world, "events", *urls(5)).model.learned == 5


def test_a_prediction_is_never_marked_for_a_review_that_is_not_queued():
    with World(0, {"events": 1}, review_rate=0.5, label_window=600) as world:
        world.settle()
        worker = world.processes[0].worker
        worker._format = EventFormat(plain_topics=frozenset([NAMES.labels]))
        written, write = [], world.cluster.write
        world.cluster.write = lambda at, *rest: written.append(at) or write(at, *rest)
        serve(world, "events", *unlabelled(urls(20)))
    review, predictions = Partition(NAMES.review, 0), Partition(NAMES.predictions, 0)
    assert written.index(review) < written.index(predictions)


def replayed(records, **event_format):
    options = ReplayOptions(EventFormat(**event_format))
    replay = Replay(new_fold(label_window=60).model, options)
    replay.feed(as_records(records))
    replay.finish()
    return replay


def test_replay_follows_a_source_and_rejects_what_no_event_claims(caplog):
    source = {"source": {"topic": "in", "partition": 0, "offset": 0}}
    stray = {"id": "m2", "body": "win a prize", "label": "spam"}
    summary = replayed([PHISHING, CLEAN, LABEL, LABEL | source, stray]).summary()
    assert [summary[name] for name in ("learned", "quarantined", "rejected")] == [1, 1, 1]
    assert "--field text=body" in caplog.text


def test_a_change_events_label_is_for_the_rows_newest_content():
    rows = [PHISHING, CLEAN, {"id": "m1", "url": UNAVAILABLE, "label": "benign"}]
    changes = [{"op": op, "before": None, "after": r} for op, r in zip("cuu", rows, strict=True)]
    edited = replayed(changes, envelope="debezium")
    plain = replayed([CLEAN, {"id": "m1", "label": "benign"}])
    assert (edited.model.learned, model_bytes(edited._fold)) == (1, model_bytes(plain._fold))
