"""A server's part in counting activity."""

import logging
import secrets
import threading
import time
from contextlib import ExitStack, closing
from typing import Protocol

import numpy as np

from driftline.activity.follower import Follower
from driftline.activity.ledger import Places
from driftline.clock import Clock, Timer
from driftline.events.batch import Events
from driftline.kafka.client import Cluster, KafkaError, Producer
from driftline.kafka.topics import Names
from driftline.kafka.transfer import confirm_all
from driftline.labels.records import Origin
from driftline.monitoring.throttle import ThrottledLog
from driftline.scoring.times import live_times
from driftline.server.models import Served
from driftline.signals.activity import Activity

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.2
_PUBLISH_SECONDS = 0.4


class Observer(Protocol):
    def observe(self, events: Events) -> bool:
        """Fill in the events' activity. Tell whether the workers will hear of it from here."""


class OwnActivity:
    """Beside a model file, a server counts its own requests."""

    def __init__(self) -> None:
        self._activity: Activity | None = None

    def observe(self, events: Events) -> bool:
        if mentions := events.rows.mentions:
            self._activity = self._activity or Activity(events.features.entity_names)
            self._activity.count(mentions, live_times(events, time.time()))
        return False


class LiveActivity:
    """Follows the pipeline's activity. A server that `counts` adds its requests to it."""

    def __init__(self, cluster: Cluster, names: Names, served: Served, *, counts: bool) -> None:
        self._cluster = cluster
        self._topic = names.activity
        self._served = served
        self._counts = counts
        self._lock = threading.Lock()
        self._clients = ExitStack()
        self._follower: Follower | None = None
        self._producer: Producer | None = None
        self._origin, self._offset = Origin(f"server-{secrets.token_hex(8)}", 0), 0
        self._connect()

    def observe(self, events: Events) -> bool:
        """Until the topic is read, as just after entities were added, content alone decides."""
        follower, mentions = self._follower, events.rows.mentions
        if not (follower and mentions):
            return False
        times = live_times(events, time.time())
        with self._lock:
            follower.ledger.use_entities(events.features.entity_names)
            if self._counts:
                first, self._offset = self._offset, self._offset + len(events)
                indices, offsets = np.zeros(len(events), np.intp), np.arange(first, self._offset)
                follower.ledger.count(mentions, times, Places([self._origin], indices, offsets), {})
            else:
                follower.ledger.activity.look_up(mentions, times)
        return self._counts

    def run(self, stop: threading.Event) -> None:
        """Follow and publish until `stop` is set, waiting out any outage."""
        due, trouble = Timer(Clock(), _PUBLISH_SECONDS), ThrottledLog(log, Clock())
        with self._clients:
            while True:
                is_last = stop.is_set()
                try:
                    if is_last or due.fires():
                        self._publish()
                    if is_last:
                        return
                    self._follow(stop)
                except KafkaError as error:
                    trouble.warning(f"Scoring goes on with the activity known so far: {error}")
                    if stop.wait(_POLL_SECONDS):
                        return

    @property
    def _entities(self) -> tuple[str, ...]:
        return self._served.current()[0].settings.features.entity_names

    def _connect(self) -> None:
        if not self._entities:
            return
        with ExitStack() as clients:
            admin = clients.enter_context(closing(self._cluster.admin()))
            follower = Follower(self._cluster, admin, self._topic, self._entities)
            clients.enter_context(closing(follower)).catch_up()
            if self._counts:
                self._producer = clients.enter_context(closing(self._cluster.producer()))
            self._clients.push(clients.pop_all())
        follower.guard, self._follower = self._lock, follower

    def _follow(self, stop: threading.Event) -> None:
        if self._follower is None:
            self._connect()
            stop.wait(_POLL_SECONDS)
            return
        with self._lock:
            self._follower.ledger.use_entities(self._entities)
        self._follower.follow(_POLL_SECONDS)

    def _publish(self) -> None:
        if not (self._follower and self._producer):
            return
        with self._lock:
            self._follower.ledger.seal()
        while outgoing := self._follower.ledger.outgoing:
            self._producer.append(self._topic, outgoing[0])
            confirm_all(self._producer)
            outgoing.popleft()
