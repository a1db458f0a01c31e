"""Bytes and encoded words as text, with charset labels taken as mail readers take them."""

import binascii
import codecs
import encodings.aliases
import functools
import re
from itertools import groupby

import webencodings

# Where Python's codec of that name knows fewer characters than the WHATWG standard's.
_WIDER = {"gbk": "gb18030", "iso-2022-jp": "iso2022_jp_ext"}
_SEPARATORS = str.maketrans("", "", "-_ ")
# Mail also uses charsets that the web has dropped. Python remembers every codec name that it is
# asked for, and has codecs that are no charsets, so a sender chooses from this table only.
_OTHERS = {
    name.translate(_SEPARATORS): codec
    for alias, codec in encodings.aliases.aliases.items()
    for name in (alias, codec)
    if not codec.endswith("_codec") and codec not in ("mbcs", "rot_13", "tactis")
}

_WORD = re.compile(r"=\?([\w.:-]+)(?:\*[\w-]*)?\?([bBqQ])\?([^?]*)\?=", re.ASCII)
_WORDS = re.compile(rf"{_WORD.pattern}(?:\s*{_WORD.pattern})*", re.ASCII)
_NOT_BASE64 = bytes(c for c in range(256) if not (bytes([c]).isalnum() or c in b"+/="))


def decode(data: bytes, label: str, *, literal: bool) -> str:
    """Return the text of bytes in the labelled charset, which is Windows-1252 if it is unknown.

    Bytes that stood `literal` in a message may have been turned into UTF-8 by whoever put it into
    an event, with the label left standing. So these, and unlabelled ones, are UTF-8 if they can be.
    """
    encoding = _encoding(label[:40].lower())
    if encoding is None or (literal and not data.isascii()):
        try:
            return data.decode("utf-8-sig")
        except UnicodeDecodeError:
            pass
    text: str = webencodings.decode(data, encoding or "windows-1252")[0]
    return text


@functools.lru_cache(256)
def _encoding(label: str) -> webencodings.Encoding | None:
    other = _OTHERS.get(label.translate(_SEPARATORS))
    if other == "ascii":  # Says no more than no label does.
        return None
    spellings = (label, *((other or "").replace("_", mark) for mark in ("-", "")))
    web = next(filter(None, map(webencodings.lookup, spellings)), None)
    if web and web.name != "replacement":
        if web.name not in _WIDER:
            return web
        other = _WIDER[web.name]
    return webencodings.Encoding(other, codecs.lookup(other)) if other else None


def decode_header(value: str, label: str) -> str:
    """Return a header as text. Raw bytes in it, given as surrogates, are in the charset `label`."""
    if not value.isascii():
        value = decode(value.encode(errors="surrogateescape"), label, literal=True)
    return _WORDS.sub(_decode_words, value) if "=?" in value else value


def _decode_words(match: re.Match[str]) -> str:
    """Join neighbouring RFC 2047 words first: senders cut them even inside a character."""
    texts = []
    for label, words in groupby(_WORD.findall(match[0]), lambda word: word[0].lower()):
        data = b""
        for kind, alike in groupby(words, lambda word: word[1].lower()):
            encoded = "".join(word[2] for word in alike).encode(errors="replace")
            data += from_base64(encoded) if kind == "b" else binascii.a2b_qp(encoded, header=True)
        texts.append(decode(data, label, literal=False))
    return "".join(texts)


def from_base64(encoded: bytes) -> bytes:
    """Decode base64 that may be cut short, hold other characters, or go on after its padding."""
    pieces = encoded.translate(None, _NOT_BASE64).replace(b"=", b" ").split()
    return b"".join([binascii.a2b_base64(p[: len(p) - (len(p) % 4 == 1)] + b"==") for p in pieces])
