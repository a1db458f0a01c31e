"""Every test that takes `client` or `clients` runs once on each library."""

from contextlib import closing

import pytest
from kafka import KafkaAdminClient

from driftline.kafka.connection import CLIENTS, Connection
from harness.clients import Clients, numbered


@pytest.fixture(params=CLIENTS)
def client(request):
    return request.param


@pytest.fixture
def clients(broker, client):
    with Clients(Connection(broker, client)) as opened:
        yield opened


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
