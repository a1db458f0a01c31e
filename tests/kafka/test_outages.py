import socket
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import cycle

import pytest

from driftline.kafka import tuning
from driftline.kafka.client import Commit, DeliveryError, Unavailable
from driftline.kafka.connection import CLIENTS, Connection, connect
from driftline.kafka.failures import refusal
from harness.clients import Clients, consume, read, share_out
from harness.waiting import free_port, wait_until


@pytest.fixture
def quick_to_give_up(monkeypatch):
    monkeypatch.setattr(tuning, "CONNECT_TIMEOUT", 1.0)


def assert_unreachable(connection, capfd):
    threads = set(threading.enumerate())
    advice = f"{connection.bootstrap}.*--bootstrap.*{connection.security_protocol}"
    with pytest.raises(Unavailable, match=advice):
        connect(connection).admin()
    assert set(threading.enumerate()) <= threads
    assert capfd.readouterr().err == ""


def test_a_closed_port_gives_one_clear_error(client, quick_to_give_up, capfd, caplog):
    assert_unreachable(Connection(f"127.0.0.1:{free_port()}", client), capfd)
    assert [record for record in caplog.records if record.name.startswith("driftline")] == []


@pytest.mark.parametrize("protocol", ["PLAINTEXT", "SSL"])
def test_a_server_that_never_answers_does_not_hang_us(client, protocol, quick_to_give_up, capfd):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        assert_unreachable(Connection(address, client, security_protocol=protocol), capfd)


@pytest.mark.parametrize("listener", ["TLS", "SASL"])
def test_the_wrong_protocol_is_suggested(secured_broker, client, listener, quick_to_give_up, capfd):
    assert_unreachable(Connection(secured_broker.addresses[listener], client), capfd)


@pytest.mark.parametrize("cause", ["Timed out in queue", "Broker transport failure"])
def test_a_broker_that_dies_during_the_sign_in_has_not_refused_us(cause):
    # As librdkafka reported it when the kill below happened to fall there.
    report = f"SASL authentication error: SaslAuthenticateRequest failed: Local: {cause}"
    assert refusal(Connection("127.0.0.1:9092"), report) is None


def test_a_reset_just_before_tls_begins_is_an_outage(secured_broker, unique, monkeypatch):
    wrap, resets = ssl.SSLContext.wrap_socket, cycle([False, True])

    def wrap_or_reset(context, connection, **options):
        if next(resets):
            connection.close()
            raise ConnectionResetError
        return wrap(context, connection, **options)

    with Clients(secured_broker.connection("SASL_SSL", client="kafka-python")) as clients:
        clients.topic(unique)
        clients.write(unique, [b"event"])
        monkeypatch.setattr(ssl.SSLContext, "wrap_socket", wrap_or_reset)
        assert consume(clients.consumer(unique, unique), 1).values == [b"event"]


class Survivor:
    """One library's clients, before, during and after an outage."""

    def __init__(self, stack, connection, name):
        self.name = f"{name}-{connection.client}"
        patient = replace(connection, settings={"delivery.timeout.ms": "300000"})
        self.clients = stack.enter_context(Clients(patient))
        hasty = replace(connection, settings={"delivery.timeout.ms": "2000"})
        self.hasty = stack.enter_context(Clients(hasty))

    def before(self):
        [self.partition] = self.clients.topic(self.name)
        self.clients.write(self.name, [b"before"])
        self.reader = self.clients.reader(self.name)
        self.consumer = self.clients.consumer(self.name, self.name, session_timeout=3)
        self.leaver = self.clients.consumer(f"{self.name}-leaver", self.name, session_timeout=3)
        share_out([self.leaver], [self.partition])
        assert read(self.reader, 1).values == consume(self.consumer, 1).values == [b"before"]
        self.commit(1)
        assert self.clients.admin.group_commits(self.name) == {self.partition: Commit(1, "")}

    def during(self):
        self.receipt = self.clients.producer.append(self.name, b"during")
        assert not self.clients.producer.confirm(0.1)
        assert not self.reader.poll(0.1)
        assert not self.consumer.poll(10, 0.1)
        calls = [self.give_up, self.leaver.close, self.fail_to_commit, self.fail_to_list]
        with ThreadPoolExecutor(len(calls)) as pool:
            for call in [pool.submit(call) for call in calls]:
                call.result(timeout=25)

    def give_up(self):
        with pytest.raises(DeliveryError, match=self.name):
            self.hasty.write(self.name, [b"given up"])

    def fail_to_commit(self):
        assert not self.consumer.commit({self.partition: Commit(1, "unconfirmed")})

    def fail_to_list(self):
        with pytest.raises(Unavailable, match=self.name):
            self.clients.admin.end_offsets([self.partition])

    def after(self):
        self.clients.confirm()
        assert self.receipt.offset == 1
        self.clients.write(self.name, [b"after"])
        assert read(self.reader, 2).values == [b"during", b"after"]
        assert consume(self.consumer, 2).values == [b"during", b"after"]
        self.commit(3)
        assert self.clients.admin.group_commits(self.name) == {self.partition: Commit(3, "")}
        wait_until(self.write_hastily, "the producer that gave up to write again")

    def commit(self, offset):
        commits = {self.partition: Commit(offset, "")}
        wait_until(lambda: self.consumer.hold() or self.consumer.commit(commits), "a commit")

    def write_hastily(self):
        with suppress(DeliveryError):
            self.hasty.write(self.name, [b"again"])
            return True


def test_no_call_hangs_with_a_broker_and_every_client_outlives_its_kill(
    secured_broker, unique, capfd, monkeypatch
):
    monkeypatch.setattr(tuning, "REQUEST_TIMEOUT", 5.0)
    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        survivors = [
            Survivor(stack, secured_broker.connection("SASL_SSL", client=client), unique)
            for client in CLIENTS
        ]
        list(pool.map(Survivor.before, survivors))
        with secured_broker.frozen():
            list(pool.map(Survivor.fail_to_commit, survivors, timeout=25))
        secured_broker.kill()
        try:
            list(pool.map(Survivor.during, survivors))
        finally:
            secured_broker.start()
        list(pool.map(Survivor.after, survivors))
    assert capfd.readouterr().err == ""
