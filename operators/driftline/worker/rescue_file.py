"""The file in which a worker keeps the model while Kafka has no snapshot of it."""

import tempfile
import threading
from pathlib import Path

from driftline.errors import DriftlineError
from driftline.fold.state import Snapshot
from driftline.kafka.topics import Names
from driftline.model_file import write_model


class RescueFile:
    """A model file in a private folder under TMPDIR, which outlives the worker."""

    def __init__(self, names: Names) -> None:
        self._names = names
        self._path: Path | None = None
        self._version = -1
        self._lock = threading.Lock()

    def save(self, snapshot: Snapshot) -> str:
        """Try to write the model, and return what to tell the user."""
        loss = (
            f"The snapshots in {self._names.snapshots!r} are lost, and no new one could be written."
        )
        try:
            with self._lock:
                self._path = self._path or Path(tempfile.mkdtemp(prefix="driftline-"), "last.model")
                if snapshot.model_version > self._version:
                    write_model(self._path, snapshot)
                    self._version = snapshot.model_version
        except (OSError, DriftlineError) as error:
            return f"{loss} Nor could the model be saved to a file under TMPDIR: {error}"
        return (
            f"{loss} The model is saved in {self._path}: copy it to a safe place. While a worker "
            "runs, make the topic as `driftline topics` prints it. Otherwise `driftline deploy` "
            f"the file under a new --name, and keep --group {self._names.group}."
        )
