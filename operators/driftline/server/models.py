"""The model that answers: one from a file, or a replica that follows the live log."""

import logging
import threading
import time
from contextlib import closing
from typing import Protocol

from driftline.classifier.classifier import Classifier
from driftline.clock import Clock, Timer
from driftline.kafka.client import Cluster, Unavailable
from driftline.kafka.topics import Names
from driftline.monitoring.throttle import ThrottledLog
from driftline.replication.replica import Replica

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.2
_CHECK_SECONDS = 2


class Served(Protocol):
    lock: threading.Lock
    """The model does not change while this is held."""

    def current(self) -> tuple[Classifier, int]:
        """Return the model and its version."""


class FileModel:
    """Its version is the number of events that it has learned, as in `replay`."""

    def __init__(self, model: Classifier) -> None:
        self.lock = threading.Lock()
        self._model = model

    def current(self) -> tuple[Classifier, int]:
        return self._model, self._model.learned


class LiveModel:
    """A replica in no group, which writes nothing. It is up to date once it is made."""

    def __init__(self, cluster: Cluster, names: Names) -> None:
        self.lock = threading.Lock()
        self._admin = cluster.admin()
        self._replica = replica = Replica(cluster, self._admin, names)
        replica.restore()
        replica.catch_up()
        replica.guard, replica.on_outcome = self.lock, lambda _: _let_others_run()
        self._was_current_at = time.monotonic()

    def current(self) -> tuple[Classifier, int]:
        fold = self._replica.fold
        return fold.model, fold.version

    @property
    def seconds_behind(self) -> float:
        return time.monotonic() - self._was_current_at

    def follow(self, stop: threading.Event) -> None:
        """Apply the log until `stop` is set, waiting out any outage."""
        check, trouble = Timer(Clock(), _CHECK_SECONDS), ThrottledLog(log, Clock())
        with closing(self._admin), closing(self._replica):
            while not stop.is_set():
                try:
                    self._replica.follow(_POLL_SECONDS)
                    # An outage gives empty polls, as a quiet log does.
                    if check.fires():
                        asked_at = time.monotonic()
                        self._replica.catch_up()
                        self._was_current_at = asked_at
                except Unavailable as error:
                    trouble.warning(f"Scoring goes on with version {self.current()[1]}: {error}")
                    stop.wait(_POLL_SECONDS)


def _let_others_run() -> None:
    # A lock is not fair: without this, a long backlog would keep every request waiting.
    time.sleep(0)
