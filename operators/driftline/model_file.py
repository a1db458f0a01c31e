"""Model files on disk."""

from pathlib import Path

from driftline.classifier.classifier import Classifier
from driftline.errors import DriftlineError
from driftline.events.limits import MAX_SNAPSHOT_BYTES
from driftline.fold.migrations import migrate_model_file
from driftline.fold.snapshots import decode_snapshot, encode_snapshot
from driftline.fold.state import Snapshot
from driftline.writing import replace_file


def read_model(path: Path) -> Classifier:
    """Return the whole model in a file, or raise `DriftlineError`."""
    return read_model_and_version(path)[0]


def read_model_and_version(path: Path) -> tuple[Classifier, int]:
    """Return the model, and the `model_version` with which it made predictions."""
    try:
        if path.stat().st_size > MAX_SNAPSHOT_BYTES:
            raise ValueError(f"it is larger than {MAX_SNAPSHOT_BYTES >> 20} MiB")
        snapshot = decode_snapshot(path.read_bytes())
        model = Classifier.restore(migrate_model_file(snapshot.model))
        return model, snapshot.model_version or model.learned
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise DriftlineError(
            f"Cannot load the model {path}: {cause}. Give a file written by "
            "`driftline replay --save` or `driftline snapshots export`."
        ) from None


def write_model(path: Path, snapshot: Snapshot) -> None:
    replace_file(path, encode_snapshot(snapshot.as_model_file()))
