"""Every test that takes `client` or `clients` runs once on each library."""

from contextlib import closing

import pytest
from kafka import KafkaAdminClient

from driftline.kafka.connection import CLIENTS, Connection
from tests.support.clients import Clients


@pytest.fixture(params=CLIENTS)
def client(request):
    return request.param


@pytest.fixture
def clients(broker, client):
    with Clients(Connection(broker, client)) as opened:
        yield opened


@pytest.fixture(scope="session")
def administrator(broker):
    """For what is done to a cluster behind Driftline's back."""
    with closing(KafkaAdminClient(bootstrap_servers=broker)) as admin:
        yield admin
