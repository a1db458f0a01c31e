import gzip
import mailbox
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftline.errors import DriftlineError, SettingsError
from driftline.events.limits import MAX_RECORD_BYTES
from driftline.sources import EventFiles, FileOptions, blocks
from harness.files import lines_and_values, read, saved

POSTMARK = b"From a@b.test Mon Jan  1 10:00:00 2024\n"


def message(body):
    return b"From: a@b.test\nSubject: hello\n\n%s\n" % str(body).encode()


def mbox(messages, postmark=POSTMARK):
    return b"".join(postmark + one + b"\n" for one in messages)


def emails(*sources, **options):
    return [event["email"].encode(errors="surrogateescape") for event in read(*sources, **options)]


def folder(path, bodies):
    for body in bodies:
        saved(path / f"{body}.eml", message(body))
    return str(path)


@pytest.mark.parametrize("name", ["a.mbox", "Inbox"])
def test_an_mbox_gives_back_the_very_bytes_of_its_messages(tmp_path, name):
    messages = [message("hi\n\nFrom here on"), b"Subject: caf\xe9\n\n\xff\0\xf0\x9f\x98\x80\n"]
    box = mailbox.mbox(tmp_path / name)
    for one in messages:
        box.add(one)
    box.close()
    path = str(tmp_path / name)
    assert emails(path) == messages
    assert [event["id"] for event in read(path)] == [f"{path}:1", f"{path}:2"]
    assert [offset for offset, _ in lines_and_values(path)] == [1, 2]


@pytest.mark.parametrize(
    "postmark",
    [
        b"From - Mon Jan 01 10:00:00 2024\n",
        b"From 17@xxx Mon Jan 01 10:00:00 +0000 2024\n",
        b"From a@b.test 2024-01-01 10:00\n",
        b"From nobody\n",
    ],
)
@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
def test_postmarks_split_an_mbox_and_unescaped_body_lines_do_not(tmp_path, postmark, ending):
    messages = [message("\nFrom the desk\nNote: hi"), message("\nFrom 9:00 to 5:00\nwe work")] * 2
    path = saved(tmp_path / "a.mbox", mbox(messages, postmark).replace(b"\n", ending))
    assert emails(path) == messages


def test_a_file_that_is_no_mbox_gets_the_remedy(tmp_path):
    with pytest.raises(DriftlineError, match=r"\.eml"):
        read(saved(tmp_path / "a.mbox", message(1)))


@pytest.mark.parametrize(("name", "content"), [("a.eml", message(1)), ("a", mbox([message(1)]))])
def test_mail_whose_lines_end_in_a_carriage_return_is_read(tmp_path, name, content):
    assert emails(saved(tmp_path / name, content.replace(b"\n", b"\r"))) == [message(1)]


def test_a_quoted_patch_splits_only_an_mbox_of_patches(tmp_path):
    postmark = b"From " + b"0f" * 20 + b" Mon Sep 17 00:00:00 2001\n"
    messages = [message("see:\n") + postmark + message("diff"), message("thanks")]
    assert emails(saved(tmp_path / "list.mbox", mbox(messages, b"From \n"))) == messages
    assert len(emails(saved(tmp_path / "patches.mbox", mbox([message(1)] * 3, postmark)))) == 3


@pytest.mark.parametrize(
    "line",
    ["{} ../data/{}\n", "{}\t../data/{}\r\n\r\n", '"{}","../data/{}"\n', "{} ..\\data\\{}\n"],
)
def test_an_index_gives_its_messages_in_its_order_with_its_labels(tmp_path, line):
    folder(tmp_path / "data", range(3))
    entries = [("spam", "2.eml"), ("ham", "0.eml"), ("spam", "1.eml")]
    path = saved(tmp_path / "full" / "index", "".join(line.format(*entry) for entry in entries))
    assert emails(path) == [message(2), message(0), message(1)]
    assert [event["label"] for event in read(path)] == ["spam", "ham", "spam"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [("ham ../data/9", "no file .*data/9"), ("ham ..", "no file"), ("ham", "a path")],
)
def test_an_index_is_stopped_at_a_line_that_names_no_message(tmp_path, line, cause):
    folder(tmp_path / "data", [1])
    with pytest.raises(DriftlineError, match=f"line 2: .*{cause}"):
        read(saved(tmp_path / "full" / "index", f"spam ../data/1.eml\n{line}\n"))


@pytest.mark.parametrize("name", ["a.eml", "00001.7c53"])
def test_a_single_message_is_one_event(tmp_path, name):
    path = saved(tmp_path / name, message("a, b"))
    assert read(path) == [{"id": path, "email": message("a, b").decode()}]


