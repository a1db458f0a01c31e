import confluent_kafka
import pytest
from confluent_kafka import OFFSET_INVALID
from kafka import errors

from driftline.kafka.client import Commit, Forbidden, KafkaError, OutOfRange
from driftline.kafka.connection import Connection
from driftline.kafka.kafka_python.network import describe
from harness.clients import Clients, numbered, share_out
from harness.waiting import wait_until


def test_a_created_topic_has_its_partitions_and_settings(clients, unique):
    assert clients.admin.topic(unique) is None
    clients.topic(unique, 3, {"retention.ms": "-1"})
    assert clients.admin.topic(unique).partitions == 3
    config = clients.admin.topic_config(unique)
    assert (config["retention.ms"], config["cleanup.policy"]) == ("-1", "delete")


def test_creating_a_topic_that_exists_changes_nothing(clients, unique):
    clients.topic(unique, 2)
    before = clients.admin.topic(unique)
    clients.admin.create_topic(unique, 5, {"retention.ms": "1"})
    assert clients.admin.topic(unique) == before
    assert clients.admin.topic_config(unique)["retention.ms"] != "1"


def test_a_topic_made_again_has_another_id(clients, administrator, unique):
    clients.topic(unique)
    first = clients.admin.topic(unique).id
    administrator.delete_topics([unique])
    wait_until(lambda: clients.admin.topic(unique) is None, "the topic to go")
    clients.topic(unique)
    assert clients.admin.topic(unique).id != first


def test_a_refused_topic_setting_is_named(clients, unique):
    with pytest.raises(KafkaError, match=rf"create topic '{unique}'.*no\.such\.setting"):
        clients.topic(unique, config={"no.such.setting": "1"})


def test_an_invalid_topic_name_is_explained(clients):
    with pytest.raises(KafkaError, match=r"'no spaces'.*a-z"):
        clients.admin.topic("no spaces")


def test_deleting_records_moves_the_start_only(clients, unique):
    [partition] = clients.topic(unique)
    clients.write(unique, numbered(10))
    clients.admin.delete_records(partition, 4)
    clients.admin.delete_records(partition, -1)
    with pytest.raises(OutOfRange):
        clients.admin.delete_records(partition, 11)
    assert clients.admin.start_offsets([partition]) == {partition: 4}
    assert clients.admin.end_offsets([partition]) == {partition: 10}
    assert clients.admin.end_offsets([]) == {}


def test_a_compacted_topic_forbids_deleting_records(clients, unique):
    [partition] = clients.topic(unique, config={"cleanup.policy": "compact"})
    clients.write(unique, [b"value"], [b"key"])
    with pytest.raises(Forbidden, match="policy"):
        clients.admin.delete_records(partition, 1)


def test_offsets_are_found_by_time(broker, clients, unique):
    used, empty = clients.topic(unique, 2, {"retention.ms": "-1"})
    writer = confluent_kafka.Producer({"bootstrap.servers": broker})
    for timestamp in (1000, 3000, 2000, 4000):
        writer.produce(unique, b"value", partition=0, timestamp=timestamp)
    writer.close()
    for timestamp, offset in {-1: 0, 0: 0, 1000: 0, 2000: 1, 4000: 3, 4001: 4}.items():
        assert clients.admin.offsets_at([used, empty], timestamp) == {used: offset, empty: 0}


@pytest.mark.parametrize(("own", "note"), [({}, "v2+a=b"), ({"client.id": "team+a"}, None)])
def test_a_members_note_is_seen_unless_the_user_chose_the_client_id(
    broker, client, unique, own, note
):
    with Clients(Connection(broker, client, settings=own)) as clients:
        partitions = clients.topic(unique)
        share_out([clients.consumer(unique, unique, note="v2+a=b")], partitions)
        [member] = clients.admin.group_members(unique)
    assert (member.note, member.client_id) == (note, own.get("client.id", "driftline+v2+a=b"))


def test_more_replicas_than_nodes_are_refused(clients, unique):
    with pytest.raises(KafkaError, match="brokers are up"):
        clients.admin.create_topic(unique, 1, {}, replicas=2)


def test_an_unknown_group_is_empty(clients, unique):
    assert clients.admin.group_members(unique) == []
    assert clients.admin.group_commits(unique) == {}


def test_a_group_shows_its_members_and_commits(clients, unique):
    partitions = clients.topic(unique, 2)
    consumer = clients.consumer(unique, unique)
    share_out([consumer], partitions)
    commits = {partitions[1]: Commit(7, "note")}
    assert consumer.commit(commits)
    [member] = clients.admin.group_members(unique)
    assert (member.client_id, member.partitions) == ("driftline", frozenset(partitions))
    assert member.host[0] != "/"
    consumer.close()
    assert clients.admin.group_members(unique) == []
    assert clients.admin.group_commits(unique) == commits


def test_a_lost_connection_is_an_outage_whatever_error_it_quotes():
    refusal = errors.SaslAuthenticationFailedError("Cannot change principals")
    assert describe(errors.KafkaConnectionError(str(refusal))).is_transient


def test_librdkafka_asks_again_when_it_answers_with_no_offset(broker, unique, monkeypatch):
    with Clients(Connection(broker, "librdkafka")) as clients:
        [partition] = clients.topic(unique)
        clients.write(unique, [b"value"])
        call, spoiled = clients.admin._call, []

        def spoil_first_offset(*arguments, **options):
            answers = call(*arguments, **options)
            if "isolation_level" in options and not spoiled:
                spoiled.extend(answers.values())
                spoiled[0].offset = OFFSET_INVALID
            return answers

        monkeypatch.setattr(clients.admin, "_call", spoil_first_offset)
        assert clients.admin.end_offsets([partition]) == {partition: 1}
        assert spoiled
