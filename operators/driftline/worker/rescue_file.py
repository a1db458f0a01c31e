"""The backup in which a worker keeps the pipeline while Kafka has no snapshot of it."""

import tempfile
import threading
from collections.abc import Mapping
from pathlib import Path

from driftline.backup_file import Backup, InputPosition, write_backup
from driftline.errors import DriftlineError
from driftline.fold.snapshots import encode_snapshot
from driftline.fold.state import Snapshot
from driftline.kafka.topics import Names


class RescueFile:
    """A backup in a private folder under TMPDIR, which outlives the worker."""

    def __init__(self, names: Names, topic_ids: Mapping[str, str]) -> None:
        self._names = names
        self._topic_ids = topic_ids
        self._path: Path | None = None
        self._version = -1
        self._lock = threading.Lock()

    def save(self, snapshot: Snapshot, lists: Mapping[bytes, bytes], now: float) -> str:
        """Try to write the backup, and return what to tell the user."""
        names = self._names
        loss = f"The snapshots in {names.snapshots!r} are lost, and no new one could be written."
        inputs = [InputPosition(*ids, {}, round(1000 * now)) for ids in self._topic_ids.items()]
        try:
            with self._lock:
                self._path = self._path or Path(tempfile.mkdtemp(prefix="driftline-"), "backup")
                if snapshot.model_version > self._version:
                    state = encode_snapshot(snapshot)
                    backup = Backup(names.pipeline, names.labels, now, state, inputs, dict(lists))
                    write_backup(self._path, backup)
                    self._version = snapshot.model_version
        except (OSError, DriftlineError) as error:
            return f"{loss} Nor could the model be saved to a file under TMPDIR: {error}"
        return (
            f"{loss} The model is saved in {self._path}: copy it to a safe place. While a worker "
            "runs, make the topic as `driftline topics` prints it. Otherwise delete "
            f"{names.updates!r}, and `driftline restore` the file."
        )
