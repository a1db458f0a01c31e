import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftline.events.debezium import UNAVAILABLE
from driftline.events.fields import EventFormat
from driftline.events.limits import REREAD_RECORDS
from driftline.events.reader import BatchReader
from driftline.events.records import SCORE_ONLY_HEADER
from driftline.events.row_history import RowHistory, RowState
from harness.events import FEATURES, as_records, read

FIELDS = (("text", "title"), ("text", "body"), ("label", "verdict"))
FORMAT = EventFormat(FIELDS, {"pending": ""}, envelope="debezium")

# What each kind of table gives as `before`.
IMAGES = {
    "whole": lambda row: row,
    "null": lambda row: None,
    "key": lambda row: {"id": row["id"]},
    "defaults": lambda row: {"id": row["id"], "body": "", "verdict": None, "likes": 0},
}


def change(operation, before=None, after=None):
    return {"op": operation, "before": before, "after": after, "source": {"table": "comments"}}


def life(row, *edits, image=IMAGES["whole"]):
    changes = [change("c", None, row)]
    for edit in edits:
        changes.append(change("u", image(row), row := row | edit))
    return changes


def comment(number=1, **columns):
    return {"id": number, "body": f"comment {number}", "verdict": "pending", "likes": 0} | columns


def outcome(batch):
    assert not batch.rejections
    events = batch.events
    return list(zip([c.text for c in events.contents], events.labels.spelled(), strict=True))


@pytest.mark.parametrize("image", IMAGES.values(), ids=IMAGES)
@pytest.mark.parametrize("wrap", [lambda c: c, lambda c: {"schema": {}, "payload": c}])
def test_each_row_is_learned_once(image, wrap):
    edits = [{"verdict": "spam"}, {"likes": 1}, {"likes": 2}, {"likes": 3}]
    changes = [
        change("r", None, comment(0, verdict="ham")),
        *life(comment(), *edits, image=image),
        change("d", image(comment())),
        {"op": "t", "source": {}},
    ]
    batch = read([*map(wrap, changes), None], FORMAT)
    assert outcome(batch) == [("comment 0", "ham"), ("comment 1", None), ("comment 1", "spam")]
    assert batch.skipped == {"unchanged": 3, "delete": 2, "tombstone": 1}


@pytest.mark.parametrize("image", IMAGES.values(), ids=IMAGES)
def test_an_edit_is_scored_and_only_a_new_label_is_learned(image):
    edits = [{"body": "buy"}, {"verdict": " HAM"}, {"verdict": "spam"}, {"verdict": None}]
    batch = read(life(comment(verdict="ham"), *edits, image=image), FORMAT)
    assert outcome(batch) == [("comment 1", "ham"), ("buy", None), ("buy", "spam")]


edits = st.fixed_dictionaries(
    {}, optional={"body": st.sampled_from("ab"), "verdict": st.sampled_from(["ham", "spam", None])}
)


@given(st.lists(edits, max_size=7), st.data())
def test_restarts_rewinds_and_rebalances_change_nothing_where_before_is_null(edits, data):
    whole = read(life(comment(), *edits), FORMAT)
    expected = dict(zip(whole.events.records.offsets, outcome(whole), strict=True))
    records = as_records(life(comment(), *edits, image=IMAGES["null"]), first=10)

    def start():
        def reread(_, offsets):
            return [records.take([at for at, n in enumerate(records.offsets) if n in offsets])]

        return BatchReader(FORMAT, FEATURES, reread=reread)

    readers, done = [start(), start()], 0
    while done < len(records):
        turn, size = data.draw(st.integers(0, 2)), data.draw(st.integers(2, 4))
        batch = (readers[turn] if turn < 2 else start()).read(records[done : done + size])
        offsets = [offset - 10 for offset in batch.events.records.offsets]
        wanted = {at: found for at, found in expected.items() if done <= at < done + size}
        assert dict(zip(offsets, outcome(batch), strict=True)) == wanted
        done += data.draw(st.integers(1, size))


def test_nothing_is_read_again_where_before_is_whole():
    records = as_records(life(comment(), {"likes": 1})[1:], first=500)
    reader = BatchReader(FORMAT, FEATURES, reread=lambda *_: pytest.fail("It read again"))
    assert reader.read(records).skipped == {"unchanged": 1}


def test_rows_are_told_apart_by_key_and_a_second_snapshot_teaches_nothing():
    records = as_records([change("r", None, {"body": "same", "verdict": "ham"})] * 4)
    records.keys = [b"1", b"2", b"1", b"2"]
    batch = BatchReader(FORMAT, FEATURES).read(records)
    assert (batch.events.records.offsets, batch.skipped) == ([0, 1], {"unchanged": 2})


