"""How long workers with default settings take to recover, and how much memory they need."""

import json
import re
import time
from itertools import islice
from pathlib import Path

from driftline.kafka.transfer import confirm_all
from driftline.replay.demo_stream import demo_events
from harness.waiting import wait_until

_OUTAGE_SECONDS = 60
_BACKLOG = 2_000_000
_DISTINCT_EVENTS = 10_000


def failover(_kafka, pipeline):
    """Kill each of three workers in turn, and time events that are sent to every partition."""
    stream, seconds = demo_events(), []
    workers = pipeline.start_many(3)
    for victim in range(3):
        pipeline.send(islice(stream, 1000))
        pipeline.wait_drained()
        workers.pop(0).kill()
        killed_at = time.monotonic()
        pipeline.send(islice(stream, 60))
        pipeline.wait_drained()
        seconds.append(round(time.monotonic() - killed_at, 1))
        workers.append(pipeline.start())
        pipeline.wait_balanced(workers)
        pipeline.wait_agreed(workers, 1060 * (victim + 1))
    return {"seconds from kill -9 until all partitions flow": seconds}


def outage(kafka, pipeline):
    """Take the broker away for a minute, and probe a worker each second."""
    [worker] = pipeline.start_many(1)
    pipeline.send(islice(demo_events(), 5000))
    wait_until(lambda: worker.metric("model_learned_events"), "the worker to be busy")
    kafka.kill()
    killed_at, probes = time.monotonic(), []
    while (elapsed := time.monotonic() - killed_at) < _OUTAGE_SECONDS:
        probes.append((elapsed, worker.get("/healthz")[0], worker.get("/readyz")[0]))
        time.sleep(1)
    stalled_at = worker.metric("model_learned_events")
    kafka.start()
    returned_at = time.monotonic()
    wait_until(lambda: worker.metric("model_learned_events") > stalled_at, "progress", 120, 0.1)
    seconds = round(time.monotonic() - returned_at, 1)
    pipeline.reconnect()
    pipeline.wait_drained(timeout=900)
    _, learned, _ = pipeline.wait_agreed([worker.wait_ready()], 5000)
    return {
        "failed health probes": sum(health != 200 for _, health, _ in probes),
        "last seen ready, seconds into the outage": round(
            max(at for at, _, readiness in probes if readiness == 200)
        ),
        "seconds from the broker's return until it learns again": seconds,
        "learned, of 5,000": int(learned),
    }


def memory(_kafka, pipeline):
    """Give one worker a backlog of labelled events, first while the broker takes no writes."""
    worker = pipeline.start()
    figures = {"peak MB when ready": _peak_megabytes(worker)}
    values = [json.dumps(event).encode() for event in islice(demo_events(), _DISTINCT_EVENTS)]
    with pipeline.refusing(*(spec.name for spec in pipeline.names.specs())):
        for _ in range(_BACKLOG // len(values)):
            pipeline.producer.send_many(pipeline.input, [None] * len(values), values)
            confirm_all(pipeline.producer)
        time.sleep(_OUTAGE_SECONDS)
        figures["backlog"] = int(worker.metric("input_lag_records"))
        figures["peak MB after a minute without writes"] = _peak_megabytes(worker)
    worker.wait_for("model_learned_events", _BACKLOG, timeout=1800)
    figures["peak MB after the backlog"] = _peak_megabytes(worker)
    return figures


def _peak_megabytes(worker):
    status = Path(f"/proc/{worker.process.pid}/status").read_text()
    return round(int(re.search(r"VmHWM:\s+(\d+) kB", status)[1]) * 1024 / 1e6)
