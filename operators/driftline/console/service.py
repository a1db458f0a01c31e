"""`driftline console` as a process: the source's thread, the pages and the probes."""

import logging
import threading
from collections.abc import Iterator, Sequence

from driftline.console import metric_definitions as m
from driftline.console.app import App
from driftline.console.sources.live import LiveSource
from driftline.console.sources.source import Source, now_ms
from driftline.console.visit import Console
from driftline.monitoring.metrics import Metrics, Reading
from driftline.web.probes import probe_routes
from driftline.web.server import HttpServer

log = logging.getLogger(__name__)

_LAST_STEP_SECONDS = 20


def serve(http: HttpServer, console: Console, identity: str, allowed_hosts: Sequence[str]) -> None:
    """Serve until `http.stop`, or until the source fails."""
    source, done, failures = console.source, threading.Event(), list[Exception]()

    def follow() -> None:
        try:
            source.run(done)
        except Exception as error:
            failures.append(error)  # Pages that no longer follow must not pass for live.
            http.stop()

    metrics = Metrics(source.title, m.ALL)
    metrics.watch(lambda: _readings(source))
    probes = probe_routes(metrics, {"/readyz": source.problem})
    app = App(console, identity, allowed_hosts).application(probes)
    thread = threading.Thread(target=follow, name="source", daemon=True)
    thread.start()
    http.listen()
    log.info("Ready. Open %s in a browser.", http.url)
    http.run(app)
    done.set()
    thread.join(_LAST_STEP_SECONDS)
    if failures:
        raise failures[0]


def _readings(source: Source) -> Iterator[Reading]:
    now = now_ms()
    depth = source.index.queue.depth(now)
    yield Reading(m.QUEUE, depth.items)
    yield Reading(m.QUEUE_AGE, (now - (depth.oldest or now)) / 1000)
    yield Reading(m.INDEX_BYTES, source.index.database.size())
    if isinstance(source, LiveSource):
        yield Reading(m.DECISIONS, source.follower.indexed, ("indexed",))
        yield Reading(m.DECISIONS, source.follower.skipped, ("skipped",))
        yield Reading(m.BACKLOG, source.follower.backlog.records)
