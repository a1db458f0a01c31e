"""How long workers with default settings take to recover, and how much memory they need."""

import json
import re
import time
from itertools import islice
from pathlib import Path

from driftline.runtime.demo_stream import demo_events
from driftline.runtime.transfer import confirm_all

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
        seconds.append(_seconds_to_serve(pipeline, stream))
        workers.append(pipeline.start())
        pipeline.wait_balanced(workers)
        pipeline.wait_agreed(workers, 1060 * (victim + 1))
    return {"seconds from kill -9 until all partitions flow": seconds}


def outage(kafka, pipeline):
    """Take the broker away for a minute, and probe a worker each second."""
    stream, worker = demo_events(), pipeline.start()
    pipeline.send(islice(stream, 5000))
    kafka.kill()
    killed_at, probes = time.monotonic(), []
    while (elapsed := time.monotonic() - killed_at) < _OUTAGE_SECONDS:
        probes.append((elapsed, worker.get("/healthz")[0], worker.get("/readyz")[0]))
        time.sleep(1)
    kafka.start()
    seconds = _seconds_to_serve(pipeline, stream)
    _, learned, _ = pipeline.wait_agreed([worker.wait_ready()], 5060)
    return {
        "failed health probes": sum(health != 200 for _, health, _ in probes),
        "last seen ready, seconds into the outage": round(
            max(at for at, _, readiness in probes if readiness == 200)
        ),
        "seconds from the broker's return until all is served": seconds,
        "learned, of 5,060": int(learned),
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


def _seconds_to_serve(pipeline, stream):
    started = time.monotonic()
    pipeline.send(islice(stream, 60))
    pipeline.wait_drained()
    return round(time.monotonic() - started, 1)


def _peak_megabytes(worker):
    status = Path(f"/proc/{worker.process.pid}/status").read_text()
    return round(int(re.search(r"VmHWM:\s+(\d+) kB", status)[1]) * 1024 / 1e6)
