"""`make stack` and `make smoke`."""

import os
import re
import signal
import socket
import subprocess
import sys

import pytest

from harness.prometheus import ROOT, Prometheus, require_prometheus
from harness.server import Client
from harness.waiting import free_port, wait_until
from tests.deploy.image import check


def stack_command(folder, kafka_port, prometheus_port, serve_port):
    ports = (
        f"--kafka-port {kafka_port} --prometheus-port {prometheus_port} --serve-port {serve_port}"
    )
    ports += f" --console-port {free_port()}"
    flags = f"--workers 2 --metrics-port {free_port(2)} {ports}".split()
    return [sys.executable, ROOT / "deploy" / "stack.py", "--folder", folder, *flags]


def smoke(prometheus_port, *flags):
    command = [ROOT / "deploy" / "smoke.py", "--prometheus", f"http://127.0.0.1:{prometheus_port}"]
    return subprocess.run([sys.executable, *command, *flags], capture_output=True, text=True)


def is_running(process_id):
    try:
        os.kill(process_id, 0)
    except ProcessLookupError:
        return False
    return True


@pytest.mark.kafka
@pytest.mark.usefixtures("local_kafka")
def test_the_stack_passes_the_smoke_check_and_ctrl_c_ends_all_of_it(tmp_path):
    require_prometheus()
    port, serve_port, output = free_port(), free_port(), tmp_path / "output"
    # Settings for another cluster must not lead the feed or the workers astray.
    foreign = {
        "DRIFTLINE_BOOTSTRAP": f"127.0.0.1:{free_port()}",
        "DRIFTLINE_SECURITY_PROTOCOL": "ssl",
    }
    with output.open("w") as log:
        command = stack_command(tmp_path / "stack", free_port(2), port, serve_port)
        stack = subprocess.Popen(command, stdout=log, stderr=log, env=os.environ | foreign)

    def has_started():
        assert stack.poll() is None, output.read_text()
        return "Ctrl-C" in output.read_text()

    def fails_at_grafana():
        """The checks before it get one try each, and a late scrape undoes those for a while."""
        result = smoke(port, "--grafana", f"http://127.0.0.1:{free_port()}", "--wait", "0")
        assert result.returncode == 1
        return "FAILED  Grafana has the dashboard" in result.stderr

    try:
        wait_until(has_started, "the stack to start", 600, 0.2)
        passed = smoke(port)
        assert passed.returncode == 0, passed.stderr
        children = [int(found) for found in re.findall(r"process (\d+)", output.read_text())]
        assert list(map(is_running, children)) == [True] * 8
        console = Client(re.search(r"console +(http\S+)", output.read_text())[1])
        wait_until(lambda: console.request("GET", "/api/v1/decisions").json["decisions"], "rows")
        assert Client(f"http://127.0.0.1:{serve_port}").score({"url": "a.test"})["prediction"]

        wait_until(fails_at_grafana, "the smoke check to miss Grafana", 120, 0.5)
    finally:
        stack.send_signal(signal.SIGINT)
        status = stack.wait(180)
    assert status == 0, output.read_text()
    assert not any(map(is_running, children))
    assert "Stopping." in (tmp_path / "stack" / "worker-1.log").read_text()


def test_the_smoke_check_fails_where_no_worker_runs(tmp_path):
    with Prometheus(tmp_path, []) as prometheus:
        failed = smoke(prometheus.port, "--wait", "0")
    assert failed.returncode == 1
    assert "FAILED  Prometheus reaches every worker" in failed.stderr


def test_a_port_in_use_gives_one_message_and_starts_nothing(tmp_path):
    port = free_port(2)
    with socket.create_server(("127.0.0.1", port)):
        command = stack_command(tmp_path / "stack", port, free_port(), free_port())
        result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode == 1
    assert re.fullmatch(rf"Cannot use port {port}: .* another --kafka-port.\n", result.stderr)
    assert not (tmp_path / "stack").exists()


def test_bare_make_lists_every_target():
    targets = re.search(r"^\.PHONY: (.*)", (ROOT / "Makefile").read_text(), flags=re.M)[1]
    listed = re.findall(r"^  make (\S+)", check(["make"], cwd=ROOT), flags=re.M)
    assert sorted(listed) == sorted(targets.split())
