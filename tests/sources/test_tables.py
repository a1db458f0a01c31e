import csv
import gzip
import io
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftline.errors import DriftlineError, SettingsError
from driftline.events.labels import spell_label
from driftline.events.limits import MAX_RECORD_BYTES
from driftline.sources import blocks
from harness.files import lines_and_values, read, saved

ROWS = [("Win, now; or | never", "spam"), ('A "café"\nat five', "ham"), ("see you", "ham")]
EVENTS = [{"text": text, "label": label} for text, label in ROWS]


def table(rows=ROWS, header=("text", "label"), **dialect):
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\n"} | dialect).writerows(filter(None, [header, *rows]))
    return out.getvalue()


TWINS = {
    "clean": table(),
    "semicolons": table(delimiter=";"),
    "tabs": table(delimiter="\t"),
    "bars": table(delimiter="|"),
    "all quoted": table(quoting=csv.QUOTE_ALL),
    "all quoted with tabs": table(quoting=csv.QUOTE_ALL, delimiter="\t"),
    "bom and crlf": "\ufeff" + table(quoting=csv.QUOTE_ALL).replace("\n", "\r\n"),
    "carriage returns": table().replace("\n", "\r"),
    "no last newline": table().rstrip(),
    "sep line": "sep=:\n" + table(delimiter=":"),
    "titles": "Abuse export,\nMade on,Monday\n\n" + table(),
    "header case and padding": table(header=(" TEXT ", "Label\xa0")),
    "empty rows": "\n,\n" + table([ROWS[0], ("", " "), *ROWS[1:]]) + "\n\n",
    "a rule under the header": table([("----", "-"), *ROWS]),
    "unnamed columns": table([(n, *row, "") for n, row in enumerate(ROWS)], ("", "text", "label")),
    "spaces after commas": table(quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "joined files": table(ROWS[:1]) + "\ufeff" + table(ROWS[1:]),
    "utf-16 with its bom": table().encode("utf-16"),
    "gzip": gzip.compress(table().encode(), mtime=0),
}


@pytest.mark.parametrize("name", ["a.csv", "a.TSV", "export"])
@pytest.mark.parametrize("twin", TWINS)
def test_a_table_saved_another_way_gives_the_same_events(tmp_path, name, twin):
    assert read(saved(tmp_path / name, TWINS[twin])) == EVENTS


@pytest.mark.parametrize("delimiter", ",\t")
def test_an_offset_is_the_line_where_the_row_starts(tmp_path, delimiter):
    path = saved(tmp_path / "a.csv", "Title\n\n" + table(delimiter=delimiter))
    assert [line for line, _ in lines_and_values(path)] == [4, 5, 7]


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("header", [None, ("Text", "Label")])
def test_columns_name_the_cells_of_a_file_with_no_header(tmp_path, delimiter, header):
    path = saved(tmp_path / "export", table(header=header, delimiter=delimiter))
    assert read(path, columns=("text", "label")) == EVENTS


@pytest.mark.parametrize("title", ["Export\n\n", "Export,\nof May,\n,\n"])
def test_a_title_above_an_empty_row_is_skipped_where_there_is_no_header(tmp_path, title):
    path = saved(tmp_path / "a.csv", title + table(ROWS * 4, header=None))
    assert read(path, columns=("text", "label")) == EVENTS * 4
    path = saved(tmp_path / "b.csv", title + "1,a.test\n" * 9)
    assert read(f"good={path}") == [{"url": "a.test", "label": "good"}] * 9


def test_a_comma_in_one_text_does_not_outvote_tabs_that_end_each_row(tmp_path):
    path = saved(tmp_path / "export", "spam\tWin, now\t\nham\tsee you\t\nham\tbye\t\n")
    assert read(path, columns=("label", "text"))[0] == {"label": "spam", "text": "Win, now"}


@pytest.mark.parametrize(("typed", "meant"), [("tab", "\t"), (r"\t", "\t"), ("^", "^")])
def test_a_delimiter_can_be_named(tmp_path, typed, meant):
    assert read(saved(tmp_path / "a.csv", table(delimiter=meant)), delimiter=typed) == EVENTS


def test_the_format_flag_outranks_the_name(tmp_path):
    assert read(saved(tmp_path / "a.jsonl", table()), format="csv") == EVENTS


def test_columns_are_spelled_as_their_field_sources_are(tmp_path):
    path = saved(tmp_path / "a.csv", "SUBJECT,Body ,meta.Verdict,Note\nhi,there,spam,kept\n")
    fields = (("text", "subject"), ("text", "body"), ("label", "meta.verdict"))
    assert read(path, fields=fields) == [
        {"subject": "hi", "body": "there", "meta.verdict": "spam", "Note": "kept"}
    ]


def test_a_label_for_the_whole_table_goes_where_the_parser_looks_for_it(tmp_path):
    path = saved(tmp_path / "a.txt", "http://a.test/?q=1,2\n")
    assert read(f"bad={path}", columns=("url",), fields=(("label", "class"),)) == [
        {"url": "http://a.test/?q=1,2", "class": "bad"}
    ]


@pytest.mark.parametrize(
    "texts",
    [
        ['"never closed', "plain", 'a 5" nail'],
        ['"Hi" she said', '"wholly quoted"'],
        ['"wholly quoted"', 'and a "bare" one'],
        ['"opens here', "plain", 'and closes here"', 'a "bare" one'],
        ["plain", '"open at the end'],
    ],
)
def test_bare_quotes_in_tab_separated_text_stay_text(tmp_path, texts):
    path = saved(tmp_path / "a.tsv", "label\ttext\n" + "".join(f"ham\t{t}\n" for t in texts))
    assert [event["text"] for event in read(path)] == texts


def test_quotes_that_could_swallow_whole_rows_are_settled_by_the_format_flag(tmp_path):
    path = saved(tmp_path / "a.tsv", 'label\ttext\nham\t"opens\nspam\tcloses"\n')
    with pytest.raises(DriftlineError, match=r"line 2: .* line 3 .*--format csv.*--format tsv"):
        read(path)
    assert [event["text"] for event in read(path, format="tsv")] == ['"opens', 'closes"']
    assert [event["text"] for event in read(path, format="csv")] == ["opens\nspam\tcloses"]


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("12", 12),
        (" -1.5E3 ", -1500),
        ("\N{MINUS SIGN}\N{FULLWIDTH DIGIT THREE}", -3),
        ("TRUE", True),
        ("red", "red"),
        ("007", "007"),
        ("10.0.0.1", "10.0.0.1"),
        ('{"size": 2}', {"size": 2}),
        *((missing, None) for missing in ("", "NaN", "n/a", "#DIV/0!", "inf", "1e999")),
    ],
)
def test_a_feature_cell_gets_its_type_while_text_stays_text(tmp_path, cell, value):
    path = saved(tmp_path / "a.csv", table([(cell, cell, "ham")], ("x", "text", "label")))
    (event,) = read(path, fields=(("features", "x"),))
    assert (event.get("x"), event["text"]) == (value, cell)


