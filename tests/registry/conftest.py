import os

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient

from harness.registry import StandInRegistry


@pytest.fixture
def stand_in():
    with StandInRegistry() as registry:
        yield registry


@pytest.fixture
def url(stand_in):
    """The registry at DRIFTLINE_TEST_REGISTRY, or else the stand-in."""
    return os.environ.get("DRIFTLINE_TEST_REGISTRY") or stand_in.url


@pytest.fixture
def producers_client(url):
    with SchemaRegistryClient({"url": url}) as client:
        yield client
