"""Fixtures for every test: real Kafka brokers, fresh names, and seeded property tests."""

import logging
import os
import tempfile
import unicodedata
import uuid
from collections import Counter
from contextlib import ExitStack, closing, contextmanager, nullcontext
from pathlib import Path

import pytest
from hypothesis import settings

from driftline.kafka.connection import CLIENTS
from harness.broker import LocalKafka, can_run_locally
from harness.pipeline import Pipeline
from harness.programs import go_without
from harness.waiting import free_port

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

BOOTSTRAP = "DRIFTLINE_TEST_BOOTSTRAP"
# The seconds that a test with this fixture tends to take. They only decide the order of files.
SECONDS = {"image": 40, "private_broker": 15, "new_pipeline": 6, "local_kafka": 2, "broker": 1}


def pytest_configure(config):
    config.addinivalue_line("markers", "image: builds what deploy/Dockerfile describes")
    if config.getoption("numprocesses", None) and not hasattr(config, "workerinput"):
        config.pluginmanager.register(SharedBroker(config))


class SharedBroker:
    """Starts one broker for all processes of a parallel run, if a selected test needs it.

    Only those processes collect tests. They ask by making a file, which then gets the address.
    """

    def __init__(self, config):
        self._running = ExitStack()
        config.add_cleanup(self._running.close)
        self._file = Path(self._running.enter_context(tempfile.TemporaryDirectory()), "address")

    def pytest_configure_node(self, node):
        node.workerinput["broker_file"] = str(self._file)

    def pytest_xdist_node_collection_finished(self):
        if self._file.exists() and not self._file.read_text():
            self._file.write_text(self._running.enter_context(any_broker()))


def broker_file(config):
    name = getattr(config, "workerinput", {}).get("broker_file")
    return name and Path(name)


def fixtures_of(item):
    return set(getattr(item, "fixturenames", ()))


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if {"broker", "local_kafka"} & fixtures_of(item):
            item.add_marker(pytest.mark.kafka)
        if "image" in fixtures_of(item):
            item.add_marker(pytest.mark.image)
    yield  # `-m` and `-k` select.
    if file := broker_file(config):
        put_slow_files_first(items)
        if any("broker" in fixtures_of(item) for item in items):
            file.touch()


def put_slow_files_first(items):
    """Leave the quick files to fill the gaps at the end, so that no process finishes alone."""
    seconds = Counter()
    for item in items:
        seconds[item.path] += sum(SECONDS.get(name, 0) for name in fixtures_of(item))
    items.sort(key=lambda item: -seconds[item.path])


@pytest.fixture
def endless_accents(monkeypatch):
    """A string that takes quadratic time to normalise. Trying to is a failure."""
    normalize = unicodedata.normalize

    def refuse_long(form, text):
        assert len(text) < 1000
        return normalize(form, text)

    monkeypatch.setattr(unicodedata, "normalize", refuse_long)
    return "a" + "\u0301\u0316" * 10_000


@pytest.fixture(scope="session")
def broker(pytestconfig):
    """The address of a broker that all tests share. Give topics and groups `unique` names."""
    file = broker_file(pytestconfig)
    with nullcontext(file.read_text()) if file and file.exists() else any_broker() as address:
        yield address or go_without(
            f"No Kafka: set {BOOTSTRAP}, start Docker or install Java and Maven"
        )


@pytest.fixture(scope="session")
def local_kafka():
    """The class `LocalKafka`, for fixtures that keep a broker of their own across tests."""
    if not can_run_locally():
        go_without("This test runs a broker of its own: install Java 17 and Maven")
    return LocalKafka


@pytest.fixture
def private_broker(local_kafka, tmp_path_factory):
    """`private_broker(settings=None)` returns a started `LocalKafka` that ends with the test."""
    with ExitStack() as running:
        yield lambda settings=None: running.enter_context(
            local_kafka(tmp_path_factory.mktemp("kafka"), settings)
        )


@pytest.fixture(scope="session")
def secured_broker(local_kafka, tmp_path_factory):
    """A started `SecuredKafka` that all tests share."""
    from harness.secured import SecuredKafka

    with SecuredKafka(tmp_path_factory.mktemp("secured")) as kafka:
        yield kafka


@pytest.fixture
def unique():
    """A name that no other test has. Add suffixes to it for several topics and groups."""
    return f"test-{uuid.uuid4().hex[:12]}"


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
    from kafka import KafkaAdminClient

    with closing(KafkaAdminClient(bootstrap_servers=broker)) as admin:
        yield admin


@contextmanager
def any_broker():
    """Yield a broker's address, or an empty string if there is no way to have one."""
    if address := os.environ.get(BOOTSTRAP):
        yield address
    elif docker_answers():
        with kafka_container() as container:
            yield container.get_bootstrap_server()
    elif can_run_locally():
        with tempfile.TemporaryDirectory() as folder, LocalKafka(folder) as kafka:
            yield kafka.address
    else:
        yield ""


def docker_answers():
    import docker

    try:
        with closing(docker.from_env(timeout=5)) as engine:
            return engine.ping()
    except (docker.errors.DockerException, OSError):
        return False


def kafka_container():
    from testcontainers.community.kafka import KafkaContainer

    return (
        KafkaContainer("confluentinc/cp-kafka:7.9.0")
        .with_kraft()
        .with_bind_ports(9093, ("127.0.0.1", free_port()))
        .with_env("KAFKA_AUTO_CREATE_TOPICS_ENABLE", "false")
        .with_env("KAFKA_LOG_CLEANER_BACKOFF_MS", "500")
        .with_env("KAFKA_GROUP_MIN_SESSION_TIMEOUT_MS", "1000")
        .with_env("KAFKA_TRANSACTION_STATE_LOG_NUM_PARTITIONS", "1")
        .with_env("KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR", "1")
        .with_env("KAFKA_TRANSACTION_STATE_LOG_MIN_ISR", "1")
    )


@pytest.fixture(autouse=True)
def default_logging():
    """A command that runs in this process sets up logging, which would reach into later tests."""
    level, handlers = logging.root.level, logging.root.handlers[:]
    yield
    logging.root.setLevel(level)
    logging.root.handlers[:] = handlers
    for name in logging.root.manager.loggerDict:
        if name.startswith("driftline"):
            logging.getLogger(name).setLevel(logging.NOTSET)
