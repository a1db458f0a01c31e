"""From records and files to entities and times."""

import json
import math

import numpy as np
import pytest

from driftline.errors import SettingsError
from driftline.events import served_signals
from driftline.events.fields import EventFormat
from driftline.events.reader import BatchReader
from driftline.features.spec import FeatureSpec
from driftline.overrides import Overrides, new_settings
from driftline.packing import content_bytes, pack_rows, unpack_rows
from driftline.rows import Rows
from driftline.scoring.times import live_times
from driftline.signals.activity import Activity
from driftline.signals.mention import are_counted, identities
from harness.events import as_records

KEY = b"secret"
# With --keep, records are read one by one.
FORMATS = [EventFormat(), EventFormat(keep=("at",))]


def read(events, source="author.id", event_format=FORMATS[0], key=KEY, **columns):
    features, records = FeatureSpec(3, entities=(("user", source),), time="at"), as_records(events)
    for name, column in columns.items():
        setattr(records, name, column)
    return BatchReader(event_format, features, key=key).read(records, late_labels=True)


def hashes(batch):
    mentions = batch.events.rows.mentions
    return [identities(mentions[at : at + 1])[0].tolist() for at in range(len(mentions))]


def of_names(*names):
    return hashes(read([{"text": "a", "author": {"id": name}} for name in names]))


@pytest.mark.parametrize("event_format", FORMATS)
@pytest.mark.parametrize(
    ("author", "names"),
    [
        ({"id": 7}, "7"),
        ({"id": 7.0}, "7"),
        ({"id": {"$oid": "7"}}, "7"),
        ({"id": "7", "huge": 10**400}, "7"),
        ({"id": ["é", 8, "é", "", None]}, ["é", "8"]),
        ({"id": "\ud800"}, "?"),
        *((odd, None) for odd in ({"id": ""}, {"id": {}}, {"id": math.nan}, {}, "7", [7], None)),
    ],
)
def test_a_value_has_one_spelling(event_format, author, names):
    batch = read([{"text": "a", "author": author}], event_format=event_format)
    assert hashes(batch) == of_names(names)


def test_a_number_that_no_float_holds_hides_no_entity():
    assert hashes(read([b'{"text": "a", "author": {"id": "7", "x": 1e999}}'])) == of_names("7")


@pytest.mark.parametrize("event_format", FORMATS)
def test_sources_beside_the_fields(event_format):
    def found(source, event, **columns):
        return hashes(read([event], source, event_format, **columns))

    assert found("author.id", {"text": "a", "author.id": "7"}) == of_names("7")
    assert found("@key", {"text": "a"}, keys=[b"7"]) == of_names("7")
    assert found("@header.ip", {"text": "a"}, headers=[[("ip", b"7")]]) == of_names("7")
    assert found("@from", {"email": "From: Ann <ANN@a.test>\n\nHi"}) == of_names("ann@a.test")
    wrapped = "https://www.google.com/url?q=https://www.shop.co.uk/a"
    for event in {"url": "www.shop.co.uk/a"}, {"url": wrapped}, {"text": f"see {wrapped} now"}:
        assert found("@link", event) == of_names("shop.co.uk")
    assert found("@link", {"url": "http://good.com@Shop.co.uk:80"}) == of_names("shop.co.uk")


def test_odd_records_leave_their_neighbours_alone():
    authors = [{"id": 7}, None, {}, {"id": 8}]
    events = [{"text": "a", "author": author} for author in authors]
    assert hashes(read(events)) == of_names("7", None, None, "8")
    assert hashes(read([*events, {"text": "a", "author": 5}])) == [*hashes(read(events)), []]


def test_hashes_depend_on_the_key():
    assert hashes(read([{"author": {"id": "7"}}], key=b"other")) != of_names("7")


def test_an_entity_is_enough_for_an_event_but_a_late_label_stays_one():
    label = {"id": "1", "label": "spam"}
    batch = read([{"author": {"id": 7}}, label | {"author": {"id": 7}}, label, {"at": 5}])
    assert batch.positions.tolist() == [0, 1]
    assert [(len(batch.label_records), len(batch.rejections))] == [(1, 1)]
    keyed = read([{}, label], "@key", keys=[b"7", b"1"])
    assert (keyed.positions.tolist(), len(keyed.label_records)) == ([0], 1)


