"""Offsets never pass an event that has neither a prediction nor a dead letter."""

import pytest

from harness.events import swapped, unlabelled, urls
from harness.waiting import wait_until


def lags(worker):
    return {s.labels["partition"]: s.value for s in worker.samples("input_lag_records")}


def test_lag_grows_on_every_partition_while_output_is_refused_and_follows_its_owner(new_pipeline):
    pipeline, events = new_pipeline(6), unlabelled(urls(10_000))
    [first] = pipeline.start_many(1)
    with pipeline.refusing(pipeline.names.predictions):
        pipeline.send(events[:5000])
        first.wait_for("input_lag_records", 5000)
        earlier = lags(first)
        second = pipeline.launch("--client", "librdkafka")
        pipeline.send(events[5000:])
        pipeline.wait_balanced([first, second.wait_ready()])

        def has_grown():
            return sum((now := lags(first) | lags(second)).values()) == 10_000 and now

        later = wait_until(has_grown, "lag to count every event", interval=0.1)
        assert not lags(first).keys() & lags(second).keys()
        assert all(later[partition] > earlier[partition] > 0 for partition in "012345")
        assert pipeline.lag() == 10_000
        assert first.get("/healthz")[0] == 200
    pipeline.wait_drained()
    assert {p["id"] for p in pipeline.predictions()} == {event["id"] for event in events}


def test_offsets_wait_for_each_of_the_three_writes(new_pipeline, client):
    pipeline = new_pipeline(1, client)
    worker, names = pipeline.start(), pipeline.names
    first, second = urls(2)
    for topic, record in {
        names.predictions: first,
        names.updates: second,
        names.dead_letter: b"junk",
    }.items():
        with pipeline.refusing(topic):
            pipeline.send([record])
            wait_until(lambda t=topic: worker.metric("write_failures_total", topic=t), "a refusal")
            assert pipeline.lag() == 1
        pipeline.wait_drained()
    pipeline.wait_agreed([worker], 2)
    assert len(pipeline.predictions()) == 2
    assert len(pipeline.read(names.dead_letter)) == 1
    assert f"Cannot write to topic {names.predictions!r}" in worker.log

    with pipeline.refusing(names.predictions):
        pipeline.send(urls(1, 2))
        worker.wait_for("input_lag_records", 1)
        worker.stop()
        assert pipeline.lag() == 1


def test_a_dead_letter_that_is_too_large_is_cut_and_marked(new_pipeline, client):
    pipeline, junk = new_pipeline(1, client), bytes(range(128)) * 30_000
    pipeline.configure(pipeline.input, {"max.message.bytes": str(8 << 20)})
    pipeline.send([*urls(1), junk, b"small", *urls(1, 1)])
    pipeline.wait_agreed([pipeline.start()], 2)
    small, cut = sorted(pipeline.read(pipeline.names.dead_letter), key=lambda m: len(m.value))
    assert (small.value, "cut" in small.headers) == (b"small", False)
    assert junk.startswith(cut.value)
    assert len(cut.value) == pytest.approx(1_000_000, rel=0.5)
    assert int(cut.headers["cut"]) == len(junk)


def test_a_drift_topic_that_refuses_writes_holds_up_no_snapshot(pipeline):
    worker, drift = pipeline.start("--snapshot-interval", 0.5), pipeline.names.drift
    with pipeline.refusing(drift):
        pipeline.send(urls(200) + swapped(urls(100, 200)))
        wait_until(lambda: worker.metric("write_failures_total", topic=drift), "a refusal", 90, 0.1)
        pipeline.send(urls(1, 300))
        pipeline.wait_agreed([worker], 301)
        worker.wait_for("snapshot_lag_records", 0)
    wait_until(lambda: pipeline.end(drift), "the drift event to be published after all")
