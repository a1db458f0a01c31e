"""The standard library's mail parser, with bounded work and no exceptions."""

import contextlib
import encodings.aliases
import re
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message
from email.parser import BytesParser
from email.policy import Compat32
from typing import Any

MAX_MESSAGE_CHARS = 262_144
MAX_MESSAGE_LINES = 4_096
MAX_PARTS = 32
MAX_HEADER_CHARS = 1_024

# Other lone surrogates stand for the bytes of a message that is not UTF-8.
_NOT_A_BYTE = re.compile("[\ud800-\udc7f\udd00-\udfff]")
_ENCODED_WORD = r"=\?[\w*-]+\?[bBqQ]\?[ ->@-~]*\?="
_ENCODED_WORDS = re.compile(rf"{_ENCODED_WORD}(?:\s*{_ENCODED_WORD})*", re.ASCII)

# Python remembers every codec name that it is asked for, and has codecs that are no charsets and
# take quadratic time. So a sender chooses from this table only.
_CODECS = {
    name: codec
    for alias, codec in encodings.aliases.aliases.items()
    for name in (alias, codec)
    if codec not in ("ascii", "mbcs")
} | {"koi8_u": "koi8_u", "windows_874": "cp874"}


class Entity(Message):
    """A message or one of its parts."""

    def get_param(self, param: str, failobj: Any = None, *args: Any, **kwargs: Any) -> Any:
        """Return a parameter as a string. The parser reads boundaries through this, too."""
        try:
            value = super().get_param(param, failobj, *args, **kwargs)
        except (TypeError, ValueError):  # Malformed RFC 2231 continuations.
            return failobj
        if isinstance(value, tuple):
            return _decode(value[2].encode("latin-1", "replace"), value[0])
        return value

    def text(self) -> str:
        """Return the decoded body, which is empty if it consists of parts."""
        body = self.get_payload(decode=True)
        if not isinstance(body, bytes):
            return ""
        if not body.isascii():
            # Whoever put the message into JSON may have decoded it and left its charset standing.
            with contextlib.suppress(UnicodeDecodeError):
                return body.decode()
        return _decode(body, self.get_param("charset"))


class _ShortHeaders(Compat32):
    def header_source_parse(self, sourcelines: list[str]) -> tuple[str, str]:
        name, _, value = "".join(sourcelines).partition(":")
        data = value[:MAX_HEADER_CHARS].encode("ascii", "surrogateescape")
        return name.lower(), b" ".join(data.split()).decode(errors="replace")

    def header_fetch_parse(self, name: str, value: str) -> str:
        return value


class _TooManyParts(Exception):
    pass


def parse(raw: str) -> list[Entity]:
    """Return the message and then its parts, in order, as far as the caps allow."""
    entities: list[Entity] = []

    def new_entity(policy: Any) -> Entity:
        if len(entities) == MAX_PARTS:
            raise _TooManyParts
        entities.append(Entity(policy))
        return entities[-1]

    with contextlib.suppress(_TooManyParts):
        BytesParser(policy=_ShortHeaders(message_factory=new_entity)).parsebytes(_cut(raw))
    return entities


def decode_words(value: str) -> str:
    """Return a header's value with its RFC 2047 encoded words as text."""
    return _ENCODED_WORDS.sub(_decode_words, value) if "=?" in value else value


def _decode_words(match: re.Match[str]) -> str:
    try:
        pieces = decode_header(match[0])
    except HeaderParseError:
        return match[0]
    return "".join(_decode(piece, charset) for piece, charset in pieces)


def _decode(data: bytes, charset: str | None) -> str:
    codec = _CODECS.get(encodings.normalize_encoding((charset or "").lower()), "utf_8")
    try:
        return data.decode(codec, "replace")
    except LookupError:  # A codec such as `hex`, which gives no text.
        return data.decode("utf_8", "replace")


def _cut(raw: str) -> bytes:
    raw = raw[:MAX_MESSAGE_CHARS].lstrip("\ufeff\r\n")
    if not raw.isascii():
        raw = _NOT_A_BYTE.sub("\ufffd", raw)
    return b"\n".join(raw.encode(errors="surrogateescape").splitlines()[:MAX_MESSAGE_LINES])
