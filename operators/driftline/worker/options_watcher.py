"""Notices when the workers of a pipeline read their input in different ways."""

import logging
from collections.abc import Iterator, Mapping

from driftline.clock import Clock, Timer
from driftline.kafka.client import Admin, KafkaError
from driftline.monitoring import metric_definitions as m
from driftline.monitoring.metrics import Reading
from driftline.replication.member_note import (
    FLAGS,
    describe_difference,
    differences,
    members_with_options,
)

log = logging.getLogger(__name__)

_INTERVAL_SECONDS = 5.0


class OptionsWatcher:
    """Logs each change in the differences. It stops nobody, as a rolling change makes some."""

    def __init__(self, admin: Admin, group: str, clock: Clock) -> None:
        self.timer = Timer(clock, _INTERVAL_SECONDS, due=False)
        self._admin = admin
        self._group = group
        self._differences: Mapping[str, Mapping[str | None, int]] = {}

    def look(self) -> None:
        try:
            members = members_with_options(self._admin, self._group)
        except KafkaError as error:
            log.debug("The other workers' options were not compared. %s", error)
            return
        found = differences([options for _, options in members])
        for flag, counts in found.items():
            if counts != self._differences.get(flag):
                log.warning(
                    "Workers differ in %s: %s. What is learned from an event depends on who reads "
                    "it, until they all have one value.",
                    *(flag, describe_difference(counts)),
                )
        if self._differences and not found:
            log.info("Workers agree on their options again.")
        self._differences = found

    def readings(self) -> Iterator[Reading]:
        for flag in FLAGS:
            yield Reading(m.OPTIONS_DIFFER, flag in self._differences, (flag,))
