"""The model that answers: one from a file, or a replica that follows the live log."""

import logging
import threading
import time
from contextlib import closing
from typing import TYPE_CHECKING, Protocol

from driftline.classifier.classifier import Classifier
from driftline.clock import Clock, Timer
from driftline.kafka.client import Cluster, Unavailable
from driftline.kafka.topics import Names
from driftline.monitoring.throttle import ThrottledLog
from driftline.replication.live_policy import LivePolicy
from driftline.replication.replica import Replica

if TYPE_CHECKING:
    from driftline.policy.policy import Policy

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.2
_CHECK_SECONDS = 2


class Served(Protocol):
    lock: threading.Lock
    """The model does not change while this is held."""
    policy: "Policy | None"

    def current(self) -> tuple[Classifier, int]:
        """Return the model and its version."""


class FileModel:
    """Its version is the number of events that it has learned, as in `replay`."""

    def __init__(self, model: Classifier, policy: "Policy | None" = None) -> None:
        self.lock = threading.Lock()
        self.policy = policy
        self._model = model

    def current(self) -> tuple[Classifier, int]:
        return self._model, self._model.learned


class LiveModel:
    """A replica in no group, which writes nothing. It is up to date once it is made."""

    def __init__(self, cluster: Cluster, names: Names) -> None:
        self.lock = threading.Lock()
        self._admin = cluster.admin()
        self._replica = replica = Replica(cluster, self._admin, names)
        self.names = replica.names
        replica.restore()
        replica.catch_up()
        self._live_policy = LivePolicy(replica.lists, Clock())
        self._policy_version = replica.fold.policy.version
        self.policy = self._live_policy.of(replica.fold.policy)
        replica.guard, replica.on_outcome = self.lock, lambda _: self._after_record()
        self._stop = threading.Event()
        self._was_current_at = time.monotonic()

    def current(self) -> tuple[Classifier, int]:
        fold = self._replica.fold
        # While a list is read, answers are those of the version before it. Its model is the same.
        is_loaded = self._policy_version == fold.policy.version
        return fold.model, fold.version if is_loaded else fold.policy.version - 1

    @property
    def seconds_behind(self) -> float:
        return time.monotonic() - self._was_current_at

    def follow(self, stop: threading.Event) -> None:
        """Apply the log until `stop` is set, waiting out any outage."""
        check, trouble = Timer(Clock(), _CHECK_SECONDS), ThrottledLog(log, Clock())
        self._stop = stop
        with closing(self._admin), closing(self._replica):
            while not stop.is_set():
                try:
                    self._replica.follow(_POLL_SECONDS)
                    self._follow_policy()
                    # An outage gives empty polls, as a quiet log does.
                    if check.fires():
                        asked_at = time.monotonic()
                        self._replica.catch_up()
                        self._was_current_at = asked_at
                except Unavailable as error:
                    trouble.warning(f"Scoring goes on with version {self.current()[1]}: {error}")
                    stop.wait(_POLL_SECONDS)

    def _after_record(self) -> None:
        while self._policy_version != self._replica.fold.policy.version and not self._stop.is_set():
            try:
                self._follow_policy()
            except Unavailable as error:
                log.warning("Waiting for a list: %s", error)
                self._stop.wait(_CHECK_SECONDS)
        # A lock is not fair: without this, a long backlog would keep every request waiting.
        time.sleep(0)

    def _follow_policy(self) -> None:
        state = self._replica.fold.policy
        policy = self._live_policy.of(state)
        if policy is not self.policy or state.version != self._policy_version:
            with self.lock:
                self.policy, self._policy_version = policy, state.version
