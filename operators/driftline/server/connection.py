"""Uvicorn's connection, with what it lacks: limits on time and on a head, and declining HTTP/2."""

import asyncio
from time import monotonic
from typing import cast

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from driftline.server import limits
from driftline.server.messages import Refusal

_CHECK_SECONDS = 1


class _OnePacket:
    """A transport for one request, which sends the head of a good answer only with its body.

    Uvicorn writes them apart, which costs a system call and wakes the client twice.
    """

    def __init__(self, transport: asyncio.Transport) -> None:
        self.close, self.is_closing = transport.close, transport.is_closing
        self._write = transport.write
        self._head: bytes | None = None

    def write(self, data: bytes) -> None:
        if self._head:
            data, self._head = self._head + data, b""
        elif self._head is None and data.startswith(b"HTTP/1.1 200"):
            self._head = data
            return
        self._write(data)


class LimitedConnection(HttpToolsProtocol):
    """Cuts off a client that is slow to send its request or to take its answer."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._receiving_since: float | None = monotonic()
        self._unsent_since: float | None = None
        self._bytes_outside_body, self._is_in_body = 0, False
        self._plain_head = b""
        """The head of a request that offered another protocol, without the offer."""
        self._check_later()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self._receiving_since is None:
            self._receiving_since = monotonic()
        self._bytes_outside_body += len(data)
        self._unset_keepalive_if_required()
        while data:
            data = self._parse(data)
        if self._bytes_outside_body > limits.MAX_HEAD_BYTES:
            detail = f"the headers are larger than {limits.MAX_HEAD_BYTES >> 10} KiB"
            self._refuse(b"431 Request Header Fields Too Large", "too_large", detail)

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._receiving_since = self._receiving_since or monotonic()

    def on_headers_complete(self) -> None:
        self._bytes_outside_body, self._is_in_body = 0, True
        if self.parser.should_upgrade() and b"upgrade" in dict(self.headers):
            version = self.parser.get_http_version().encode()
            line = b"%b %b HTTP/%b\r\n" % (self.parser.get_method(), self.url, version)
            headers = (b"%b: %b\r\n" % header for header in self.headers if header[0] != b"upgrade")
            self._plain_head = b"".join([line, *headers, b"\r\n"])
        else:
            super().on_headers_complete()
            if self.scope["method"] != "HEAD":
                self.cycle.transport = cast(asyncio.Transport, _OnePacket(self.transport))

    def on_body(self, body: bytes) -> None:
        self._bytes_outside_body = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._receiving_since, self._is_in_body = None, False
        if not self._plain_head:
            super().on_message_complete()

    def _parse(self, data: bytes) -> bytes:
        """Feed the parser, and return what it is to be fed again."""
        try:
            self.parser.feed_data(data)
        except HttpParserError:
            detail = "this is not HTTP/1.1; TLS needs a proxy"
            self._refuse(b"400 Bad Request", "invalid_http", detail)
        except HttpParserUpgrade as upgrade:
            # Java's client offers HTTP/2 by default, and the parser then passes over the body.
            if head := self._plain_head:
                self.parser, self._plain_head = HttpRequestParser(self), b""
                return head + data[upgrade.args[0] :]
        return b""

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