@pytest.mark.parametrize("name", ["a.mbox", "a.eml"])
def test_a_huge_message_is_cut_so_that_it_is_still_scored(tmp_path, name):
    path = saved(tmp_path / name, POSTMARK + message(1) + b"\xff" * (4 << 20))
    ((_, value),) = lines_and_values(path)
    assert b"Subject: hello" in value
    assert len(value) < MAX_RECORD_BYTES


def test_a_folder_is_read_in_the_order_of_its_numbered_names(tmp_path):
    folder(tmp_path, [10, 9])
    saved(tmp_path / "11.gz", gzip.compress(message(11)))
    saved(tmp_path / "12", mbox([message(12), message(13)]))
    saved(tmp_path / ".DS_Store", b"\0")
    assert emails(str(tmp_path)) == [message(n) for n in range(9, 14)]
    assert [offset for offset, _ in lines_and_values(str(tmp_path))] == [1, 2, 3, 4, 5]


def test_a_maildir_gives_only_its_delivered_mail(tmp_path):
    for part, number in [("new", 1), ("cur", 2), ("new", 3), ("tmp", 4), (".Junk/cur", 5)]:
        saved(tmp_path / part / f"170000000{number}.host:2,S", message(number))
    saved(tmp_path / "dovecot-uidlist", "3 V1 N4")
    assert emails(str(tmp_path)) == [message(1), message(2), message(3)]


def test_ham_and_spam_subfolders_label_their_messages(tmp_path):
    folder(tmp_path / "Ham", [1])
    folder(tmp_path / "spam" / "2024", [2])
    labels = {Path(event["id"]).name: event["label"] for event in read(str(tmp_path))}
    assert labels == {"1.eml": "ham", "2.eml": "spam"}


@pytest.mark.parametrize(
    ("files", "remedy"),
    [
        (["good/1.eml", "junk/2.eml"], "LABEL=PATH.* good=.*good junk=.*junk"),
        (["ham/1.eml", "spam/2.eml", "Summary.txt"], "LABEL=PATH"),
        (["1.eml", "events.csv"], "events.csv is no message"),
        ([".hidden"], "no messages"),
    ],
)
def test_a_folder_that_could_be_misread_is_refused_at_once(tmp_path, files, remedy):
    for name in files:
        saved(tmp_path / name, message(1))
    with pytest.raises(SettingsError, match=remedy):
        EventFiles([str(tmp_path)], FileOptions())


def test_labelled_sources_are_mixed_evenly_unpredictably_and_always_alike(tmp_path):
    ham = saved(tmp_path / "ham.mbox.gz", gzip.compress(mbox(map(message, range(600)))))
    sources = [f"ham={ham}", f"spam={folder(tmp_path / 'junk', range(200))}"]
    events = read(*sources)
    labels = [event["label"] for event in events]
    assert events == read(*sources)
    for label, count in [("ham", 600), ("spam", 200)]:
        own = [event["email"].encode() for event in events if event["label"] == label]
        assert own == list(map(message, range(count)))
    assert all(35 < labels[start : start + 200].count("spam") < 65 for start in range(0, 800, 200))
    assert 30 < list(pairwise(labels)).count(("spam", "spam")) < 70  # chance gives 50


def test_mixing_keeps_topics_offsets_and_progress_right(tmp_path):
    ham, spam = folder(tmp_path / "a", range(3)), folder(tmp_path / "b", range(2))
    last = saved(tmp_path / "new.jsonl", '{"text": "hi"}')
    files = EventFiles([f"ham={ham}", f"spam={spam}", last], FileOptions())
    places = [place for batch in files for place in zip(batch.topics, batch.offsets, strict=True)]
    assert sorted(places[:5]) == [(ham, 1), (ham, 2), (ham, 3), (spam, 1), (spam, 2)]
    assert places[5:] == [(last, 1)]
    assert files.bytes_read == files.total_bytes


LINES = st.sampled_from([b"", b"From x", b">From x", b"To: a", POSTMARK[:-1], b"\xff", b"a\rb"])


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.lists(st.lists(LINES, min_size=1, max_size=6), max_size=4), st.integers(1, 80))
def test_escaped_messages_come_back_whole_wherever_blocks_end(tmp_path_factory, messages, size):
    def escaped(line):
        return b">" + line if line.lstrip(b">").startswith(b"From ") else line

    content = mbox(b"".join(escaped(line) + b"\n" for line in lines) for lines in messages)
    path = saved(tmp_path_factory.getbasetemp() / "fuzzed.mbox", content)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "BLOCK_BYTES", size)
        assert emails(path) == [b"\n".join(lines) + b"\n" for lines in messages]
