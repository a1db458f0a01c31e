"""Brings a pipeline that an earlier release made to the present format, by one log record."""

import logging

from driftline.errors import SettingsError
from driftline.fold.log import Upgrade
from driftline.fold.migrations import needs_migration
from driftline.kafka.client import Admin, Producer
from driftline.overrides import draw_audit_key
from driftline.replication.replica import Replica
from driftline.settings import FORMAT

log = logging.getLogger(__name__)


def migrate(replica: Replica, admin: Admin, producer: Producer, by: str, reason: str = "") -> None:
    """Migrate the pipeline if need be. Raises `SettingsError` while older workers serve it."""
    if not needs_migration(replica.fold.settings):
        return
    # Workers of this release join only after the migration. So members that were found before
    # the log is read to its end are older ones, unless the log then shows a migration.
    members = admin.group_members(replica.names.group)
    replica.catch_up()
    if not needs_migration(replica.fold.settings):
        return
    names, level = replica.names, replica.fold.settings.level
    if members:
        hosts = ", ".join(sorted({member.host for member in members}))
        raise SettingsError(
            f"The pipeline {names.pipeline!r} has format {level}, and older workers are still in "
            f"its group {names.group!r}, on {hosts}. Stop those first, and any `driftline serve` "
            "that follows it; then try again. Events wait in Kafka meanwhile. A worker that was "
            "killed counts until its --session-timeout has passed."
        )
    replica.append(producer, Upgrade(FORMAT, draw_audit_key(), by=by, reason=reason))
    replica.catch_up()
    log.info("Migrated %r from format %d to format %d.", names.pipeline, level, FORMAT)
