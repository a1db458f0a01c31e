"""Mail: mbox files, single messages and folders of them."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator

from driftline.errors import DriftlineError
from driftline.sources.blocks import shown, whole_lines

MAX_MESSAGE_BYTES = 2 << 20
"""Where a message is cut. Even if JSON spends six bytes on each, the event is not oversized."""

_HEADER = re.compile(rb"[A-Za-z][\w-]*:(\s|$)")
_DATED_POSTMARK = re.compile(
    rb"From .{0,300} [A-Z][a-z]{2} +[A-Z][a-z]{2} +\d\d? +\d\d?:\d\d\S* .{0,12}\d{4}"
)
_LOOSE_POSTMARK = re.compile(rb"From (\S*\s*$|.{0,300}\d:\d\d)")
# `git format-patch` starts each patch so, always with this date.
_PATCH_POSTMARK = re.compile(rb"From [0-9a-f]{40,64} Mon Sep 17 00:00:00 2001")
_ESCAPED_FROM = re.compile(rb">+From ")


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
    """The messages that each block completes."""
    splitter = _Splitter(path)
    for lines in whole_lines(_with_line_feeds(blocks)):
        yield splitter.feed(lines)
    yield splitter.finish()


def _with_line_feeds(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Mail from an old Mac ends its lines in a carriage return. In other mail, one is content."""
    is_mac = None
    for block in blocks:
        if is_mac is None and (b"\n" in block or b"\r" in block[:-1]):
            is_mac = b"\n" not in block
        yield block.replace(b"\r", b"\n") if is_mac else block


class _Splitter:
    """Cuts an mbox at its postmarks, the `From ` lines that start messages.

    Not every program escapes a body line that starts with `From `, so a postmark must also have a
    full date, or else resemble one and be followed by a header. A patch that is quoted in a
    message has a postmark too, which counts only in an mbox that starts with one.
    """

    def __init__(self, path: str) -> None:
        self._path = path
        self._message: bytearray | None = None
        self._doubtful: bytes | None = None
        self._done: list[bytes] = []
        self._holds_patches = False

    def feed(self, lines: list[bytes]) -> list[bytes]:
        for line in (line.removesuffix(b"\r") for line in lines):
            if self._message is None:
                self._open(line.removeprefix(codecs.BOM_UTF8))
                continue
            self._settle(next_line=line)
            if not line.startswith(b"From "):
                self._keep(line[1:] if _ESCAPED_FROM.match(line) else line)
            elif _PATCH_POSTMARK.match(line) and not self._holds_patches:
                self._keep(line)
            elif _DATED_POSTMARK.match(line):
                self._next_message()
            elif _LOOSE_POSTMARK.match(line):
                self._doubtful = line
            else:
                self._keep(line)
        done, self._done = self._done, []
        return done

    def finish(self) -> list[bytes]:
        self._settle(next_line=b"")
        self._next_message()
        return self._done

    def _open(self, line: bytes) -> None:
        if line.startswith(b"From "):
            self._holds_patches = bool(_PATCH_POSTMARK.match(line))
            self._next_message()
        elif line.strip():
            raise DriftlineError(
                f"{shown(self._path)} is not an mbox, which starts with a line like "
                "'From sender date'. Give a single message a name that ends in .eml, "
                "or name another format with --format."
            )

    def _settle(self, next_line: bytes) -> None:
        if self._doubtful is None:
            return
        if _HEADER.match(next_line):
            self._next_message()
        else:
            self._keep(self._doubtful)
        self._doubtful = None

    def _keep(self, line: bytes) -> None:
        if self._message is not None and len(self._message) < MAX_MESSAGE_BYTES:
            self._message += line + b"\n"

    def _next_message(self) -> None:
        if self._message is not None:
            message = bytes(self._message[:MAX_MESSAGE_BYTES])
            # The empty line before a postmark belongs to the mbox, not to the message.
            self._done.append(message[:-1] if message.endswith(b"\n\n") else message)
        self._message = bytearray()
