"""A message cut into its parts, with bounded work and no exceptions.

Only the cutting is done here. The standard library's parser takes several times as long as all the
rest of scoring, and fast-mail-parser drops text that readers show (see docs/features.md).
"""

import binascii
import codecs
import contextlib
import functools
import re
from email.message import Message
from typing import NamedTuple

from driftline.features import decoding

MAX_MESSAGE_BYTES = 8 << 20
MAX_PARTS = 256
MAX_DEPTH = 16
MAX_HEADER_BYTES = 2_048

# Only these are read, since there is no end to the headers in which filters and mail stores leave
# a verdict. The long ones come last, where they are cut first.
HEADERS = (
    "from", "sender", "reply-to", "return-path", "subject", "date", "message-id", "in-reply-to",
    "x-mailer", "user-agent", "x-mimeole", "organization", "mime-version", "x-priority",
    "x-msmail-priority", "importance", "precedence", "list-id", "list-unsubscribe", "errors-to",
    "x-originating-ip", "received-spf", "to", "cc",
)  # fmt: skip
ROUTE = ("received", "authentication-results")
_CONTENT = ("content-type", "content-transfer-encoding", "content-disposition")
_READ = {name.encode(): name for name in (*HEADERS, *ROUTE, *_CONTENT)}

_LAST_FIELD = re.compile(rb"(?s:.*\n)?[!-9;-~]++[ \t]*+:(?!//).*+(?:\n[ \t].*+)*+\n?")
_FOLD = re.compile(rb"\n[ \t]++")
_FIELD = re.compile(rb"\n([a-zA-Z-]++)[ \t]*+:[ \t]*+(.{0,%d})" % MAX_HEADER_BYTES)
_PADDED_BREAK = re.compile(rb"=[ \t]++\n")
_COMMENT = re.compile(r'("[^"]*")|\([^()]*\)')
_MESSAGES = ("message/rfc822", "message/global", "text/rfc822-headers")


class Part(NamedTuple):
    """A message or one of its parts. `children` are its parts, or the message that it holds."""

    headers: dict[str, list[bytes]]
    content_type: str
    charset: str
    encoding: str
    filename: str
    breaks_words: bool
    """Whether a line that ends in a space goes on without it (RFC 3676)."""
    body: bytes
    children: list["Part"]

    @property
    def holds_message(self) -> bool:
        return self.content_type in _MESSAGES or self.filename.lower().endswith(".eml")

    @property
    def holds_parts(self) -> bool:
        return self.holds_message or self.content_type.startswith("multipart/")

    def content(self, limit: int) -> bytes:
        """Return the first `limit` bytes of the body, without their transfer encoding."""
        body = self.body[:limit]
        if self.encoding == "base64":
            return decoding.from_base64(body)
        if self.encoding == "quoted-printable":
            return binascii.a2b_qp(_PADDED_BREAK.sub(b"", body))
        if "uue" in self.encoding:
            with contextlib.suppress(ValueError):
                return codecs.decode(body, "uu")
        return body


def parse(data: bytes, depth: int = MAX_DEPTH) -> Part:
    """Return the message with as many of its parts as the caps allow."""
    return _message(data[:MAX_MESSAGE_BYTES], depth, [MAX_PARTS])


def join_flowed(text: str) -> str:
    """Join the lines of a part that `breaks_words`, but not across quote depths or a signature."""
    pieces: list[str] = []
    open_depth = None
    for line in text.splitlines():
        depth = len(line) - len(line.lstrip(">"))
        content = line[depth:].removeprefix(" ")
        if depth == open_depth and content != "-- ":
            pieces[-1:] = pieces[-1][:-1], content
        else:
            pieces.append(f"\n{line}")
        open_depth = depth if content.endswith(" ") and content != "-- " else None
    return "".join(pieces)[1:]


def _message(data: bytes, depth: int, parts_left: list[int]) -> Part:
    data = data.removeprefix(codecs.BOM_UTF8).lstrip(b"\r\n")
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n") if b"\n" in data else data.replace(b"\r", b"\n")
    return _part(data, b"", depth, parts_left)


