"""What each version of a record means, and what a migration changes."""

import hashlib

import msgspec
import pytest
from msgspec.structs import replace

from driftline.classifier.classifier import Classifier
from driftline.errors import NewerFormat, SettingsError
from driftline.features.spec import FeatureSpec
from driftline.fold.fold import Fold
from driftline.fold.log import Change, Pause, Stage, Switch, Upgrade
from driftline.fold.log_format import MAGIC, encode_record
from driftline.fold.snapshots import decode_snapshot, encode_snapshot
from driftline.models.spec import ModelSpec
from driftline.overrides import Overrides, new_settings
from driftline.settings import FORMAT, Behaviour, Settings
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


@pytest.mark.parametrize("level", [1, 2, FORMAT])
def test_only_the_present_format_is_written_and_it_keeps_the_pipelines_behaviour(level):
    fold = trained(level, 5)
    snapshot = encode_snapshot(fold.snapshot("log"))
    assert encode_record(Pause(True))[len(MAGIC)] == snapshot[len(MAGIC)] == FORMAT
    assert Fold.restore(decode_snapshot(snapshot)).settings == fold.settings


@pytest.mark.parametrize("version", [1, 2])
def test_junk_in_an_old_format_is_skipped(version):
    assert new_fold().apply_encoded(raw(version, type="novel"), 0).refusal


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
        {"type": "upgrade", "level": FORMAT + 1, "audit_key": b""},
    ],
)
def test_an_unknown_type_or_field_stops_the_fold(record):
    fold = new_fold()
    with pytest.raises(NewerFormat, match="Upgrade Driftline"):
        fold.apply_encoded(raw(FORMAT, **record), 0)
    assert (fold.version, fold.paused) == (0, False)


def test_an_upgrade_keeps_the_model_and_a_second_one_the_audit_key():
    fold = trained(1, max_fpr=0.05, benign="benign")
    before, threshold = logits(fold), fold.model.budget.threshold
    apply(fold, Upgrade(FORMAT, b"first"), Upgrade(FORMAT, b"second"))
    assert (logits(fold), fold.model.budget.threshold) == (before, threshold)
    assert (fold.settings.level, fold.settings.audit_key, fold.settings.history) == (
        FORMAT,
        b"first",
        0,
    )
    assert fold.settings.behaviour == Behaviour()


def test_a_migration_keeps_the_key_that_drew_the_open_audits():
    fold = new_fold(2, audit_key=b"first")
    apply(fold, Upgrade(FORMAT, b"second"))
    assert (fold.settings.level, fold.settings.audit_key) == (FORMAT, b"first")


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


def test_flags_of_lslda_do_not_choose_it():
    assert new_settings(Overrides(ridge=1)).model.model == "blend"
    with pytest.raises(SettingsError, match="--model lslda"):
        new_settings(Overrides(solver="dual"))


def test_a_model_file_does_not_give_the_audit_key_away():
    snapshot = Fold(Classifier(new_settings(seed=None))).snapshot("log")
    assert len(snapshot.model.settings.audit_key) == 16
    assert snapshot.as_model_file().model.settings.audit_key == b""


def test_rows_that_a_deployment_overtook_are_neither_learned_nor_marked_as_learned():
    other = FeatureSpec(bits=FEATURES.bits, seed=1)
    fold, [update] = new_fold(), updates(urls(10))
    apply(fold, *deployment(Fold(Classifier(Settings(features=other)))), update)
    apply(fold, replace(update, features=None))
    assert (fold.model.learned, fold.watermarks, fold.counts.outdated_records) == (0, {}, 2)
    apply(fold, replace(update, features=other))
    assert fold.model.learned == 10


def test_either_rate_turns_on_a_label_window_of_a_day():
    for name in ("audit_rate", "review_rate"):
        without, with_one = new_fold(), new_fold(label_window=60)
        for fold in (without, with_one):
            apply(fold, Change(Overrides(**{name: 0.1})))
        assert (without.settings.label_window, with_one.settings.label_window) == (86_400, 60)


@pytest.mark.parametrize("level", [1, 2])
def test_an_old_pause_leaves_nothing_that_an_old_snapshot_lacks(level):
    fold = trained(level, 5)
    apply(fold, Pause(True), Upgrade(FORMAT, b"key"))
    assert fold.snapshot("log").progress.paused_at == []
