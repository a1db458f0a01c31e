from datetime import UTC, datetime

import pytest

from driftline.errors import SettingsError
from driftline.fold.log import Selection
from driftline.overrides import Overrides
from driftline.replication.history_report import describe_history
from driftline.replication.times import parse_time
from driftline.replication.undo import undo
from driftline.settings import FORMAT
from harness.events import model_bytes, swapped, urls
from harness.memory_log import NAMES, MemoryPipeline

EVENTS = urls(900)


@pytest.mark.parametrize("level", [1, 2, FORMAT])
def test_every_version_is_rebuilt_as_it_was_served(level):
    pipeline, served = MemoryPipeline(level), {}
    pipeline.worker.on_outcome = lambda _: served.update(
        {pipeline.worker.fold.version: model_bytes(pipeline.worker.fold)}
    )
    pipeline.send(EVENTS[:60], size=20)
    pipeline.snapshot()
    pipeline.send(EVENTS[60:100], size=20)
    controller, history = pipeline.command()
    controller.return_to(history.fold_at(3))
    assert pipeline.fold.model.learned == 40
    if level > 1:
        undo(*pipeline.command(), Selection(ids=[EVENTS[3]["id"]]))
        assert not pipeline.fold.commands.unknown_to(pipeline.fold.version)
        assert pipeline.fold.commands.unknown_to(3)
    pipeline.send(EVENTS[100:120])
    history = pipeline.command()[1]
    assert len(served) >= 8
    assert {version: model_bytes(history.fold_at(version)) for version in served} == served


def test_what_the_history_lacks_is_refused_with_what_it_has():
    pipeline = MemoryPipeline()
    pipeline.send(EVENTS[:20], size=10)
    pipeline.snapshot()
    pipeline.send(EVENTS[20:40], size=10)
    pipeline.forget_the_past()
    pipeline.send(EVENTS[40:60], size=10)
    history = pipeline.command()[1]
    for version in (-1, 0, 2, 4, 8):
        with pytest.raises(SettingsError, match=r"from 5 to 7, or a time from 2023-.*snapshots: 3"):
            history.fold_at(version)
    assert [history.fold_at(version).model.learned for version in (3, 5, 7)] == [20, 40, 60]
    times = [timestamp for timestamp, _, _ in pipeline.kafka.topics[NAMES.updates]]
    assert list(map(history.version_at, [times[5] - 1, times[5], times[6] + 9999])) == [5, 6, 7]
    with pytest.raises(SettingsError, match="before the history"):
        history.version_at(times[3])


def test_the_labeller_and_the_hour_of_a_poisoning_come_first():
    pipeline = MemoryPipeline()
    pipeline.send([event | {"labeller": "ann"} for event in EVENTS[:600]])
    pipeline.kafka.now += 3_600_000
    pipeline.send([event | {"labeller": "once"} for event in swapped(EVENTS[600:601])])
    pipeline.send([event | {"labeller": "mallory"} for event in swapped(EVENTS[601:630])])
    pipeline.kafka.now += 3_600_000
    pipeline.send(EVENTS[630:900])
    controller, history = pipeline.command()
    controller.change(Overrides(history_mb=9))
    report = describe_history(pipeline.fold, history.start())
    first = report["labellers"][0]
    assert (first["labeller"], first["labels"], len(report["labellers"])) == ("mallory", 29, 3)
    rest = (report["disagreed"] - first["disagreed"]) / (report["compared"] - 29)
    assert first["times_usual"] == pytest.approx(first["disagreed"] / 29 / rest)
    assert report["hours"][0]["hour"] == "2023-11-14T23:00:00Z"
    assert [(a["action"], a["details"]) for a in report["actions"]] == [("set", {"history_mb": 9})]


NOW = datetime(2027, 1, 15, 8, tzinfo=UTC)


@pytest.mark.parametrize(
    "text",
    [
        *("2027-01-15T06:00:00Z", "2027-01-15t07:00+01:00", " 2027-01-15  06:00 utc", "6:00 UTC"),
        *("2h", "-2h", "2 hours ago", "120 min ago", "7200s", "1799992800", "1799992800000"),
        datetime(2027, 1, 15, 6, tzinfo=UTC).astimezone().strftime("%Y-%m-%d %H:%M"),
    ],
)
def test_a_time_is_read_as_people_type_it(text):
    assert parse_time(text, NOW) == NOW.timestamp() - 7200


@pytest.mark.parametrize(
    "text", ["", "123", "soon", "01/02/2027", "25:00", "1:", "5 months", "5ms"]
)
def test_what_is_no_time_is_refused(text):
    with pytest.raises(ValueError, match=r"isoformat|hour"):
        parse_time(text, NOW)
