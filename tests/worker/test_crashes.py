"""Workers and brokers that are killed or frozen."""

import signal

from harness.events import urls
from harness.pipeline import Pipeline
from harness.storm import storm
from harness.waiting import wait_until

QUICK_FAILOVER = ("--session-timeout", 2)


def test_the_fault_run_loses_nothing_and_learns_nothing_twice(private_broker, tmp_path):
    kafka = private_broker()
    with Pipeline(kafka.address, "storm", tmp_path, 6) as pipeline:
        figures = storm(kafka, pipeline, events=6000, kills=2, flags=QUICK_FAILOVER)
    assert figures["events without a prediction"] == 0
    assert figures["learned"] == 6000
    assert figures["replicas equal to a fresh fold"] == 3
    assert figures["last snapshot equal to a fresh fold"]
    assert figures["digest mismatches logged"] == figures["tracebacks"] == 0


def test_a_frozen_worker_restores_if_the_log_was_trimmed_and_its_repeats_change_nothing(
    new_pipeline, client
):
    pipeline = new_pipeline(2, client)
    workers = pipeline.start_many(2, *QUICK_FAILOVER, "--snapshot-interval", 0.1, "--history", 0)
    sleeper, other = workers
    log, events = pipeline.names.log, urls(600)

    # The sleeper freezes with an update in hand, which it writes once others have logged it too.
    with pipeline.refusing(pipeline.names.updates):
        pipeline.send(events[:100])
        wait_until(lambda: sleeper.metric("write_failures_total", topic=log.topic), "a refusal")
        sleeper.process.send_signal(signal.SIGSTOP)
    pipeline.wait_agreed([other], 100)
    sent, seen_end = 100, pipeline.end(log.topic)
    while pipeline.first(log.topic) <= seen_end:
        pipeline.send(events[sent : (sent := sent + 10)])
        pipeline.wait_agreed([other], sent)
        other.wait_for("snapshot_lag_records", 0)
    sleeper.process.send_signal(signal.SIGCONT)

    wait_until(lambda: other.metric("model_skipped_labels", reason="repeated"), "the stale write")
    pipeline.wait_balanced(workers)
    pipeline.send(events[sent : sent + 50])
    pipeline.wait_agreed(workers, sent + 50)
    assert sleeper.metric("restores_total") >= 1


def test_workers_that_start_one_by_one_all_get_ready_though_one_is_killed(new_pipeline):
    pipeline, events = new_pipeline(6), urls(600)
    first = pipeline.start(*QUICK_FAILOVER)
    pipeline.send(events[:300])
    pipeline.wait_drained()
    first.kill()  # It leaves no snapshot, so the others must fold the whole log.
    pipeline.send(events[300:])
    workers = []
    for _ in range(3):
        workers.append(worker := pipeline.launch(*QUICK_FAILOVER))
        wait_until(lambda w=worker: w.get("/healthz")[0] == 200, "a worker to be alive", 90)
    workers.pop(1).kill()
    pipeline.wait_balanced([worker.wait_ready() for worker in workers])
    pipeline.wait_agreed(workers, len(events))


def test_without_a_broker_workers_are_alive_but_not_ready_and_still_stop(private_broker, tmp_path):
    kafka = private_broker()
    with Pipeline(kafka.address, "outage", tmp_path, 4) as pipeline:
        clients = ("kafka-python", "librdkafka") * 2
        workers = [pipeline.launch("--client", c, "--snapshot-interval", 0.5) for c in clients]
        pipeline.wait_balanced([worker.wait_ready() for worker in workers])
        pipeline.send(urls(2000))
        kafka.kill()
        # Two are stopped before they know of the outage, and two after.
        for worker in workers[:2]:
            worker.process.send_signal(signal.SIGTERM)
        for worker in workers[2:]:
            worker.wait_for("ready", 0)
            assert (worker.get("/healthz")[0], worker.get("/readyz")[0]) == (200, 503)
            worker.process.send_signal(signal.SIGTERM)
        assert [worker.wait_exit(40) for worker in workers] == [0] * 4
