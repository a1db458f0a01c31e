"""Held labels where they meet deployments, rollbacks, entities and corrections."""

import pytest
from msgspec.structs import replace

from driftline.classifier.classifier import Classifier
from driftline.errors import SettingsError
from driftline.events.entities import hash_entity
from driftline.fold.fold import Fold
from driftline.fold.log import Change, HeldSelection, Pause
from driftline.labels.examples import Examples
from driftline.models.spec import ModelSpec
from driftline.overrides import Overrides
from driftline.replication.quarantine import resolve, resume
from driftline.signals.activity import Activity
from harness.events import (
    FEATURES,
    labels_only,
    read,
    settings_at,
    swapped,
    through_a_snapshot,
    urls,
)
from harness.memory_log import MemoryPipeline

WITH_USER = replace(FEATURES, entities=(("user", "author"),))
EVENTS = [event | {"author": f"user-{at % 7}"} for at, event in enumerate(urls(700))]
PHISHING = [event | {"author": "ann"} for event in EVENTS[500:] if event["label"] == "phishing"]


def trained(**settings):
    pipeline = MemoryPipeline(model=ModelSpec("blend"), audit_key=b"key", **settings)
    pipeline.send(EVENTS[:500])
    return pipeline


def unlabelled(events):
    return [event | {"label": None} for event in events]


def label(pipeline, events):
    """Give labels late if there is a window, and else with their events."""
    pipeline.send(labels_only(events) if pipeline.fold.settings.label_window else events)


def labels_of_ann(fold):
    return fold.model.reputation.labels_of([hash_entity("user", "ann", b"key")])


def paused_with_labels(**settings):
    pipeline = trained(**settings)
    pipeline.command()[0].pause(True)
    pipeline.send(PHISHING[:10])
    return pipeline


def model_with(pipeline, features):
    return Classifier(replace(pipeline.fold.settings, features=features)).state()


def test_a_model_with_other_features_waits_for_the_end_of_a_pause():
    pipeline = paused_with_labels()
    model = model_with(pipeline, replace(FEATURES, seed=1))
    with pytest.raises(SettingsError, match=r"pause holds \(10\) would be lost"):
        pipeline.command()[0].deploy(model)
    assert resume(*pipeline.command()).labels == 10
    pipeline.command()[0].deploy(model)
    assert pipeline.fold.settings.features.seed == 1


@pytest.mark.parametrize("features", [(FEATURES, WITH_USER), (WITH_USER, FEATURES)])
def test_the_labels_of_a_pause_outlast_a_model_with_other_entities(features):
    pipeline = paused_with_labels(features=features[0])
    pipeline.command()[0].deploy(model_with(pipeline, features[1]))
    resume(*pipeline.command())
    assert (pipeline.fold.model.learned, pipeline.fold.quarantine.counts.expired) == (10, 0)


@pytest.mark.parametrize(("entity", "teaches"), [("user=author", True), ("site=@link", False)])
def test_held_signals_teach_no_weight_of_another_entity(entity, teaches):
    fold, activity = Fold(Classifier(settings_at(features=WITH_USER))), Activity(["user"])
    for part in (EVENTS[:500], EVENTS[500:]):
        events = read(part, features=WITH_USER, key=b"key").events
        activity.count(events.rows.mentions, events.times)
        fold.apply(Examples(events.rows, events.labels))
        fold.apply(Pause(True))
    fold.apply(Change(Overrides(entity=(entity,))))
    fold = through_a_snapshot(fold)

    def weights():
        return [array.tobytes() for array in fold.model.recovery.champion.signals.state().values()]

    before = weights()
    fold.apply(Pause(False))
    assert (weights() != before) == teaches
    assert fold.model.reputation.labels_of([hash_entity("user", "user-0", b"key")]) == 100


@pytest.mark.parametrize("window", [0.0, 3600.0])
def test_labels_that_were_held_at_a_rollbacks_version_can_be_sent_again(window):
    pipeline = trained(label_window=window)
    pipeline.send(unlabelled(PHISHING[:10]))
    pipeline.command()[0].pause(True)
    label(pipeline, PHISHING[:10])
    version = pipeline.fold.version
    resume(*pipeline.command())
    controller, history = pipeline.command()
    controller.return_to(history.fold_at(version))
    assert pipeline.fold.model.learned == 500
    label(pipeline, PHISHING[:10])
    assert pipeline.fold.model.learned == 510


@pytest.mark.parametrize("window", [0.0, 3600.0])
@pytest.mark.parametrize("is_paused", [False, True])
def test_a_correction_takes_a_learned_label_back(window, is_paused):
    pipeline = trained(features=WITH_USER, label_window=window)
    pipeline.send(unlabelled(PHISHING[:3]))
    label(pipeline, PHISHING[:3])
    pipeline.command()[0].pause(is_paused)
    label(pipeline, swapped(PHISHING[:1]))
    resume(*pipeline.command())
    resolve(*pipeline.command(), HeldSelection())
    assert (pipeline.fold.model.learned, labels_of_ann(pipeline.fold)) == (504, 3)


@pytest.mark.parametrize("window", [0.0, 3600.0])
def test_the_correction_of_a_held_label_takes_no_other_back(window):
    pipeline = trained(features=WITH_USER, label_window=window, labels=("benign", "phishing"))
    pipeline.send(unlabelled(PHISHING[:4]))
    label(pipeline, [*PHISHING[:3], PHISHING[3] | {"label": "bening"}])
    label(pipeline, swapped(PHISHING[3:4]))
    resolve(*pipeline.command(), HeldSelection())
    assert (pipeline.fold.model.learned, labels_of_ann(pipeline.fold)) == (504, 4)


@pytest.mark.parametrize("window", [0.0, 3600.0])
@pytest.mark.parametrize("is_rollback", [False, True])
def test_a_pauses_labels_that_are_sent_again_are_learned_once(window, is_rollback):
    pipeline = trained(label_window=window)
    pipeline.send(unlabelled(PHISHING[:10]))
    version = pipeline.fold.version
    pipeline.command()[0].pause(True)
    label(pipeline, PHISHING[:10])
    controller, history = pipeline.command()
    if is_rollback:
        controller.return_to(history.fold_at(version))
    else:
        controller.deploy(pipeline.fold.model.state())
    label(pipeline, PHISHING[:10])
    resume(*pipeline.command())
    assert pipeline.fold.model.learned == 510


def test_labels_that_resume_holds_get_a_whole_history():
    pipeline = trained(history=3600.0, labels=("benign", "phishing"))
    pipeline.command()[0].pause(True)
    pipeline.send([PHISHING[0] | {"label": "bening"}])
    pipeline.kafka.now += 7_200_000
    resume(*pipeline.command())
    pipeline.snapshot()
    for event, held in zip(PHISHING[1:3], (1, 0), strict=True):
        pipeline.kafka.now += 3_000_000
        pipeline.send([event])
        assert len(pipeline.new_replica().fold.quarantine) == held


@pytest.mark.parametrize("window", [0.0, 3600.0])
def test_a_pause_only_delays_a_correction(window):
    models = set()
    for is_paused in (False, True):
        pipeline = trained(label_window=window)
        pipeline.send(unlabelled(PHISHING[:1]))
        label(pipeline, PHISHING[:1])
        pipeline.command()[0].pause(is_paused)
        label(pipeline, swapped(PHISHING[:1]))
        resume(*pipeline.command())
        assert pipeline.fold.model.learned == 502
        models.add(pipeline.model)
    assert len(models) == 1
