"""Pipelines on the shared broker, for tests that run real worker processes."""

from contextlib import ExitStack, closing

import pytest
from kafka import KafkaAdminClient

from driftline.kafka.connection import CLIENTS
from harness.pipeline import Pipeline


@pytest.fixture(params=CLIENTS)
def client(request):
    return request.param


@pytest.fixture
def new_pipeline(broker, unique, tmp_path):
    """`new_pipeline(partitions, client)` returns a `Pipeline` that ends with the test."""
    with ExitStack() as opened:
        yield lambda *arguments: opened.enter_context(
            Pipeline(broker, unique, tmp_path, *arguments)
        )


@pytest.fixture
def pipeline(new_pipeline):
    """One input partition, and the default client."""
    return new_pipeline()


@pytest.fixture(scope="session")
def administrator(broker):
    """For what is done to the cluster behind the workers' backs."""
    with closing(KafkaAdminClient(bootstrap_servers=broker)) as admin:
        yield admin
