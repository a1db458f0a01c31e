"""The image's install steps, and the compose services' commands and environment, without Docker."""

import json
import re
import shutil
import signal
import stat
from contextlib import ExitStack

import pytest

from driftline.models.spec import SOLVERS
from harness.pipeline import Pipeline
from harness.programs import go_without
from harness.server import Client
from harness.waiting import free_port, wait_until
from tests.deploy.image import Container, argument_of, check, copy_context

FROM_PYTHON = """
import driftline
driftline.load_model("model").predict_one({"text": "hello"})
for estimator in (driftline.Blend(), driftline.LSLDA(), driftline.IISClassifier()):
    estimator.learn_one(driftline.TextFeaturizer().transform_one("hello"), "ham")
    print(estimator.predict_one({"a": 1}))
"""


@pytest.fixture(scope="module")
def kafka(compose, local_kafka, tmp_path_factory):
    """A broker with the `kafka` service's settings. `published` is its address for the host."""
    kafka = local_kafka(tmp_path_factory.mktemp("kafka"))
    ports = {"19092": kafka.port, "9093": kafka.port + 1, "9092": free_port()}
    kafka.published = f"127.0.0.1:{ports['9092']}"
    for name, value in compose()["kafka"]["environment"].items():
        setting = name.removeprefix("KAFKA_").lower().replace("_", ".")
        kafka.settings[setting] = re.sub(
            r"[\w.]+:(\d+)", lambda at: f"127.0.0.1:{ports[at[1]]}", value
        )
    kafka.settings["log.dirs"] = kafka.folder / "logs"
    with kafka:
        yield kafka


@pytest.fixture
def up(image, kafka):
    """`up(service, count)` starts containers, and waits for any health check."""
    with ExitStack() as running:

        def up(service, count=1):
            service = json.loads(json.dumps(service).replace("kafka:19092", kafka.address))
            containers = [Container(image, service.get("environment")) for _ in range(count)]
            for container in containers:
                running.callback(container.start(service["command"]).kill)
            if probe := service["healthcheck"].get("test"):
                wait_until(lambda: all(c.passes(probe) for c in containers), "health", 120, 1)
            return containers

        yield up


def test_the_demo_services_learn_and_stop_within_the_grace_period(compose, image, up):
    services = compose()
    up(services["feed"])
    workers = up(services["worker"], 2)
    up(services["labeller"])

    def is_serving(worker):
        metrics = worker.execute("probe", "/metrics").stdout
        counts = "events_total", "model_learned_events"
        return all(re.search(rf"^driftline_{n}.* [1-9]", metrics, flags=re.M) for n in counts)

    def status():
        return json.loads(workers[0].execute("driftline", "status", "--json").stdout)

    wait_until(lambda: all(map(is_serving, workers)), "both workers to serve", 120, 1)
    # The labeller's rates make each worker leave the group, and it has metrics before it is back.
    wait_until(lambda: len(status()["workers"]) == 2, "both workers to be in the group", 120, 1)
    assert status()["learned"] > 0
    [server] = up(services["serve"])
    assert Client(f"http://127.0.0.1:{server.port}").score({"url": "a.test"})["id"]
    server.process.send_signal(signal.SIGTERM)
    assert server.process.wait(30) == 0, server.log
    for worker in workers:
        assert worker.passes(["CMD", *json.loads(argument_of("HEALTHCHECK").removeprefix("CMD"))])
        assert not worker.passes(["CMD", "probe", "/no-such-page"])
        worker.process.send_signal(signal.SIGTERM)
    for worker in workers:
        assert worker.process.wait(30) == 0, worker.log
        assert "does not answer" in worker.execute("probe", "/healthz").stderr


def test_variables_attach_the_worker_to_a_users_topic_fields_and_client(
    compose, kafka, up, unique, tmp_path
):
    with Pipeline(kafka.published, unique, tmp_path) as pipeline:
        services = compose(
            DRIFTLINE_BOOTSTRAP=kafka.published,
            DRIFTLINE_INPUT=pipeline.input,
            DRIFTLINE_NAME=unique,
            DRIFTLINE_FIELD="text=body label=meta.verdict",
            DRIFTLINE_CLIENT="librdkafka",
        )
        up(services["worker"])
        mail = [("lunch at noon", "ham"), ("claim your prize", "spam")] * 10
        pipeline.send({"body": text, "meta": {"verdict": label}} for text, label in mail)
        [served] = pipeline.probe([{"id": "new", "body": "claim your prize"}])
    assert served["prediction"] == "spam"


def test_any_user_id_can_read_the_installation_and_its_kernels(image):
    for path in image.installed.rglob("*"):
        mode = path.lstat().st_mode
        assert mode & stat.S_IROTH, path
        assert bool(mode & stat.S_IXOTH) == bool(mode & stat.S_IXUSR), path


def test_commands_and_estimators_run_without_the_source(image):
    assert not (image.root / "src").exists()
    container = Container(image)
    container.run("demo", "--output", "events.jsonl", "--save", "model")
    for model in SOLVERS:
        container.run("replay", "events.jsonl", "--model", model)
    container.run("explain", "--load", "model", "--text", "see http://a.example")
    assert container.execute("python", "-c", FROM_PYTHON).stdout == "ham\n" * 3


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_outside_the_checkout_demo_and_replay_run(image, source, tmp_path):
    project, container = tmp_path / "project", Container(image)
    copy_context(project)
    pip = [image.installed / "bin" / "pip", "--quiet"]
    # The image's environment lends its dependencies, none of which is a test tool. Its own
    # install was an isolated build, which takes far longer.
    check([*pip, "install", "--upgrade", "setuptools", "cython"], umask=0o022)
    lent = ["--no-deps", "--no-build-isolation"]
    if source == "wheel":
        check([*pip, "wheel", *lent, "--wheel-dir", tmp_path, project])
        [requirement] = tmp_path.glob("*.whl")
    else:
        if not shutil.which("git"):
            go_without("This test needs git")
        git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        for step in ("init", "add .", "commit --no-gpg-sign --message Import"):
            check([*git, *step.split()], cwd=project)
        requirement = f"git+{project.as_uri()}"
    check([*pip, "install", "--force-reinstall", *lent, requirement], umask=0o022)
    shutil.rmtree(project)

    demo = json.loads(container.run("demo", "--json", "--output", "events.jsonl"))
    replay = json.loads(container.run("replay", "--json", "events.jsonl"))
    assert replay["learned"] == demo["learned"] == 30_000 - demo["quarantined"]
    assert replay["accuracy"] == demo["accuracy"] > 0.9
