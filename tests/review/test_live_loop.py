"""The whole loop on a real broker: two workers ask, people answer, and the model learns."""

import json
import os
import re
import select
import subprocess
import termios
from functools import partial

from harness.events import unlabelled, urls, write_events
from harness.guides import Guide
from harness.pipeline import DRIFTLINE, run
from harness.waiting import wait_until

HOSTILE = "\x1b[2J\x1b]8;;x\x07 \u202e see http://www.bad.example/\n[1] benign  > "


def items(pipeline):
    return [json.loads(message.value) for message in pipeline.read(pipeline.names.review)]


def answers(pipeline):
    return [json.loads(message.value) for message in pipeline.read(pipeline.names.labels)]


def test_workers_take_up_a_rate_ask_and_learn_from_answers_in_plain_json(new_pipeline):
    pipeline, events = new_pipeline(2, "librdkafka"), urls(2400)
    truth = {event["id"]: event["label"] for event in events}
    workers = pipeline.start_many(2, "--field", "id=key", "--field", "label=verdict")
    renamed = [{"key": e["id"], "url": e["url"], "verdict": e["label"]} for e in events]
    pipeline.send(renamed[:400])
    pipeline.wait_agreed(workers, 400)
    assert "no review queue" in pipeline.command("review", expect=2).stderr

    pipeline.command("set", "--review-rate", 0.05, "--audit-rate", 0.1, "--benign", "benign")
    # The command does not wait for the workers, which rejoin to take up the review topics.
    wait_until(lambda: all(w.log.count("Ready.") == 2 for w in workers), "both to rejoin", 90, 0.1)
    pipeline.wait_balanced(workers)
    pipeline.send({"key": event["key"], "url": event["url"]} for event in renamed[400:])
    pipeline.wait_drained()
    asked = {item["id"]: item["review"] for item in items(pipeline)}
    assert asked == {p["id"]: p["review"] for p in pipeline.predictions() if p["review"]}
    audits = list(asked.values()).count("audit")
    assert 150 < audits < len(asked) < 380

    pipeline.send(({"id": key, "label": truth[key]} for key in asked), pipeline.names.labels)
    pipeline.wait_agreed(workers, 400 + len(asked))
    assert workers[0].metric("model_labels", kind="sample") == 400 + audits
    assert workers[0].metric("model_labels", kind="review") == len(asked) - audits
    status = pipeline.json("status")
    assert status["settings"]["label_window"] == 86_400
    recall = status["estimates"]["recall"]
    assert (
        0.8
        < recall["low"]
        < recall["value"]
        == workers[1].metric("model_estimate", figure="recall", bound="value")
    )


def test_reviewers_share_the_queue_skip_and_resume(new_pipeline, tmp_path):
    pipeline = new_pipeline(1, "librdkafka")
    pipeline.send(urls(120))
    worker = pipeline.start("--audit-rate", 1)
    worker.wait_for("model_learned_events", 120)
    pipeline.send([*unlabelled(urls(11, start=120)), {"id": "hostile", "text": HOSTILE}])
    pipeline.wait_drained()

    def reviewer(name, keys):
        (typed := tmp_path / f"{name}.keys").write_text(keys)
        with typed.open() as stdin, (tmp_path / name).open("w") as screen:
            command = [*DRIFTLINE, "review", "--labeller", name, *pipeline.flags]
            process = subprocess.Popen(command, stdin=stdin, stdout=screen)
        pipeline.callback(process.kill)
        return process

    assert reviewer("ann", "x2 nMalware\nq").wait(60) == 0
    given = sorted((answer["label"], answer["labeller"]) for answer in answers(pipeline))
    assert given == [("malware", "ann"), ("phishing", "ann")]
    assert "Sent 2 labels." in (tmp_path / "ann").read_text()

    others = [reviewer(name, "1" * 20) for name in ("bo", "cy")]
    wait_until(
        lambda: len({answer["id"] for answer in answers(pipeline)}) == 11, "answers", 60, 0.2
    )
    worker.wait_for("model_learned_events", 131)
    assert [process.poll() for process in others] == [None, None]
    shown = "".join((tmp_path / name).read_text() for name in ("ann", "bo", "cy"))
    assert "  | [1] benign >" in shown
    assert not {"\x1b", "\x07", "\u202e"} & set(shown)
    assert "://" not in shown


def test_the_demos_reviewer_takes_nothing_from_the_queue_of_people(new_pipeline):
    pipeline = new_pipeline(1, "librdkafka")
    pipeline.send([{"id": "demo-1.benign", "url": "http://a.example"}])
    pipeline.start("--audit-rate", 1)
    pipeline.wait_drained()
    demo = subprocess.Popen([*DRIFTLINE, "review", "--demo", *pipeline.flags])
    pipeline.callback(demo.kill)
    wait_until(lambda: answers(pipeline), "the demo's answer", 60, 0.2)
    command = [*DRIFTLINE, "review", *pipeline.flags]
    assert b"demo-1" in subprocess.check_output(command, input=b"q", timeout=60)


