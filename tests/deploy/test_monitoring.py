"""A real Prometheus scrapes real workers, and every query that the project ships runs on it."""

import math
import uuid
from functools import partial
from itertools import islice
from types import SimpleNamespace

import pytest

from driftline.monitoring.metric_definitions import ALL
from driftline.replay.demo_stream import demo_events
from harness.pipeline import Pipeline
from harness.policies import policy_text
from harness.prometheus import (
    Prometheus,
    annotation_queries,
    documented_queries,
    panel_queries,
    require_prometheus,
    rules,
)
from harness.waiting import wait_until

QUERIES = documented_queries("metrics.md")
SCRAPES = 30
OTHER_CLASS = {"benign": "phishing", "phishing": "benign"}


@pytest.fixture(scope="module")
def scraped(broker, tmp_path_factory):
    """Two workers with every feature on. `served` is what they predicted while being scraped."""
    require_prometheus()
    folder, name = tmp_path_factory.mktemp("monitoring"), f"test-{uuid.uuid4().hex[:12]}"
    options = ["--max-fpr", 0.2, "--benign", "benign", "--label-window", 3600, "--audit-rate", 1]
    options += ["--entity", "domain=@link"]
    events = list(islice(demo_events(), 700))
    for event in events[100::8]:  # wrong labels, so that there are mistakes of both kinds
        event["label"] = OTHER_CLASS[event["label"]]
    with Pipeline(broker, name, folder, partitions=2) as pipeline:
        workers = pipeline.start_many(2, *options, "--snapshot-interval", 1)
        pipeline.command("list", "import", "feed", "-", "--expires", "1d", input="bad.example")
        pipeline.command(
            "policy", "apply", "-", input=policy_text(("feed", "any_link_in('feed')", "block"))
        )
        pipeline.send(events[:100])
        pipeline.wait_drained()
        with Prometheus(folder, [worker.port for worker in workers]) as prometheus:
            pipeline.send(events[100:])
            pipeline.wait_drained()
            prometheus.wait_scraped()
            enough = f"min(count_over_time(driftline_ready[10m])) > {SCRAPES}"
            wait_until(lambda: prometheus.query(enough), "more scrapes", 60, 0.1)
            ids = {event["id"] for event in events[100:]}
            served = [found for found in pipeline.predictions() if found["id"] in ids]
            assert len(served) == len(ids)
            yield SimpleNamespace(prometheus=prometheus, served=served, name=name)


def share(predictions, predicted):
    """The share of the predictions that name the class which `predicted` expects of them."""
    return sum(found["prediction"] == predicted(found) for found in predictions) / len(predictions)


def about(expected):
    """`increase()` extrapolates by up to a scrape, which moves a ratio by under 0.3 / SCRAPES."""
    assert 0.05 < expected < 0.95
    return pytest.approx(expected, abs=0.01)


def test_the_documented_accuracy_agrees_with_the_predictions_topic(scraped):
    accuracy = about(share(scraped.served, lambda found: found["label"]))
    assert scraped.prometheus.values(QUERIES["Accuracy"]) == [accuracy]
    scraped.prometheus.wait_for("driftline:accuracy:10m", accuracy)


def test_the_documented_recall_agrees_with_the_predictions_topic(scraped):
    phishing = [found for found in scraped.served if found["label"] == "phishing"]
    recall = about(share(phishing, lambda _: "phishing"))
    assert scraped.prometheus.values(QUERIES["Recall"]) == [recall]
    scraped.prometheus.wait_for('driftline:recall:10m{label="phishing"}', recall)


def test_the_documented_false_positive_rate_agrees_with_the_predictions_topic(scraped):
    benign = [found for found in scraped.served if found["label"] == "benign"]
    rate = about(share(benign, lambda _: "phishing"))
    assert scraped.prometheus.values(QUERIES["False-positive rate"]) == [rate]
    scraped.prometheus.wait_for("driftline:false_positive_rate:10m", rate)


def test_every_defined_metric_is_scraped_with_its_labels(scraped):
    for metric in ALL:
        name = metric.name + ("_count" if metric.kind == "histogram" else "")
        # Some appear only with work in the background, such as the first snapshot.
        series = wait_until(
            partial(scraped.prometheus.query, f"last_over_time({name}[10m])"), name, interval=0.1
        )
        found = {frozenset(labels) for labels, _ in series}
        assert found == {frozenset({"__name__", "job", "instance", "pipeline", *metric.labels})}, (
            name
        )


def test_every_panel_of_the_dashboard_has_data(scraped):
    def run(query):
        query = query.replace("$pipeline", scraped.name).replace("$__rate_interval", "5m")
        return [value for value in scraped.prometheus.values(query) if not math.isnan(value)]

    for query in panel_queries():
        # What is usual takes ten minutes to learn, and a sound pipeline has no alerts.
        if ":usual" in query or "ALERTS" in query:
            run(query)
        else:
            wait_until(lambda query=query: run(query), query, 10)
    for query in annotation_queries():
        run(query)


def test_every_rule_and_runbook_query_runs_and_a_sound_pipeline_trips_no_alert(scraped):
    prometheus = scraped.prometheus
    prometheus.wait_for("driftline:ready_workers", 2)
    prometheus.wait_for("driftline:benign", 1)
    for query in documented_queries("runbook.md").values():
        prometheus.query(query)
    for rule in rules():
        prometheus.query(rule["expr"])
    # The wrong labels may well look like drift.
    prometheus.wait_for('absent(ALERTS{alertname!="DriftlineDrift"})', 1)


def test_one_dead_letter_and_one_false_positive_show_soon_after_a_restart(broker, unique, tmp_path):
    require_prometheus()
    mail = [("lunch at noon", "ham"), ("claim your prize", "spam")] * 10
    with Pipeline(broker, unique, tmp_path) as pipeline:
        pipeline.send({"text": text, "label": label} for text, label in mail)
        first = pipeline.start()
        first.wait_for("model_learned_events", len(mail))
        first.stop()
        with Prometheus(tmp_path, [pipeline.start().port]) as prometheus:
            pipeline.send([b"not json", {"text": "claim your prize", "label": "ham"}])
            pipeline.wait_drained()
            prometheus.wait_scraped()
            for series in (
                'driftline_dead_letters_total{reason="invalid_json"}',
                'driftline_labelled_predictions_total{label="ham", prediction="spam"}',
            ):
                assert prometheus.values(f"max_over_time({series}[10m])") == [1]
                assert prometheus.query(f"increase({series}[10m]) >= 1")
            firing = 'ALERTS{alertname="DriftlineDeadLetters", alertstate="firing"}'
            prometheus.wait_for(firing, 1)