def _part(data: bytes, default_type: bytes, depth: int, parts_left: list[int]) -> Part:
    parts_left[0] -= 1
    head, _, body = (b"", b"", data[1:]) if data[:1] == b"\n" else data.partition(b"\n\n")
    headers = _fields(head)
    boundary, content_type, charset, encoding, filename, breaks_words = _describe(
        headers.get("content-type", (default_type,))[0],
        headers.get("content-transfer-encoding", (b"",))[0],
        headers.get("content-disposition", (b"",))[0],
    )
    # Lines after the last header are text whose blank line was left out.
    end = last.end() if (last := _LAST_FIELD.match(head)) else 0
    if end < len(head) and not (body and encoding == "base64"):
        body = data[end:]
    part = Part(headers, content_type, charset, encoding, filename, breaks_words, body, [])
    if depth and part.holds_message:
        part.children.append(_message(part.content(len(body)), depth - 1, parts_left))
    elif depth and boundary and content_type.startswith("multipart/"):
        inner_type = b"message/rfc822" if content_type == "multipart/digest" else b""
        for piece in _between(body, boundary):
            if parts_left[0] <= 0:
                break
            part.children.append(_part(piece, inner_type, depth - 1, parts_left))
    return part


def _fields(head: bytes) -> dict[str, list[bytes]]:
    """Return the values of the headers that are read. A line that is no header ends nothing."""
    unfolded = b"\n" + _FOLD.sub(b" ", head).lstrip()
    fields: dict[str, list[bytes]] = {}
    for written, value in _FIELD.findall(unfolded):
        if name := _READ.get(written.lower()):
            fields.setdefault(name, []).append(value.rstrip())
    return fields


def _between(body: bytes, boundary: bytes) -> list[bytes]:
    """Return what lies between boundary lines. A line that only starts like one is text."""
    delimiter = b"\n--" + boundary
    parts: list[list[bytes]] = [[]]
    for piece in (b"\n" + body).split(delimiter, 64 * MAX_PARTS)[1:]:
        rest_of_line, _, part = piece.partition(b"\n")
        if (ending := rest_of_line.strip()) == b"--":
            break
        if ending:
            parts[-1].append(piece)
        else:
            parts.append([part])
    return [delimiter.join(pieces) for pieces in parts[1:]]


@functools.lru_cache(256)
def _describe(
    kind: bytes, encoding: bytes, disposition: bytes
) -> tuple[bytes, str, str, str, str, bool]:
    """Return the boundary, and then the fields of a `Part` that these headers give."""
    message = Message()
    for header, value in (("content-type", kind), ("content-disposition", disposition)):
        message[header] = _uncommented(value)
    charset = _parameter(message, "charset").decode("latin-1")
    name = _parameter(message, "filename", "content-disposition") or _parameter(message, "name")
    return (
        _parameter(message, "boundary").rstrip(),
        message.get_content_type().split()[0] if kind else "",
        charset,
        _uncommented(encoding).strip('"; \t').lower(),
        decoding.decode_header(name, ""),
        _parameter(message, "delsp").lower() == b"yes"
        and _parameter(message, "format").lower() == b"flowed",
    )


def _uncommented(value: bytes) -> str:
    # As Latin-1, or the standard library would replace the bytes that are not ASCII.
    text = value.decode("latin-1")
    return _COMMENT.sub(r"\1", text) if "(" in text else text


def _parameter(message: Message, name: str, header: str = "content-type") -> bytes:
    if name not in message[header].lower():  # Looking is far quicker than parsing.
        return b""
    try:
        value = message.get_param(name, "", header)
    except (TypeError, ValueError):  # Malformed RFC 2231 continuations.
        return b""
    if isinstance(value, str):
        return value.encode("latin-1", "replace")
    text = decoding.decode(value[2].encode("latin-1", "replace"), value[0] or "")
    return text.encode(errors="replace")
