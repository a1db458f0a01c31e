"""Brokers that are older or stricter than Apache Kafka with its defaults."""

import subprocess
import sys
import threading
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import pytest
from kafka.producer.sender import Sender
from kafka.protocol.consumer import FetchResponse, ListOffsetsResponse
from kafka.protocol.metadata import FindCoordinatorResponse, MetadataResponse

from driftline.errors import SettingsError
from driftline.kafka import tuning
from driftline.kafka.client import Commit, DeliveryError, Forbidden, Unavailable, Unsupported
from driftline.kafka.connection import Connection, connect
from driftline.kafka.topics import Names, set_up
from harness.clients import Clients, consume, numbered, read, share_out
from harness.proxy import NO_TOPIC_IDS, Proxy, rewritten
from harness.waiting import free_port, wait_until

# As Apache Kafka 4.3 marks them in org.apache.kafka.common.protocol.Errors.
RETRIABLE = [2, 3, 5, 6, 7, 9, 13, 14, 15, 16, 19, 20, 41, 51, 56, 70, 71, 72, 74, 75, 78, 80, 83]
RETRIABLE += [84, 88, 89, 100, 103, 106, 122, 123, 133]


@pytest.fixture
def proxy(broker):
    with Proxy(broker) as running:
        yield running


@pytest.fixture
def through(proxy, client):
    """`through(versions)` returns clients of a broker that offers no more than those."""
    opened = []

    def open_clients(versions=()):
        proxy.offer(dict(versions))
        opened.append(Clients(Connection(proxy.address, client)))
        return opened[-1]

    yield open_clients
    for clients in opened:
        clients.close()


def warnings(caplog):
    return [record.getMessage() for record in caplog.records if record.levelname == "WARNING"]


def test_a_broker_without_topic_ids_gives_empty_ones_until_it_is_upgraded(proxy, through, unique):
    old = through(NO_TOPIC_IDS)
    old.topic(unique)
    assert old.admin.topic(unique).id == ""
    old.write(unique, [b"old"])
    consumer = old.consumer(unique, unique)
    assert consume(consumer, 1).values == [b"old"]
    new = through()
    assert len(new.admin.topic(unique).id) == 22
    old.write(unique, [b"new"])
    assert consume(consumer, 1).values == [b"new"]
    assert proxy.requests["Produce"] >= 2


def test_missing_calls_are_told_from_failures(through, unique, caplog):
    clients = through({"DescribeConfigs": None, "DeleteRecords": None})
    names = Names.of(unique)
    for _ in ("created", "checked"):
        set_up(clients.admin, names, names.specs()[3:4])
    [warning] = warnings(caplog)
    assert f"settings of {names.updates} were not checked" in warning
    clients.write(names.updates, numbered(2))
    with pytest.raises(Unsupported):
        clients.admin.topic_config(names.updates)
    with pytest.raises(Unsupported):
        clients.admin.delete_records(names.log, 1)


def test_a_topic_is_made_without_the_settings_that_a_policy_refuses(proxy, through, unique, caplog):
    proxy.refused_settings = {"segment.ms", "segment.bytes", "unclean.leader.election.enable"}
    admin, names = through().admin, Names.of(unique)
    set_up(admin, names, names.specs()[4:])
    config = admin.topic_config(names.snapshots)
    assert (config["cleanup.policy"], config["min.cleanable.dirty.ratio"]) == ("compact", "0.1")
    assert config["segment.ms"] != "600000"
    [warning] = warnings(caplog)
    assert all(setting in warning for setting in proxy.refused_settings)


def test_a_setting_that_keeps_the_model_is_never_left_out(proxy, through, unique):
    proxy.refused_settings = {"retention.ms"}
    admin, names = through().admin, Names.of(unique)
    with pytest.raises(Forbidden, match=r"retention\.ms.*driftline topics"):
        set_up(admin, names, names.specs()[3:4])
    assert admin.topic(names.updates) is None


def test_a_review_topic_can_be_shared_by_a_team(clients, unique):
    names = Names.of(unique)
    set_up(clients.admin, names, names.review_specs())
    assert [clients.admin.topic(name).partitions for name in (names.review, names.labels)] == [
        12,
        1,
    ]


def test_the_topics_for_review_get_in_no_other_pipelines_way():
    names = Names.of("spam", predictions="spam.review")
    assert "spam.labels" not in [spec.name for spec in names.specs()]
    with pytest.raises(SettingsError, match="name of its own"):
        names.review_specs()


def failing(kind, topics, codes):
    """An edit that gives the partitions of each answer the next of the codes, while they last."""

    def fail(answer):
        partitions = [each for topic in getattr(answer, topics) for each in topic.partitions]
        if partitions and codes:
            code = codes.pop()
            for partition in partitions:
                partition.error_code = code

    return partial(rewritten, kind, change=fail)


