"""The time at which a live event is counted."""

import numpy as np

from driftline.events.batch import Events
from driftline.rows import Floats

_CLOCK_SKEW_SECONDS = 60


def live_times(events: Events, now: float) -> Floats:
    """Return each event's own time, or its arrival if it has none or one from after that."""
    stamps = np.array(events.records.timestamps, np.float64) / 1000
    latest = now + _CLOCK_SKEW_SECONDS
    arrivals = np.where((stamps > 0) & (stamps <= latest), stamps, now)
    if events.times is None:
        return arrivals
    return np.where(
        events.times <= np.minimum(arrivals, now) + _CLOCK_SKEW_SECONDS, events.times, arrivals
    )
