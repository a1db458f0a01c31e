"""Parquet, workbooks, formats that are only named, and shuffling."""

import bz2
import datetime
import gzip
import io
import json
import pickle
import sys
import zipfile
from decimal import Decimal
from pathlib import Path

import openpyxl
import pyarrow
import pytest
from pyarrow import parquet

from driftline.errors import DriftlineError, SettingsError
from driftline.sources import EventFiles, FileOptions
from harness.files import lines_and_values, read, saved

EVENTS = [{"text": f"café, {n}\nbye", "label": "spam" if n % 3 else "ham"} for n in range(600)]
ROWS = [list(event.values()) for event in EVENTS]


def as_parquet(path, events=EVENTS):
    parquet.write_table(pyarrow.Table.from_pylist(events), path, row_group_size=250)
    return str(path)


def as_workbook(path, **sheets):
    book = openpyxl.Workbook(write_only=True)
    for name, rows in (sheets or {"all": [["text", "label"], *ROWS]}).items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return str(path)


@pytest.mark.parametrize(
    ("write", "name"),
    [(as_parquet, "a.parquet"), (as_workbook, "a.XLSX"), (as_parquet, "a"), (as_workbook, "a.csv")],
)
def test_parquet_and_workbooks_are_read_whatever_their_names(tmp_path, write, name):
    path = write(tmp_path / name)
    assert read(path) == EVENTS
    files = EventFiles([path], FileOptions())
    assert sum(map(len, files)) == len(EVENTS)
    assert files.bytes_read == files.total_bytes


def test_parquet_keeps_its_types(tmp_path):
    row = {
        "URL": ["a.test", "b.test"],
        "email": b"Subject: caf\xe9\n\nhi",
        "meta": {"verdict": 1},
        "price": Decimal("1.50"),
        "ratio": float("nan"),
        "day": datetime.date(2024, 1, 2),
        "__index_level_0__": 7,
    }
    fields = (("label", "meta.verdict"), ("features", "*"))
    assert read(as_parquet(tmp_path / "a", [row]), fields=fields, decimal_comma=True) == [
        {
            "url": ["a.test", "b.test"],
            "email": "Subject: caf\udce9\n\nhi",
            "meta": {"verdict": 1},
            "*": {"price": 1.5, "day": "2024-01-02"},
        }
    ]


FAR = 300_000_000_000_000  # milliseconds, in the year 11476
TIME = pyarrow.timestamp("ms")
NESTED = {
    "struct": (pyarrow.struct([("at", TIME)]), {"at": FAR}, {"at": "11476-08-15 05:20:00.000"}),
    "list": (pyarrow.list_(TIME), [FAR], ["11476-08-15 05:20:00.000"]),
    "map": (pyarrow.map_("string", TIME), [("at", FAR)], {"at": "11476-08-15 05:20:00.000"}),
    "dates": (pyarrow.list_(pyarrow.date32(), 1), [3_000_000], ["10183-09-21"]),
    "nanoseconds": (pyarrow.list_(pyarrow.time64("ns")), [1], ["00:00:00.000000001"]),
    "repeated key": (pyarrow.map_("string", "int8"), [("a", 1), ("a", 2)], {"a": 2}),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", NESTED)
def test_parquet_values_that_python_cannot_hold_are_read(tmp_path, case):
    kind, stored, expected = NESTED[case]
    table = pyarrow.table({"text": ["hi", "yo"], "meta": pyarrow.array([stored, stored], kind)})
    parquet.write_table(table, tmp_path / "a")
    assert read(str(tmp_path / "a"))[1] == {"text": "yo", "meta": expected}


def test_a_workbook_is_read_past_titles_stray_rows_and_other_sheets(tmp_path, caplog):
    header = [None, " Text", "LABEL", "id"]
    rows = [["Export"], [], header, [None, "hi", 1.0, 7], [], header, [None, "yo", "#N/A"]]
    path = as_workbook(tmp_path / "a.xlsx", about=[["Made on Monday"]], data=rows)
    found = [(row, json.loads(value)) for row, value in lines_and_values(path)]
    assert found == [(4, {"text": "hi", "label": 1, "id": 7}), (7, {"text": "yo"})]
    assert "only the sheet 'data' is read, not 'about'" in caplog.text


def test_a_workbook_with_no_header_is_a_list_or_takes_columns(tmp_path):
    path = as_workbook(tmp_path / "a.xlsx", top=[["Top sites"], [], [1, "a.test"], [2, "b.test"]])
    assert [event["url"] for event in read(f"good={path}")] == ["a.test", "b.test"]
    assert read(path, columns=("id", "text"))[0] == {"id": 1, "text": "a.test"}


def test_text_that_is_named_as_a_workbook_is_read_as_text(tmp_path):
    assert read(saved(tmp_path / "a.xls", "text\tlabel\nhi\tham\n")) == [
        {"text": "hi", "label": "ham"}
    ]


def test_parquet_with_other_names_is_told_the_flags(tmp_path):
    events = [{"body": f"see you at {n} then", "class": n % 2} for n in range(9)]
    with pytest.raises(SettingsError, match="--field text=body --field label=class"):
        read(as_parquet(tmp_path / "a.parquet", events))


@pytest.mark.parametrize(
    ("write", "name", "module", "package"),
    [
        (as_parquet, "a.parquet", "pyarrow", "pyarrow"),
        (as_workbook, "a.xlsx", "python_calamine", "python-calamine"),
    ],
)
def test_a_binary_table_that_cannot_be_read_gets_the_remedy(
    tmp_path, monkeypatch, write, name, module, package
):
    content = Path(path := write(tmp_path / name)).read_bytes()
    with pytest.raises(DriftlineError, match=r"cannot be read as .* again"):
        read(saved(tmp_path / f"cut-{name}", content[:-200]))
    with pytest.raises(SettingsError, match="plain file"):
        read(saved(tmp_path / f"{name}.gz", gzip.compress(content)))
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(SettingsError, match=f"pip install {package}"):
        read(path)


def zipped():
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("a.csv", "text\nhi\n")
    return packed.getvalue()


OTHERS = {
    "web page": "\n<!DOCTYPE html>\n<html>",
    "Git LFS": "version https://git-lfs.github.com/spec/v1\n",
    "archive.*Unpack": zipped(),
    "archive": bz2.compress(b"text\nhi\n"),
    "binary file, export": pickle.dumps(EVENTS[:1]),
    "binary file": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
    "binary": b"SQLite format 3\0\x10\0\x01\x01",
}


@pytest.mark.parametrize("columns", [(), ("text",)])
@pytest.mark.parametrize("name", ["data", "data.csv"])
@pytest.mark.parametrize("kind", OTHERS)
def test_a_file_of_another_format_gets_the_remedy(tmp_path, kind, name, columns):
    with pytest.raises(DriftlineError, match=kind):
        read(saved(tmp_path / name, OTHERS[kind]), columns=columns)


def test_shuffling_mixes_all_files_by_the_seed_and_keeps_each_events_place(tmp_path):
    paths = as_parquet(tmp_path / "a.parquet"), saved(tmp_path / "b.jsonl", '{"text": "z"}\n' * 50)
    in_order, mixed = lines_and_values(*paths), lines_and_values(*paths, shuffle=True)
    assert sorted(mixed) == sorted(in_order)
    assert mixed == lines_and_values(*paths, shuffle=True)
    assert mixed != lines_and_values(*paths, shuffle=True, seed=1)
    assert 15 < sum(value == b'{"text": "z"}' for _, value in mixed[:325]) < 35
