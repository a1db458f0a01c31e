"""The bytes of a mail's parts and headers as text."""

import binascii
import re
from encodings.aliases import aliases
from itertools import groupby

from w3lib.encoding import html_to_unicode
from webencodings import LABELS

_SEPARATORS = str.maketrans("", "", "-_ ")
# Mail readers know more charsets than the web, and more spellings. Python remembers each name that
# it is asked for and has codecs that are no charsets, so a sender chooses from these tables only.
_WEB_CHARSETS = {
    label.translate(_SEPARATORS): name
    for label, name in LABELS.items()
    # ASCII is every mail's default, and a browser shows nothing of a "replacement" charset.
    if "ascii" not in label and name != "replacement"
}
_OTHER_CHARSETS = {
    label.translate(_SEPARATORS): codec
    for alias, codec in aliases.items()
    for label in (alias, codec)
    if not codec.endswith(("_codec", "ascii", "mbcs", "rot_13", "tactis"))
}
# w3lib takes a site's country as a hint. Without a Western one, it reads `£5` as the Polish `Ł5`.
_WESTERN_SITE = "https://example.uk/"

_WORD = re.compile(rb"=\?([\w.:-]+)(?:\*[\w-]*)?\?([bBqQ])\?([^?]*)\?=")
_WORDS = re.compile(rb"%s(?:\s*%s)*" % (_WORD.pattern, _WORD.pattern))
_NOT_BASE64 = bytes(c for c in range(256) if not (bytes([c]).isalnum() or c in b"+/="))


def decode(data: bytes, label: str) -> str:
    """Return the text of bytes in the labelled charset, or else in the one that a browser finds."""
    label = label.lower().translate(_SEPARATORS)
    charset = _WEB_CHARSETS.get(label)
    if not charset and label in _OTHER_CHARSETS:
        return data.decode(_OTHER_CHARSETS[label], "replace")
    content_type = charset and f"charset={charset}"
    # Unless something follows it, the last byte of `café` passes for UTF-8 that was cut short.
    found, text = html_to_unicode(content_type, data + b"\0\0", url=_WESTERN_SITE)
    # A <meta> may name such a charset too, which would hide the whole part.
    return data.decode(errors="replace") if found == "replacement" else text.rstrip("\0")


def decode_header(value: bytes, label: str) -> str:
    """Return a header as text. Outside of RFC 2047 words, it is in the charset `label`."""
    if b"=?" not in value:
        return _raw_text(value, label)
    texts: list[str] = []
    end = 0
    for words in _WORDS.finditer(value):
        texts += _raw_text(value[end : words.start()], label), _decode_words(words[0])
        end = words.end()
    return "".join([*texts, _raw_text(value[end:], label)])


def _raw_text(data: bytes, label: str) -> str:
    return data.decode() if data.isascii() else decode(data, label)


def _decode_words(run: bytes) -> str:
    """Join neighbouring words first: senders cut them even inside a character."""
    texts = []
    for label, words in groupby(_WORD.findall(run), lambda word: word[0].lower()):
        data = b""
        for kind, alike in groupby(words, lambda word: word[1].lower()):
            encoded = b"".join(word[2] for word in alike)
            data += from_base64(encoded) if kind == b"b" else binascii.a2b_qp(encoded, header=True)
        # Each word of ISO-2022-JP ends with an escape, and two escapes in a row are an error.
        texts.append(decode(data.replace(b"\x1b(B\x1b", b"\x1b"), label.decode()))
    return "".join(texts)


def from_base64(encoded: bytes) -> bytes:
    """Decode base64 that may be cut short, hold other characters, or go on after its padding."""
    pieces = encoded.translate(None, _NOT_BASE64).replace(b"=", b" ").split()
    return b"".join([binascii.a2b_base64(p[: len(p) - (len(p) % 4 == 1)] + b"==") for p in pieces])
