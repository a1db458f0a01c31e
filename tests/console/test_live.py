"""A console on a live pipeline, through kills, outages and the loss of its index."""

import json
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import requests

from harness.console import ConsoleProcess, Person, forum_posts
from harness.pipeline import Pipeline, run
from harness.waiting import wait_until

MODERATORS, ITEMS, TAUGHT = 30, 150, 100


def without_labels(posts):
    return [post | {"label": None} for post in posts]


def test_thirty_moderators_through_a_kill_an_outage_and_a_lost_index(private_broker, tmp_path):
    kafka, posts = private_broker(), forum_posts(ITEMS, start=TAUGHT)
    truth = {post["id"]: post["label"] for post in posts}
    shown_to, saved, refused, done = defaultdict(set), {}, set(), threading.Event()
    turns, sent_at = threading.Semaphore(0), {}

    def moderate(person):
        while not done.is_set():
            with suppress(requests.ConnectionError, requests.exceptions.ChunkedEncodingError):
                person.get("/review")
                if item := person.item:
                    shown_to[item[1]].add(person.name)
                    if turns.acquire(timeout=1):
                        sent_at[item[1]] = time.monotonic()
                        person.post(item[0], label=truth[item[1]])
                        if "Saved as" in person.text("[role=status]"):
                            saved[item[1]] = person.name
                        elif "Kafka has not confirmed" in person.text("[role=alert]"):
                            refused.add(item[1])
                    continue
            done.wait(0.5)

    with Pipeline(kafka.address, "forum", tmp_path, 2, "librdkafka") as pipeline:
        pipeline.send(forum_posts(TAUGHT))
        worker = pipeline.start("--audit-rate", 1, "--benign", "ham")
        worker.wait_for("model_learned_events", TAUGHT)
        pipeline.send(without_labels(posts))
        console = pipeline.enter_context(ConsoleProcess(tmp_path, *pipeline.flags))
        wait_until(lambda: console.metric("driftline_console_queue_items") == ITEMS, "items", 90)
        team = pipeline.enter_context(ThreadPoolExecutor(MODERATORS))
        pipeline.callback(done.set)
        work = [team.submit(moderate, Person(console, f"mod-{n}")) for n in range(MODERATORS)]

        turns.release(60)
        wait_until(lambda: len(saved) >= 30, "the first answers", 120)
        console.kill()
        console.start()
        with kafka.frozen():
            frozen_at = time.monotonic()
            turns.release(MODERATORS)
            wait_until(lambda: len(refused) >= 10, "answers to be refused", 120)
            assert max(sent_at[event_id] for event_id in [*saved]) < frozen_at
        turns.release(10 * ITEMS)
        wait_until(
            lambda: console.metric("driftline_console_queue_items") == 0, "the end", 180, 0.5
        )
        done.set()
        for one in work:
            one.result()

        pipeline.wait_drained(pipeline.names.labels)
        worker.wait_for("model_learned_events", TAUGHT + ITEMS)
        assert worker.metric("model_labels", kind="sample") == TAUGHT + ITEMS
        assert {len(people) for people in shown_to.values()} == {1}
        on_kafka = [json.loads(one.value) for one in pipeline.read(pipeline.names.labels)]
        assert saved.items() <= {(one["id"], one["labeller"]) for one in on_kafka}

        def labels():
            return {one["id"]: (one["label"], one["labeller"]) for one in console.search(limit=999)}

        before = labels()
        console.stop()
        for file in console.data.glob("index.sqlite*"):
            file.unlink()
        console.start()
        wait_until(lambda: labels() == before, "the index to be built again", 90, 0.3)
        assert len(before) == TAUGHT + ITEMS
        assert console.metric("driftline_console_queue_items") == 0


def test_an_appeal_turns_on_the_label_topic_and_is_learned_past_the_window(new_pipeline, tmp_path):
    pipeline = new_pipeline(1, "librdkafka")
    renamed = [{"key": p["id"], "body": p["text"], "label": p["label"]} for p in forum_posts(60)]
    pipeline.send(renamed)
    worker = pipeline.start("--field", "id=key", "--field", "text=body", "--entity", "user=author")
    worker.wait_for("model_learned_events", 60)
    old = {"key": "old", "body": "win a prize at the quiz", "author": "ann"}
    pipeline.send_stamped([(pipeline.input, old, time.time() - 3 * 86_400)])
    with ConsoleProcess(tmp_path, *pipeline.flags) as console:
        person, found = Person(console, "sue"), console.wait_for("old", text=old["body"])
        person.get("/review")
        assert "asks for no labels yet" in person.text()
        person.get(found["page"], then=1)
        assert "prize" in person.text("mark")
        person.post(found["page"], label="ham")
        worker.wait_for("model_learned_events", 61)
        assert worker.metric("model_labels", kind="sample") == 60

        pipeline.send([{"key": "new", "body": "hello", "author": "ann"}])
        assert console.wait_for("new")["signals"]["user"]["good"] == 1
        assert [one["labeller"] for one in console.search(id="old")] == ["sue"]
        second = run("console", *pipeline.flags, "--port", 0, "--data", tmp_path / "2", expect=2)
        assert "has a console already" in second.stderr


def test_a_label_that_was_rolled_back_or_discarded_can_be_given_again(new_pipeline, tmp_path):
    pipeline = new_pipeline(1, "librdkafka")
    pipeline.send([*forum_posts(20), {"id": "new", "text": "hello"}])
    worker = pipeline.start("--label-window", 3600)
    worker.wait_for("model_learned_events", 20)
    with ConsoleProcess(tmp_path, *pipeline.flags) as console:
        person, page = Person(console, "sue"), console.wait_for("new")["page"]

        def send_again():
            button = person.page.css_first("button[formaction]").attributes
            person.post(button["formaction"], label=button["value"])
            worker.wait_for("model_learned_events", 21, timeout=30)

        pipeline.command("pause")
        person.post(page, label="ham")
        wait_until(lambda: worker.metric("model_quarantined_labels") == 1, "the held label", 30)
        pipeline.command("quarantine", "discard", "--all")
        pipeline.command("resume")
        before = pipeline.end(pipeline.names.updates)
        person.post(page, label="ham")
        assert "already" in person.text("[role=status]")
        send_again()

        pipeline.command("rollback", "--to", before)
        worker.wait_for("model_learned_events", 20)
        send_again()
