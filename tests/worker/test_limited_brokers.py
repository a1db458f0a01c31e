"""Workers on brokers that give no topic ids, or lack calls, as managed services do."""

from harness.events import urls
from harness.proxy import NO_TOPIC_IDS, Proxy
from harness.waiting import wait_until


def test_inputs_without_topic_ids_lose_no_label_before_or_after_ids_appear(new_pipeline, client):
    pipeline, events = new_pipeline(1, client), urls(60)
    other = f"{pipeline.name}-other"
    pipeline.admin.create_topic(other, 1, {})
    with Proxy(pipeline.broker, NO_TOPIC_IDS) as proxy:
        flags = ("--bootstrap", proxy.address, "--input", other)
        worker = pipeline.start(*flags)
        pipeline.send(events[:30])
        pipeline.wait_agreed([worker], 30)
        worker.stop()
        worker = pipeline.start(*flags)
        pipeline.send(events[30:40], other)
        worker.wait_for("model_learned_events", 40)

        proxy.offer({})
        pipeline.send(events[40:50], other)
        worker.wait_for("model_learned_events", 50)
        pipeline.wait_drained(other)
        worker.stop()
        worker = pipeline.start(*flags)
        pipeline.send(events[50:])
        pipeline.wait_agreed([worker], 60)
    assert "from snapshot" in worker.log
    assert {p["id"] for p in pipeline.predictions()} == {event["id"] for event in events}
    assert worker.metric("predictions_total") == 10


def test_without_some_calls_and_settings_there_are_only_warnings(pipeline):
    lacking = {"DescribeConfigs": None, "DeleteRecords": None}
    with Proxy(pipeline.broker, lacking, {"segment.ms"}) as proxy:
        flags = ("--bootstrap", proxy.address, "--history", 0, "--snapshot-interval", 0.1)
        worker = pipeline.start(*flags)
        for count, event in enumerate(urls(5), 1):
            pipeline.send([event])
            pipeline.wait_agreed([worker], count)
            worker.wait_for("snapshot_lag_records", 0)
        topic = pipeline.names.snapshots
        wait_until(lambda: b"bookmark" in [m.key for m in pipeline.read(topic)], "a bookmark")
        assert worker.metric("write_failures_total") == worker.metric("snapshot_missing") == 0
    assert worker.log.count("will grow without bound") == 1
    assert worker.log.count(f"The settings of {pipeline.names.updates} were not checked") == 1
    assert f"{pipeline.names.updates} was made without segment.ms" in worker.log
