"""Undo, held against a twin that was never sent the labels."""

from random import Random

import pytest

from driftline.errors import DriftlineError, SettingsError
from driftline.fold import tail
from driftline.fold.history import label_stats
from driftline.fold.log import BeginUndo, Selection, Stage
from driftline.fold.log_format import decode_record
from driftline.fold.snapshots import encode_snapshot
from driftline.models.spec import ModelSpec
from driftline.overrides import Overrides
from driftline.replication.undo import take_back, unblock, undo
from driftline.settings import Behaviour
from harness.events import labels_only, model_bytes, swapped, through_a_snapshot, unlabelled, urls
from harness.memory_log import NAMES, MemoryPipeline

EVENTS = urls(3000)
BUDGETED = {"model": ModelSpec("blend"), "max_fpr": 0.1, "benign": "benign"}


class Killed(BaseException):
    pass


def by(labeller, events):
    return [event | {"labeller": labeller} for event in events]


def lies(start, stop, labeller="mallory"):
    return by(labeller, swapped(EVENTS[start:stop]))


def undo_by(pipeline, labeller="mallory", **options):
    return undo(*pipeline.command(), Selection([labeller]), **options)


def taught(*batches, **settings):
    twin = MemoryPipeline(**settings)
    for events in batches:
        twin.send(events)
    return twin


def scoring_state(pipeline):
    """The model, less its recent accuracy, which a rollback forgets."""
    fold = through_a_snapshot(pipeline.fold)
    fold.model.forget_recent_accuracy()
    return model_bytes(fold)


def roll_back(pipeline, version):
    controller, history = pipeline.command()
    return controller.return_to(history.fold_at(version))


def test_the_model_is_that_of_the_honest_labels_with_those_that_came_meanwhile():
    # The lies must get in, and raise an alarm that the undo has to keep.
    settings = BUDGETED | {"behaviour": Behaviour(quarantine=False)}
    poisoned = EVENTS[600:1200] + lies(1200, 1800)
    Random(0).shuffle(poisoned)
    pipeline = taught(EVENTS[:600], **settings)
    pipeline.snapshot()
    pipeline.send(poisoned, size=70)
    pipeline.snapshot()
    before, honest = pipeline.fold.snapshot(""), [e for e in poisoned if "labeller" not in e]
    assert before.progress.drift_events

    def traffic():
        start = 1200 + len(honest)
        honest.extend(EVENTS[start : start + 20])
        pipeline.send(EVENTS[start : start + 20] + lies(start + 500, start + 505))
        pipeline.snapshot()  # So the next replica starts in the middle of the undo.
        midway.append(pipeline.new_replica())

    midway, pipeline.kafka.after_append = [], traffic
    report = undo_by(pipeline, block=True)
    assert report.labels == 600
    assert pipeline.model == taught(EVENTS[:600], honest, **settings).model
    assert pipeline.fold.counts.blocked == 5
    assert (
        list(pipeline.fold.drift_events)[: len(before.progress.drift_events)]
        == before.progress.drift_events
    )
    for replica in midway:
        replica.catch_up()
        assert encode_snapshot(replica.fold.snapshot("")) == encode_snapshot(
            pipeline.fold.snapshot("")
        )


@pytest.mark.parametrize("seed", range(6))
def test_any_series_of_undos_and_rollbacks_serves_the_labels_that_remain(seed):
    random, pipeline = Random(seed), taught(EVENTS[:60], **BUDGETED)
    descent, out, undos, past = [], [], {}, {}
    """The batches behind the model; those left out of it; and what each undo took."""
    sent, blocks = [], {}
    for step in range(1, 22):
        past[pipeline.fold.version] = list(descent), list(out)
        move, name = random.choice("sssssuubrtn"), random.choice("abc")
        if move == "s":
            sent.append(batch := by(name, EVENTS[60 * step : 60 * step + 40]))
            pipeline.send(batch, size=25)
            descent.append(batch)
            for version in (version for version in undos if blocks[version] == name):
                undos[version].append(batch)
                out.append(batch)
        elif move == "r":
            version = random.choice(list(past))
            roll_back(pipeline, version)
            descent, out = map(list, past[version])
        elif move == "n":
            pipeline.snapshot()
        elif move == "t" and undos:
            take_back(*pipeline.command(), version := random.choice(list(undos)))
            del undos[version]
            out = [batch for batches in undos.values() for batch in batches]
        elif move != "t" and (version := undo_by(pipeline, name, block=move == "b").version):
            undos[version] = [batch for batch in sent if batch[0]["labeller"] == name]
            blocks[version] = move == "b" and name
            out = [batch for batches in undos.values() for batch in batches]
        if move in "ubrt":
            twin = taught(EVENTS[:60], *(b for b in descent if b not in out), **BUDGETED)
            assert scoring_state(pipeline) == scoring_state(twin), (step, move)


