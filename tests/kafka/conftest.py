"""Every test that takes `client` or `clients` runs once on each library."""

from contextlib import ExitStack, closing
from functools import cache

import pytest
from kafka import KafkaAdminClient

from driftline.kafka.connection import CLIENTS, Connection
from harness.clients import Clients, numbered


@pytest.fixture(params=CLIENTS)
def client(request):
    return request.param


@pytest.fixture(scope="module")
def opened(broker):
    """`opened(client)` returns one admin and producer for a whole file, as they open slowly."""
    with ExitStack() as stack:
        yield cache(lambda client: stack.enter_context(Clients(Connection(broker, client))))


@pytest.fixture
def clients(opened, client):
    """The readers and consumers that a test opens close with it."""
    with opened(client).borrowed() as borrowed:
        yield borrowed


@pytest.fixture
def trimmed(clients, unique):
    """The one partition of the topic `unique`. It has offsets 5 to 9 left."""
    [partition] = clients.topic(unique)
    clients.write(unique, numbered(10))
    clients.admin.delete_records(partition, 5)
    return partition


@pytest.fixture(scope="session")
def administrator(broker):
    """For what is done to a cluster behind Driftline's back."""
    with closing(KafkaAdminClient(bootstrap_servers=broker)) as admin:
        yield admin
