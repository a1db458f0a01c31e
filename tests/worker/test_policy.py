"""A policy on real workers and a live server, changed by the commands."""

import json

from harness.events import labels_only, unlabelled, urls, write_events
from harness.pipeline import run
from harness.policies import policy_text
from harness.server import serving
from harness.waiting import wait_until

RULES = [
    ("feed", "any_link_in('feed')", "block"),
    ("ours", "all_links_in('ours')", "allow"),
    ("kids", "has(event.tenant) && event.tenant == 'kids' && score > 0.01", "block"),
    ("watch", "event.tenant == 'kids'", "review", "shadow"),
]
POLICY = policy_text(*RULES, ours=["ours.example"])


def probes(prefix):
    events = [{"url": f"http://www.{name}.example/a"} for name in ("bad", "ours", "late")]
    events += [event | {"tenant": "kids"} for event in unlabelled(urls(15, start=5000))]
    events += unlabelled(urls(15, start=6000))
    return [event | {"id": f"{prefix}{n}"} for n, event in enumerate(events)]


def rulings(predictions):
    return [(p["action"], p["rule"], p["shadow_rules"]) for p in predictions]


def test_every_way_in_decides_alike_through_a_rollback_an_undo_and_a_restart(pipeline, tmp_path):
    policy, feed, model = (tmp_path / name for name in ("policy.toml", "hosts", "my.model"))
    policy.write_text(POLICY)
    feed.write_text("# A hosts file\n0.0.0.0 BAD.example\n0.0.0.0 worse.example\n")
    workers = pipeline.start_many(1, "--snapshot-interval", 1)
    pipeline.send(urls(300))
    early = pipeline.wait_agreed(workers, 300)[0]
    assert "line 6" in pipeline.command("policy", "apply", policy, expect=2).stderr
    pipeline.command("list", "import", "feed", feed, "--expires", "7d")
    with serving(pipeline.names, pipeline.cluster) as server:
        applied = pipeline.command("policy", "apply", policy, "--by", "ann", "--reason", "phishing")
        assert "It adds the rule 'feed' (block)." in applied.stdout
        version = pipeline.end(pipeline.names.updates)
        workers[0].wait_for("model_policy_version", version)
        wait_until(lambda: server.metric("model_version") == version, "the server")
        served, answered = pipeline.probe(probes("a")), server.score(probes("b"))
        assert server.metric("rule_matches_total", rule="feed") == 1
    pipeline.command("snapshots", "export", "--output", model)
    file = write_events(tmp_path / "probes.jsonl", probes("c"))
    offline = "--load", model, "--policy", policy, "--list", f"feed={feed}", "--predictions", "-"
    replayed = map(json.loads, run("replay", file, *offline).stdout.splitlines())
    assert rulings(served) == rulings(answered) == rulings(replayed)
    assert {p["rule"] for p in served} == {"feed", "ours", "kids", None}
    assert workers[0].metric("rule_matches_total", rule="watch", action="shadow") == 15
    assert workers[0].metric("rule_errors_total", rule="watch") == 18

    pipeline.command("list", "add", "feed", "late.example")
    policy.write_text(policy_text(("feed", "any_link_in('feed')", "review")))
    pipeline.command("policy", "apply", policy)
    pipeline.command("undo", "--id", urls(300)[-1]["id"])
    pipeline.command("rollback", "--to", int(early))
    pipeline.command("deploy", model)
    workers[0].wait_logged(pipeline.names.labels)
    workers[0].wait_for("model_version", pipeline.end(pipeline.names.updates))
    workers[0].wait_for("snapshot_lag_records", 0)
    workers[0].stop()
    pipeline.admin.delete_records(pipeline.names.log, pipeline.end(pipeline.names.updates))
    worker = pipeline.start()
    assert [p["rule"] for p in pipeline.probe(probes("d"))[:3]] == ["feed", None, "feed"]
    queued = [json.loads(message.value) for message in pipeline.read(pipeline.names.review)]
    assert {(item["id"], item["review"], item["rule"]) for item in queued} == {
        (event_id, "rule", "feed") for event_id in ("d0", "d2")
    }
    pipeline.send([{"id": "d0", "label": "benign"}], pipeline.names.labels)
    worker.wait_for("model_labels", 1, kind="review")

    assert pipeline.command("policy", "show", "--version", version).stdout == POLICY
    [first, _] = [a for a in pipeline.json("history")["actions"] if a["action"] == "policy apply"]
    assert (first["version"], first["by"], first["reason"]) == (version, "ann", "phishing")


def test_estimates_cover_the_final_action_and_a_past_rule_is_explained(pipeline, tmp_path):
    (policy := tmp_path / "policy.toml").write_text(policy_text(("all", "has(event.url)", "block")))
    worker = pipeline.start("--audit-rate", 1)
    pipeline.send(urls(200))
    pipeline.wait_agreed([worker], 200)
    pipeline.command("policy", "apply", policy)
    worker.wait_for("model_policy_version", pipeline.end(pipeline.names.updates))
    late = urls(100, start=200)
    decided_at = pipeline.probe(unlabelled(late))[0]["model_version"]
    pipeline.command("policy", "apply", "-", input="rules = []")
    pipeline.send(labels_only(late), pipeline.names.labels)
    worker.wait_for("model_late_labels", 100, state="joined")
    found = pipeline.json("status")["estimates"]
    assert found["action_recall"]["value"] == found["action_false_positive_rate"]["value"] == 1
    assert found["false_positive_rate"]["value"] < 0.5
    ruling = pipeline.json("explain", "--url", "a.test", "--version", decided_at)["policy"]
    assert (ruling["rule"], ruling["when"], ruling["action"]) == ("all", "has(event.url)", "block")
