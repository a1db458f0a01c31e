"""When a worker commits, on a cluster without faults whose clock moves only by hand."""

import json

import pytest

from driftline.events.records import Partition
from harness.simulation.world import World

INPUT = Partition("events", 0)
POLLED = 4


def commits_while_serving_one_poll(world, seconds_a_step, monkeypatch):
    """A new model learns each label before the next is scored, so the poll makes four batches."""
    cluster = world.cluster
    monkeypatch.setattr(cluster.random, "randint", lambda *_: POLLED)
    process = world.start()
    process.worker.step()
    process.worker.commit()
    for number in range(POLLED):
        event = {"text": f"word{number}", "label": ["ham", "spam"][number % 2]}
        cluster.write(INPUT, None, json.dumps(event).encode())
    offsets = set()
    for _ in range(10 * POLLED):
        cluster.clock.sleep(seconds_a_step)
        process.worker.step()
        if commit := cluster.commits.get(INPUT):
            assert commit.offset <= process.replica.fold.model.learned + 1
            offsets.add(commit.offset)
    return sorted(offsets)


@pytest.mark.parametrize(("seconds_a_step", "offsets"), [(0, [4]), (0.11, [1, 2, 3, 4])])
def test_batches_of_one_poll_share_a_commit_only_briefly(seconds_a_step, offsets, monkeypatch):
    with World(0) as world:
        assert commits_while_serving_one_poll(world, seconds_a_step, monkeypatch) == offsets


def test_events_are_counted_before_the_lag_shows_them_as_served(monkeypatch):
    with World(0) as world:
        process, counted = world.start(), []
        advance = process.worker.intake.advance

        def count_and_advance(reached):
            if reached.get(INPUT):
                [events] = [f for f in process.metrics.collect() if f.name == "driftline_events"]
                counted.append(sum(sample.value for sample in events.samples))
            advance(reached)

        monkeypatch.setattr(process.worker.intake, "advance", count_and_advance)
        world.cluster.write(INPUT, None, b'{"text": "hello"}')
        assert world.settle()
        assert set(counted) == {1}
