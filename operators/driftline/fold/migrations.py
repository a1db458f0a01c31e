"""Reads what earlier releases stored as the present format. No other code compares formats.

Each format so far only adds fields, so old bytes decode into today's types. The functions here
fill in what those bytes imply, where that is not a field's default.
"""

import numpy as np
from msgspec.structs import replace

from driftline.classifier.classifier import ModelState
from driftline.errors import NewerFormat
from driftline.fold.log import Create, LogRecord, Upgrade
from driftline.fold.state import Snapshot
from driftline.overrides import DEFAULT_HISTORY_SECONDS
from driftline.settings import FORMAT, Behaviour, Settings

# The format that brought each behaviour. One that is not listed came with the present format.
_SINCE = dict.fromkeys(["bookkeeping", "corrected_budget", "feature_changes", "label_disorder"], 2)


def require_known(what: str, version: int) -> None:
    if version > FORMAT:
        raise NewerFormat.of(what, version, FORMAT)


def may_have_grown(version: int) -> bool:
    """Tell whether a record that cannot be decoded may be a later release's, and not junk."""
    return version == FORMAT


def has_names_key(version: int) -> bool:
    """Tell whether a log record of this format has the pipeline's topic names as its key."""
    return version >= 3


def needs_migration(settings: Settings) -> bool:
    return settings.level < FORMAT


def migrate_record(record: LogRecord, version: int) -> LogRecord:
    if version < FORMAT and isinstance(record, Create):
        return Create(_as_served(record.settings))
    return record


def migrate_snapshot(snapshot: Snapshot, version: int) -> Snapshot:
    if version == FORMAT:
        return snapshot
    model, progress = snapshot.model, snapshot.progress
    model = replace(model, settings=_as_served(model.settings))
    if version == 1 and (budget := model.parts.get("budget")):
        samples = sum(budget[name].size for name in ("own_effects", "new_scores") if name in budget)
        budget = budget | {"correction": np.zeros(1), "weights": np.ones(samples)}
        model = replace(model, parts=model.parts | {"budget": budget})
    progress = progress and replace(progress, created_with=_as_served(progress.created_with))
    return replace(snapshot, model=model, progress=progress)


def migrate_model_file(model: ModelState) -> ModelState:
    """Return a model with all of today's behaviour, as a file has no log to be rebuilt from."""
    history = DEFAULT_HISTORY_SECONDS if model.settings.level == 1 else model.settings.history
    settings = replace(model.settings, level=FORMAT, behaviour=Behaviour(), history=history)
    return replace(model, settings=settings)


def after_upgrade(settings: Settings, record: Upgrade) -> Settings:
    """Return the settings from a migration record on. Of two for one format, the first wins."""
    require_known("The pipeline's format level", record.level)
    if record.level <= settings.level:
        return settings
    # A new key would draw other audits than those that are waiting for their labels.
    audit_key = settings.audit_key or record.audit_key
    return _as_served(replace(settings, level=record.level, audit_key=audit_key))


def _as_served(settings: Settings) -> Settings:
    has = {name: settings.level >= _SINCE.get(name, FORMAT) for name in Behaviour.__struct_fields__}
    return replace(settings, behaviour=Behaviour(**has))
