"""Formats that Driftline does not read, and how they start, so that a message can name them."""

import re
from pathlib import PurePath
from typing import NamedTuple


class Unsupported(NamedTuple):
    """What a file is, and how to get events out of it."""

    name: str
    remedy: str
    signature: bytes
    suffixes: str = ""


_UNPACK = "Unpack it first: only gzip is read directly."
_EXPORT = "Export it as CSV, Parquet or JSON Lines."
_NUMBER = rb"[-+]?[\d.]++(?:[eE][-+]?\d++)?"
_COMMENTS = rb"(?:\s++|[%#].*+)*+"

_FORMATS = (
    Unsupported("a zip archive", _UNPACK, rb"PK\x03\x04", ".zip"),
    Unsupported("a tar archive", _UNPACK, rb"(?s:.{257})ustar(?:\0|  \0)", ".tar .tgz"),
    Unsupported("compressed with bzip2", _UNPACK, rb"BZh\d1AY&SY", ".bz2"),
    Unsupported("compressed with xz", _UNPACK, rb"\xfd7zXZ", ".xz"),
    Unsupported("compressed with zstd", _UNPACK, rb"\x28\xb5\x2f\xfd", ".zst"),
    Unsupported("a 7z archive", _UNPACK, rb"7z\xbc\xaf", ".7z"),
    Unsupported("a RAR archive", _UNPACK, rb"Rar!\x1a", ".rar"),
    Unsupported("an Avro file", _EXPORT, rb"Obj\x01", ".avro"),
    Unsupported("an Arrow or Feather file", _EXPORT, rb"ARROW1\0", ".arrow .feather"),
    Unsupported("an SQLite database", _EXPORT, rb"SQLite format 3\0"),
    Unsupported("a Python pickle", _EXPORT, rb"\x80[\x02-\x05]"),
    Unsupported("a PDF document", _EXPORT, rb"%PDF-"),
    Unsupported(
        "an Outlook file", "Export it as an mbox or as .eml files.", rb"!BDN", ".pst .ost .msg"
    ),
    Unsupported("a Driftline model", "Give it to --load.", rb"DRIFTMDL"),
    Unsupported(
        "a Git LFS pointer", "Fetch the data with: git lfs pull", rb"version https://git-lfs\."
    ),
    Unsupported(
        "a web page",
        "If it was downloaded, fetch the raw file instead.",
        rb"(?i:\s*+<(?:!doctype html|html)[\s>])",
    ),
    Unsupported("an XML document", _EXPORT, rb"\s*+<\?xml\s"),
    Unsupported(
        "in Weka's ARFF format",
        "Save it as CSV, as Weka's Explorer can.",
        _COMMENTS + rb"(?i:@relation\s.*+" + _COMMENTS + rb"@attribute\s)",
        ".arff",
    ),
    Unsupported(
        "in the SVMlight (LIBSVM) format",
        'Write each row as a line of JSON: {"label": 1, "features": {"4": 0.07}}.',
        _COMMENTS + _NUMBER + rb"(?:[ \t]++(?:\d++|qid):" + _NUMBER + rb"){2,}+[ \t]*+[#\r\n]",
        ".svm .svmlight .libsvm",
    ),
)


def unsupported_by_content(opening: bytes) -> Unsupported | None:
    return next((known for known in _FORMATS if re.match(known.signature, opening)), None)


def unsupported_by_name(path: str) -> Unsupported | None:
    suffix = suffix_of(path)
    return next((known for known in _FORMATS if suffix in known.suffixes.split()), None)


def suffix_of(path: str) -> str:
    """The end of a file's name in lower case, looking past .gz."""
    return PurePath(path.lower().removesuffix(".gz")).suffix
