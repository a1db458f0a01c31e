"""The Helm chart: linted, judged by a real API server, and its containers' commands run."""

import json
import os
import re
import subprocess
import urllib.request
from contextlib import suppress

import pytest
import yaml

from driftline.cli.worker import _STOP_SECONDS
from driftline.server.service import LONGEST_STOP_SECONDS
from harness.events import urls
from harness.pipeline import DRIFTLINE, Pipeline
from harness.prometheus import ROOT, require_prometheus
from harness.server import Client
from harness.waiting import free_port, wait_until
from tests.deploy.image import check
from tests.deploy.kubernetes import ControlPlane, require

CHART = ROOT / "deploy" / "helm"
MANUAL = (ROOT / "docs" / "deploying.md").read_text()
EXAMPLE = yaml.safe_load(re.search(r"```yaml\n(.*?)```", MANUAL, re.DOTALL)[1])
OPERATOR = ("--set", "prometheus.podMonitor=true,prometheus.rules=true")


@pytest.fixture
def helm(tmp_path):
    """Run Helm on the chart, with the manual's values. It knows no cluster of this machine."""
    require("helm")

    def run(*arguments, values=EXAMPLE, kubeconfig=tmp_path / "none"):
        (tmp_path / "values.json").write_text(json.dumps(values))
        env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "KUBECONFIG": str(kubeconfig)}
        return check(["helm", *arguments, CHART, "--values=values.json"], cwd=tmp_path, env=env)

    return run


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("kubernetes")) as plane:
        yield plane.start()


class Release:
    """The chart in a namespace of its own, which enforces the restricted level."""

    def __init__(self, helm, cluster, namespace):
        self._helm, self._cluster, self._namespace = helm, cluster, namespace
        self.core, self.apps = (f"{a}/namespaces/{namespace}" for a in ("/api/v1", "/apis/apps/v1"))
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        metadata = {"name": namespace, "labels": labels}
        cluster.call("POST", "/api/v1/namespaces", {"metadata": metadata})

    def apply(self, *flags):
        arguments = ("upgrade", "--install", "--namespace", self._namespace, *flags, "spam")
        self._helm(*arguments, kubeconfig=self._cluster.kubeconfig)

    def pods(self, component, image=EXAMPLE["image"]):
        return [
            pod["metadata"]
            for pod in self._cluster.items(f"{self.core}/pods")
            for container in pod["spec"]["containers"]
            if (container["name"], container["image"]) == (component, image)
        ]

    def wait_for(self, image=EXAMPLE["image"], **counts):
        def are_there():
            return {name: len(self.pods(name, image)) for name in counts} == counts

        wait_until(are_there, f"the pods {counts}", 60, 0.1)


def rendered(helm, *flags, **options):
    documents = filter(None, yaml.safe_load_all(helm("template", "spam", *flags, **options)))
    return {(found["kind"], found["metadata"]["name"]): found for found in documents}


def test_the_chart_passes_the_linter(helm):
    assert "0 chart(s) failed" in helm("lint", "--strict", *OPERATOR)


@pytest.mark.parametrize("value", ["image", "options.bootstrap", "options.worker.input"])
def test_a_missing_value_is_named(helm, value):
    with pytest.raises(AssertionError, match=f"Set {value} to"):
        rendered(helm, "--set", f"{value}=")


def test_restricted_pods_are_admitted_and_no_new_worker_starts_beside_an_old_one(
    helm, cluster, unique
):
    release = Release(helm, cluster, unique)
    release.apply()
    release.wait_for(worker=2, serve=2, console=1)
    services = cluster.items(f"{release.core}/services")
    assert len(services) == 2
    for selector in (service["spec"]["selector"] for service in services):
        pod = release.pods(selector["app.kubernetes.io/component"])[0]
        assert selector.items() <= pod["labels"].items()

    slow = f"{release.core}/pods/{release.pods('worker')[0]['name']}"
    cluster.call("PATCH", slow, {"metadata": {"finalizers": ["example.com/still-stopping"]}})
    release.apply("--set", "image=new")
    release.wait_for(worker=1)
    release.wait_for("new", serve=2, console=1)
    assert release.pods("worker", "new") == []
    cluster.call("PATCH", slow, {"metadata": {"finalizers": None}})
    release.wait_for("new", worker=2)