@pytest.mark.parametrize("cell", ["1,5", "1.200,5", "1\xa0200", "(3.0)", "3-", "$5", "12 %"])
def test_a_formatted_number_is_not_taken_for_a_category(tmp_path, cell):
    path = saved(tmp_path / "a.csv", f"x;label\n1;ham\n{cell};ham\n")
    with pytest.raises(DriftlineError, match=r"line 3: .* formatted number"):
        read(path, fields=(("features", "x"),))


def test_a_feature_of_endless_accents_is_read_without_being_sorted(tmp_path, endless_accents):
    path = saved(tmp_path / "a.csv", f"x,label\n{endless_accents},ham\n")
    [event] = read(path, fields=(("features", "x"),))
    assert endless_accents in str(event)


@pytest.mark.parametrize("cell", ["", " ", "NULL", r"\N", "NaN", "#N/A"])
def test_a_missing_label_does_not_become_a_class(tmp_path, cell):
    assert read(saved(tmp_path / "a.csv", table([("hi", cell)]))) == [{"text": "hi"}]


@pytest.mark.parametrize("cell", ["1e+00", "1.000000000000000000e+00", "1.0E0", "1.00"])
def test_a_whole_number_is_one_label_however_it_is_written(tmp_path, cell):
    rows = [("hi", cell), ("hi", cell.replace("1", "0")), ("hi", f"-{cell}"), ("hi", "1e5")]
    events = read(saved(tmp_path / "a.csv", table(rows)))
    assert [spell_label(event["label"]) for event in events] == ["1", "0", "-1", "1e5"]


@pytest.mark.parametrize("delimiter", ",\t")
def test_a_cell_of_megabytes_is_read_whole(tmp_path, delimiter):
    text = ("x" * 999 + "\n") * 3_000
    path = saved(tmp_path / "a.csv", table([(text, "spam")], delimiter=delimiter))
    assert read(path) == [{"text": text, "label": "spam"}]


