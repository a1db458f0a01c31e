"""A worker of the release, built from git history, in one pipeline with a worker of this tree."""

from driftline import load_model
from harness import release
from harness.events import labels_only, unlabelled, urls, write_events
from harness.pipeline import run
from harness.waiting import wait_until

FLAGS = (
    "--snapshot-interval",
    0.5,
    "--label-window",
    3600,
    "--max-fpr",
    0.02,
    "--benign",
    "benign",
)


def traffic(start, count):
    """A fifth of the labels come late."""
    events = urls(count, start)
    late = events[::5]
    return [e for e in events if e not in late] + unlabelled(late) + labels_only(late)


def stop_and_snapshot(pipeline, worker):
    """Stop the only worker. Return the version of the snapshot that it leaves."""
    pipeline.wait_balanced([worker])
    version = int(worker.state()[0])
    worker.stop()
    return version


def test_two_releases_share_a_pipeline_until_it_is_upgraded(new_pipeline, tmp_path):
    pipeline = new_pipeline(2, "librdkafka")
    as_release = {"PYTHONPATH": str(release.folder() / "operators")}

    old = pipeline.start(*FLAGS, env=as_release)
    pipeline.send(traffic(0, 400))
    pipeline.wait_agreed([old], 400)
    version = stop_and_snapshot(pipeline, old)

    new = pipeline.start(*FLAGS)
    assert f"from snapshot {version}." in new.log
    pipeline.send(traffic(400, 200))
    pipeline.wait_agreed([new], 600)
    version = stop_and_snapshot(pipeline, new)

    old, new = pipeline.launch(*FLAGS, env=as_release), pipeline.launch(*FLAGS)
    pipeline.wait_balanced([old.wait_ready(), new.wait_ready()])
    assert f"from snapshot {version}." in old.log
    pipeline.send(traffic(600, 900))
    pipeline.wait_agreed([old, new], 1500)
    for worker in (old, new):
        assert worker.metric("events_total") > 0
        assert worker.metric("digest_mismatches_total") == 0

    model = tmp_path / "retrained.model"
    run("replay", write_events(tmp_path / "events.jsonl", urls(2000)), "--save", model)
    assert "driftline upgrade" in pipeline.command("deploy", model, expect=2).stderr
    assert pipeline.json("status")["upgrade_available"]

    probes = unlabelled(urls(20, start=5000), "before")
    before = [p["probabilities"] for p in pipeline.probe(probes)]
    assert "1 worker may be of an earlier release" in pipeline.command("upgrade").stdout
    assert old.wait_exit() == 1
    assert "has version 2, but this release of Driftline knows only up to version 1" in old.log
    pipeline.wait_balanced([new])
    after = pipeline.probe(unlabelled(urls(20, start=5000), "after"))
    assert [prediction["probabilities"] for prediction in after] == before

    # Events that are held under the old features still meet their labels under the new.
    held = urls(50, start=6000)
    pipeline.send(unlabelled(held))
    pipeline.wait_drained()
    pipeline.command("deploy", model)
    wait_until(lambda: new.metric("model_deployments") == 1, "the deployment")
    [served] = pipeline.probe(probe := unlabelled(urls(1, start=7000)))
    assert served["probabilities"] == load_model(model).predict_proba_one(probe[0])
    pipeline.send(labels_only(held))
    pipeline.wait_agreed([new], 2050)