def test_every_retriable_code_is_retried_by_an_admin(proxy, through, unique):
    clients = through()
    [partition] = clients.topic(unique)
    for code in RETRIABLE:
        codes = [code]
        with proxy.editing("ListOffsets", failing(ListOffsetsResponse, "topics", codes)):
            assert clients.admin.end_offsets([partition]) == {partition: 0}
        assert not codes


def test_an_admin_follows_a_role_that_moved(proxy, unique):
    def lose_controller(answer):
        if proxy.requests["Metadata"] == asked + 2:  # after the look at the topic
            answer.controller_id = 99

    def lose_coordinator(answer):
        if proxy.requests["FindCoordinator"] == 1:
            [found] = answer.coordinators
            found.node_id, found.port = 99, free_port()

    with closing(connect(Connection(proxy.address)).admin()) as admin:
        asked = proxy.requests["Metadata"]
        with proxy.editing(
            "Metadata", partial(rewritten, MetadataResponse, change=lose_controller)
        ):
            admin.create_topic(unique, 1, {})
        lost = partial(rewritten, FindCoordinatorResponse, change=lose_coordinator)
        with proxy.editing("FindCoordinator", lost):
            assert admin.group_commits(unique) == {}


def test_an_answer_that_came_too_late_is_not_given_to_the_next_question(proxy, unique, monkeypatch):
    def first_answer():
        with suppress(Unavailable):  # So short a timeout can also end a call that is not delayed.
            return [consumer.committed(partitions)]

    with Clients(Connection(proxy.address, settings={"request.timeout.ms": "30000"})) as clients:
        partitions = clients.topic(unique)
        monkeypatch.setattr(tuning, "REQUEST_TIMEOUT", 3.0)
        consumer = clients.consumer(unique, unique, session_timeout=20)
        share_out([consumer], partitions)
        with proxy.delaying("OffsetFetch"), pytest.raises(Unavailable):
            consumer.committed(partitions)
        commits = dict.fromkeys(partitions, Commit(0, "new"))
        wait_until(lambda: consumer.commit(commits), "a commit")
        assert wait_until(first_answer, "an answer") == [commits]


def test_a_write_that_was_given_up_leaves_no_thread_behind(proxy, unique):
    hasty = {"delivery.timeout.ms": "1000", "request.timeout.ms": "60000"}
    with Clients(Connection(proxy.address, settings=hasty)) as clients:
        clients.topic(unique)
        [sender] = [it for it in threading.enumerate() if isinstance(it, Sender)][-1:]
        with proxy.delaying("Produce"):
            with pytest.raises(DeliveryError, match=unique):
                clients.write(unique, [b"given up"])
            wait_until(lambda: not sender.is_alive(), "the producer's thread to end")


# In a process of its own, since the fault is an abort.
LATE_COORDINATOR = """
import sys, pytest
from driftline.kafka import tuning
from driftline.kafka.client import Unavailable
from driftline.kafka.connection import Connection, connect
from harness.proxy import Proxy

broker, group = sys.argv[1:]
with Proxy(broker) as proxy:
    for own in ({}, {"ssl.endpoint.identification.algorithm": "none"}):
        tuning.REQUEST_TIMEOUT = 30
        settings = {"socket.timeout.ms": "60000"} | own
        admin = connect(Connection(proxy.address, "librdkafka", settings=settings)).admin()
        admin.topic(group)
        tuning.REQUEST_TIMEOUT = 1
        with proxy.delaying("FindCoordinator"), pytest.raises(Unavailable) as held_on_to:
            admin.group_commits(group)
        while True:
            try:
                assert (admin.group_commits(group), admin.group_members(group)) == ({}, [])
                break
            except Unavailable:
                pass
        admin.close()
"""


def test_a_coordinator_that_is_found_too_late_does_not_abort_librdkafka(broker, unique):
    command = [sys.executable, "-c", LATE_COORDINATOR, broker, unique]
    root = Path(__file__).parents[2]
    result = subprocess.run(command, capture_output=True, text=True, timeout=90, cwd=root)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("kind", ["reader", "consumer"])
def test_retriable_codes_in_a_fetch_lose_no_record(proxy, through, unique, kind):
    clients = through()
    clients.topic(unique)
    clients.write(unique, numbered(3))
    codes = [2, 70, 71, 72, 103, 106, 133]
    with proxy.editing("Fetch", failing(FetchResponse, "responses", codes)):
        if kind == "reader":
            records = read(clients.reader(unique), 3)
        else:
            records = consume(clients.consumer(unique, unique), 3)
    assert (records.values, codes) == (numbered(3), [])
