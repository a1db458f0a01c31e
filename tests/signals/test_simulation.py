"""Activity under kills, freezes, rebalances and failed writes, in seeded orders."""

import json
from collections import Counter

import numpy as np
import pytest

from driftline.events.records import Partition
from driftline.features.spec import FeatureSpec
from driftline.signals._encoding import as_json
from driftline.signals.mention import are_lost
from driftline.worker import shared_activity
from harness.simulation.world import NAMES, World

# All events have one time, so nothing decays, and `day` is a plain count.
FEATURES = FeatureSpec(bits=10, entities=(("site", "site"), ("user", "user")), time="time")
EVENTS = 150


def send(world, number, partition, **fields):
    """The site is in every partition. A user is in one, so its events have one order."""
    event = {"id": str(number), "text": "hi", "site": "s", "user": partition, "time": 1} | fields
    world.cluster.write(Partition("events", partition), None, json.dumps(event).encode())


def run_with_faults(world):
    """Return, by id, how many earlier events its user had."""
    world.cluster.is_faulty, seen, earlier = True, Counter(), {}
    for number in range(EVENTS):
        partition, label = world.random.randrange(3), world.random.choice(["ham", "spam"])
        earlier[str(number)] = seen[partition]
        seen[partition] += 1
        send(world, number, partition, **({"label": label} if number % 2 else {}))
        if number % 2 == 0 and number >= 20:
            world.send("labels", {"id": str(number - 20), "label": label})
        for _ in range(8):
            world.tick()
    assert world.settle()
    return earlier


def site_counts(world):
    """Send one more event to each partition in turn, and return what each saw of the site."""
    counts = []
    for partition in range(3):
        for _ in range(100):
            world.cluster.clock.sleep(0.02)
            for process in world.processes:
                process.worker.step()
        send(world, -1, partition)
        assert world.settle()
        counts.append(json.loads(world.published(NAMES.predictions)[-1])["signals"]["site"]["day"])
    return counts


@pytest.mark.parametrize("seed", range(3))
def test_each_event_counts_once_and_no_label_learns_from_the_future(seed):
    with World(seed, features=FEATURES, label_window=3600) as world:
        earlier = run_with_faults(world)
        assert {"crashes", "rebalances"} <= world.faults.keys()
        assert site_counts(world) == [EVENTS, EVENTS + 1, EVENTS + 2]

        learned = []
        world.fold_afresh(lambda outcome: learned.append(outcome.examples))
        served = {
            (prediction["id"], json.dumps(prediction["signals"]))
            for prediction in map(json.loads, world.published(NAMES.predictions))
        }
        checked = 0
        for examples in learned:
            if not (mentions := examples.rows.mentions):
                continue
            encoded = as_json(mentions, FEATURES.entity_names)
            for at in np.flatnonzero(~are_lost(mentions)):
                event_id, signals = examples.ids[at], json.loads(bytes(encoded[at]))
                assert (event_id, json.dumps(signals)) in served
                assert signals["user"]["day"] == earlier[event_id]
                assert signals["user"]["bad"] + signals["user"]["good"] <= earlier[event_id]
                checked += 1
        assert checked > EVENTS / 3


def test_a_restart_of_all_goes_on_from_a_checkpoint(monkeypatch):
    monkeypatch.setattr(shared_activity, "_CHECKPOINT_SECONDS", 100)
    with World(0, features=FEATURES) as world:
        for turn in range(3):
            for number in range(10):
                send(world, 10 * turn + number, number % 3)
            assert world.settle()
            if turn < 2:
                world.cluster.clock.sleep(101)
                assert world.settle()
                assert world.processes[0].worker.activity.wait_for_checkpoint(30)
                assert world.settle()
        assert world.cluster.starts[Partition(NAMES.activity, 0)] > 0
        world.kill(world.processes[0])
        assert world.settle()
        assert site_counts(world) == [30, 31, 32]
