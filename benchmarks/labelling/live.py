"""The loop on a real broker, with two workers and a Prometheus on which a minute takes a second.

Unlabelled SMS flows, and what is asked is answered late. Then YouTube comment spam is mixed in.
"""

import json
import os
import tempfile
import time
import uuid
from contextlib import ExitStack
from itertools import cycle
from pathlib import Path

from benchmarks.accuracy.streams import STREAMS
from benchmarks.speed.measure import print_table
from harness.broker import LocalKafka
from harness.pipeline import Pipeline
from harness.prometheus import Prometheus

TRAINED_ON = 3000
EVENTS_A_SECOND = 250
LABEL_DELAY_SECONDS = 8
PHASES = {"SMS alone": (30, 0), "with 15% YouTube spam": (12, 0.15)}
RATES = ("--review-rate", 0.02, "--audit-rate", 0.02, "--benign", "ham")
NEED_NO_LABELS = "Driftline(UncertaintyRising|UnseenFeaturesRising|CampaignAllowed)"


def phase(pipeline, prometheus, texts, truth, seconds, spam_share):
    """Send for so long, answer old questions, and return the label-free alerts that fired."""
    fired, started = set(), time.monotonic()
    for second in range(1, seconds + 1):
        spam = round(EVENTS_A_SECOND * spam_share)
        batch = [next(texts["youtube" if n < spam else "sms"]) for n in range(EVENTS_A_SECOND)]
        events = [{"id": uuid.uuid4().hex, "text": event["text"]} for event in batch]
        truth.append(
            {sent["id"]: event["label"] for sent, event in zip(events, batch, strict=True)}
        )
        pipeline.send(events)
        if len(truth) > LABEL_DELAY_SECONDS:
            due = truth.pop(0)
            asked = (json.loads(item.value)["id"] for item in pipeline.read(pipeline.names.review))
            answers = [{"id": key, "label": due[key]} for key in asked if key in due]
            pipeline.send(answers, pipeline.names.labels)
        time.sleep(max(0, started + second - time.monotonic()))
        firing = prometheus.query(f'ALERTS{{alertname=~"{NEED_NO_LABELS}", alertstate="firing"}}')
        fired |= {labels["alertname"] for labels, _ in firing}
    return fired


def report(data):
    sms = STREAMS["sms_spam"](data)
    comments = [e | {"label": "spam"} for e in STREAMS["youtube"](data) if e["label"] == "1"]
    texts, truth, rows = {"sms": cycle(sms[TRAINED_ON:]), "youtube": cycle(comments)}, [], []
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        broker = os.environ.get("DRIFTLINE_TEST_BOOTSTRAP")
        broker = broker or stack.enter_context(LocalKafka(folder / "kafka")).address
        name = f"loop-{uuid.uuid4().hex[:8]}"
        pipeline = stack.enter_context(Pipeline(broker, name, folder, 2, "librdkafka"))
        pipeline.send(sms[:TRAINED_ON])
        workers = pipeline.start_many(2, *RATES)
        pipeline.wait_agreed(workers, TRAINED_ON)
        ports = [worker.port for worker in workers]
        prometheus = stack.enter_context(Prometheus(folder, ports, minutes_as_seconds=True))
        for title, (seconds, spam_share) in PHASES.items():
            fired = phase(pipeline, prometheus, texts, truth, seconds, spam_share)
            joined = workers[0].metric("model_late_labels", state="joined")
            rows.append([title, f"{joined:,.0f}", ", ".join(sorted(fired)) or "none"])
    print_table(["traffic", "late labels joined so far", "alerts that need no labels"], rows)
