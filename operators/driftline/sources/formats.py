"""Which reader a file needs."""

import codecs
import re

from driftline.errors import SettingsError
from driftline.sources.blocks import STDIN, shown
from driftline.sources.mail_index import is_index
from driftline.sources.options import FileOptions
from driftline.sources.signatures import suffix_of, unsupported_by_content, unsupported_by_name

_SUFFIXES = {
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".parquet": "parquet",
    ".xlsx": "excel",
    ".xlsm": "excel",
    ".xlsb": "excel",
    ".xls": "excel",
    ".ods": "excel",
    ".mbox": "mbox",
    ".mbx": "mbox",
    ".eml": "eml",
}
_BINARY_TABLES = ("parquet", "excel")
_PARQUET = re.compile(rb"PAR1[\x00-\x08\x15\x19]")
_OFFICE_FILE = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_WORKBOOK_PART = re.compile(rb"xl/w|opendocument\.spreadsheet|W\0o\0r\0k\0b\0o\0o\0k\0")
_CONTROL_BYTE = re.compile(rb"[\x01-\x08\x0e-\x1a]")

_JSON_LINE = re.compile(rb'\A\s*[{\[]|^\{ ?"', re.MULTILINE)
_MAIL_HEADER = re.compile(
    rb"(?:[\w-]++:.*+\n(?:[ \t].*+\n)*+)*?(?:From|Subject|Received|Message-ID):", re.IGNORECASE
)


def named_format(path: str) -> str | None:
    """What the file's name says."""
    return _SUFFIXES.get(suffix_of(path))


def format_of(path: str, opening: bytes, options: FileOptions) -> str:
    """One of `FORMATS`, or "eml": by --format, else by signature, name or first lines."""
    if options.format:
        return options.format
    named = named_format(path)
    if named == "eml":
        return named
    if _PARQUET.match(opening):
        return "parquet"
    if opening.startswith(_OFFICE_FILE) and (named == "excel" or _WORKBOOK_PART.search(opening)):
        return "excel"
    if options.encoding and not unsupported_by_content(opening):
        opening = opening.decode(options.encoding, "replace").encode(errors="replace")
    opening = opening.removeprefix(codecs.BOM_UTF8)
    if other := unsupported_by_name(path) or unsupported_by_content(opening):
        raise SettingsError(
            f"{shown(path)} is {other.name}, which Driftline does not read. {other.remedy}"
        )
    if named and named not in _BINARY_TABLES:
        return named
    # Many programs export text under the name .xls.
    if named == "parquet" or (named and b"\0\0" in opening):
        return named
    return _text_format(path, opening, options)


def is_mbox(opening: bytes) -> bool:
    return bool(re.match(rb"\s*From .*\n[\w-]+:", opening))


def _text_format(path: str, opening: bytes, options: FileOptions) -> str:
    if options.columns or options.delimiter:
        return "tsv"
    if is_mbox(opening):
        return "mbox"
    if _MAIL_HEADER.match(opening):
        return "eml"
    if _JSON_LINE.search(opening):
        return "jsonl"
    if is_index(path, opening):
        return "index"
    if path == STDIN:
        # A live stream of JSON may begin with a bad line, which must not decide the matter.
        is_table = re.match(rb"[^\n]*[,;|\t]|(?i:text|url)\r?\n|https?://", opening)
        return "tsv" if is_table else "jsonl"
    if b"\0\0" in opening and _CONTROL_BYTE.search(opening, 0, 256):
        raise SettingsError(
            f"{shown(path)} is a binary file of a kind that Driftline does not read. Export it as "
            "CSV, Parquet or JSON Lines (or, if it is text after all, give its --encoding)."
        )
    return "tsv"
