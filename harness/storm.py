"""Labelled events flow through three workers while they, and the broker, are killed and frozen."""

import threading
from contextlib import closing, contextmanager
from itertools import chain, cycle, islice
from random import Random

from driftline.fold.fold import Fold
from driftline.fold.snapshots import encode_snapshot
from driftline.replay.demo_stream import DEMO_EVENTS, demo_events
from driftline.replication.control import kept_snapshot, read_snapshots
from harness.waiting import wait_until

# Often enough that the log is trimmed, and that kills fall into the writing of snapshots.
_SNAPSHOTS = ("--snapshot-interval", 2, "--history", 0)
_PATIENCE_SECONDS = 900


def storm(kafka, pipeline, *, events, kills, flags=(), seed=0):
    """Return what came of the run. Every fault strikes while a fresh share of events is served."""
    random, stream = Random(seed), _events(events)
    crew = _Crew(kafka, pipeline, (*_SNAPSHOTS, *flags))
    faults = [crew.kill] * kills + [crew.freeze, crew.kill_broker]
    random.shuffle(faults)
    with _copy_of_log(pipeline) as log:
        for number, fault in enumerate(faults):
            start, stop = (events * n // len(faults) for n in (number, number + 1))
            pipeline.send(stream[start:stop])
            crew.wait_learned(start + 1 + random.randrange((stop - start) // 2))
            fault(random.randrange(len(crew.workers)))
        states = crew.finish()
    fold = _fold(log)
    predicted = [prediction["id"] for prediction in pipeline.predictions()]
    return {
        "events": events,
        "events without a prediction": len({event["id"] for event in stream} - set(predicted)),
        "repeated predictions": len(predicted) - len(set(predicted)),
        "learned": fold.model.learned,
        "repeated labels, ignored": fold.counts.repeated,
        "replicas equal to a fresh fold": states.count(
            (fold.version, fold.model.learned, fold.digest)
        ),
        "last snapshot equal to a fresh fold": _is_last_snapshot(pipeline, fold),
        "digest mismatches logged": sum("replica differs" in w.log for w in crew.all),
        "tracebacks": sum("Traceback" in worker.log for worker in crew.all),
    }


def _events(count):
    """The demo's story, with its drift and its new class, then its last chapter over and over."""
    story = list(islice(demo_events(), DEMO_EVENTS))
    events = islice(chain(story, cycle(story[-5000:])), count)
    return [event | {"id": str(number)} for number, event in enumerate(events)]


class _Crew:
    """Three workers. One that ends without being killed fails the run."""

    def __init__(self, kafka, pipeline, flags):
        self._kafka, self._pipeline, self._flags = kafka, pipeline, flags
        self.workers = pipeline.start_many(3, *flags)
        self.all = list(self.workers)

    def wait_learned(self, count):
        def has_learned():
            return any((w.metric("model_learned_events") or 0) >= count for w in self.workers)

        wait_until(has_learned, f"{count} events to be learned", _PATIENCE_SECONDS, 0.1)

    def kill(self, victim):
        self.workers[victim].kill()
        self.workers[victim] = self._pipeline.launch(*self._flags)
        self.all.append(self.workers[victim])

    def freeze(self, victim):
        with self.workers[victim].wait_ready().frozen():
            self._pipeline.wait_balanced([w for w in self.workers if w is not self.workers[victim]])
            self._pipeline.wait_drained(timeout=_PATIENCE_SECONDS)

    def kill_broker(self, _victim):
        for worker in self.workers:
            worker.wait_ready()  # One that is still starting would rightly exit.
        self._kafka.kill()
        self._kafka.start()
        self._pipeline.reconnect()

    def finish(self):
        """Let the workers serve the rest, stop them, and return their last states."""
        self._pipeline.wait_balanced(self.workers)
        self._pipeline.wait_drained(timeout=_PATIENCE_SECONDS)
        for worker in self.workers:
            worker.wait_ready()

        def settled():
            end = self._pipeline.end(self._pipeline.names.updates)
            states = [worker.state() for worker in self.workers]
            is_still = states == [worker.state() for worker in self.workers]
            return is_still and all(version == end for version, _, _ in states) and states

        states = wait_until(settled, "every replica to reach the log's end", 60, 0.2)
        for worker in self.workers:
            worker.stop()
        return states


@contextmanager
def _copy_of_log(pipeline):
    """Keep every record of the log, as (value, offset, timestamp), before the workers trim it."""
    copy, done = [], threading.Event()

    def keep_up():
        with closing(pipeline.cluster.reader(pipeline.names.updates)) as reader:
            reader.seek(0)
            while not done.is_set():
                records = reader.poll(0.2)
                copy.extend(zip(records.values, records.offsets, records.timestamps, strict=True))

    thread = threading.Thread(target=keep_up)
    thread.start()
    try:
        yield copy
        wait_until(lambda: len(copy) == pipeline.end(pipeline.names.updates), "a copy of the log")
    finally:
        done.set()
        thread.join()


def _fold(log):
    fold = Fold.create(*log[0][:2])
    for record in log[1:]:
        fold.apply_encoded(*record)
    return fold


def _is_last_snapshot(pipeline, fold):
    with read_snapshots(pipeline.cluster, pipeline.names) as store:
        last = kept_snapshot(store, pipeline.names, None)
    return encode_snapshot(last) == encode_snapshot(fold.snapshot(last.log_id))