def test_entities_and_times_are_no_features():
    batch = read(
        [{"author": {"id": 7}, "at": 5, "n": 1}], "author.id", EventFormat((("features", "*"),))
    )
    assert batch.events.contents[0].features == {"n": 1}


def test_times_are_read_in_any_usual_form():
    second = 1_700_000_000
    forms = [second, second * 10**3, second * 10**6, second * 10**9, f" {second}.0"]
    forms += ["2023-11-14T22:13:20Z", "2023-11-14 23:13:20+01:00", "2023-11-14 22:13:20"]
    forms += [{"$date": second * 1000}]
    unreadable = [None, "", "soon", -5, 10**400, 1e300, True, [1], {}, "nan"]
    for given, expected in (forms, second), (unreadable, math.nan):
        events = [{"text": "a", "at": time} for time in given]
        together = read(events).events.times.tolist()
        alone = [read([event]).events.times[0] for event in events]
        assert together + alone == pytest.approx([expected] * 2 * len(given), nan_ok=True)


def test_a_live_event_without_a_credible_time_counts_when_it_arrived():
    events = [{"text": "a", "at": time} for time in (900, None, 5000, 5000, None)]
    batch = read(events, timestamps=[950_000, 950_000, 950_000, 5_000_000, -1])
    assert live_times(batch.events, now=1000).tolist() == [900, 950, 950, 1000, 1000]


def test_a_time_after_its_records_timestamp_does_not_count_in_a_backlog():
    events = [{"text": "a", "at": time} for time in (1060, 1061, 80_000)]
    batch = read(events, timestamps=[1_000_000] * 3)
    assert live_times(batch.events, now=90_000).tolist() == [1060, 1000, 1000]


def test_only_a_signed_header_for_this_very_record_supplies_signals():
    event = {"text": "a", "author": {"id": "7"}}
    mentions = read([event]).events.rows.mentions
    Activity(["user"]).count(mentions, np.zeros(1))
    [served], value = mentions.each_as_bytes(), json.dumps(event).encode()

    def is_adopted(header, sent=event):
        batch = read([sent], headers=[[(served_signals.HEADER, header)]])
        return are_counted(batch.events.rows.mentions).item()

    signed = served_signals.sign(served, value, KEY)
    assert is_adopted(signed)
    assert not is_adopted(signed, event | {"text": "b"})
    for forged in served_signals.sign(served, value, b""), signed[:-1] + b"1", signed[:20], None:
        assert not is_adopted(forged)


def test_packed_rows_keep_their_mentions_and_damage_is_noticed():
    events = [{"text": "ab", "author": {"id": list(range(count))}} for count in (2, 0, 1, 3)]
    rows = read(events).events.rows
    wanted = np.array([True, True, False, True])
    packed, starts = pack_rows(rows[0:4], wanted)
    unpacked, kept = unpack_rows(bytes(packed), 1 << 20), rows.take(np.flatnonzero(wanted))
    assert unpacked.mentions.each_as_bytes() == kept.mentions.each_as_bytes()
    assert unpacked.indices.tolist() == kept.indices.tolist()
    assert content_bytes(bytes(packed[: starts[1]])) == bytes(packed[starts[1] : starts[2]])
    assert Rows.concatenate([Rows.empty(1), rows[2:]]).mentions.counts.tolist() == [0, 1, 3]
    for size in range(2, starts[1]):
        with pytest.raises(ValueError, match="truncated"):
            unpack_rows(bytes(packed[:size]), 1 << 20)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"entity": ("author.id",)}, "is not NAME=SOURCE"),
        ({"entity": ('a"b=c',)}, "is not NAME=SOURCE"),
        ({"entity": ("a=b", "a=c")}, "names 'a' twice"),
        ({"entity": tuple(f"a{n}=b" for n in range(9))}, "up to 8 times"),
        ({"time": "at"}, "--time is for counting by entity"),
    ],
)
def test_a_mistaken_flag_names_its_remedy(given, message):
    with pytest.raises(SettingsError, match=message):
        new_settings(Overrides(**given))
