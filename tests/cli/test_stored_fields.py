"""A model remembers the `--field` flags that it was trained with, in every way in."""

import json

import pytest

import driftline
from driftline.events.fields import EventFormat
from driftline.model_file import read_model
from driftline.overrides import Overrides
from driftline.worker.startup import record_fields
from harness.events import new_fold, read, unlabelled, urls, write_events
from harness.memory_log import MemoryPipeline
from harness.server import serving
from harness.simulation.world import NAMES, World

STORED = (("label", "verdict"), ("url", "link"))
FLAGS = ("--field", "url=link", "--field", "label=verdict")
PROBES = urls(200, start=500)


def renamed(events, key="link"):
    # "text" is content that no flag maps, so that a lost mapping is not simply refused.
    return [{key: e["url"], "verdict": e["label"], "text": "seen"} for e in events]


@pytest.fixture
def model(cli, tmp_path):
    cli("replay", write_events(tmp_path / "a.jsonl", renamed(urls(500))), *FLAGS, "--save", "m")
    return tmp_path / "m"


def test_a_file_is_replayed_by_its_mapping_by_the_standard_names_or_by_a_flag(cli, model, tmp_path):
    def judged(name, *flags):
        return cli("replay", name, "--load", model, "--no-learn", "--json", *flags).json["classes"]

    expected = judged(write_events(tmp_path / "b.jsonl", renamed(PROBES)), *FLAGS)
    assert expected["phishing"]["recall"] > 0.8
    assert judged("b.jsonl") == expected
    assert judged(write_events(tmp_path / "c.jsonl", [e | {"text": "seen"} for e in PROBES])) == (
        expected
    )
    write_events(tmp_path / "d.jsonl", [e | {"link": "a.test"} for e in renamed(PROBES, "href")])
    assert judged("d.jsonl", "--field", "url=href") == expected
    rows = [f'"{event["url"]}",{event["label"]},seen\n' for event in PROBES]
    for header in ("link,verdict,text\n", "url,label,text\n"):
        (tmp_path / "e.csv").write_text("".join([header, *rows]))
        assert judged("e.csv") == expected
    cli("replay", "d.jsonl", "--load", model, "--field", "url=href", "--save", "next")
    assert read_model(tmp_path / "next").settings.fields == (("label", "verdict"), ("url", "href"))


def test_python_explain_and_the_server_read_by_the_mapping(cli, model, tmp_path):
    [event], [other] = renamed(PROBES[:1]), renamed(PROBES[:1], "href")
    loaded = driftline.load_model(model)
    expected = loaded.predict_proba_one({"url": event["link"], "text": "seen"})
    assert loaded.predict_proba_one(event) == expected != loaded.predict_proba_one(other)
    assert cli("explain", json.dumps(event), "--load", model, "--json").json["probabilities"] == (
        pytest.approx(expected)
    )
    with serving(model) as server:
        assert server.score(event)["probabilities"] == pytest.approx(expected)
    driftline.load_model(model, fields={"url": "href"}).save(tmp_path / "again")
    assert driftline.load_model(tmp_path / "again").predict_proba_one(other) == expected
    driftline.Model(fields={"text": ["title", "body"]}).save(tmp_path / "new")
    assert driftline.load_model(tmp_path / "new").fields == {"text": ["title", "body"]}


@pytest.mark.parametrize("keep", [(), ("kept",)], ids=["compiled", "general"])
def test_the_standard_name_is_read_only_where_the_stored_source_has_no_value(keep):
    events = [{"link": "a.test", "url": "b.test", "verdict": "x"}, {"url": "c.test", "label": "y"}]
    found = read(events, EventFormat(keep=keep, stored=STORED)).events
    assert [content.url for content in found.contents] == ["a.test", "c.test"]
    assert found.labels.spelled() == ["x", "y"]
    assert len(read(events, EventFormat(STORED, keep=keep, stored=STORED)).rejections) == 1


def test_a_pipeline_keeps_its_own_mapping_until_it_is_set():
    pipeline = MemoryPipeline()

    def start_worker(*flags):
        record_fields(pipeline.new_replica(), pipeline.kafka, flags)

    start_worker(("url", "lnik"))
    start_worker(("url", "href"))
    pipeline.send(urls(20))
    start_worker(("url", "other"), ("id", "key"))
    pipeline.command()[0].deploy(new_fold(fields=STORED).model.state())
    assert pipeline.fold.settings.fields == (("id", "key"), ("label", "verdict"), ("url", "href"))
    pipeline.command()[0].change(Overrides(), (("url", "url"),))
    controller, history = pipeline.command()
    controller.return_to(history.fold_at(4))
    assert pipeline.fold.settings.fields == (("id", "key"), ("label", "verdict"), ("url", "url"))


def test_a_running_worker_follows_the_mapping():
    with World(0) as world:
        world.settle()
        world.controller().change(Overrides(), STORED)
        for event in [*renamed(urls(30)), *unlabelled(urls(5))]:
            world.send("events", event)
        world.settle()
        assert world.fold_afresh().model.learned == 30
        assert len(world.published(NAMES.predictions)) == 35
