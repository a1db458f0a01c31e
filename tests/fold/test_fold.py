import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from driftline.errors import NewerFormat
from driftline.events.limits import CHUNK_BYTES, MAX_CLASSES
from driftline.features.spec import FeatureSpec
from driftline.fold.fold import Fold
from driftline.fold.log import Change, Create, Pause, Start
from driftline.fold.log_format import MAGIC, encode_record
from driftline.models.spec import ModelSpec
from driftline.overrides import Overrides
from driftline.packing import pack_rows, unpack_rows
from driftline.settings import FORMAT, Settings
from harness.events import (
    apply,
    model_bytes,
    new_fold,
    read,
    swapped,
    through_a_snapshot,
    updates,
    urls,
)

DRIFTING = urls(1200) + swapped(urls(800, start=1200))
DENSE = [{"features": {"x": n % 7, "y": n % 3, "z": n}, "label": n % 7 // 3} for n in range(300)]


def folded(events, size, restore_at=None, **settings):
    fold = new_fold(**settings)
    for index, update in enumerate(updates(events, size)):
        apply(fold, update)
        if index == restore_at:
            fold = through_a_snapshot(fold)
    return fold


def test_a_repeated_update_teaches_the_model_nothing():
    fold, [update] = new_fold(), updates(urls(10))
    apply(fold, update)
    before = model_bytes(fold)
    apply(fold, update)
    assert (fold.model.learned, fold.counts.repeated, model_bytes(fold)) == (10, 10, before)


def test_only_the_new_rows_of_an_overlapping_update_are_learned():
    fold, events = new_fold(), urls(15)
    apply(fold, *updates(events[:10]), *updates(events[5:], first=5))
    assert model_bytes(fold) == model_bytes(folded(events, 15))


def test_each_partition_has_its_own_watermark():
    fold = new_fold()
    apply(fold, *updates(urls(10), first=100), *updates(urls(10, 10), partition=1))
    assert fold.model.learned == 20


@pytest.mark.parametrize("settings", [{}, {"max_fpr": 0.05, "benign": "benign"}])
def test_the_model_does_not_depend_on_batch_sizes(settings):
    folds = [folded(DRIFTING, size, **settings) for size in (1, 7, 500)]
    assert folds[0].counts.promotions == 1
    assert len({(model_bytes(fold), fold.digest) for fold in folds}) == 1


@pytest.mark.parametrize("restore_at", [0, 60, 122, 124, 150])
def test_a_restore_leaves_no_trace_even_amid_a_trial(restore_at):
    settings = {"max_fpr": 0.05, "benign": "benign"}
    straight, restored = (folded(DRIFTING, 10, at, **settings) for at in (None, restore_at))
    assert (model_bytes(restored), restored.digest) == (model_bytes(straight), straight.digest)
    assert restored.drift_events == straight.drift_events


@pytest.mark.parametrize(
    ("model", "solver"),
    [("lslda", name) for name in ("auto", "full", "dual", "diagonal")]
    + [("iis", name) for name in ("exact", "iterative")],
)
def test_every_solver_survives_a_snapshot(model, solver):
    spec = ModelSpec(model, solver)
    straight, restored = folded(DENSE, 300, model=spec), folded(DENSE, 7, 20, model=spec)
    assert straight.model.learned == 300
    assert (model_bytes(restored), restored.digest) == (model_bytes(straight), straight.digest)


def test_scores_do_not_depend_on_pythons_hash_seed(monkeypatch):
    monkeypatch.setenv("PYTHONHASHSEED", "12345")
    script = "from tests.fold.test_fold import *; print(folded(DRIFTING, 100, 9).digest)"
    root = Path(__file__).parents[2]
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=root)
    assert int(printed) == folded(DRIFTING, 100).digest


def test_a_snapshot_is_untouched_by_later_records():
    fold = folded(DRIFTING[:100], 100, max_fpr=0.05, benign="benign")
    snapshot, before = fold.snapshot(""), model_bytes(fold)
    apply(fold, *updates(DRIFTING[100:], first=100))
    assert model_bytes(Fold.restore(snapshot)) == before


def test_the_class_limit_holds_when_every_label_differs():
    fold = folded([{"text": "a", "label": f'"\n\x1b[2J{n}'} for n in range(100)], 9)
    assert len(fold.model.classes) == fold.model.learned == MAX_CLASSES
    assert fold.counts.past_class_limit == 100 - MAX_CLASSES


def test_a_huge_number_leaves_the_model_finite():
    odd = [{"features": {"size": 1e20}, "label": "benign"}, urls(1)[0] | {"features": {"n": 1e20}}]
    for events in (odd + urls(50), urls(50) + odd + urls(50)):
        assert np.isfinite(folded(events, 10).model.score(read(events).events.rows).logits).all()


@pytest.mark.parametrize(("level", "learned", "dropped"), [(2, 20, 10), (3, 30, 0)])
def test_labels_of_a_pause_are_learned_once_after_it_but_an_old_log_dropped_them(
    level, learned, dropped
):
    fold, events = new_fold(level), urls(30)
    first, second, third = updates(events, 10)
    apply(fold, first, Pause(True), second)
    assert fold.model.learned == 10
    apply(fold, Pause(False), second, third)
    assert (fold.model.learned, fold.counts.paused) == (learned, dropped)


def test_the_first_settings_and_the_first_start_win():
    fold = new_fold()
    other = Create(Settings(ModelSpec(beta=0.5)))
    apply(fold, other, Start("in", "id", {0: 5}), Start("in", "id", {0: 9}))
    assert (fold.settings, fold.starts["in"].offsets) == (new_fold().settings, {0: 5})


def test_a_change_cannot_reshape_the_model_or_be_out_of_range():
    fold = new_fold()
    assert apply(fold, Change(Overrides(max_fpr=0.9, benign="ham"))).refusal
    apply(fold, Change(Overrides(beta=0.5, label_window=60)))
    assert fold.settings == replace(new_fold().settings, label_window=60)


@pytest.mark.parametrize("stray", [None, b"", b'{"text": "hi"}', MAGIC, MAGIC + b"\x01\xc1"])
def test_a_stray_record_is_skipped_and_counted(stray):
    fold = new_fold()
    assert fold.apply_encoded(stray, 4).refusal
    assert (fold.version, fold.counts.invalid_records) == (5, 1)
    assert Fold.create(stray, 0) is None


def test_a_record_of_a_newer_format_stops_the_fold():
    fold = new_fold()
    with pytest.raises(NewerFormat, match="Upgrade"):
        fold.apply_encoded(MAGIC + bytes([FORMAT + 1]), 0)
    with pytest.raises(NewerFormat):
        Fold.create(encode_record(Create(Settings(features=FeatureSpec(99)))), 0)
    assert fold.version == 0


[SAMPLE] = updates([*DENSE[:3], {"id": "7", "label": "spam"}])


@given(st.lists(st.tuples(st.integers(min_value=0), st.integers(0, 255)), min_size=1, max_size=3))
def test_a_damaged_update_is_applied_whole_or_not_at_all(damage):
    body = bytearray(encode_record(SAMPLE)[len(MAGIC) + 1 :])
    for position, byte in damage:
        body[position % len(body)] = byte
    fold = new_fold()
    if fold.apply_encoded(MAGIC + b"\x01" + body, 0).refusal:
        assert (fold.watermarks, model_bytes(fold)) == ({}, model_bytes(new_fold()))
    else:
        assert model_bytes(through_a_snapshot(fold)) == model_bytes(fold)


@given(st.binary(max_size=40))
def test_any_bytes_unpack_to_rows_in_range_or_are_refused(data):
    try:
        rows = unpack_rows(data, 1 << 20)
    except ValueError:
        return
    assert (rows.indices < 1 << 20).all()
    assert np.isfinite(rows.values).all()


@given(st.lists(st.booleans(), min_size=6, max_size=6))
def test_packing_keeps_the_wanted_rows_exactly(wanted):
    rows = read([*urls(3), *DENSE[:2], {"text": ""}]).events.rows
    expected = rows.take(np.flatnonzero(wanted))
    unpacked = unpack_rows(bytes(pack_rows(rows, np.array(wanted))[0]), 1 << 16)
    for column in ("starts", "indices", "values"):
        assert np.array_equal(getattr(unpacked, column), getattr(expected, column))


@pytest.mark.parametrize(
    "events",
    [
        [{"text": " ".join(f"w{n}x{k}" for k in range(2000)), "label": "a"} for n in range(300)],
        [{"id": f"{n:é>1000}", "label": "é" * 100} for n in range(1000)],
    ],
    ids=["long texts", "long late labels"],
)
def test_updates_are_cut_to_fit_a_default_broker(events):
    cut = updates(events)
    assert len(cut) > 1
    assert max(len(encode_record(update)) for update in cut) < CHUNK_BYTES + 1000
    fold = new_fold(label_window=60)
    apply(fold, *cut)
    assert fold.model.learned + fold.late_labels.counts.waiting == len(events)