def test_the_same_check_refuses_pods_that_may_run_as_root(helm, cluster, unique):
    release = Release(helm, cluster, unique)
    release.apply("--set", "podSecurityContext.runAsNonRoot=false")

    def refusals():
        found = cluster.items(f"{release.apps}/replicasets")
        return sum("violates PodSecurity" in str(each["status"]) for each in found)

    wait_until(lambda: refusals() == 3, "each component's pods to be refused", 60, 0.1)
    assert cluster.items(f"{release.core}/pods") == []


def test_a_change_to_one_components_options_restarts_no_other(helm):
    before, after = rendered(helm), rendered(helm, "--set", "options.serve.forward=mail")
    changed = {name for kind, name in before if before[kind, name] != after[kind, name]}
    assert changed == {"spam-options", "spam-serve"}


def test_a_pod_ends_by_itself_before_it_would_be_killed(helm):
    pod = rendered(helm)["Deployment", "spam-serve"]["spec"]["template"]["spec"]
    _, drain = pod["containers"][0]["lifecycle"]["preStop"]["exec"]["command"]
    longest = max(_STOP_SECONDS, int(drain) + LONGEST_STOP_SECONDS)
    assert pod["terminationGracePeriodSeconds"] > longest


def test_the_operator_gets_every_rule(helm, tmp_path):
    require_prometheus()
    rules = rendered(helm, *OPERATOR)["PrometheusRule", "spam"]["spec"]
    (tmp_path / "rules.yml").write_text(yaml.safe_dump(rules))
    files = [ROOT / "deploy" / "prometheus" / name for name in ("recording.yml", "alerts.yml")]
    report = check(["promtool", "check", "rules", tmp_path / "rules.yml", *files])
    together, *apart = map(int, re.findall(r"(\d+) rules found", report))
    assert together == sum(apart) > 0


def start_pod(pod, root, stack):
    """Run a pod's commands with only its address, port and folders changed. Return its URL."""
    [container], port = pod["containers"], free_port()
    listens_on = container["ports"][0]["containerPort"]

    def moved(text):
        text = re.sub(r"/(etc|var/lib)/driftline", lambda _: str(root), text)
        return text.replace("0.0.0.0", "127.0.0.1").replace(f"port={listens_on}", f"port={port}")

    env = os.environ | {entry["name"]: moved(entry["value"]) for entry in container["env"]}
    for first in pod.get("initContainers", ()):
        check([*DRIFTLINE, *map(moved, first["args"])], env=env)
    process = subprocess.Popen([*DRIFTLINE, *map(moved, container["args"])], env=env)
    stack.callback(process.kill)

    def passes(path):
        assert process.poll() is None
        # The kubelet names the pod by its address.
        request = urllib.request.Request(f"http://127.0.0.1:{port}{path}", None, {"Host": "pod:1"})
        with suppress(OSError), urllib.request.urlopen(request, timeout=10):
            return True

    probes = [container[f"{kind}Probe"] for kind in ("startup", "liveness", "readiness")]
    paths = [*(probe["httpGet"]["path"] for probe in probes), "/metrics"]
    wait_until(lambda: all(map(passes, paths)), f"{container['name']} to pass its probes", 180, 0.2)
    return f"http://127.0.0.1:{port}"


@pytest.mark.kafka
def test_the_pods_commands_run_on_their_options_and_secrets(helm, broker, unique, tmp_path):
    with Pipeline(broker, unique, tmp_path) as pipeline:
        worker = {"input": [pipeline.input], "label-capacity": 2_000_000}
        options = {"bootstrap": broker, "name": unique, "worker": worker}
        objects = rendered(helm, values={"image": "any", "options": options})
        secret = {"token": "test-only", "admin-password": "a test-only password"}
        for name, text in (objects["ConfigMap", "spam-options"]["data"] | secret).items():
            (tmp_path / name).write_text(text)
        pipeline.send(urls(200))
        found = {}
        for name in "worker", "serve", "console":
            pod = objects["Deployment", f"spam-{name}"]["spec"]["template"]["spec"]
            found[name] = start_pod(pod, tmp_path, pipeline)
        server = Client(found["serve"], token=secret["token"])
        wait_until(lambda: server.score({"url": "a.test"})["prediction"], "a verdict")
