"""`driftline serve` as a process: its socket, threads and clean stop."""

import gc
import logging
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from driftline.errors import SettingsError
from driftline.events.fields import EventFormat
from driftline.kafka.client import Cluster
from driftline.kafka.topics import Names, check_topic_name
from driftline.model_file import read_model
from driftline.monitoring.metrics import Metrics, Reading
from driftline.server import metric_definitions as m
from driftline.server.access import Access
from driftline.server.activity import LiveActivity, Observer, OwnActivity
from driftline.server.app import Api, Writers
from driftline.server.forwarding import Forwarder
from driftline.server.models import FileModel, LiveModel
from driftline.server.submitting import Submitter
from driftline.web.limits import LAST_REQUESTS_SECONDS
from driftline.web.server import HttpServer

if TYPE_CHECKING:
    from driftline.classifier.classifier import Classifier
    from driftline.policy.policy import Policy

log = logging.getLogger(__name__)

_LAST_WRITES_SECONDS = 5
LONGEST_STOP_SECONDS = LAST_REQUESTS_SECONDS + _LAST_WRITES_SECONDS
# How long a request waits for a busy thread. Python's own 5 ms are many times an answer.
_SWITCH_SECONDS = 0.0005


@dataclass(frozen=True)
class ServerOptions:
    source: Path | Names
    """A model file, or the pipeline to follow."""
    event_format: EventFormat
    host: str
    port: int
    token: str | None = field(default=None, repr=False)
    forward: str | None = None
    allowed_hosts: tuple[str, ...] = ()
    load_policy: "Callable[[Classifier], Policy] | None" = None
    """Gives the policy of a model file."""


class Service:
    """A server whose model is loaded, and that is yet to listen."""

    def __init__(self, cluster: Cluster | None, options: ServerOptions) -> None:
        access = Access(options.host, options.token, options.allowed_hosts)
        self._http = HttpServer(options.host, options.port)
        self.url = self._http.url
        self._jobs: list[Callable[[threading.Event], None]] = []
        self._failure: BaseException | None = None
        source = options.source
        metrics = Metrics(source.pipeline if isinstance(source, Names) else source.name, m.ALL)
        self._served: FileModel | LiveModel
        observer: Observer = OwnActivity()
        if isinstance(source, Path):
            model, load = read_model(source), options.load_policy
            self._served = FileModel(model, load(model) if load else None)
        else:
            assert cluster is not None
            self._served = LiveModel(cluster, source)
            source = self._served.names
            observer = LiveActivity(cluster, source, self._served, counts=bool(options.forward))
            self._jobs += [self._served.follow, observer.run]
        self._writers = None
        if cluster and (topic := options.forward):
            _check_forward(cluster, topic, source)
            forwarder = Forwarder(
                cluster.producer(), topic, options.event_format, metrics, self._key
            )
            submitter = Submitter(cluster.producer(), topic, options.event_format)
            self._writers = Writers(forwarder, submitter)
            self._jobs += [forwarder.run, submitter.run]
        metrics.watch(self._readings)
        self._api = Api(
            self._served, observer, options.event_format, metrics, access, self._writers
        )

    def run(self) -> None:
        """Serve until `stop`, then finish the requests in progress and the queue."""
        done = threading.Event()
        threads = [
            threading.Thread(target=self._run_job, args=(job, done), daemon=True)
            for job in self._jobs
        ]
        for thread in threads:
            thread.start()
        self._http.listen()
        log.info("Ready at %s, with model version %d.", self.url, self._served.current()[1])
        self._http.run(self._api.application(), self._api.answer)
        log.info("Stopping.")
        done.set()
        deadline = time.monotonic() + _LAST_WRITES_SECONDS
        for thread in reversed(threads):
            thread.join(max(0, deadline - time.monotonic()))
        if self._writers and (left := self._writers.forwarder.queued_bytes):
            log.warning("Kafka did not take the last %d bytes of scored events.", left)
        if self._failure:
            raise self._failure

    def stop(self) -> None:
        self._http.stop()

    def _key(self) -> bytes:
        return self._served.current()[0].settings.audit_key

    def _run_job(self, job: Callable[[threading.Event], None], done: threading.Event) -> None:
        try:
            job(done)
        except Exception as error:
            # A server that no longer follows its log must not pass for live.
            self._failure = error
            self.stop()

    def _readings(self) -> Iterator[Reading]:
        yield Reading(m.MODEL_VERSION, self._served.current()[1])
        if isinstance(self._served, LiveModel):
            yield Reading(m.MODEL_AGE, self._served.seconds_behind)
        if self._writers:
            yield Reading(m.QUEUED_BYTES, self._writers.forwarder.queued_bytes)


def tune_process() -> None:
    """Call once all is loaded, in a process that only serves."""
    sys.setswitchinterval(_SWITCH_SECONDS)
    gc.freeze()


def _check_forward(cluster: Cluster, topic: str, source: Path | Names) -> None:
    check_topic_name(topic)
    own = (
        source.specs() + source.review_specs() + source.activity_specs()
        if isinstance(source, Names)
        else []
    )
    with closing(cluster.admin()) as admin:
        if topic in [spec.name for spec in own] or admin.topic(topic) is None:
            raise SettingsError(
                f"--forward {topic} is missing, or one of the pipeline's own topics. "
                "Name a topic that the workers have as --input."
            )
