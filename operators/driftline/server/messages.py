"""Requests and answers, over ASGI."""

import json
from collections.abc import Awaitable, Callable, MutableMapping
from typing import Any, NamedTuple

from driftline.server.limits import MAX_BYTES_IN_PROGRESS

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]

JSON = b"application/json"


class Answer(NamedTuple):
    status: int
    body: bytes
    content_type: bytes = JSON
    headers: tuple[tuple[bytes, bytes], ...] = ()

    async def send(self, send: Send) -> None:
        length = b"%d" % len(self.body)
        headers = [(b"content-type", self.content_type), (b"content-length", length), *self.headers]
        await send({"type": "http.response.start", "status": self.status, "headers": headers})
        await send({"type": "http.response.body", "body": self.body})


class Refusal(Exception):
    """A request is not served. `detail` names the cause and the remedy."""

    def __init__(self, status: int, error: str, detail: str, *headers: tuple[bytes, bytes]) -> None:
        super().__init__(detail)
        body = json.dumps({"error": error, "detail": detail}).encode()
        self.answer = Answer(status, body, JSON, headers)


class Disconnected(Exception):
    """The client left, or was cut off, before its request was whole."""


class Request:
    """One request, whose body is read only when it is asked for."""

    __slots__ = ("_receive", "_room", "headers", "query", "size")

    def __init__(self, scope: Message, receive: Receive, room: "Room") -> None:
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        self.query: bytes = scope["query_string"]
        self.size = 0
        self._receive = receive
        self._room = room

    async def body(self, limit: int) -> bytes:
        if int(self.headers.get(b"content-length", 0)) > limit:
            raise _too_large(limit)
        chunks = []
        while True:
            message = await self._receive()
            if message["type"] != "http.request":
                raise Disconnected
            chunks.append(chunk := message["body"])
            self.size += len(chunk)
            self._room.used += len(chunk)
            if self.size > limit:
                raise _too_large(limit)
            # A body of one piece is let in, so that uploads cannot crowd out small requests.
            if len(chunks) > 1 and self._room.used > MAX_BYTES_IN_PROGRESS:
                detail = "too many large requests are in progress; try again"
                raise Refusal(503, "busy", detail, (b"retry-after", b"1"))
            if not message["more_body"]:
                return b"".join(chunks)


class Room:
    """Counts the bytes of all bodies that are held now."""

    def __init__(self) -> None:
        self.used = 0


def _too_large(limit: int) -> Refusal:
    detail = f"the body is larger than {limit >> 20} MiB; cut it, or send it in parts"
    return Refusal(413, "too_large", detail)
