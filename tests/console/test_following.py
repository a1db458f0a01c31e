"""What the console takes from the fold, and gives back: undos, blocks, erasures and entities."""

from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from driftline.console.access.accounts import Role
from driftline.console.access.sessions import Person
from driftline.console.decision import Decision, Served, place_of
from driftline.console.index.index import Index
from driftline.console.index.labels import Kind, Label
from driftline.console.reading import SentReader
from driftline.console.sources.erasing import follow_erasures
from driftline.console.sources.label_topic import LabelWriter
from driftline.console.sources.local import LocalSource
from driftline.console.sources.source import Answer, follow_undos
from driftline.console.visit import Console, Visit
from driftline.errors import SettingsError
from driftline.events.fields import EventFormat
from driftline.events.label_details import Source
from driftline.events.reader import BatchReader
from driftline.events.records import Records
from driftline.fold.log import Follow, Selection
from driftline.replication.erase import erase, tombstone_for
from driftline.replication.undo import unblock, undo
from driftline.signals.mention import identities
from harness.events import FEATURES, as_records, new_fold, settings_at, urls
from harness.memory_log import MemoryPipeline


@pytest.fixture
def index(tmp_path):
    return Index(tmp_path / "index.sqlite", "source")


def decisions_of(records, settings, time=1):
    reader, found = SentReader(EventFormat(), settings), []
    for at in range(len(records)):
        source, sent = Source("in", 0, at), reader.read(records, at)
        served = Served(f"e{at}", source, "ham", {}, 0, review="uncertain")
        found.append(Decision(place_of(source), time, "allow", served, sent, "some text"))
    return found


def test_undos_and_blocks_hold_for_labels_that_are_indexed_after_them(index):
    pipeline = MemoryPipeline().start_input()
    pipeline.send([event | {"labeller": "eve"} for event in urls(5)])
    before = pipeline.kafka.now
    undo(*pipeline.command(), Selection(["eve"]), block=True)
    blocked = pipeline.kafka.now
    unblock(pipeline.command()[0], "eve")
    follow_undos(pipeline.fold, index)

    own, *others = decisions_of(as_records(urls(4)), pipeline.fold.settings, before)
    own.label, own.labeller = "spam", "eve"
    index.add([own, *others], 10**15)
    given = zip(others, ("eve", "ann", "eve"), (blocked, blocked, pipeline.kafka.now), strict=True)
    index.labels.add([Label(one.place, by, Kind.ANSWER, "", "spam", at) for one, by, at in given])
    shown = [index.decisions.at(one.place).label for one in (own, *others)]
    assert shown == [None, None, "spam", "spam"]
    assert index.queue.depth(0).items == 2


def test_an_erasure_finds_a_value_that_is_too_long_to_show(index):
    spec, start = replace(FEATURES, entities=(("user", "author"),)), "x" * 400
    pipeline = MemoryPipeline(features=spec, audit_key=b"key").start_input()
    events = [event | {"author": f"{start}{n}"} for n, event in enumerate(urls(2))]
    added = index.add(decisions_of(as_records(events), pipeline.fold.settings))
    controller, history = pipeline.command()
    erase(controller, history, tombstone_for(controller, [], [("user", f"{start}0")], 1))
    follow_erasures(pipeline.fold, {}, index)
    assert [bool(index.decisions.at(one.place)) for one in added] == [False, True]


@pytest.mark.parametrize("key", [b"ann", None])
def test_a_label_that_carries_its_event_names_the_same_entities(key):
    spec = replace(FEATURES, entities=(("ip", "@header.ip"), ("user", "@key")))

    def records_of(topic, value, key, headers):
        return Records([topic], [0], [0], [1], [key], [value], [headers])

    def entities(records):
        reader = BatchReader(EventFormat(plain_topics=frozenset(["labels"])), spec)
        return identities(reader.read(records).events.rows.mentions)[0].tolist()

    event, sent = records_of("in", b'{"text": "hello"}', key, [("ip", b"10.0.0.1")]), []
    [decision] = decisions_of(event, settings_at(features=spec))
    producer = SimpleNamespace(
        send=lambda *given, **beside: sent.append(records_of(*given, **beside)),
        confirm=lambda timeout: True,
    )
    answer = Answer(decision, "ham", "sue", Kind.FEEDBACK)
    LabelWriter(producer, "labels").write([answer], [True], spec)
    assert entities(sent[0]) == entities(event) != []


def test_a_shadows_console_takes_no_label(tmp_path):
    source = LocalSource(new_fold().model, EventFormat(), tmp_path)
    visit = Visit(Console(source, None), Person("ann", Role.admin), {"label": "spam"}, None)
    assert visit.label() == "spam"
    with source.reading() as fold:
        fold.apply(Follow("forum"))
    with pytest.raises(SettingsError, match="in the console of 'forum'"):
        visit.label()
