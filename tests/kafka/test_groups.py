import signal
import subprocess
import sys
from contextlib import ExitStack

import pytest

from driftline.kafka.client import Commit
from driftline.kafka.connection import CLIENTS
from harness.clients import consume, numbered, share_out
from harness.waiting import wait_until

# Reports each assignment, and what became of a commit to its former partitions.
MEMBER = """
import sys
from driftline.kafka.client import Commit
from driftline.kafka.connection import Connection, connect

broker, client, name = sys.argv[1:]
cluster = connect(Connection(broker, client))
consumer = cluster.consumer(name, [name], session_timeout=1.5, headers=False)
while not consumer.assignment().partitions:
    consumer.poll(10, 0.05)
before = consumer.assignment()
print("joined", flush=True)
input()
print(consumer.commit({partition: Commit(9, "") for partition in before.partitions}), flush=True)
while consumer.assignment().epoch == before.epoch or not consumer.assignment().partitions:
    consumer.poll(10, 0.05)
consumer.close()
"""


@pytest.fixture
def both(opened):
    with ExitStack() as stack:
        yield [stack.enter_context(opened(client).borrowed()) for client in CLIENTS]


def test_the_epoch_rises_with_every_rebalance_and_only_then(clients, unique):
    partitions = clients.topic(unique, 2)
    first = clients.consumer(unique, unique)
    epochs = [first.assignment().epoch]
    share_out([first], partitions)
    epochs.append(first.assignment().epoch)
    clients.write(unique, numbered(5))
    consume(first, 5)
    assert first.assignment().epoch == epochs[-1]
    second = clients.consumer(unique, unique)
    share_out([first, second], partitions)
    epochs.append(first.assignment().epoch)
    assert first.positions().keys() <= first.assignment().partitions
    assert not first.commit(dict.fromkeys(second.assignment().partitions, Commit(1, "")))
    second.close()
    share_out([first], partitions)
    epochs.append(first.assignment().epoch)
    assert epochs == sorted(set(epochs))
    assert sorted(consume(first, 5).values) == numbered(5), "Uncommitted records come again"


def test_a_join_that_ends_between_two_calls_is_kept(clients, unique):
    partitions = clients.topic(unique, 2)
    busy, other = clients.consumer(unique, unique), clients.consumer(unique, unique)

    def both_own_one():
        for consumer in (busy, other):
            consumer.hold()
        return all(len(consumer.assignment().partitions) == 1 for consumer in (busy, other))

    wait_until(both_own_one, "a share for each", interval=0.3)
    assert busy.assignment().partitions | other.assignment().partitions == set(partitions)


def test_a_member_frozen_past_its_session_cannot_commit_and_rejoins(broker, clients, unique):
    partitions = clients.topic(unique, 2)
    command = [sys.executable, "-c", MEMBER, broker, clients.connection.client, unique]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as frozen:
        try:
            assert frozen.stdout.readline() == "joined\n"
            frozen.send_signal(signal.SIGSTOP)
            heir = clients.consumer(unique, unique)
            share_out([heir], partitions)
            frozen.send_signal(signal.SIGCONT)
            print(file=frozen.stdin, flush=True)
            wait_until(lambda: heir.hold() or frozen.poll() is not None, "the member to rejoin")
            assert frozen.communicate() == ("False\n", "")
            assert clients.admin.group_commits(unique) == {}
        finally:
            frozen.kill()


@pytest.mark.parametrize("order", [1, -1], ids=[f"{client} leads" for client in CLIENTS])
def test_the_two_libraries_share_a_group_and_its_commits(both, unique, order):
    leader, follower = both[::order]
    partitions = leader.topic(unique, 4)
    first = leader.consumer(unique, unique)
    share_out([first], partitions)
    second = follower.consumer(unique, unique)
    share_out([first, second], partitions)
    for consumer in (first, second):
        assert len(consumer.assignment().partitions) == 2
        assert consumer.commit(dict.fromkeys(consumer.assignment().partitions, Commit(0, "id")))
    for clients, consumer in ((leader, first), (follower, second)):
        expected = dict.fromkeys(partitions, Commit(0, "id"))
        assert consumer.committed(partitions) == clients.admin.group_commits(unique) == expected
    assert set(leader.admin.group_members(unique)) == set(follower.admin.group_members(unique))


def test_the_two_libraries_agree_on_topic_ids(both, unique):
    # Enough ids that some have a sign bit set, and some a character outside plain base64.
    for name in (f"{unique}-{number}" for number in range(8)):
        both[0].topic(name)
        assert both[0].admin.topic(name) == both[1].admin.topic(name)


def test_the_two_libraries_partition_keys_as_java_does(both, unique):
    both[0].topic(unique, 7)
    # With the hashes that Apache Kafka's UtilsTest expects of murmur2.
    java = {b"21": -973932308, b"foobar": -790332482, b"abc": 479470107}
    keys = [b"", *java, *(bytes(range(250 - size, 250)) for size in range(1, 70))]
    for clients in both:
        clients.write(unique, keys, keys)
    records = consume(both[0].consumer(unique, unique), 2 * len(keys))
    places = set(zip(records.keys, records.partitions, strict=True))
    assert len(places) == len(keys)
    assert {(key, (hashed & 0x7FFFFFFF) % 7) for key, hashed in java.items()} <= places
