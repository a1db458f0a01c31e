"""Which reader a file needs."""

import codecs
import re
from pathlib import PurePath

from driftline.errors import SettingsError
from driftline.sources.blocks import STDIN, shown
from driftline.sources.options import FileOptions

_SUFFIXES = {
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".mbox": "mbox",
    ".mbx": "mbox",
    ".eml": "eml",
}
_ARCHIVES = (".zip", ".tar", ".tgz", ".bz2", ".xz", ".zst", ".7z", ".rar")
_OTHER_TABLES = (".xlsx", ".xls", ".ods", ".parquet", ".avro")
_OTHER_MAIL = (".pst", ".ost", ".msg")
_REMEDIES = (
    dict.fromkeys(_ARCHIVES, "Unpack it first: only gzip is read directly.")
    | dict.fromkeys(_OTHER_TABLES, "Export it as CSV or JSON Lines.")
    | dict.fromkeys(_OTHER_MAIL, "Export it as an mbox or as .eml files.")
)

_JSON_LINE = re.compile(rb'\A\s*[{\[]|^\{ ?"', re.MULTILINE)
_MAIL_HEADER = re.compile(
    rb"(?:[\w-]++:.*+\n(?:[ \t].*+\n)*+)*?(?:From|Subject|Received|Message-ID):", re.IGNORECASE
)


def named_format(path: str) -> str | None:
    """What the file's name says, looking past .gz."""
    return _SUFFIXES.get(_suffix(path))


def format_of(path: str, opening: bytes, options: FileOptions) -> str:
    """One of `FORMATS`, or "eml": by --format, else by name, else by the first bytes."""
    if stated := options.format or named_format(path):
        return stated
    if remedy := _REMEDIES.get(_suffix(path)):
        raise SettingsError(f"{shown(path)} is not in a format that Driftline reads. {remedy}")
    if options.columns or options.delimiter:
        return "tsv"
    if options.encoding:
        opening = opening.decode(options.encoding, "replace").encode(errors="replace")
    opening = opening.removeprefix(codecs.BOM_UTF8)
    if is_mbox(opening):
        return "mbox"
    if _MAIL_HEADER.match(opening):
        return "eml"
    # A live stream of JSON may begin with a bad line, which must not decide the matter.
    could_be_table = path != STDIN or re.match(rb"[^\n]*[,;|\t]|(?i:text|url)\r?\n", opening)
    return "tsv" if could_be_table and not _JSON_LINE.search(opening) else "jsonl"


def is_mbox(opening: bytes) -> bool:
    return bool(re.match(rb"\s*From .*\n[\w-]+:", opening))


def _suffix(path: str) -> str:
    return PurePath(path.lower().removesuffix(".gz")).suffix