def test_mongodb_sends_documents_as_strings():
    before, after = json.dumps(comment()), json.dumps(comment(verdict="spam"))
    batch = read([change("u", before, after), change("u", after, after), change("u")], FORMAT)
    assert (batch.events.labels.spelled(), batch.skipped) == (["spam"], {"unchanged": 1})
    assert "capture.mode" in batch.rejections[0].detail


@pytest.mark.parametrize("title", [None, "Hello"])
def test_a_verdict_on_a_row_whose_long_text_is_left_out_is_a_late_label(title):
    edits = [{"body": UNAVAILABLE, "likes": 1}, {"verdict": "spam"}, {"likes": 2}]
    changes = life(comment(title=title), *edits, image=IMAGES["null"])
    batch = read(changes, FORMAT, late_labels=True)
    assert [label for _, label in outcome(batch)] == [None]
    assert [(label.id, label.label) for label in batch.label_records] == [("1", "spam")]
    assert batch.skipped == {"unchanged": 2}


def test_a_left_out_text_is_taken_from_before_or_else_named_in_a_dead_letter():
    after = comment(body=UNAVAILABLE, verdict="spam")
    assert outcome(read([change("u", comment(), after)], FORMAT)) == [("comment 1", "spam")]
    [rejection] = read([change("u", None, after)], FORMAT).rejections
    assert "'body'" in rejection.detail
    assert "REPLICA IDENTITY FULL" in rejection.detail


def test_a_sender_cannot_opt_out_by_writing_the_placeholder():
    assert outcome(read(life(comment(body=UNAVAILABLE)), FORMAT)) == [(UNAVAILABLE, None)]


def test_a_record_without_an_envelope_is_read_as_it_is():
    assert outcome(read([{"body": "hi", "verdict": "ham", "op": "c"}], FORMAT)) == [("hi", "ham")]


def test_a_score_only_record_is_never_unwrapped():
    records = as_records([change("c", None, comment(verdict="spam")) | {"body": "hi"}])
    records.headers = [[(SCORE_ONLY_HEADER, b"")]]
    assert outcome(BatchReader(FORMAT, FEATURES).read(records)) == [("hi", None)]


def test_a_change_event_names_the_flag_that_it_needs():
    assert "--envelope debezium" in read(life(comment())).rejections[0].detail


def test_the_history_forgets_the_row_that_changed_longest_ago():
    history, state = RowHistory(capacity=2), RowState((1,), "ham")
    for offset, row in enumerate("abac"):
        history.note(row, offset, state)
    assert [history.before(row, 9) for row in "abc"] == [state, None, state]


def test_a_row_that_changes_often_is_read_again_with_the_same_result():
    edits = [{"body": f"edit {number}"} for number in range(30)]
    records = as_records(life(comment(verdict="ham"), *edits, image=IMAGES["null"]))
    reader = BatchReader(FORMAT, FEATURES)
    for _ in range(2):
        assert reader.read(records).events.labels.spelled() == ["ham"] + [None] * 30


def test_the_history_keeps_only_versions_that_can_be_asked_for():
    history, states = RowHistory(capacity=2), [RowState((at,), "") for at in range(20)]
    for offset, state in zip([0, 1, 2, REREAD_RECORDS + 2], states, strict=False):
        history.note("a", offset, state)
    assert [history.before("a", offset) for offset in (1, 2, 3)] == [None, *states[1:3]]
    for offset, state in enumerate(states):
        history.note("b", offset, state)
    assert [history.before(row, 3) for row in "ab"] == [None, states[2]]


def test_a_before_of_only_the_key_is_not_whole_though_the_key_is_content():
    row, edits = {"url": "http://a.test/", "label": "spam", "visits": 0}, [{"visits": 1}]
    changes = life(row, *edits, image=lambda row: {"url": row["url"]})
    records = as_records(changes)
    records.keys = [b"http://a.test/"] * 2
    batch = BatchReader(EventFormat(envelope="debezium"), FEATURES).read(records)
    assert (batch.events.labels.spelled(), batch.skipped) == (["spam"], {"unchanged": 1})


def test_a_score_only_record_does_not_pass_for_a_rows_past_after_a_restart():
    judged = change("u", None, comment(verdict="spam"))
    records = as_records([change("c", None, comment()), judged | {"body": "hi"}, judged])
    records.headers = [[], [(SCORE_ONLY_HEADER, b"1")], []]
    reader = BatchReader(FORMAT, FEATURES, reread=lambda *_: [records[:2]])
    assert outcome(reader.read(records[2:])) == [("comment 1", "spam")]