def test_all_criteria_must_hold_and_a_dry_run_writes_nothing():
    pipeline = taught(EVENTS[:50], lies(50, 60))
    since = pipeline.kafka.now
    pipeline.send(lies(60, 80) + lies(80, 85, "eve"))
    until = pipeline.kafka.now - 1
    pipeline.send(lies(85, 100))
    pipeline.command()[0].pause(True)
    pipeline.send(lies(100, 110))
    pipeline.kafka.topics[NAMES.updates] += pipeline.kafka.topics[NAMES.updates][1:4]
    version, some = pipeline.fold.version, [EVENTS[at]["id"] for at in (5, 55, 82)]
    for selection, count in [
        (Selection(["mallory"]), 55),
        (Selection(["mallory", "eve"], since=since), 50),
        (Selection(since=since, until=until), 25),
        (Selection(ids=some), 3),
        (Selection(["eve"], some), 1),
        (Selection(["nobody"]), 0),
    ]:
        assert undo(*pipeline.command(), selection, dry_run=True).labels == count, selection
    assert pipeline.fold.version == version
    undo(*pipeline.command(), Selection(ids=some))
    undo(*pipeline.command(), Selection(["mallory"], since=since, until=until))
    kept = EVENTS[:50] + lies(50, 60) + lies(80, 85, "eve") + lies(85, 100)
    assert pipeline.model == taught([e for e in kept if e["id"] not in some]).model


LATE = {"label_window": 3600.0}
ONE = EVENTS[40:41]
HONEST, FALSE = labels_only(ONE), by("mallory", labels_only(swapped(ONE)))


@pytest.mark.parametrize(
    "batches",
    [
        [unlabelled(ONE), FALSE],
        [unlabelled(ONE), HONEST, FALSE],
        [unlabelled(ONE), FALSE, HONEST],
        [unlabelled(ONE), HONEST + FALSE],
        [unlabelled(ONE), by("mallory", HONEST), HONEST],
        [unlabelled(ONE), HONEST, labels_only(swapped(ONE)) + by("mallory", HONEST)],
        [ONE, FALSE],
        [by("mallory", ONE), HONEST],
        [lies(40, 41), HONEST],
    ],
)
def test_late_labels_and_corrections_are_undone_from_the_log_alone(batches):
    def without_mallory(event):
        if "labeller" not in event:
            return [event]
        return unlabelled([event]) if "url" in event else []

    pipeline = taught(EVENTS[:40], *batches, EVENTS[41:60], **LATE)
    honest = [[kept for e in batch for kept in without_mallory(e)] for batch in batches]
    twin = taught(EVENTS[:40], *honest, EVENTS[41:60], **LATE)
    report = undo_by(pipeline)
    assert (report.labels, report.labels_without_event) == (1, 0)
    assert pipeline.model == twin.model
    for each in (pipeline, twin):
        each.send(labels_only(swapped(ONE)))
    assert pipeline.model == twin.model


@pytest.mark.parametrize("own", [ONE, swapped(ONE)], ids=["agrees", "differs"])
@pytest.mark.parametrize("when", ["after the undo", "during the undo", "after a block"])
def test_a_late_label_counts_as_the_first_once_its_events_own_is_out(own, when):
    pipeline = taught(EVENTS[:40], **LATE, **BUDGETED)
    if when == "after a block":
        undo_by(pipeline, block=True)
    pipeline.send(by("mallory", own))

    def send_while_staging():
        if isinstance(decode_record(pipeline.kafka.topics[NAMES.updates][-1][2]), Stage):
            pipeline.send(HONEST)

    if when == "during the undo":
        pipeline.kafka.after_append = send_while_staging
    undo_by(pipeline)
    if when != "during the undo":
        pipeline.snapshot()
        pipeline.worker = pipeline.new_replica()
        pipeline.send(HONEST)
    twin = taught(EVENTS[:40], unlabelled(ONE), HONEST, **LATE, **BUDGETED)
    assert pipeline.fold.model.learned == 41
    assert pipeline.model == twin.model


def test_an_event_that_is_sent_again_with_an_honest_label_is_not_learned_twice():
    pipeline = taught(EVENTS[:40], lies(40, 41), ONE, **LATE)
    undo_by(pipeline)
    pipeline.send(HONEST)
    assert pipeline.model == taught(EVENTS[:40], ONE, **LATE).model


