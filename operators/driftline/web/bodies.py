"""Reads a request's body, within limits on its size and its time."""

import asyncio
from collections.abc import Callable

from aiohttp import web
from aiohttp.http import HttpProcessingError

from driftline.web import limits
from driftline.web.refusal import Refusal


async def read_body(
    request: web.Request, max_bytes: int, reserve: Callable[[int], None] = lambda size: None
) -> bytes:
    """Return the body. While it arrives, `reserve` gets the size so far, and may refuse."""
    try:
        if request.content.is_eof():
            body = request.content.read_nowait()
            _check_size(len(body), max_bytes)
            return body
        _check_size(request.content_length or 0, max_bytes)
        pieces = bytearray()
        async with asyncio.timeout(limits.REQUEST_SECONDS):
            async for piece in request.content.iter_any():
                pieces += piece
                _check_size(len(pieces), max_bytes)
                reserve(len(pieces))
        return bytes(pieces)
    except TimeoutError:
        detail = f"the body took more than {limits.REQUEST_SECONDS} s to arrive"
        raise Refusal(408, "too_slow", detail) from None
    except (HttpProcessingError, web.RequestPayloadError):
        raise Refusal(400, "invalid_http", "the body's chunks or trailers are malformed") from None


def _check_size(size: int, max_bytes: int) -> None:
    if size > max_bytes:
        detail = f"the body is larger than {max_bytes / 2**20:g} MiB; cut it, or send it in parts"
        raise Refusal(413, "too_large", detail)
