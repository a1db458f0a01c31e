"""Model files on disk, and scoring with one from Python."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from driftline.errors import DriftlineError
from driftline.events.fields import EventFormat
from driftline.events.limits import MAX_SNAPSHOT_BYTES
from driftline.events.parsing import EventParser
from driftline.events.verdicts import Verdicts
from driftline.features.featurizer import Featurizer
from driftline.fold.model import Model
from driftline.fold.snapshots import Snapshot, decode_snapshot, encode_snapshot
from driftline.writing import writing


def read_model(path: Path) -> Model:
    """Return the whole model in a file, or raise `DriftlineError`."""
    try:
        if path.stat().st_size > MAX_SNAPSHOT_BYTES:
            raise ValueError(f"it is larger than {MAX_SNAPSHOT_BYTES >> 20} MiB")
        return Model.restore(decode_snapshot(path.read_bytes()).model)
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise DriftlineError(
            f"Cannot load the model {path}: {cause}. Give a file written by "
            "`driftline replay --save` or `driftline snapshots export`."
        ) from None


def write_model(path: Path, snapshot: Snapshot) -> None:
    """Replace the file in one step, so that a failure leaves an earlier model intact."""
    target = path.resolve()  # or a link would be replaced, and not the file it leads to
    partial = target.with_name(f".{target.name}.{os.getpid()}.partial")
    with writing(path):
        try:
            with partial.open("wb") as file:
                file.write(encode_snapshot(snapshot.as_model_file()))
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)


class LoadedModel:
    """Scores events as a worker with this model does. An event is a dict of its JSON fields."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._parser = EventParser(EventFormat())
        self._featurizer = Featurizer(model.settings.features)

    def __reduce__(self) -> tuple[type, tuple[Model]]:
        """Let `multiprocessing` pass it on, which the parser alone would prevent."""
        return LoadedModel, (self._model,)

    def predict_one(self, event: Mapping[str, Any]) -> str | None:
        """Return the predicted class, or None if the model knows fewer than two."""
        return self._score(event).predictions()[0]

    def predict_proba_one(self, event: Mapping[str, Any]) -> dict[str, float]:
        """Return the probability of each class."""
        verdict = self._score(event)
        return dict(zip(verdict.classes, verdict.probabilities[0].tolist(), strict=True))

    def _score(self, event: Mapping[str, Any]) -> Verdicts:
        if isinstance(event, Mapping):
            content = self._parser.from_document(dict(event))
            if content.has_content:
                return self._model.score(self._featurizer.rows([content]))
        raise ValueError(
            'An event is a dict with "text", "url", "email" or "features", '
            'such as {"text": "Win a prize"}.'
        )


def load_model(path: str | os.PathLike[str]) -> LoadedModel:
    """Load a file from `driftline replay --save` or `driftline snapshots export` for scoring.

    Raises `DriftlineError` if the file is missing, damaged or from a later release.
    """
    return LoadedModel(read_model(Path(path)))