def test_a_displaced_label_whose_row_is_not_in_the_history_is_counted_and_asked_for():
    pipeline = taught(EVENTS[:40], unlabelled(ONE), HONEST, **LATE)
    pipeline.forget_the_past()
    pipeline.send(labels_only(swapped(ONE)) + by("mallory", HONEST))
    outcomes = []
    pipeline.worker.on_outcome = outcomes.append
    assert undo_by(pipeline).labels_without_event == 1
    assert (pipeline.fold.model.learned, outcomes[-1].newly_waiting) == (41, [ONE[0]["id"]])


def test_an_undo_that_is_killed_after_any_record_changes_nothing_and_can_be_run_again():
    pipeline = taught(EVENTS[:50], lies(50, 80))
    poisoned, left = pipeline.model, 0

    def die():
        nonlocal left
        if (left := left - 1) == 0:
            raise Killed

    pipeline.kafka.after_append = die
    for records, model in (1, poisoned), (2, poisoned), (3, taught(EVENTS[:50]).model):
        left = records
        with pytest.raises(Killed):
            undo_by(pipeline)
        assert pipeline.model == model
    again = undo_by(pipeline)
    assert (again.labels, again.already_undone, again.version) == (0, 30, None)


@pytest.mark.parametrize("after", [BeginUndo, Stage, None])
def test_of_two_undos_at_once_one_wins_and_the_other_says_so(after):
    pipeline = taught(EVENTS[:50], lies(50, 70), lies(70, 90, "eve"))

    def interrupt():
        if isinstance(decode_record(pipeline.kafka.topics[NAMES.updates][-1][2]), after):
            undo_by(pipeline, "eve")

    controller, history = pipeline.command()
    if after:
        pipeline.kafka.after_append = interrupt
    else:
        history._on_progress = lambda *_: undo_by(pipeline, "eve")
    with pytest.raises(DriftlineError, match=r"in between.*Run it again"):
        undo(controller, history, Selection(["mallory"]))
    assert pipeline.model == taught(EVENTS[:50], lies(50, 70)).model
    pipeline.kafka.after_append = lambda: None
    undo_by(pipeline)
    assert pipeline.model == taught(EVENTS[:50]).model


@pytest.mark.parametrize("limit", ["MAX_TAIL_BYTES", "_ABANDONED_MS"])
def test_the_records_kept_for_an_undo_are_bounded(monkeypatch, limit):
    monkeypatch.setattr(tail, limit, 500)
    pipeline = taught(EVENTS[:50], lies(50, 70))
    pipeline.kafka.after_append = lambda: pipeline.send(EVENTS[70:80], size=5)
    with pytest.raises(DriftlineError, match="of labels passed"):
        undo_by(pipeline)
    assert pipeline.fold.tail.state() is None


def test_settings_and_the_blend_take_effect_at_their_place_in_a_rebuild():
    def run(pipeline, poison):
        pipeline.send(EVENTS[:200] + poison)
        pipeline.command()[0].upgrade(to_blend=True)
        pipeline.send(EVENTS[200:300])
        pipeline.command()[0].change(Overrides(max_fpr=0.1, benign="benign"))
        pipeline.send(EVENTS[300:500])
        return pipeline

    pipeline = run(MemoryPipeline(), lies(500, 550))
    undo_by(pipeline)
    assert pipeline.model == run(MemoryPipeline(), []).model


def test_labels_older_than_the_history_are_refused_and_the_remedy_works():
    pipeline = taught(EVENTS[:50], lies(50, 60))
    pipeline.forget_the_past()
    pipeline.kafka.now += 5000
    since = pipeline.kafka.now
    pipeline.send(lies(60, 70) + lies(70, 80, "eve"))
    for selection in Selection(["mallory"]), Selection(since=1), Selection(until=since):
        with pytest.raises(SettingsError, match=r"before the history.*--since 2023-"):
            undo(*pipeline.command(), selection)
    undo_by(pipeline, "eve")
    version = undo(*pipeline.command(), Selection(["mallory"], since=since)).version
    assert pipeline.model == taught(EVENTS[:50], lies(50, 60)).model
    pipeline.forget_the_past()
    with pytest.raises(SettingsError, match="before the history"):
        take_back(*pipeline.command(), version)
    pipeline.send(lies(80, 90, "eve"))
    assert undo_by(pipeline, "eve").labels == 10


