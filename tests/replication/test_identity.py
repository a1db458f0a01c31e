"""The ids of inputs, while a broker gains ids and topics are made again."""

import pytest

from driftline.events.records import Partition
from driftline.fold.log import Start
from driftline.fold.log_format import encode_record
from driftline.kafka.client import Topic
from driftline.replication.identity import NO_ID
from harness.simulation.world import NAMES, World


@pytest.fixture
def world():
    with World(0, {"a": 1, "b": 1}) as world:
        world.cluster.has_topic_ids = False
        yield world


def restart(world):
    for process in list(world.processes):
        world.kill(process)
    return world.start().worker.intake.topic_ids


def learn(world, topic, count):
    for number in range(count):
        world.send(topic, {"text": f"word{number} of {count}", "label": "spam"})
    assert world.settle()
    return world.fold_afresh().model.learned


def make_again(world, name):
    world.cluster.logs[Partition(name, 0)].clear()
    del world.cluster.commits[Partition(name, 0)]
    topic = world.cluster.topic
    world.cluster.topic = lambda n: Topic("new", 1) if n == name else topic(n)


def test_inputs_that_an_earlier_release_gave_one_id_are_told_apart(world):
    for name in "ab":
        world.cluster.write(NAMES.log, None, encode_record(Start(name, NO_ID, {})))
    ids = restart(world)
    assert len({NO_ID, *ids.values()}) == 3
    world.cluster.has_topic_ids = True
    assert restart(world) == ids


@pytest.mark.parametrize("was_real_id_seen", [True, False])
def test_once_there_are_ids_a_topic_that_is_made_again_is_read_as_new(world, was_real_id_seen):
    ids = restart(world)
    assert learn(world, "a", 5) == 5
    world.cluster.has_topic_ids = True
    if was_real_id_seen:
        assert restart(world) == ids
    make_again(world, "a")
    assert restart(world) == ids | {"a": "new"}
    assert learn(world, "a", 8) == 13
    assert restart(world) == ids | {"a": "new"}


def test_without_ids_a_topic_that_was_made_again_is_pointed_out(world, caplog):
    restart(world)
    learn(world, "a", 5)
    world.cluster.logs[Partition("a", 0)].clear()
    restart(world)
    assert "'a' ends before labels that were learned from it" in caplog.text
