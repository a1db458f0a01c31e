"""The routes."""

import asyncio
import logging
from collections.abc import Iterable
from time import perf_counter
from typing import NamedTuple

import numpy as np
from aiohttp import web

from driftline.events.batch import Rejection
from driftline.events.fields import EventFormat
from driftline.monitoring.metrics import Metrics, Reading
from driftline.server import bodies, limits
from driftline.server import metric_definitions as m
from driftline.server.access import Access
from driftline.server.activity import Observer
from driftline.server.forwarding import Forwarder
from driftline.server.memory import MemoryBudget, Reservation
from driftline.server.models import FileModel, Served
from driftline.server.openapi import description
from driftline.server.scoring import Scorer
from driftline.server.submitting import Submitter
from driftline.web.bodies import read_body
from driftline.web.probes import probe_routes
from driftline.web.refusal import Refusal
from driftline.web.server import Respond, is_servers_fault

log = logging.getLogger(__name__)
log.addFilter(is_servers_fault)

# Up to this size, reading a body takes less time than handing it to a thread.
_SMALL_BYTES = 8 << 10
# What an event of an array and its prediction take, beside the event's own bytes.
_EVENT_OVERHEAD = 400
_TIMINGS_AT_ONCE = 1000
_MAX_TRACEPARENT_BYTES = 200
_JSON_HEADERS = {"Content-Type": bodies.JSON}


class Writers(NamedTuple):
    """The two ways on to the topic of `--forward`."""

    forwarder: Forwarder
    submitter: Submitter


class Api:
    """The handlers of `driftline serve`, and what they share."""

    def __init__(
        self,
        served: Served,
        observer: Observer,
        event_format: EventFormat,
        metrics: Metrics,
        access: Access,
        writers: Writers | None = None,
    ) -> None:
        self._served = served
        self._format = event_format
        self._metrics = metrics
        self._access = access
        self._writers = writers
        self._scorer = Scorer(served, observer, event_format, metrics)
        self._scorer.warm_up()
        self._description = description(needs_token=access.has_token)
        self._memory = MemoryBudget()
        self._timings: list[float] = []
        metrics.watch(self._count_timings)
        self._routes = [
            web.post("/v1/score", self._score),
            web.post("/v1/events", self._submit),
            *probe_routes(metrics, checks={}),
            web.get("/openapi.json", self._describe),
        ]
        self._paths = [route.path for route in self._routes]

    def application(self) -> web.Application:
        app = web.Application()
        app.add_routes(self._routes)
        return app

    async def answer(self, respond: Respond, request: web.BaseRequest) -> web.StreamResponse:
        """Give every error as JSON, and count every answer."""
        path = request.path if request.path in self._paths else ""
        try:
            response = await respond(request)
        except Refusal as refusal:
            response = refusal.as_json()
        except web.HTTPNotFound:
            detail = f"the routes are {', '.join(self._paths)}"
            response = Refusal(404, "not_found", detail).as_json()
        except web.HTTPMethodNotAllowed as error:
            allowed = ", ".join(sorted(error.allowed_methods))
            response = Refusal(405, "wrong_method", f"use {allowed}", {"Allow": allowed}).as_json()
        except web.HTTPExpectationFailed:
            response = Refusal(417, "invalid_http", "Expect can only be 100-continue").as_json()
        except Exception:
            log.exception("A request to %s failed.", path)
            response = Refusal(500, "internal", "a fault of the server; see its log").as_json()
        self._metrics.add(m.REQUESTS, 1, path, str(response.status))
        return response

    async def _score(self, request: web.Request) -> web.Response:
        self._access.check(request)
        kind, with_reasons = bodies.media_type(request), _wants_reasons(request)
        with Reservation(self._memory) as memory:
            body = await read_body(request, bodies.MAX_BYTES[kind], memory.grow_to)
            started = perf_counter()
            values, is_array = await self._split(body, kind, memory)
            if with_reasons and len(values) > limits.MAX_EXPLAINED:
                detail = f"at most {limits.MAX_EXPLAINED} events are explained at once"
                raise Refusal(413, "too_large", detail)
            if len(body) <= _SMALL_BYTES and not with_reasons:
                results = await self._scorer.score_small(values)
            else:
                results = await self._scorer.score_large(values, with_reasons=with_reasons)
        if isinstance(results, Rejection):
            raise bodies.refusal_of(results, is_array)
        if self._writers:
            trace = _traceparent(request)
            for value, result in zip(values, results, strict=True):
                self._writers.forwarder.offer(value, result.id, trace, result.signals)
        self._timings.append(perf_counter() - started)
        if len(self._timings) >= _TIMINGS_AT_ONCE:
            self._count_timings()
        if is_array:
            return _json(b"[%b]\n" % b",".join(result.prediction for result in results))
        return _json(results[0].prediction + b"\n")

    async def _submit(self, request: web.Request) -> web.Response:
        self._access.check(request, needs_token=True)
        if self._writers is None:
            raise Refusal(404, "not_found", "start the server with --forward TOPIC to take events")
        submitter, kind = self._writers.submitter, bodies.media_type(request)
        with Reservation(self._memory) as memory:
            body = await read_body(request, bodies.MAX_BYTES[kind], memory.grow_to)
            values, is_array = await self._split(body, kind, memory)
            # A file says nothing of the pipeline that reads the topic.
            window = self._served.current()[0].settings.label_window
            late_labels = isinstance(self._served, FileModel) or window > 0
            keys = await asyncio.to_thread(submitter.keys_of, values, late_labels=late_labels)
            if isinstance(keys, Rejection):
                raise bodies.refusal_of(keys, is_array)
            if values:
                trace = _traceparent(request)
                await submitter.submit(keys, values, [("traceparent", trace)] if trace else [])
        return _json(b'{"accepted":%d}\n' % len(values), 202)

    async def _describe(self, request: web.Request) -> web.Response:
        return _json(self._description)

    async def _split(self, body: bytes, kind: str, memory: Reservation) -> tuple[list[bytes], bool]:
        self._follow_fields()
        if len(body) <= _SMALL_BYTES:
            return bodies.split(body, kind, self._format)
        memory.grow_to(len(body))
        values, is_array = await asyncio.to_thread(bodies.split, body, kind, self._format)
        memory.grow_to(len(body) + _EVENT_OVERHEAD * len(values))
        return values, is_array

    def _follow_fields(self) -> None:
        """Read by the served model's field mapping, which a deployment or a worker may change."""
        settings = self._served.current()[0].settings
        known = self._format.stored, self._format.signal_sources
        if (settings.fields, settings.features.signal_sources) != known:
            self._format = self._format.over(settings.fields).with_entities(settings.features)
            for part in (self._scorer, *(self._writers or ())):
                part.use_format(self._format)

    def _count_timings(self) -> Iterable[Reading]:
        """Move the timings into their histogram. A scrape calls this too, and gets no gauge."""
        self._metrics.observe(m.SCORE_SECONDS, np.array(self._timings))
        self._timings.clear()
        return ()


def _json(body: bytes, status: int = 200) -> web.Response:
    return web.Response(body=body, status=status, headers=_JSON_HEADERS)


def _wants_reasons(request: web.Request) -> bool:
    if not request.query_string:
        return False
    given = request.query.getall("explain", ["false"])[-1].lower()
    if given not in ("true", "false", "1", "0"):
        raise Refusal(400, "invalid_query", "explain is true or false")
    return given in ("true", "1")


def _traceparent(request: web.Request) -> bytes | None:
    given = request.headers.get("traceparent", "").encode(errors="surrogateescape")
    return given if 0 < len(given) <= _MAX_TRACEPARENT_BYTES else None