@pytest.mark.parametrize("until", [None, 2**50])
@pytest.mark.parametrize("first", [[unlabelled(ONE), HONEST], [ONE]], ids=["late", "own"])
def test_a_corrected_id_whose_first_label_is_older_than_the_history_is_refused(first, until):
    pipeline = taught(EVENTS[:40], *first, **LATE)
    pipeline.forget_the_past()
    pipeline.send(FALSE)
    with pytest.raises(SettingsError, match="before the history"):
        undo(*pipeline.command(), Selection(ids=[ONE[0]["id"]], until=until))


@pytest.mark.parametrize("cause", ["history", "file deployed"])
def test_an_id_that_the_log_lacks_is_refused_alone_and_named_beside_one_that_it_has(cause):
    if cause == "history":
        pipeline = taught(EVENTS[:50])
        pipeline.forget_the_past()
    else:
        pipeline = taught()
        pipeline.command()[0].deploy(taught(EVENTS[:50]).fold.model.state())
    pipeline.kafka.now += 5000
    since, clean = pipeline.kafka.now, pipeline.model
    pipeline.send(EVENTS[50:51])
    old, new = EVENTS[0]["id"], EVENTS[50]["id"]
    with pytest.raises(SettingsError, match=f"a label for '{old}'. .*the {cause}.*--since"):
        undo(*pipeline.command(), Selection(ids=[old]), dry_run=True)
    report = undo(*pipeline.command(), Selection(ids=[old, new]), dry_run=True)
    assert (report.labels, report.ids_without_label, len(report.notes)) == (1, [old], 1)
    assert undo(*pipeline.command(), Selection(ids=[old, new], since=since)).labels == 1
    assert pipeline.model == clean


def test_an_earlier_undo_that_the_history_no_longer_covers_is_named():
    pipeline = taught(EVENTS[:50], lies(50, 60))
    pipeline.snapshot()
    start = pipeline.fold.version
    pipeline.send(lies(60, 70, "eve"))
    version = undo_by(pipeline).version
    pipeline.snapshot()
    pipeline.kafka.starts[NAMES.updates] = start
    with pytest.raises(SettingsError, match=f"the undo at version {version}"):
        undo_by(pipeline, "eve")


def test_a_labeller_who_may_have_been_forgotten_is_not_taken_for_new(monkeypatch):
    monkeypatch.setattr(label_stats, "MAX_LABELLERS", 10)
    pipeline = taught(EVENTS[:50], by("quiet", EVENTS[:1]))
    for at in range(50, 80):
        pipeline.send(lies(at, at + 1, f"account-{at}"))
    assert len(pipeline.fold.label_stats.labellers) <= 10
    assert "quiet" not in pipeline.fold.label_stats.labellers
    pipeline.forget_the_past()
    pipeline.send(lies(80, 90, "quiet"))
    with pytest.raises(SettingsError, match="before the history"):
        undo_by(pipeline, "quiet")


def test_labels_from_before_a_deployed_file_are_refused_until_it_is_rolled_back():
    pipeline = taught(EVENTS[:50], lies(50, 60))
    before = pipeline.fold.version
    pipeline.command()[0].deploy(taught(EVENTS[100:200]).fold.model.state())
    pipeline.send(lies(60, 70, "eve"))
    with pytest.raises(SettingsError, match="the file deployed at version"):
        undo_by(pipeline)
    assert "had learned stays" in undo_by(pipeline, "eve").notes[0]
    assert scoring_state(pipeline) == scoring_state(taught(EVENTS[100:200]))
    roll_back(pipeline, before)
    undo_by(pipeline)
    assert scoring_state(pipeline) == scoring_state(taught(EVENTS[:50]))


def test_an_unblocked_labeller_is_heard_again_and_the_refused_labels_stay_out():
    pipeline = taught(EVENTS[:50], lies(50, 55, "eve"))
    undo_by(pipeline, block=True)
    pipeline.send(lies(55, 60))
    unblock(pipeline.command()[0], "mallory")
    pipeline.send(lies(60, 70))
    undo_by(pipeline, "eve")
    assert pipeline.model == taught(EVENTS[:50], lies(60, 70)).model
    with pytest.raises(SettingsError, match="is not blocked"):
        unblock(pipeline.command()[0], "mallory")


def test_undo_begins_at_the_upgrade():
    pipeline = taught(EVENTS[:50], level=1)
    pipeline.command()[0].upgrade()
    clean = pipeline.model
    pipeline.send(lies(50, 60))
    with pytest.raises(SettingsError, match="before the history"):
        undo(*pipeline.command(), Selection(since=1))
    assert "no labeller" in undo_by(pipeline).notes[0]
    assert pipeline.model == clean
