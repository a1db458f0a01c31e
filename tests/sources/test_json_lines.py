import gzip
import io
import json
import os
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftline.errors import DriftlineError, SettingsError
from driftline.events.limits import MAX_RECORD_BYTES
from driftline.sources import EventFiles, FileOptions, blocks, json_files
from harness.files import lines_and_values, read, saved

ONE, TWO = b'{"text": "one"}', '{"text": "twö"}'.encode()
CLEAN = ONE + b"\n" + TWO + b"\n"
BOM = b"\xef\xbb\xbf"


def test_a_file_is_partition_zero_of_a_topic_named_after_it(tmp_path):
    path = saved(tmp_path / "a.jsonl", CLEAN)
    (batch,) = EventFiles([path], FileOptions())
    assert batch.topics == [path, path]
    assert (batch.partitions, batch.offsets, batch.timestamps) == ([0, 0], [1, 2], [0, 0])
    assert (batch.keys, batch.values) == ([None, None], [ONE, TWO])


@pytest.mark.parametrize("name", ["a.jsonl", "a.jsonl.gz", "a.log"])
@pytest.mark.parametrize(
    "content",
    [
        CLEAN.rstrip(),
        CLEAN.replace(b"\n", b"\r\n"),
        CLEAN.replace(b"\n", b"\r"),
        CLEAN.decode().encode("utf-16"),
        BOM + ONE + b"\n" + BOM + TWO,
        gzip.compress(CLEAN, mtime=0),
        gzip.compress(CLEAN[:20], mtime=0) + gzip.compress(CLEAN[20:], mtime=0),
    ],
    ids=[
        "no last newline",
        "crlf",
        "cr",
        "utf-16",
        "joined files with boms",
        "gzip",
        "two gzip members",
    ],
)
def test_a_file_saved_another_way_gives_the_same_lines(tmp_path, name, content):
    assert lines_and_values(saved(tmp_path / name, content)) == [(1, ONE), (2, TWO)]


@pytest.mark.parametrize("bad", [b"not json", b"\xff\xfe", b"[1, 2]", b'[{"a": 1}]', b'{"a": 1,'])
def test_a_bad_line_passes_through_with_its_number_and_blank_ones_do_not(tmp_path, bad):
    path = saved(tmp_path / "a.jsonl", b"\n" + bad + b"\n \t\r\n" + ONE)
    assert lines_and_values(path) == [(2, bad), (4, ONE)]


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16", "utf-16-be"])
def test_another_encoding_is_read_when_it_is_named(tmp_path, encoding):
    path = saved(tmp_path / "export", CLEAN.decode().encode(encoding))
    assert lines_and_values(path, encoding=encoding) == [(1, ONE), (2, TWO)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[\n{"text": "a"},\n{"text": ', "not valid JSON.*line 3"),
        ("[\n" + "[" * 100_000, "not valid JSON"),
        (b'[\n{"text": "caf\xe9"}]', "line 2: .*--encoding"),
        ('{"deny": ["a.test"], "allow": ["b.test"]}', "several lists: 'deny', 'allow'.*jq"),
        (CLEAN.decode().encode("utf-16-le"), "--encoding"),
        (gzip.compress(CLEAN, mtime=0)[:-12], "cut short"),
        (gzip.compress(CLEAN, mtime=0)[:-8] + bytes(8), "damaged"),
    ],
)
def test_a_file_that_cannot_be_read_as_json_gets_the_remedy(tmp_path, content, message):
    with pytest.raises(DriftlineError, match=message):
        lines_and_values(saved(tmp_path / "a.json", content))


EVENTS = [{"text": "a", "tags": ["x"]}, {"text": "b"}]
HOSTS = ["a.test", "b.test"]


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    ("document", "events"),
    [
        (EVENTS, EVENTS),
        (EVENTS[0], EVENTS[:1]),
        ({"count": 2, "result": {"items": EVENTS}}, EVENTS),
        (HOSTS, [{"url": host} for host in HOSTS]),
        ({"name": "ours", "blocked": HOSTS, "old": []}, [{"url": host} for host in HOSTS]),
        ({"messages": ["hi there"]}, [{"text": "hi there"}]),
    ],
)
def test_a_json_document_gives_its_items(tmp_path, document, events, indent):
    assert read(saved(tmp_path / "a.json", json.dumps(document, indent=indent))) == events


def test_pretty_printed_objects_in_a_row_are_read(tmp_path):
    content = "\n".join(json.dumps(event, indent=1) for event in EVENTS)
    assert read(saved(tmp_path / "export", content)) == EVENTS


def test_a_json_document_past_the_limit_is_told_how_to_become_lines(tmp_path, monkeypatch):
    monkeypatch.setattr(json_files, "MAX_DOCUMENT_BYTES", 20)
    with pytest.raises(DriftlineError, match="jq -c"):
        read(saved(tmp_path / "a.json", json.dumps(EVENTS)))


