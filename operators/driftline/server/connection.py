"""Uvicorn's connection, with the two limits that it lacks: on time, and on a request's head."""

import asyncio
from time import monotonic

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from driftline.server import limits
from driftline.server.messages import Refusal

_CHECK_SECONDS = 1


class LimitedConnection(HttpToolsProtocol):
    """Cuts off a client that is slow to send its request or to take its answer."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._receiving_since: float | None = monotonic()
        self._unsent_since: float | None = None
        self._bytes_outside_body, self._is_in_body = 0, False
        self._check_later()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self._receiving_since is None:
            self._receiving_since = monotonic()
        self._bytes_outside_body += len(data)
        super().data_received(data)
        if self._bytes_outside_body > limits.MAX_HEAD_BYTES:
            detail = f"the headers are larger than {limits.MAX_HEAD_BYTES >> 10} KiB"
            self._refuse(b"431 Request Header Fields Too Large", "too_large", detail)

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._receiving_since = self._receiving_since or monotonic()

    def on_headers_complete(self) -> None:
        self._bytes_outside_body, self._is_in_body = 0, True
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._bytes_outside_body = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._receiving_since, self._is_in_body = None, False
        super().on_message_complete()

    def send_400_response(self, msg: str) -> None:
        self._refuse(b"400 Bad Request", "invalid_http", "this is not HTTP/1.1; TLS needs a proxy")

    def _check_later(self) -> None:
        self._timer = self.loop.call_later(_CHECK_SECONDS, self._check)

    def _check(self) -> None:
        now = monotonic()
        has_unsent = self.transport.get_write_buffer_size() > 0
        self._unsent_since = (self._unsent_since or now) if has_unsent else None
        if now - (self._unsent_since or now) > limits.REQUEST_SECONDS:
            self.transport.abort()
        elif now - (self._receiving_since or now) > limits.REQUEST_SECONDS:
            detail = f"the request took more than {limits.REQUEST_SECONDS} s to arrive"
            self._refuse(b"408 Request Timeout", "too_slow", detail)
        self._check_later()

    def _refuse(self, status: bytes, error: str, detail: str) -> None:
        is_answered = self._is_in_body and self.cycle and self.cycle.response_started
        if not (is_answered or self.transport.is_closing()):
            body = Refusal(int(status[:3]), error, detail).answer.body
            head = b"HTTP/1.1 %b\r\ncontent-type: application/json\r\ncontent-length: %d\r\n"
            self.transport.write(head % (status, len(body)) + b"connection: close\r\n\r\n" + body)
        self.transport.close()
