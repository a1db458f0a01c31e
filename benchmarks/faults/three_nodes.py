"""Steady traffic with late labels, while the nodes of a replicated cluster fail in four ways."""

import json
import threading
import time
from collections import Counter, deque
from contextlib import closing, contextmanager
from itertools import count, cycle

from confluent_kafka import Producer

from driftline.fold.fold import Fold
from driftline.kafka.transfer import read_until
from harness.events import labels_only, unlabelled, urls
from harness.waiting import wait_until

SETTINGS = {
    # So that the log and the snapshots owe their replicas to the input's.
    "default.replication.factor": 1,
    # On a busy machine, nodes take longer than the default minute to find each other.
    "initial.broker.registration.timeout.ms": 280_000,
}

_FLAGS = ("--label-window", 3600, "--max-fpr", 0.01, "--benign", "benign", "--snapshot-interval", 2)
_EVENTS_A_TICK, _TICK_SECONDS, _LABEL_DELAY_TICKS = 20, 0.2, 5
_DOWN_SECONDS = 30
_PATIENCE_SECONDS = 600


def three_nodes(cluster, pipeline):
    """Return the figures. `wrong` lists the guarantees that did not hold."""
    names, labels = pipeline.names, f"{pipeline.name}-labels"
    for topic, partitions in {
        labels: 3,
        names.predictions: 6,
        names.dead_letter: 1,
        names.drift: 1,
    }.items():
        pipeline.admin.create_topic(topic, partitions, {}, replicas=3)
    workers = pipeline.start_many(3, "--input", labels, *_FLAGS)
    replicas = [pipeline.admin.topic(name).replicas for name in (names.updates, names.snapshots)]
    recoveries = {}
    with _traffic(pipeline, labels) as (sent, labelled):
        wait_until(lambda: any(w.metric("snapshots_total") for w in workers), "a snapshot", 120, 1)
        _await_learning(workers, len(labelled) + 100)
        for name, fault in _FAULTS.items():
            with fault(cluster, names.log):
                started = time.monotonic()
                _await_learning(workers, len(labelled) + 1)
                recoveries[name] = round(time.monotonic() - started, 1)
            cluster.start().await_in_sync()

    pipeline.reconnect()
    for topic in (pipeline.input, labels):
        pipeline.wait_drained(topic, _PATIENCE_SECONDS)
    states = wait_until(lambda: _states_at_rest(pipeline, workers), "rest", _PATIENCE_SECONDS)
    fold, learned = _fold_afresh(pipeline)
    predicted = [prediction["id"] for prediction in pipeline.predictions()]
    for worker in workers:
        worker.stop()  # It fails if the worker has died.
    checks = {
        "replicas of the log and the snapshots": (replicas, [3, 3]),
        "events without a prediction": (len(set(sent) - set(predicted)), 0),
        "labels not learned": (len(set(labelled) - learned.keys()), 0),
        "labels learned twice": (learned.total() - len(learned), 0),
        "replicas equal to a fresh fold": (
            states.count((fold.version, fold.model.learned, fold.digest)),
            len(workers),
        ),
    }
    return {
        "events": len(sent),
        "labels": len(labelled),
        "of which late": fold.late_labels.counts.joined,
        **{what: found for what, (found, _) in checks.items()},
        "repeated predictions": len(predicted) - len(set(predicted)),
        "repeated labels, ignored": fold.counts.repeated,
        **{f"seconds to catch up after {what}": took for what, took in recoveries.items()},
        "wrong": [what for what, (found, right) in checks.items() if found != right],
    }


@contextmanager
def _kill_the_leader(cluster, log):
    cluster.leader(log).kill()
    yield


@contextmanager
def _restart_each_node(cluster, _log):
    for node in cluster.nodes:
        node.stop()
        cluster.start().await_in_sync()
    yield


@contextmanager
def _freeze_the_leader(cluster, log):
    with cluster.leader(log).frozen():
        yield


@contextmanager
def _take_two_down(cluster, log):
    leader = cluster.leader(log)
    for node in (leader, next(node for node in cluster.nodes if node is not leader)):
        node.kill()
    time.sleep(_DOWN_SECONDS)
    cluster.start()
    yield


_FAULTS = {
    "the log's leader is killed": _kill_the_leader,
    "a rolling restart": _restart_each_node,
    "the log's leader freezes": _freeze_the_leader,
    "two nodes return": _take_two_down,
}


@contextmanager
def _traffic(pipeline, labels_topic):
    """Send events: a tenth with their label, and half with one that follows a second later."""
    config = {"enable.idempotence": True, "message.timeout.ms": 0, "log_level": 0}
    producer = Producer({"bootstrap.servers": pipeline.broker, "socket.timeout.ms": 5000} | config)
    stream = (event | {"id": str(n)} for n, event in zip(count(), cycle(urls(10_000))))
    sent, labelled, pending, done = [], [], deque(), threading.Event()

    def send(topic, records):
        for record in records:
            producer.produce(topic, json.dumps(record), key=f"{topic}/{record['id']}")
            if "url" in record:
                sent.append(record["id"])
            if "label" in record:
                labelled.append(record["id"])

    def keep_sending():
        while not done.wait(_TICK_SECONDS):
            events = [next(stream) for _ in range(_EVENTS_A_TICK)]
            inline, others = events[: len(events) // 10], events[len(events) // 10 :]
            send(pipeline.input, inline + unlabelled(others))
            pending.append(labels_only(others[: len(events) // 2]))
            if len(pending) > _LABEL_DELAY_TICKS:
                send(labels_topic, pending.popleft())
            producer.poll(0)

    thread = threading.Thread(target=keep_sending)
    thread.start()
    try:
        yield sent, labelled
    finally:
        done.set()
        thread.join()
    assert producer.flush(_PATIENCE_SECONDS) == 0


def _await_learning(workers, count):
    def has_learned():
        return all((worker.metric("model_learned_events") or 0) >= count for worker in workers)

    wait_until(has_learned, f"{count} labels to be learned", _PATIENCE_SECONDS, 0.5)


def _states_at_rest(pipeline, workers):
    before = [worker.state() for worker in workers]
    time.sleep(5)
    states, end = [worker.state() for worker in workers], pipeline.end(pipeline.names.updates)
    return states == before and all(s[0] == end for s in states) and states


def _fold_afresh(pipeline):
    """Return the fold of the whole log, and how often it learned each id."""
    topic, fold, learned = pipeline.names.updates, None, Counter()
    with closing(pipeline.cluster.reader(topic)) as reader:
        reader.seek(0)
        for records in read_until(reader, pipeline.end(topic), topic):
            for record in zip(records.values, records.offsets, records.timestamps, strict=True):
                if fold is None:
                    fold = Fold.create(*record[:2])
                else:
                    learned.update(fold.apply_encoded(*record).examples.ids or ())
    return fold, learned