def test_an_oversized_line_is_cut_and_never_held_whole(tmp_path):
    path = tmp_path / "a.jsonl"
    with path.open("wb") as file:
        file.write(b'{"text": "')
        file.seek(6 * MAX_RECORD_BYTES)
        file.write(b'"}\n' + ONE)
    tracemalloc.start()
    found = lines_and_values(str(path))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [(line, len(value)) for line, value in found] == [(1, MAX_RECORD_BYTES + 1), (2, 15)]
    assert peak < 3 * MAX_RECORD_BYTES


def test_batches_are_bounded_and_progress_reaches_the_total(tmp_path):
    short = saved(tmp_path / "short.jsonl.gz", gzip.compress((ONE + b"\n") * 5_000))
    long = saved(tmp_path / "long.jsonl", b'{"text": "%s"}\n' % (b"x" * 10_000) * 400)
    files = EventFiles([short, long], FileOptions())
    batches = [(batch, files.bytes_read) for batch in files]
    assert [n for batch, _ in batches for n in batch.offsets] == [*range(1, 5001), *range(1, 401)]
    assert [len(batch) for batch, _ in batches[:3]] == [1_666, 1_667, 1_667]
    assert max(sum(map(len, batch.values)) for batch, _ in batches) < 1_100_000
    assert batches[0][1] == os.path.getsize(short)
    assert files.bytes_read == files.total_bytes == os.path.getsize(short) + os.path.getsize(long)


@pytest.mark.parametrize(
    ("first", "second"),
    [(ONE + b"\n" + TWO[:5], TWO[5:]), (b"text,label\none,ham\ntw", b"o,spam")],
)
def test_a_pipe_gives_what_has_arrived_without_waiting_for_more(monkeypatch, first, second):
    output, input_ = os.pipe()
    with open(output) as stdin, ThreadPoolExecutor(1) as pool, open(input_, "wb", 0) as writer:
        monkeypatch.setattr(sys, "stdin", stdin)
        files = EventFiles(["-"], FileOptions())
        batches = iter(files)
        writer.write(first)
        assert len(pool.submit(next, batches).result(timeout=10)) == 1
        writer.write(second)
        writer.close()
        assert list(map(len, batches)) == [1]
    assert files.total_bytes is None


def test_a_bad_first_line_does_not_make_standard_input_a_table(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"oops, sorry\n" + ONE)))
    assert lines_and_values("-") == [(1, b"oops, sorry"), (2, ONE)]


def test_a_label_for_the_whole_file_overrides_each_lines_own(tmp_path):
    path = saved(tmp_path / "a.jsonl", '{"text": "a", "label": "ham"}\n{ }\n')
    assert read(f'sp"am={path}') == [{"text": "a", "label": 'sp"am'}, {"label": 'sp"am'}]


def test_a_file_whose_name_has_an_equals_sign_is_not_labelled(tmp_path):
    assert read(saved(tmp_path / "day=1.jsonl", ONE)) == [{"text": "one"}]


def test_a_file_name_that_is_not_utf8_still_gives_a_printable_topic(tmp_path):
    (batch,) = EventFiles([saved(tmp_path / os.fsdecode(b"\xe9.jsonl"), ONE)], FileOptions())
    assert batch.topics[0].endswith(r"\xe9.jsonl")


@pytest.mark.parametrize(
    ("sources", "message"),
    [
        (["absent.jsonl"], "no file or folder 'absent.jsonl'"),
        (["spam=absent"], "'absent' to label 'spam'"),
        (["-", "-"], "only once"),
        (["ham=-", f"spam={__file__}"], "Save it to a file"),
    ],
)
def test_unusable_sources_are_refused_before_anything_is_read(sources, message):
    with pytest.raises(SettingsError, match=message):
        EventFiles(sources, FileOptions())


@pytest.mark.parametrize(
    "option",
    [
        {"format": "xml"},
        {"delimiter": "ab"},
        {"delimiter": '"'},
        {"delimiter": ""},
        {"encoding": "klingon"},
        {"encoding": "base64"},
    ],
)
def test_a_wrong_option_is_refused_by_its_flag(option):
    with pytest.raises(SettingsError, match=f"--{next(iter(option))}"):
        FileOptions(**option)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.lists(st.sampled_from([b"\n", b"\r\n", b" ", ONE, TWO, b"\xff"])), st.integers(1, 40))
def test_lines_and_numbers_do_not_depend_on_where_blocks_end(tmp_path_factory, pieces, size):
    content = b"".join(pieces)
    path = saved(tmp_path_factory.getbasetemp() / "blocks.jsonl", content)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "BLOCK_BYTES", size)
        found = [(number, value.strip()) for number, value in lines_and_values(path)]
    lines = enumerate(content.split(b"\n"), 1)
    assert found == [(number, line.strip()) for number, line in lines if line.strip()]
