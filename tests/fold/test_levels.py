"""Format levels: what each version of a record means, and what an upgrade changes."""

import hashlib

import msgspec
import pytest
from msgspec.structs import replace

from driftline.classifier.classifier import Classifier
from driftline.errors import SettingsError
from driftline.features.spec import FeatureSpec
from driftline.fold.fold import Fold
from driftline.fold.log import Change, Create, Pause, Stage, Switch, Upgrade
from driftline.fold.log_format import MAGIC, decode_record, encode_record
from driftline.fold.snapshots import decode_snapshot, encode_snapshot
from driftline.models.spec import ModelSpec
from driftline.overrides import Overrides, new_settings
from driftline.settings import NewerFormat, Settings
from harness.events import FEATURES, apply, model_bytes, new_fold, read, updates, urls

PROBES = read(urls(200, start=5000)).events.rows


def raw(version, **fields):
    return MAGIC + bytes([version]) + msgspec.msgpack.encode(fields)


def trained(level, count=600, **settings):
    fold = new_fold(level, **settings)
    apply(fold, *updates(urls(count)))
    return fold


def deployment(fold):
    data = model_bytes(fold)
    return Stage("d", 0, data), Switch("d", hashlib.sha256(data).hexdigest())


def logits(fold):
    return fold.model.score(PROBES).logits.tolist()


@pytest.mark.parametrize("level", [1, 2])
def test_records_and_snapshots_have_the_version_of_the_pipelines_level(level):
    snapshot = encode_snapshot(trained(level, 5).snapshot("log"))
    assert encode_record(Pause(True), level)[len(MAGIC)] == snapshot[len(MAGIC)] == level


def test_a_record_that_raises_the_level_stops_a_reader_of_the_old_one():
    for record in Upgrade(2, b"key"), Create(new_settings()):
        assert encode_record(record, 1)[len(MAGIC)] == 2


def test_only_level_2_logs_ids_and_labellers():
    [update] = updates(
        [urls(1)[0] | {"labeller": "ann"}, {"id": "7", "label": "a", "labeller": "bo"}]
    )
    old, new = (decode_record(encode_record(update, level)) for level in (1, 2))
    assert (old.ids, old.labellers, old.late_labels[0].labeller) == (None, None, "")
    assert (new.ids, new.labellers, new.late_labels[0].labeller) == (["demo-0-0"], ["ann"], "bo")


@pytest.mark.parametrize("level", [1, 2])
def test_version_1_passes_over_what_its_release_does_not_know(level):
    fold = new_fold(level)
    change = raw(1, type="change", choices={"audit_rate": 0.5, "label_window": 9}, novel=1)
    assert not fold.apply_encoded(change, 0).refusal
    assert fold.apply_encoded(raw(1, type="upgrade", level=2, audit_key=b"k"), 1).refusal
    assert fold.settings == replace(new_fold(level).settings, label_window=9)


def test_version_1_cannot_create_a_blend():
    assert Fold.create(raw(1, type="create", settings={"model": {"model": "blend"}}), 0) is None


@pytest.mark.parametrize(
    "record",
    [
        {"type": "novel"},
        {"type": "pause", "paused": True, "novel": 1},
        {"type": "change", "choices": {"novel": 1}},
        {"type": "create", "settings": {"novel": 1}},
        {"type": "create", "settings": {"model": {"novel": 1}}},
        {"type": "join", "events": [], "features": {"novel": 1}},
        {"type": "join", "events": [["7", 0, ["id", 0], 0, None, None, b"", False, "novel"]]},
        {"type": "upgrade", "level": 3, "audit_key": b""},
    ],
)
def test_from_version_2_an_unknown_type_or_field_stops_the_fold(record):
    fold = new_fold()
    with pytest.raises(NewerFormat, match="Upgrade Driftline"):
        fold.apply_encoded(raw(2, **record), 0)
    assert (fold.version, fold.paused) == (0, False)


def test_an_upgrade_keeps_the_model_and_a_second_one_the_audit_key():
    fold = trained(1, max_fpr=0.05, benign="benign")
    before, threshold = logits(fold), fold.model.budget.threshold
    apply(fold, Upgrade(2, b"first"), Upgrade(2, b"second"))
    assert (logits(fold), fold.model.budget.threshold) == (before, threshold)
    assert (fold.settings.level, fold.settings.audit_key, fold.settings.history) == (2, b"first", 0)


def test_an_upgrade_to_the_blend_starts_from_the_same_scores():
    fold = trained(1)
    before = fold.model.score(PROBES).probabilities
    apply(fold, Upgrade(2, b"key", to_blend=True))
    restored = Fold.restore(decode_snapshot(encode_snapshot(fold.snapshot(""))))
    assert restored.settings.model.model == "blend"
    assert restored.model.score(PROBES).probabilities == pytest.approx(before, abs=1e-6)


def test_a_conversion_that_is_refused_raises_no_level():
    fold = trained(1, 50, model=ModelSpec("iis"))
    assert apply(fold, Upgrade(2, b"key", to_blend=True)).refusal
    assert fold.settings == new_fold(1, model=ModelSpec("iis")).settings


@pytest.mark.parametrize("name", ["audit_rate", "review_rate", "history", "history_mb"])
def test_a_setting_of_level_2_names_the_upgrade(name):
    with pytest.raises(SettingsError, match="driftline upgrade"):
        Overrides(**{name: 1}).applied_to(Settings())
    with pytest.raises(SettingsError, match="driftline upgrade"):
        Overrides(**{name: 1}).require("The pipeline", Settings())


@pytest.mark.parametrize(
    ("given", "model"),
    [
        ({}, "blend"),
        ({"beta": 0.9}, "blend"),
        ({"solver": "dual"}, "lslda"),
        ({"ridge": 1}, "lslda"),
    ],
)
def test_flags_of_lslda_choose_it(given, model):
    assert new_settings(Overrides(**given)).model.model == model


def test_a_model_file_does_not_give_the_audit_key_away():
    snapshot = Fold(Classifier(new_settings(seed=None))).snapshot("log")
    assert len(snapshot.model.settings.audit_key) == 16
    assert snapshot.as_model_file().model.settings.audit_key == b""


def test_a_level_1_pipeline_refuses_a_level_2_model():
    assert "format level" in apply(new_fold(1), *deployment(trained(2, 5))).refusal


def test_rows_that_a_deployment_overtook_are_neither_learned_nor_marked_as_learned():
    other = FeatureSpec(bits=FEATURES.bits, seed=1)
    fold, [update] = new_fold(), updates(urls(10))
    apply(fold, *deployment(Fold(Classifier(Settings(features=other)))), update)
    fold.apply_encoded(encode_record(update, 1), fold.version)
    assert (fold.model.learned, fold.watermarks, fold.counts.outdated_records) == (0, {}, 2)
    apply(fold, replace(update, features=other))
    assert fold.model.learned == 10


def test_either_rate_turns_on_a_label_window_of_a_day():
    for name in ("audit_rate", "review_rate"):
        without, with_one = new_fold(), new_fold(label_window=60)
        for fold in (without, with_one):
            apply(fold, Change(Overrides(**{name: 0.1})))
        assert (without.settings.label_window, with_one.settings.label_window) == (86_400, 60)
