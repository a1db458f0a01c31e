"""From a request's body to the records of its events."""

import json
import re

import msgspec
from aiohttp import web

from driftline.events.batch import Rejection
from driftline.events.decoding import Reason, Unreadable, decode_json
from driftline.events.fields import EventFormat
from driftline.events.limits import MAX_RECORD_BYTES
from driftline.server.limits import MAX_EVENTS, MAX_JSON_BYTES, MAX_MAIL_BYTES
from driftline.web.refusal import Refusal

JSON, MAIL = "application/json", "message/rfc822"
MAX_BYTES = {JSON: MAX_JSON_BYTES, MAIL: MAX_MAIL_BYTES}

_ARRAY = re.compile(rb"(?:\xef\xbb\xbf)?[ \t\r\n]*\[")
_MEMBERS = msgspec.json.Decoder(list[msgspec.Raw])
# As JSON, a byte that is not text takes six.
_MAIL_THAT_ALWAYS_FITS = MAX_RECORD_BYTES // 7


def media_type(request: web.Request) -> str:
    """Return `JSON` or `MAIL`, or refuse the request."""
    given = request.headers.get("Content-Type", "").partition(";")[0].strip().lower()
    if request.headers.get("Content-Encoding", "identity") != "identity":
        raise Refusal(415, "unsupported_type", "the body is compressed; send it as it is")
    if given not in MAX_BYTES:
        detail = "send the header 'Content-Type: application/json', or message/rfc822 for mail"
        raise Refusal(415, "unsupported_type", detail)
    return given


def split(body: bytes, kind: str, event_format: EventFormat) -> tuple[list[bytes], bool]:
    """Return each event as JSON, and whether they came as an array."""
    if kind == MAIL:
        return [_mail_event(body, event_format.sources()["email"][0])], False
    if not _ARRAY.match(body):
        return [body], False
    try:
        return list(map(bytes, _limited(_MEMBERS.decode(body)))), True
    except (ValueError, RecursionError):
        pass
    try:
        return [json.dumps(member).encode() for member in _limited(decode_json(body))], True
    except Unreadable as error:
        raise Refusal(400, error.reason, str(error)) from None
    except RecursionError:
        raise Refusal(400, Reason.TOO_DEEP, "nested too deeply; flatten it") from None


def refusal_of(rejection: Rejection, is_array: bool) -> Refusal:
    place = f"event {rejection.position}: " if is_array else ""
    status = 413 if rejection.reason is Reason.TOO_LARGE else 400
    return Refusal(status, rejection.reason, place + rejection.detail)


def _limited(members: list[msgspec.Raw]) -> list[msgspec.Raw]:
    if len(members) > MAX_EVENTS:
        raise Refusal(413, "too_large", f"more than {MAX_EVENTS:,} events; send them in parts")
    return members


def _mail_event(message: bytes, name: str) -> bytes:
    if not message.strip():
        raise Refusal(400, Reason.NO_CONTENT, "the message is empty; send it whole, as the body")

    def encode(part: bytes) -> bytes:
        event = json.dumps({name: part.decode(errors="surrogateescape")}, ensure_ascii=False)
        return event.encode(errors="backslashreplace")

    event = encode(message)
    return event if len(event) <= MAX_RECORD_BYTES else encode(message[:_MAIL_THAT_ALWAYS_FITS])