FAULTS = {
    "extra cell": ("text,label\na,ham\nb, c,ham\n", "line 3: the row has 3 cells.*--delimiter"),
    "missing cell": ("text\tlabel\nbroken\nline\tham\n", "line 2: the row has 1 cell,"),
    "unclosed quote": ('text,label\na,ham\n"b,ham\nc,ham\n', "line 3: a cell opens with a quote"),
    "quote closed by a later row": ('text,label\n"a,ham\n"b, c",ham\n', "line 2: .*at line 3"),
    "duplicate header": ("text,label,text\na,ham,b\n", "columns 1 and 3 .* 'text'"),
    "latin-1": (b"text,label\r\na,ham\r\ncaf\xe9,ham", "line 3: .*--encoding latin-1"),
    "cut in a character": (b"text\na\ncaf\xc3", "line 3: .*--encoding"),
    "utf-16 with no bom": (b"t\0e\0x\0t\0\n\0", "line 1: .*--encoding utf-16"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_table_that_could_be_misread_is_stopped_at_its_line(tmp_path, fault):
    content, message = FAULTS[fault]
    with pytest.raises(DriftlineError, match=message):
        read(saved(tmp_path / "a.csv", content))


@pytest.mark.parametrize("filler", ["x" * 1024, "x" * 1023 + "\n", "x" * 1020 + '","\n'])
def test_a_row_past_the_size_limit_is_refused(tmp_path, filler):
    content = 'text\n"' + filler * (MAX_RECORD_BYTES // 1024 + 1) + '"\n'
    with pytest.raises(DriftlineError, match=r"line 2: .*16 MiB"):
        read(saved(tmp_path / "a.csv", content))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_another_encoding_is_read_when_it_is_named(tmp_path, encoding):
    assert read(saved(tmp_path / "a.csv", table().encode(encoding)), encoding=encoding) == EVENTS


MESSAGES = [("ham" if n % 3 else "spam", f"this is message {n} of many") for n in range(20)]
ADVICE = {
    "--columns label,text": table([*MESSAGES, ("ham", "text")], None, delimiter="\t"),
    "--columns ,url$": "".join(f"{n},http://a.test/{n}\n" for n in range(9)),
    "'v1', 'v2'.* try --field text=v2 --field label=v1": table(
        [(*row, "", "") for row in MESSAGES], ("v1", "v2", "", "")
    ),
    "--field text=BODY --field label=CLASS": table(
        [(f"{hash(n / 7):x}" * 3, text, label) for n, (label, text) in enumerate(MESSAGES)],
        ("KEY", "BODY", "CLASS"),
    ),
    "try --field 'url=the link'$": "the link;label\na.test/1;0\nb.test/2;1\n",
    r"--field 'features=\*'": "size,rate,label\n1200,0.5,0\n1300,0.7,1\n",
}


@pytest.mark.parametrize("flags", ADVICE)
def test_a_table_with_no_content_column_is_told_the_flags_to_try(tmp_path, flags):
    with pytest.raises(SettingsError, match=flags):
        read(saved(tmp_path / "export", ADVICE[flags]))


def test_column_names_cannot_drive_the_terminal(tmp_path):
    with pytest.raises(SettingsError) as raised:
        read(saved(tmp_path / "\x1b[2J.csv", table(MESSAGES, ("a\x1b[31m", "b\x07"))))
    assert str(raised.value).isprintable()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fields": (("label", "class"),)}, "no column 'class'.*'text', 'label'"),
        ({"fields": (("text", "text"), ("text", "subjcet"))}, "no column 'subjcet'"),
        ({"columns": ("a", "b")}, "--columns names nothing to score"),
    ],
)
def test_flags_that_match_no_column_are_refused(tmp_path, options, message):
    with pytest.raises(SettingsError, match=message):
        read(saved(tmp_path / "a.csv", table()), **options)


def test_a_likely_label_column_is_pointed_out_but_not_used(tmp_path, caplog):
    path = saved(tmp_path / "a.csv", table(MESSAGES, ("type", "text")))
    assert "label" not in read(path)[0]
    assert "--field label=type" in caplog.text


def test_a_column_in_use_is_not_offered_as_the_label(tmp_path, caplog):
    read(saved(tmp_path / "a.csv", table(MESSAGES, ("text", "id"))))
    assert "--field label" not in caplog.text


CELLS = st.text('ab ,;|\t\n"é\0', max_size=8).map("x{}x".format) | st.sampled_from(['"', '"a"'])


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(st.tuples(CELLS, CELLS), max_size=5), st.sampled_from(",;|\t"), st.integers(1, 60))
def test_what_a_csv_writer_wrote_is_read_back_wherever_blocks_end(
    tmp_path_factory, rows, delimiter, size
):
    content = table(rows, ("text", "note"), delimiter=delimiter)
    path = saved(tmp_path_factory.getbasetemp() / "written.csv", content)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "BLOCK_BYTES", size)
        try:
            events = read(path)
        except DriftlineError as error:
            events = read(path, format="csv") if "Use --format csv" in str(error) else error
    assert events == [{"text": text, "note": note} for text, note in rows]


PIECES = [
    b"text",
    b"features",
    b"label",
    b"sep=",
    b"1",
    b"{",
    b"\xff",
    b"\x1f\x8b",
    b"\xef\xbb\xbf",
]
PIECES += [bytes([byte]) for byte in b',;\t"\n\n\r \0']


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.lists(st.sampled_from(PIECES), max_size=30),
    st.sampled_from(["csv", "tsv"]),
    st.sampled_from([{}, {"columns": ("text", "")}, {"encoding": "utf-16"}, {"delimiter": " "}]),
)
def test_any_bytes_give_objects_or_a_message(tmp_path_factory, pieces, kind, options):
    path = saved(tmp_path_factory.getbasetemp() / f"fuzzed.{kind}", b"".join(pieces))
    with suppress(DriftlineError):
        assert all(isinstance(event, dict) for event in read(path, **options))
