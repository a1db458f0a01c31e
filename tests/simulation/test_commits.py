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
