"""The routes."""

import asyncio
import hmac
import json
import logging
from collections.abc import Awaitable, Callable
from time import perf_counter
from typing import NamedTuple
from urllib.parse import parse_qs

import numpy as np
from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.exposition import choose_encoder

from driftline.events.batch import Rejection
from driftline.events.fields import EventFormat
from driftline.monitoring.metrics import Metrics
from driftline.server import bodies
from driftline.server import metric_definitions as m
from driftline.server.forwarding import Forwarder
from driftline.server.limits import MAX_EXPLAINED
from driftline.server.messages import (
    Answer,
    Disconnected,
    Message,
    Receive,
    Refusal,
    Request,
    Room,
    Send,
)
from driftline.server.models import FileModel, Served
from driftline.server.openapi import describe_routes
from driftline.server.scoring import Scorer
from driftline.server.submitting import Submitter

log = logging.getLogger(__name__)

# Up to this size, reading a body takes less time than handing it to a thread.
_SMALL_BYTES = 8 << 10
_TIMINGS_AT_ONCE = 1000
_MAX_TRACEPARENT_BYTES = 200
_OK = Answer(200, b"ok\n", b"text/plain; charset=utf-8")

Route = Callable[[Request], Awaitable[Answer]]


class Writers(NamedTuple):
    """The two ways on to the topic of `--forward`."""

    forwarder: Forwarder
    submitter: Submitter


class App:
    """An ASGI application."""

    def __init__(
        self,
        served: Served,
        event_format: EventFormat,
        metrics: Metrics,
        token: str | None = None,
        writers: Writers | None = None,
    ) -> None:
        self._served = served
        self._format = event_format
        self._metrics = metrics
        self._token = token.encode() if token else None
        self._writers = writers
        self._scorer = Scorer(served, event_format, metrics)
        self._scorer.warm_up()
        self._description = json.dumps(describe_routes(needs_token=bool(token))).encode()
        self._room = Room()
        self._timings: list[float] = []
        self._registry = CollectorRegistry(auto_describe=False)
        self._registry.register(metrics)
        ProcessCollector(registry=self._registry)
        self._routes: dict[str, tuple[tuple[str, ...], Route]] = {
            "/v1/score": (("POST",), self._score),
            "/v1/events": (("POST",), self._submit),
            "/healthz": (("GET", "HEAD"), self._probe),
            "/readyz": (("GET", "HEAD"), self._probe),
            "/metrics": (("GET", "HEAD"), self._expose),
            "/openapi.json": (("GET", "HEAD"), self._describe),
        }

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        request, path = Request(scope, receive, self._room), scope["path"]
        try:
            answer = await self._route(scope["method"], path)(request)
        except Refusal as refusal:
            answer = refusal.answer
        except Disconnected:
            return
        except Exception:
            log.exception("A request to %s failed.", path)
            answer = Refusal(500, "internal", "a fault of the server; see its log").answer
        finally:
            self._room.used -= request.size
        await answer.send(send)
        self._metrics.add(m.REQUESTS, 1, path if path in self._routes else "", str(answer.status))

    def _route(self, method: str, path: str) -> Route:
        if path not in self._routes:
            raise Refusal(404, "not_found", f"the routes are {', '.join(self._routes)}")
        methods, route = self._routes[path]
        if method not in methods:
            allowed = (b"allow", ", ".join(methods).encode())
            raise Refusal(405, "wrong_method", f"use {methods[0]}", allowed)
        return route

    async def _score(self, request: Request) -> Answer:
        if self._token:
            self._authorize(request)
        kind, with_reasons = bodies.media_type(request), _wants_reasons(request.query)
        body = await request.body(bodies.MAX_BYTES[kind])
        started = perf_counter()
        values, is_array = await self._split(body, kind)
        if with_reasons and len(values) > MAX_EXPLAINED:
            raise Refusal(413, "too_large", f"at most {MAX_EXPLAINED} events are explained at once")
        if len(body) <= _SMALL_BYTES and not with_reasons:
            results = await self._scorer.score_small(values)
        else:
            results = await self._scorer.score_large(values, with_reasons=with_reasons)
        if isinstance(results, Rejection):
            raise bodies.refusal_of(results, is_array)
        if self._writers:
            trace = _traceparent(request)
            for value, result in zip(values, results, strict=True):
                self._writers.forwarder.offer(value, result.id, trace)
        self._timings.append(perf_counter() - started)
        if len(self._timings) >= _TIMINGS_AT_ONCE:
            self._count_timings()
        if is_array:
            return Answer(200, b"[%b]\n" % b",".join(result.prediction for result in results))
        return Answer(200, results[0].prediction + b"\n")

    async def _submit(self, request: Request) -> Answer:
        self._authorize(request)
        if self._writers is None:
            raise Refusal(404, "not_found", "start the server with --forward TOPIC to take events")
        submitter, kind = self._writers.submitter, bodies.media_type(request)
        values, is_array = await self._split(await request.body(bodies.MAX_BYTES[kind]), kind)
        # A file says nothing of the pipeline that reads the topic.
        window = self._served.current()[0].settings.label_window
        late_labels = isinstance(self._served, FileModel) or window > 0
        keys = await asyncio.to_thread(submitter.keys_of, values, late_labels=late_labels)
        if isinstance(keys, Rejection):
            raise bodies.refusal_of(keys, is_array)
        if values:
            trace = _traceparent(request)
            await submitter.submit(keys, values, [("traceparent", trace)] if trace else [])
        return Answer(202, b'{"accepted":%d}\n' % len(values))

    async def _probe(self, request: Request) -> Answer:
        """The server listens only while it has a model, and no outage takes that away."""
        return _OK

    async def _expose(self, request: Request) -> Answer:
        self._count_timings()
        encode, content_type = choose_encoder(request.headers.get(b"accept", b"").decode("latin-1"))
        return Answer(200, encode(self._registry), content_type.encode())

    async def _describe(self, request: Request) -> Answer:
        return Answer(200, self._description)

    def _authorize(self, request: Request) -> None:
        scheme, _, given = request.headers.get(b"authorization", b"").partition(b" ")
        if self._token is None:
            detail = "this route needs a token; start the server with --token-file"
        elif scheme.lower() != b"bearer" or not hmac.compare_digest(given.strip(), self._token):
            detail = "send the server's token in the header 'Authorization: Bearer TOKEN'"
        else:
            return
        raise Refusal(401, "unauthorized", detail, (b"www-authenticate", b"Bearer"))

    async def _split(self, body: bytes, kind: bytes) -> tuple[list[bytes], bool]:
        if len(body) <= _SMALL_BYTES:
            return bodies.split(body, kind, self._format)
        return await asyncio.to_thread(bodies.split, body, kind, self._format)

    def _count_timings(self) -> None:
        self._metrics.observe(m.SCORE_SECONDS, np.array(self._timings))
        self._timings.clear()


def _wants_reasons(query: bytes) -> bool:
    if not query:
        return False
    fields = parse_qs(query.decode("latin-1"), keep_blank_values=True)
    given = fields.get("explain", ["false"])[-1].lower()
    if given not in ("true", "false", "1", "0"):
        raise Refusal(400, "invalid_query", "explain is true or false")
    return given in ("true", "1")


def _traceparent(request: Request) -> bytes | None:
    given = request.headers.get(b"traceparent", b"")
    return given if 0 < len(given) <= _MAX_TRACEPARENT_BYTES else None