def test_predictions_carry_the_trace_context_and_the_headers_asked_for(new_pipeline, client):
    pipeline = new_pipeline(1, client)
    headers = [("traceparent", b"00-abc-def-01"), ("tenant", b"blue"), ("secret", b"x")]
    pipeline.producer.send(pipeline.input, b'{"text": "a"}', headers=headers)
    pipeline.send([{"text": "b"}])
    pipeline.start("--keep-header", "tenant")
    pipeline.wait_drained()
    found = [message.headers for message in pipeline.read(pipeline.names.predictions)]
    assert found == [dict(headers[:2]), {}]


def test_the_guides_to_moderating_and_to_a_budget(broker, new_pipeline, tmp_path):
    pipeline = new_pipeline(6, "librdkafka")
    guide = Guide("moderating.md", "guide", broker, pipeline, tmp_path)
    learned = re.findall(r"([\d,]+) learned", guide.run_through("--labels-for"))
    assert 2700 < int(learned[-1].replace(",", "")) < 3300
    guide.run_through("driftline worker")
    keys = "printf 'nbenign\\nnphishing\\n1q' | driftline review"
    assert "Sent 3 labels." in guide.run_through("driftline review", ("driftline review", keys))
    guide.worker.wait_for("model_learned_events", 3)
    assert not guide.blocks
    guide.blocks = Guide("traffic.md", "guide", broker, pipeline, tmp_path).blocks
    achieved = re.search(r"([\d.]+)% of benign events", guide.run_through("--max-fpr"))
    assert 1.5 < float(achieved[1]) < 2.2
    guide.worker.wait_for("model_max_fpr", 0.02)
    assert not guide.blocks


def test_on_a_terminal_there_are_keys_before_any_label_and_a_way_back_when_idle(new_pipeline):
    pipeline = new_pipeline(1, "librdkafka")
    pipeline.admin.create_topic(pipeline.names.review, 1, {})
    pipeline.send([{"id": "only", "text": "hello"}])
    pipeline.start("--audit-rate", 1)
    pipeline.wait_drained()

    def reviewer():
        keyboard, terminal = os.openpty()
        command = [*DRIFTLINE, "review", *pipeline.flags]
        process = subprocess.Popen(command, stdin=terminal, stdout=terminal)
        for cleanup in (partial(os.close, keyboard), partial(os.close, terminal), process.kill):
            pipeline.callback(cleanup)
        return keyboard, terminal, process

    def read_until(keyboard, *texts):
        screen = b""
        while not any(text in screen for text in texts):
            assert select.select([keyboard], [], [], 60)[0], screen
            screen += os.read(keyboard, 4096)
        return screen

    def press(key):
        wait_until(lambda: not termios.tcgetattr(terminal)[3] & termios.ICANON, "a prompt")
        os.write(keyboard, key)

    keyboard, terminal, process = reviewer()
    assert b"[1] ham  [2] spam" in read_until(keyboard, b"quit  > ")
    assert b"hello" not in read_until(reviewer()[0], b"Waiting", b"quit  > ")
    press(b"1")
    read_until(keyboard, b"[b] back")
    os.write(keyboard, b"b")
    read_until(keyboard, b"quit  > ")
    press(b"2")
    wait_until(lambda: [a["label"] for a in answers(pipeline)] == ["ham", "spam"], "both answers")
    read_until(keyboard, b"Waiting")
    os.write(keyboard, b"q")
    assert process.wait(60) == 0


def test_a_source_that_is_labelled_wholesale_is_learned_and_judges_nothing(new_pipeline, tmp_path):
    pipeline, events = new_pipeline(1, "librdkafka"), urls(300)
    feeds = []
    for label in ("benign", "phishing"):
        (path := tmp_path / label).write_text(
            "\n".join(e["url"] for e in events if e["label"] == label)
        )
        feeds.append(f"{label}={path}")
    send = ("send", "--bootstrap", pipeline.broker, "--topic", pipeline.input)
    run(*send, *feeds, "--labeller", "feed")
    run(*send, write_events(tmp_path / "reports.jsonl", urls(20, 300)), "--labels-are", "feedback")
    worker = pipeline.start()
    worker.wait_for("model_learned_events", 320)
    status = pipeline.json("status")
    assert (status["estimates"]["precision"], status["recent_accuracy"]) == (None, None)
    assert worker.metric("model_labels", kind="feedback") == 20
    assert not worker.metric("labelled_predictions_total")
    assert [(e["labeller"], e["labels"]) for e in pipeline.json("history")["labellers"]] == [
        ("feed", 300)
    ]
