"""Mail: mbox files, single messages and folders of them."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain

from driftline.errors import DriftlineError
from driftline.sources.blocks import shown, whole_lines

MAX_MESSAGE_BYTES = 2 << 20
"""Where a message is cut. Even if JSON spends six bytes on each, the event is not oversized."""

# Not every program escapes a body line that starts with `From `, so a postmark must also have a
# full date, or else resemble one and be followed by a header.
_DATED = rb".{0,300} [A-Z][a-z]{2} +[A-Z][a-z]{2} +\d\d? +\d\d?:\d\d\S* .{0,12}\d{4}"
_LOOSE = rb"(?:\S*+[^\S\n]*+$|.{0,300}\d:\d\d)(?=.*+\n[A-Za-z][\w-]*+:\s)"
# `git format-patch` starts each patch so, always with this date. Mail may quote one.
_PATCH = rb"[0-9a-f]{40,64} Mon Sep 17 00:00:00 2001"
_POSTMARK = re.compile(rb"^From (?!%b)(?:%b|%b).*+\n" % (_PATCH, _DATED, _LOOSE), re.MULTILINE)
_POSTMARK_OF_PATCHES = re.compile(rb"^From (?:%b|%b).*+\n" % (_DATED, _LOOSE), re.MULTILINE)
_FIRST_LINE = re.compile(rb"\s*+From (%b)?.*+\n" % _PATCH)
_ESCAPED_FROM = re.compile(rb"\n>(?=>*+From )")


def mail_event(identifier: str, message: bytes) -> bytes:
    # Unlike msgspec, the standard library can write the escapes that stand for non-UTF-8 bytes.
    email = message.decode(errors="surrogateescape")
    return json.dumps({"id": identifier, "email": email}).encode()


def read_message(blocks: Iterable[bytes]) -> bytes:
    """A file that is one message."""
    message = b""
    for block in _with_line_feeds(blocks):
        message += block[: MAX_MESSAGE_BYTES - len(message)]
    return message.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")


def read_mbox(blocks: Iterable[bytes], path: str) -> Iterator[list[bytes]]:
    """The messages that each block completes. Each starts at a postmark, a `From ` line."""
    texts = _settled_lines(blocks)
    unmarked = (text.removeprefix(codecs.BOM_UTF8) for text in texts)
    if not (opening := next(filter(bytes.strip, unmarked), b"")):
        return
    if not (first := _FIRST_LINE.match(opening)):
        raise DriftlineError(
            f"{shown(path)} is not an mbox, which starts with a line like 'From sender date'. "
            "Give a single message a name that ends in .eml, or name another format with --format."
        )
    postmark, message = _POSTMARK_OF_PATCHES if first[1] else _POSTMARK, b""
    for text in chain([opening[first.end() :]], texts):
        more, *others = postmark.split(text)
        *done, message = message + more[: MAX_MESSAGE_BYTES - len(message)], *others
        message = message[:MAX_MESSAGE_BYTES]
        yield list(map(_unescaped, done))
    yield [_unescaped(message)]


def _settled_lines(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Runs of whole lines. A `From ` line waits for the next, which tells if it is a postmark."""
    held: list[bytes] = []
    for lines in whole_lines(_with_line_feeds(blocks)):
        lines = held + lines
        held = [lines.pop()] if lines[-1].startswith(b"From ") else []
        yield b"\n".join([*lines, b""]).replace(b"\r\n", b"\n")
    yield b"\n".join([*held, b""]).replace(b"\r\n", b"\n")


def _unescaped(message: bytes) -> bytes:
    message = _ESCAPED_FROM.sub(b"\n", b"\n" + message[:MAX_MESSAGE_BYTES])[1:]
    # The empty line before a postmark belongs to the mbox, not to the message.
    return message[:-1] if message.endswith(b"\n\n") else message


def _with_line_feeds(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Mail from an old Mac ends its lines in a carriage return. In other mail, one is content."""
    is_mac = None
    for block in blocks:
        if is_mac is None and (b"\n" in block or b"\r" in block[:-1]):
            is_mac = b"\n" not in block
        yield block.replace(b"\r", b"\n") if is_mac else block
