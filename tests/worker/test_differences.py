"""Workers of one pipeline that read their input in different ways."""

import pytest

from driftline.events.fields import EventFormat
from driftline.replication.member_note import differences, read_note, write_note

DIFFERENCE = "'phishing=malicious' on 1 worker, not set on 1 worker"


@pytest.mark.parametrize("own_id", [(), ("--client-setting", "client.id=mine")], ids=["", "own id"])
def test_a_difference_is_named_while_it_lasts_and_stops_nobody(new_pipeline, own_id):
    pipeline = new_pipeline(2 if own_id else 1)  # With one partition, a worker stands by.
    plain = pipeline.launch(*own_id)
    odd = pipeline.launch(*own_id, "--label-map", "phishing=malicious", "--client", "librdkafka")
    pipeline.send({"id": number, "text": "hello"} for number in range(20))
    for worker in (plain, odd):
        worker.wait_logged(f"Workers differ in --label-map: {DIFFERENCE}")
        worker.wait_for("options_differ", 1, flag="--label-map")
        assert worker.metric("options_differ") == 1
    [line] = (line for line in pipeline.command("status").stdout.splitlines() if "DIFFERS" in line)
    assert line.split(maxsplit=2) == ["--label-map", "DIFFERS", DIFFERENCE]
    odd.stop()
    plain.wait_for("options_differ", 0)


def test_a_note_is_short_ascii_and_tells_any_two_values_apart():
    many = {f"étiquette {number}&": "spam" for number in range(1000)}
    formats = [EventFormat(label_map=many | {"😀": last}) for last in ("a", "b")]
    notes = [write_note(["b", "a"], event_format) for event_format in formats]
    assert all(note.isascii() and len(note) < 700 for note in notes)
    assert list(differences([*map(read_note, notes), read_note("")])) == ["--label-map"]
    assert write_note(["a", "b"], formats[0]) == notes[0]


def test_every_flag_that_decides_what_is_learned_is_compared():
    odd = EventFormat((("text", "body"),), {"a": "b"}, all_feedback=True)
    notes = write_note(["a"], EventFormat()), write_note(["a", "b"], odd)
    assert differences(list(map(read_note, notes))) == {
        "--input": {"a": 1, "a b": 1},
        "--field": {"text=body": 1, None: 1},
        "--label-map": {"a=b": 1, None: 1},
        "--labels-are": {"feedback": 1, None: 1},
    }
