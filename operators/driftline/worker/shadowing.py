"""Lets a shadow's worker follow the first pipeline's commands, while scoring goes on."""

from contextlib import closing

from driftline.clock import Clock, Timer
from driftline.kafka.client import Cluster
from driftline.kafka.topics import Names
from driftline.shadow.watcher import Watcher
from driftline.worker.background import Background

_LOOK_SECONDS = 2.0


class Shadowing:
    def __init__(self, cluster: Cluster, first: Names, names: Names, clock: Clock) -> None:
        self._background = Background()
        admin = self._background.clients.enter_context(closing(cluster.admin()))
        self._watcher = Watcher(cluster, admin, first, names)
        self._timer = Timer(clock, _LOOK_SECONDS)

    def run_due(self) -> None:
        if self._background.wait(0) and self._timer.fires():
            self._background.start(self._watcher.look)

    def close(self) -> None:
        self._background.close()
