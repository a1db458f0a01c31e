import hashlib

import msgspec
import numpy as np
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from driftline.classifier.classifier import Classifier
from driftline.errors import NewerFormat
from driftline.features.spec import FeatureSpec
from driftline.fold import snapshots
from driftline.fold.fold import Fold
from driftline.fold.log import Change, Stage, Switch
from driftline.fold.snapshots import MAGIC, decode_snapshot, encode_snapshot
from driftline.fold.state import Snapshot
from driftline.overrides import Overrides
from driftline.settings import FORMAT, Settings
from harness.events import (
    apply,
    learn,
    messages,
    mixed,
    model_bytes,
    new_fold,
    read,
    swapped,
    through_a_snapshot,
    updates,
    urls,
)


def trained(events, **settings):
    fold = new_fold(**settings)
    apply(fold, *updates(events))
    return fold


def model_file(fold):
    """The model as a deployment leaves it: its accuracy was measured on another stream."""
    fold.model.forget_recent_accuracy()
    return model_bytes(fold)


def sealed(payload):
    return MAGIC + b"\x01" + hashlib.sha256(payload).digest() + payload


def deployment(data, name="first", pieces=3):
    size = len(data) // pieces + 1
    stages = [Stage(name, n, data[n * size : (n + 1) * size]) for n in range(pieces)]
    return [*stages, Switch(name, hashlib.sha256(data).hexdigest())]


@pytest.fixture(scope="module")
def small():
    events = [{"features": {"x": n % 5}, "label": ["ham", "spam"][n % 2]} for n in range(40)]
    return encode_snapshot(trained(events, max_fpr=0.2, benign="ham").snapshot("log"))


@given(cut=st.integers(min_value=0), bit=st.integers(0, 7))
def test_a_truncated_or_damaged_snapshot_is_refused(small, cut, bit):
    cut %= len(small)
    flipped = small[:cut] + bytes([small[cut] ^ 1 << bit]) + small[cut + 1 :]
    for data in (small[:cut], flipped):
        with pytest.raises((ValueError, NewerFormat)):
            decode_snapshot(data)


@given(damage=st.lists(st.tuples(st.integers(min_value=0), st.integers(0, 255)), max_size=3))
def test_forged_content_under_a_good_checksum_is_refused_or_works(small, damage):
    plain = bytearray(zstandard.decompress(small[len(sealed(b"")) :]))
    for position, byte in damage:
        plain[position * 7919 % len(plain)] = byte
    try:
        fold = Fold.restore(decode_snapshot(sealed(zstandard.compress(bytes(plain)))))
    except (ValueError, NewerFormat):
        return
    rows = read([{"features": {"x": 1}}]).events.rows
    if fold.settings.features == FeatureSpec(bits=16):
        assert len(fold.model.score(rows)) == 1


def test_a_snapshot_that_unpacks_too_large_is_refused_unopened(small, monkeypatch):
    monkeypatch.setattr(snapshots, "MAX_SNAPSHOT_BYTES", 100)
    with pytest.raises(ValueError, match="unpack to more than"):
        decode_snapshot(small)


def test_an_array_of_objects_is_refused(small):
    content = msgspec.msgpack.decode(zstandard.decompress(small[len(sealed(b"")) :]))
    content["model"]["parts"]["drift"]["watch"] = ["|O", [1], bytes(8)]
    with pytest.raises(ValueError, match="type or shape"):
        decode_snapshot(sealed(zstandard.compress(msgspec.msgpack.encode(content))))


def test_weights_for_too_many_classes_are_refused_before_they_take_memory(small):
    state = decode_snapshot(small).model
    state.parts["champion"]["calibration"] = np.ones((100_000, 2))
    with pytest.raises(ValueError, match="more than 32 classes"):
        Classifier.restore(state)


def test_a_later_format_or_featurizer_asks_for_an_upgrade(small):
    with pytest.raises(NewerFormat, match="Upgrade"):
        decode_snapshot(MAGIC + bytes([FORMAT + 1]))
    state = decode_snapshot(small).model
    with pytest.raises(NewerFormat, match="featurizer"):
        Classifier.restore(replace(state, settings=Settings(features=FeatureSpec(version=99))))


def test_a_snapshot_holds_only_the_touched_rows():
    fold, events = Fold(Classifier(Settings())), read(urls(20)).events
    learn(fold, events)
    stored = fold.snapshot("").model.parts["champion"].values()
    assert sum(array.nbytes for array in stored) < 100_000


def test_a_switch_replaces_the_model_but_not_the_watermarks():
    good, poison = urls(300), updates(swapped(urls(300, start=300)), first=300)
    fold = trained(good)
    saved = model_file(fold)
    apply(fold, *poison, *deployment(saved), *poison)
    assert (model_bytes(fold), fold.counts.deployments) == (saved, 1)


def test_a_replica_restored_amid_a_deployment_switches_too():
    saved = model_file(trained(urls(50)))
    first, *rest = deployment(saved)
    fold = new_fold()
    apply(fold, first, first)
    fold = through_a_snapshot(fold)
    apply(fold, *rest)
    assert model_bytes(fold) == saved


def test_an_unfinished_deployment_changes_nothing_and_a_second_try_succeeds():
    fold, saved = trained(urls(20)), model_file(trained(urls(50)))
    before, (first, _, third, switch) = model_bytes(fold), deployment(saved)
    assert "incomplete" in apply(fold, first, third, switch).refusal
    assert model_bytes(fold) == before
    apply(fold, *deployment(saved, "second"))
    assert model_bytes(fold) == saved


def test_a_model_with_other_features_is_refused_by_the_fold_itself_at_level_1():
    fold = new_fold(level=1)
    other = encode_snapshot(Snapshot(Classifier(Settings(features=FeatureSpec(seed=1))).state()))
    assert "feature settings" in apply(fold, *deployment(other)).refusal


def test_a_model_without_benign_rows_inherits_those_of_the_pipeline():
    fold = trained(mixed(3000, 3000), max_fpr=0.005, benign="ham")
    apply(fold, *deployment(model_bytes(trained(mixed(3000, 3000, seed=5)))))
    predictions = fold.model.score(read(messages("ham", 5000, seed=9)).events.rows).predictions()
    assert fold.model.budget.is_ready
    assert 0.001 < predictions.count("spam") / 5000 < 0.01


def test_a_switch_keeps_the_pipelines_live_settings():
    fold = new_fold()
    saved = model_file(trained(urls(1000), max_fpr=0.01, benign="benign"))
    apply(fold, Change(Overrides(max_fpr=0.1, benign="benign", label_window=5)), *deployment(saved))
    assert (fold.model.budget.rate, fold.settings.label_window) == (0.1, 5)
    assert fold.model.budget.is_ready
    assert np.isfinite(fold.model.budget.threshold)
