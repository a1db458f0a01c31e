"""Time, as something that a test can move by hand, and work that waits without blocking."""

import time
from collections.abc import Generator
from typing import TypeVar

Result = TypeVar("Result")
Steps = Generator[None, None, Result]
"""Work that yields whenever it waits, so that the worker can stay in its group meanwhile."""


class Clock:
    """The system's time, in seconds."""

    def now(self) -> float:
        return time.time()

    def monotonic(self) -> float:
        return time.monotonic()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)


class Timer:
    """Falls due at most once an interval."""

    def __init__(self, clock: Clock, interval: float, *, due: bool = True) -> None:
        self._clock = clock
        self._interval = interval
        self._due_at = clock.monotonic() + (0 if due else interval)

    def restart(self) -> None:
        self._due_at = self._clock.monotonic() + self._interval

    def fires(self) -> bool:
        """Return whether it is due, and if so start the next interval."""
        if self._clock.monotonic() < self._due_at:
            return False
        self.restart()
        return True
