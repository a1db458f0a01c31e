"""Notices an `--entity` or a `--time` that does not fit the events."""

from collections.abc import Iterator

import numpy as np

from driftline.events.batch import Events
from driftline.events.entities import FROM_CONTENT
from driftline.features.spec import FeatureSpec
from driftline.mentions import MAX_ENTITIES
from driftline.signals.mention import identities

# Events that are this many seconds older than the one before are out of order.
_DISORDER_SECONDS = 60


class EntityCheck:
    """Files have no timestamps, and have one order where a topic has one for each partition."""

    def __init__(self, *, has_timestamps: bool) -> None:
        self.events = 0
        self._has_timestamps = has_timestamps
        self._features = FeatureSpec()
        self._mentions = np.zeros(MAX_ENTITIES, np.int64)
        self._timed = self._disordered = 0

    def add(self, events: Events) -> None:
        if events.rows.mentions is None or events.times is None:
            return
        self.events, self._features = self.events + len(events), events.features
        self._mentions += np.bincount(identities(events.rows.mentions)[1], minlength=MAX_ENTITIES)
        times = events.times[~np.isnan(events.times)]
        self._timed += len(times)
        self._disordered += int(np.count_nonzero(np.diff(times) < -_DISORDER_SECONDS))

    def warnings(self) -> Iterator[str]:
        if not self.events:
            return
        for (name, source), count in zip(self._features.entities, self._mentions, strict=False):
            if not count:
                remedy = "" if source in FROM_CONTENT else " Name a field of text or a number."
                yield f"None of {self.events:,} events has the --entity {name}={source}.{remedy}"
        time, untimed = self._features.time, self.events - self._timed
        if time and untimed > self.events / 100:
            stand_in = "its record's timestamp" if self._has_timestamps else "the last event's time"
            yield (
                f"{untimed:,} of {self.events:,} events have no readable --time {time}, so each "
                f"counts at {stand_in}. A time is a number since 1970, or ISO 8601."
            )
        if not (time or self._has_timestamps):
            yield (
                "A file has no timestamps, so all events count as simultaneous, and a model learns "
                "nothing of rates. Name the field that holds an event's time with --time."
            )
        if self._disordered > self.events / 20 and not self._has_timestamps:
            yield (
                f"The events are not in the order of --time {time}, so their signals are not what "
                "a worker would see. Sort them oldest first, and leave out --shuffle."
            )
