"""Which reader a file needs."""

import re
from pathlib import PurePath

from driftline.errors import SettingsError
from driftline.sources.blocks import STDIN, as_utf8, not_text, shown
from driftline.sources.mail_index import is_index
from driftline.sources.options import FileOptions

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
_JUDGED_BYTES = 1 << 17
_PARQUET = re.compile(rb"PAR1[\x00-\x08\x15\x19]")
_OFFICE_FILE = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_WORKBOOK_PART = re.compile(rb"xl/w|opendocument\.spreadsheet|W\0o\0r\0k\0b\0o\0o\0k\0")
_ARCHIVE = re.compile(rb"PK\x03\x04|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc|.{257}ustar", re.S)
_FAILED_DOWNLOAD = re.compile(rb"\s*+<(!doctype html|html)[\s>]|version https://git-lfs\.", re.I)

_JSON = re.compile(rb'\A\s*+(\{|\[\s*+([]\[{"]|$))|^\{ ?"', re.MULTILINE)
_TABLE_OR_LIST = re.compile(rb"[^\n]*[,;|\t]|(?i:text|url)\n|[#!]|\[Adblock|\S+[.:]\S")
_MAIL_HEADER = re.compile(
    rb"(?:[\w-]++:.*+\n(?:[ \t].*+\n)*+)*?(?:From|Subject|Received|Message-ID):", re.IGNORECASE
)


def named_format(path: str) -> str | None:
    """What the file's name says."""
    return _SUFFIXES.get(PurePath(path.lower().removesuffix(".gz")).suffix)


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
    if _ARCHIVE.match(opening):
        raise SettingsError(f"{shown(path)} is an archive. Unpack it: only gzip is read directly.")
    opening = next(as_utf8([opening[:_JUDGED_BYTES]], path, options.encoding, "replace"))
    if _FAILED_DOWNLOAD.match(opening):
        raise SettingsError(
            f"{shown(path)} is a web page or a Git LFS pointer, not data. Download the raw file."
        )
    # Many programs export text under the name .xls.
    if named == "parquet" or (named == "excel" and b"\0\0" in opening):
        return named
    if b"\0" in opening[:256].partition(b"\n")[0] and not opening.startswith(b'{"'):
        raise not_text(path, 1, options.encoding)
    return named if named and named != "excel" else _text_format(path, opening, options)


def is_mbox(opening: bytes) -> bool:
    return bool(re.match(rb"\s*From .*\n[\w-]+:", opening))


def _text_format(path: str, opening: bytes, options: FileOptions) -> str:
    if options.columns or options.delimiter:
        return "tsv"
    if is_mbox(opening):
        return "mbox"
    if _MAIL_HEADER.match(opening):
        return "eml"
    if _JSON.search(opening):
        return "jsonl"
    if is_index(path, opening):
        return "index"
    # A live stream of JSON may begin with a bad line, which must not decide the matter.
    return "jsonl" if path == STDIN and not _TABLE_OR_LIST.match(opening) else "tsv"
