"""`driftline compare`: it finds a true gain, and seldom one that is not there."""

import json
from collections import Counter
from random import Random

from driftline.events.label_details import Source
from driftline.replay.demo_forum import forum_events
from driftline.shadow.comparison import judge
from driftline.shadow.pairs import Pair, Pairs, Served
from harness.events import learn, mixed, new_fold, read
from harness.pipeline import run


def served(prediction):
    return Served("id", prediction, Source("in", 0, 0))


def predictions(events, random):
    """Score and learn in batches of any size, as two workers never cut theirs alike."""
    fold, found = new_fold(), []
    while (start := len(found)) < len(events):
        batch = events[start : start + random.randint(1, 1 + start // 6)]
        found += fold.model.score(batch.rows).predictions()
        learn(fold, batch)
    return fold, found


def test_an_identical_shadow_is_found_no_different():
    verdicts, disagreed = Counter(), 0
    for seed in range(20):
        events, random = read(mixed(400, 400, seed)).events, Random(seed)
        (fold, ours), (_, theirs) = (predictions(events, random) for _ in range(2))
        columns = zip(ours, events.labels.spelled(), theirs, strict=True)
        pairs = [Pair(served(a), label, served(b)) for a, label, b in columns if a and b]
        result = judge(Pairs(pairs), fold)
        verdicts[result["verdict"]] += 1
        disagreed += result["disagreed"]
    assert verdicts["no different"] >= 18
    assert disagreed > 100


def test_audits_that_are_answered_by_their_prediction_are_weighted_or_give_no_verdict():
    fold = new_fold(benign="ham")
    flagged = [Pair(served("spam"), "spam", served("ham"))] * 100
    missed = [Pair(served("ham"), "spam", served("spam"))] * 50
    result = judge(Pairs(flagged + missed, Counter(ham=50)), fold)
    assert result["verdict"] == "no different"
    assert abs(result["figures"]["recall"]["shadow"]["value"] - 0.5) < 1e-9
    result = judge(Pairs(flagged + missed, Counter(ham=60)), fold)
    assert (result["verdict"], result["figures"]) == (None, {})
    assert "Only 45%" in result["problem"]


def test_a_shadow_with_an_entity_is_found_better_and_troubles_nobody(new_pipeline):
    pipeline = new_pipeline(1)
    names, trial, events = pipeline.names, f"{pipeline.name}-trial", forum_events([200] * 5)
    worker = pipeline.start("--audit-rate", 0.5, "--benign", "ham")
    own = "--name", trial, "--shadow-of", pipeline.name, "--entity", "user=author", "--time", "time"
    shadow = pipeline.launch_bare(*own).wait_ready()
    pipeline.send(events[:1000])
    pipeline.send({k: v for k, v in event.items() if k != "label"} for event in events[1000:])
    pipeline.wait_drained()
    asked = {json.loads(m.value)["id"] for m in pipeline.read(names.review)}
    answers = [{"id": e["id"], "label": e["label"]} for e in events[1000:] if e["id"] in asked]
    lies = [
        {"id": e["id"], "label": "spam", "labeller": "eve", "feedback": 1}
        for e in events[1000:1040]
    ]
    pipeline.send(answers + [lie for lie in lies if lie["id"] not in asked], names.labels)
    pipeline.wait_drained(names.labels)
    pipeline.command("undo", "--labeller", "eve", "--block")
    ends = [len(pipeline.read(topic)) for topic in (names.review, names.labels, names.updates)]
    shadow.wait_logged("Followed the command")

    def compare(*flags):
        return run("compare", pipeline.name, trial, "--bootstrap", pipeline.broker, *flags).stdout

    history = run("history", *pipeline.flags, "--name", trial, "--json").stdout
    assert json.loads(history)["blocked"] == ["eve"]
    result = json.loads(compare("--json"))
    assert result["verdict"] == "better"
    assert 0 < result["figures"]["accuracy"]["difference"]["low"] < 1
    assert result["audits"] > len(answers) + 400
    assert result["disagreements"][0]["label"]
    assert f"{trial!r} is better than" in compare()

    def audits(topic):
        found = (json.loads(message.value) for message in pipeline.read(topic))
        return {prediction["id"] for prediction in found if prediction["review"] == "audit"}

    assert audits(f"{trial}.predictions") == audits(names.predictions)
    assert ends == [len(pipeline.read(t)) for t in (names.review, names.labels, names.updates)]
    assert len(pipeline.predictions()) == len(events)
    assert not pipeline.admin.topic(f"{trial}.review")
    for process in worker, shadow:
        process.stop()
