"""Work beside the worker's loop that may wait long for a broker, yet must not hold up a stop."""

import threading
from collections.abc import Callable
from contextlib import ExitStack

_CLOSING_SECONDS = 1.0


class Background:
    """Runs one job at a time on a thread, with Kafka clients that no other thread uses."""

    def __init__(self) -> None:
        self.clients = ExitStack()
        self._idle = threading.Event()
        self._idle.set()
        self._failure: Exception | None = None

    def start(self, job: Callable[[], object]) -> None:
        def attempt() -> None:
            try:
                job()
            except Exception as error:
                self._failure = error
            self._idle.set()

        self._idle.clear()
        threading.Thread(target=attempt, daemon=True).start()

    def wait(self, timeout: float) -> bool:
        """Return whether the job ended in time. If it failed, raise its error on this thread."""
        is_idle = self._idle.wait(timeout)
        if self._failure:
            raise self._failure
        return is_idle

    def close(self) -> None:
        # Closing a client amid a call can crash the process, so a job that hangs keeps its own.
        if self._idle.wait(_CLOSING_SECONDS):
            self.clients.close()
