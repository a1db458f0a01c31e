import json
import zlib

from driftline.kafka.transfer import confirm_all
from harness.events import as_records, labels_only, swapped, unlabelled, urls
from harness.pipeline import Pipeline
from harness.waiting import wait_until


def send_labels(pipeline, topic, events):
    """Key them otherwise than their events, so that most land on another worker."""
    records = as_records(labels_only(events))
    keys = [b"%d" % zlib.crc32(value) for value in records.values]
    pipeline.producer.send_many(topic, keys, records.values)
    confirm_all(pipeline.producer)


def test_late_labels_are_joined_once_across_workers_a_kill_and_a_restart(broker, unique, tmp_path):
    events, topic = urls(3000), f"{unique}-labels"
    with Pipeline(broker, unique, tmp_path, partitions=6) as pipeline:
        pipeline.admin.create_topic(topic, 4, {})
        # No short session: if a stall moved a partition, two owners would count its labels.
        flags = ["--input", topic, "--label-window", 3600]
        *survivors, victim = workers = pipeline.start_many(3, *flags)

        send_labels(pipeline, topic, events[:500])
        victim.wait_for("model_late_labels", 500, state="waiting")
        pipeline.send([labels_only(events[:1])[0] | {"href": events[0]["url"]}], topic)
        wait_until(lambda: any("none has met" in w.log for w in workers), "a hint at --field")
        pipeline.send(unlabelled(events[:500]))
        for worker in workers:
            worker.wait_for("model_learned_events", 500)
        pipeline.send(unlabelled(events[500:]))
        pipeline.wait_drained()
        send_labels(pipeline, topic, events[500:1000])
        for worker in workers:
            worker.wait_for("model_learned_events", 1000)

        served = {
            prediction["id"]: prediction["prediction"] for prediction in pipeline.predictions()
        }
        judged = [(e["label"], served[e["id"]]) for e in events[:1000] if served[e["id"]]]

        def are_counted():  # A label is counted a moment after it is learned.
            return sum(w.metric("labelled_predictions_total") for w in workers) >= len(judged)

        wait_until(are_counted, "the labels to be counted", interval=0.1)
        for label, prediction in set(judged):
            pair = {"label": label, "prediction": prediction}
            counted = sum(w.metric("labelled_predictions_total", **pair) for w in workers)
            assert counted == judged.count((label, prediction))
        assert len(judged) >= 500

        victim.kill()
        send_labels(pipeline, topic, events[1000:2000])
        for worker in survivors:
            worker.wait_for("model_learned_events", 2000)
            worker.stop()

        heir = pipeline.start("--input", topic, "--client", "librdkafka")
        send_labels(pipeline, topic, events)
        heir.wait_for("model_late_labels", 3000, state="joined")
        pipeline.send(labels_only(swapped(events[7:8])), topic)
        heir.wait_for("model_late_labels", 1, state="corrected")
        heir.wait_for("model_learned_events", 3001)
        assert heir.metric("model_late_labels", state="waiting") == 0
        assert wait_until(lambda: heir.metric("label_buffer_window_seconds"), "a covered window")
        assert heir.metric("predictions_total") == 0


def test_a_source_names_its_event_and_unmapped_content_becomes_a_dead_letter(new_pipeline):
    pipeline, stray = new_pipeline(1, "librdkafka"), {"id": "8", "body": "Win", "label": "spam"}
    pipeline.send([{"id": "7", "text": "Win a prize"}, {"id": "7", "text": "Hello"}, stray])
    label = {"id": "7", "label": "spam"}
    pipeline.send(
        [label, label | {"source": {"topic": pipeline.input, "partition": 0, "offset": 0}}]
    )
    worker = pipeline.start("--label-window", 3)
    worker.wait_for("model_learned_events", 1)
    worker.wait_for("model_quarantined_labels", 1, reason="ambiguous_id")
    worker.wait_for("dead_letters_total", 1)
    [letter] = pipeline.read(pipeline.names.dead_letter)
    assert (json.loads(letter.value), b"--field" in letter.headers["detail"]) == (stray, True)
