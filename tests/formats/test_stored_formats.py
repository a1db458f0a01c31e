"""What any release has stored still loads whole, and scores as it did."""

import json
from pathlib import Path

import msgspec
import numpy as np
import pytest

from driftline.fold import snapshots
from driftline.fold.fold import Fold
from driftline.model_file import read_model
from tests.formats.record import observe

FOLDERS = sorted(Path(__file__).parent.glob("version-*"))
MODEL_FILES = [path for folder in FOLDERS for path in sorted(folder.glob("*.model"))]


def assert_as_recorded(model, folder, name, probes="probes"):
    recorded = json.loads((folder / "expected.json").read_text())
    found, expected = observe(model, recorded[probes]), recorded[name]
    # The last bits of `exp` differ between C libraries.
    np.testing.assert_allclose(found.pop("probabilities"), expected.pop("probabilities"), 1e-6)
    assert found == expected


def records_in(folder):
    return msgspec.msgpack.decode((folder / "log.msgpack").read_bytes())


def fold_rest(fold, folder):
    records = records_in(folder)
    # Level 1 never looks at a record's time.
    timestamps = json.loads((folder / "expected.json").read_text()).get("timestamps")
    for offset in range(fold.version, len(records)):
        timestamp = timestamps[offset] if timestamps else 0
        assert not fold.apply_encoded(records[offset], offset, timestamp).refusal
    return fold


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_stored_log_folds_to_the_same_model(folder):
    assert_as_recorded(
        fold_rest(Fold.create(records_in(folder)[0], 0), folder).model, folder, "log"
    )


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_stored_snapshot_scores_the_same_and_carries_on_with_its_log(folder):
    fold = Fold.restore(snapshots.decode_snapshot((folder / "snapshot").read_bytes()))
    assert_as_recorded(fold.model, folder, "snapshot")
    assert_as_recorded(fold_rest(fold, folder).model, folder, "log")


@pytest.mark.parametrize("path", MODEL_FILES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_stored_model_file_scores_the_same(path):
    assert_as_recorded(read_model(path), path.parent, path.name, probes="model_probes")
