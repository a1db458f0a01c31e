"""Run Kafka, the demo, workers, servers, the console and Prometheus, without Docker.

DRIFTLINE_* settings reach workers and servers, except those that would lead to another cluster.
"""

import argparse
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from http.client import HTTPConnection
from pathlib import Path

from kafka import KafkaAdminClient

DEPLOY = Path(__file__).resolve().parent
DRIFTLINE = [sys.executable, "-m", "driftline"]
TOPIC, PIPELINE = "demo", "driftline"
ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
GRACE_SECONDS = 30
FOREIGN = (
    "DRIFTLINE_SECURITY_",
    "DRIFTLINE_SSL_",
    "DRIFTLINE_SASL_",
    "DRIFTLINE_OAUTH_",
    "DRIFTLINE_LOAD",
)
# The first start downloads Kafka.
START_SECONDS = 600


class Stack(ExitStack):
    """Child processes. They end in reverse order, so that the workers still have their broker."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder
        self._processes: dict[str, subprocess.Popen[bytes]] = {}

    def start(self, name: str, command: Sequence[object], env: Mapping[str, str]) -> None:
        with self._log(name).open("wb") as log:
            # In a session of its own, it gets no Ctrl-C from the terminal ahead of its turn.
            process = subprocess.Popen(
                list(map(str, command)),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=env,
                start_new_session=True,
            )
        self.callback(end, process)
        self._processes[name] = process

    def wait_for(self, name: str, is_ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + START_SECONDS
        while not is_ready():
            self.check()
            if time.monotonic() > deadline:
                sys.exit(f"{name} did not start in {START_SECONDS} s. See {self._log(name)}.")
            time.sleep(0.2)
        print(f"{name} is up, as process {self._processes[name].pid}.", flush=True)

    def check(self) -> None:
        """Stop if a process has ended, and show its last words."""
        for name, process in self._processes.items():
            if process.poll() is not None:
                last_lines = "\n".join(self.output(name).splitlines()[-10:])
                sys.exit(f"{name} has ended. The end of {self._log(name)}:\n{last_lines}")

    def output(self, name: str) -> str:
        return self._log(name).read_text(errors="replace")

    def _log(self, name: str) -> Path:
        return self.folder / f"{name}.log"


def end(process: subprocess.Popen[bytes]) -> None:
    """End a process with its children, such as the Maven that is still downloading Kafka."""
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGTERM)
        try:
            process.wait(GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def stop(*_: object) -> None:
    # make passes a signal on to a child that may have had it already.
    for ending in ENDINGS:
        signal.signal(ending, signal.SIG_IGN)
    sys.exit(0)


def require_free(flag: str, ports: Sequence[int]) -> None:
    for port in ports:
        try:
            socket.create_server(("127.0.0.1", port)).close()
        except OSError as error:
            cause = os.strerror(error.errno)
            sys.exit(f"Cannot use port {port}: {cause}. Free it, or give another {flag}.")


def answers(port: int, path: str) -> bool:
    connection = HTTPConnection("127.0.0.1", port, timeout=10)
    try:
        connection.request("GET", path)
        return connection.getresponse().status == 200
    except OSError:
        return False
    finally:
        connection.close()


def environment(*, without: tuple[str, ...]) -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not name.startswith(without)}


def wait_for_topic(stack: Stack, name: str, broker: str, topic: str) -> None:
    with KafkaAdminClient(bootstrap_servers=broker) as admin:
        stack.wait_for(name, lambda: topic in admin.list_topics())


def start_kafka(stack: Stack, port: int) -> None:
    # The feed never ends, and must not fill the disk.
    retention = ["log.retention.hours=24", "log.roll.hours=1"]
    command = [DEPLOY / "local-kafka", port, stack.folder / "kafka", *retention]
    stack.start("kafka", command, os.environ)
    stack.wait_for("kafka", lambda: "Kafka Server started" in stack.output("kafka"))


def start_feed(stack: Stack, broker: str) -> None:
    flags = "--demo --unlabelled --forever --rate 100"
    flags += f" --bootstrap {broker} --topic {TOPIC} --create-topic 6"
    stack.start("feed", [*DRIFTLINE, "send", *flags.split()], environment(without=("DRIFTLINE_",)))
    wait_for_topic(stack, "feed", broker, TOPIC)


def start_workers(stack: Stack, broker: str, ports: Sequence[int]) -> None:
    flags = f"--bootstrap {broker} --input {TOPIC} --name {PIPELINE} --metrics-host 127.0.0.1"
    start_on_ports(stack, "worker", f"{flags} --metrics-port", ports)


def start_on_ports(stack: Stack, command: str, flags: str, ports: Sequence[int]) -> None:
    """Start a command for each port, which is the value of its last flag."""
    env = environment(without=FOREIGN)
    for number, port in enumerate(ports, 1):
        name = f"{command}-{number}"
        stack.start(name, [*DRIFTLINE, command, *flags.split(), port], env)
        # One at a time, so that only the first compiles.
        stack.wait_for(name, lambda port=port: answers(port, "/readyz"))


def start_labeller(stack: Stack, broker: str) -> None:
    flags = f"--demo --bootstrap {broker} --name {PIPELINE}"
    env = environment(without=("DRIFTLINE_",))
    stack.start("labeller", [*DRIFTLINE, "review", *flags.split()], env)
    wait_for_topic(stack, "labeller", broker, f"{PIPELINE}.labels")


def start_servers(stack: Stack, broker: str, ports: Sequence[int]) -> None:
    flags = f"--bootstrap {broker} --name {PIPELINE} --host 127.0.0.1"
    start_on_ports(stack, "serve", f"{flags} --port", ports)


def start_console(stack: Stack, broker: str, port: int) -> None:
    flags = f"--bootstrap {broker} --name {PIPELINE} --host 127.0.0.1 --port {port}".split()
    command = [*DRIFTLINE, "console", *flags, "--data", stack.folder / "console"]
    stack.start("console", command, environment(without=(*FOREIGN, "DRIFTLINE_SAVE")))
    stack.wait_for("console", lambda: answers(port, "/readyz"))


def start_prometheus(stack: Stack, port: int, jobs: Mapping[str, Sequence[int]]) -> None:
    scrapes = [
        {"job_name": job, "static_configs": [{"targets": [f"127.0.0.1:{at}" for at in ports]}]}
        for job, ports in jobs.items()
    ]
    config = {
        "global": {"scrape_interval": "2s", "evaluation_interval": "5s"},
        "rule_files": [f"{DEPLOY}/prometheus/{name}.yml" for name in ("recording", "alerts")],
        "scrape_configs": scrapes,
    }
    config_file = stack.folder / "prometheus.yml"
    config_file.write_text(json.dumps(config, indent=2))
    flags = [
        f"--config.file={config_file}",
        f"--storage.tsdb.path={stack.folder / 'prometheus'}",
        f"--web.listen-address=127.0.0.1:{port}",
    ]
    stack.start("prometheus", ["prometheus", *flags], os.environ)
    stack.wait_for("prometheus", lambda: answers(port, "/-/ready"))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--workers", type=int, default=3, choices=range(1, 7), help="how many")
    parser.add_argument("--servers", type=int, default=1, choices=range(1, 7), help="how many")
    parser.add_argument("--folder", type=Path, default=".stack", help="for data and logs")
    parser.add_argument("--kafka-port", type=int, default=9092, help="Kafka uses the next too")
    parser.add_argument("--metrics-port", type=int, default=9108, help="the first worker's")
    parser.add_argument("--serve-port", type=int, default=8080, help="the first server's")
    parser.add_argument("--console-port", type=int, default=8088, help="for its web page")
    parser.add_argument("--prometheus-port", type=int, default=9090, help="for its web page")
    return parser.parse_args()


def main() -> None:
    given = parse_arguments()
    broker = f"127.0.0.1:{given.kafka_port}"
    worker_ports = range(given.metrics_port, given.metrics_port + given.workers)
    server_ports = range(given.serve_port, given.serve_port + given.servers)
    has_prometheus = shutil.which("prometheus") is not None
    require_free("--kafka-port", [given.kafka_port, given.kafka_port + 1])
    require_free("--metrics-port", worker_ports)
    require_free("--serve-port", server_ports)
    require_free("--console-port", [given.console_port])
    require_free("--prometheus-port", [given.prometheus_port] * has_prometheus)
    given.folder.mkdir(parents=True, exist_ok=True)
    for ending in ENDINGS:
        signal.signal(ending, stop)

    with Stack(given.folder) as stack:
        start_kafka(stack, given.kafka_port)
        start_feed(stack, broker)
        if has_prometheus:
            jobs = {"driftline": worker_ports, "driftline-serve": server_ports}
            start_prometheus(stack, given.prometheus_port, jobs)
        start_workers(stack, broker, worker_ports)
        start_labeller(stack, broker)
        start_servers(stack, broker, server_ports)
        start_console(stack, broker, given.console_port)
        command = os.path.relpath(Path(sys.executable).with_name("driftline"))
        alerts = f"http://127.0.0.1:{given.prometheus_port}/alerts"
        print(
            f"\n  console     http://127.0.0.1:{given.console_port}",
            f"  status      {command} status --bootstrap {broker} --name {PIPELINE}",
            f"  verdicts    POST http://127.0.0.1:{given.serve_port}/v1/score",
            f"  metrics     http://127.0.0.1:{given.metrics_port}/metrics",
            f"  Prometheus  {alerts if has_prometheus else 'is not installed'}",
            f"  logs, data  {given.folder}/",
            "\nCtrl-C stops everything.",
            sep="\n",
            flush=True,
        )
        while True:
            stack.check()
            time.sleep(0.5)


if __name__ == "__main__":
    main()
