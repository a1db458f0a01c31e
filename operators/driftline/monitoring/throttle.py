"""Warnings about a trouble that lasts."""

import logging

from driftline.clock import Clock, Timer

_SECONDS_BETWEEN_WARNINGS = 30


class ThrottledLog:
    """Logs a warning at most once in a while, and drops those in between."""

    def __init__(self, log: logging.Logger, clock: Clock) -> None:
        self._log = log
        self._timer = Timer(clock, _SECONDS_BETWEEN_WARNINGS)

    def warning(self, message: str) -> None:
        if self._timer.fires():
            self._log.warning("%s", message)
