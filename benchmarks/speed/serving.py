"""Single-URL requests to `serve` a second, and their latency.

Each server has one core and the load has another. It needs Linux and wrk.
"""

import gc
import json
import os
import random
import re
import select
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median, quantiles
from typing import NamedTuple

from benchmarks.speed.bench import Bench
from benchmarks.speed.measure import print_table, spread
from benchmarks.speed.streams import write
from benchmarks.speed.targets import target
from harness.pipeline import DRIFTLINE, run
from harness.server import Client
from harness.waiting import free_port, wait_until

SERVE, FASTAPI, EMPTY = "`serve`", "FastAPI with River", "an empty route"
CONNECTIONS, SECONDS, LEARNED = 16, 3, 10_000

WRK_SCRIPT = """
local requests, at = {}, 0
function init(arguments)
  for line in io.lines(arguments[1]) do
    local headers = {["Content-Type"] = "application/json"}
    table.insert(requests, wrk.format("POST", "/v1/score", headers, line))
  end
end
function request()
  at = at % #requests + 1
  return requests[at]
end
"""


class Server(NamedTuple):
    port: int
    process_id: int

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.process_id}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@contextmanager
def started(port: int, command: list[object]) -> Iterator[Server]:
    with subprocess.Popen(
        ["taskset", "-c", str(min(os.sched_getaffinity(0))), *map(str, command)]
    ) as process:
        try:
            client = Client(f"http://127.0.0.1:{port}")
            wait_until(lambda: process.poll() is not None or client.listens(), "a server", 300)
            client.score({"url": "http://a.example/"})
            yield Server(port, process.pid)
        finally:
            process.terminate()


def full_load(server: Server, folder: Path) -> tuple[float, float]:
    """Return the requests a second, and the server's CPU microseconds for each."""
    flags = f"-t1 -c{CONNECTIONS} -d{SECONDS} -s wrk.lua http://127.0.0.1:{server.port} -- bodies"
    before = server.cpu_seconds()
    printed = subprocess.check_output(["wrk", *flags.split()], cwd=folder, text=True)
    assert not re.search("Non-2xx|Socket errors", printed), printed
    count = int(re.findall(r"(\d+) requests in", printed)[0])
    rate = float(re.findall(r"Requests/sec: +([\d.]+)", printed)[0])
    return rate, (server.cpu_seconds() - before) / count * 1e6


def latencies(server: Server, bodies: list[bytes], rate: float) -> list[float]:
    """Send at random times, whatever the answers do. Each wait counts from when it was due."""
    head = b"POST /v1/score HTTP/1.1\r\nHost: a\r\nContent-Type: application/json\r\n"
    requests = [head + b"Content-Length: %d\r\n\r\n%b" % (len(body), body) for body in bodies]
    gaps, waits, due_at = random.Random(0), [], {}
    with ExitStack() as opened, select.epoll() as poller:
        address = ("127.0.0.1", server.port)
        idle = [opened.enter_context(socket.create_connection(address)) for _ in range(CONNECTIONS)]
        by_number = {connection.fileno(): connection for connection in idle}
        for connection in idle:
            poller.register(connection, select.EPOLLIN)
        due = time.perf_counter()
        while len(waits) < rate * SECONDS:
            if idle and time.perf_counter() >= due:
                connection = idle.pop()
                connection.send(requests[len(waits) % len(requests)])
                due_at[connection], due = due, due + gaps.expovariate(rate)
            for number, _ in poller.poll(0):
                connection = by_number[number]
                received = connection.recv(4096)
                assert received, "The server closed a connection"
                if received.endswith(b"}\n"):
                    waits.append((time.perf_counter() - due_at[connection]) * 1000)
                    idle.append(connection)
    return waits


def compare(servers: dict[str, Server], folder: Path, repeats: int) -> None:
    loads = {name: [] for name in servers}
    for _ in range(repeats):
        for name, server in servers.items():
            loads[name].append(full_load(server, folder))
    rates = {name: [rate for rate, _ in runs] for name, runs in loads.items()}
    print_table(
        ["server", "thousand requests a second", "CPU µs a request", "times as cheap as FastAPI"],
        [
            [
                name,
                spread([rate / 1000 for rate in rates[name]]),
                spread([cost for _, cost in runs]),
                spread([b[1] / a[1] for a, b in zip(runs, loads[FASTAPI], strict=True)]),
            ]
            for name, runs in loads.items()
        ],
    )
    half, bodies = median(rates[SERVE]) / 2, (folder / "bodies").read_bytes().splitlines()
    cuts = {SERVE: [], EMPTY: []}
    gc.disable()
    for _ in range(repeats):
        for name, runs in cuts.items():
            runs.append(quantiles(latencies(servers[name], bodies, half), n=100))
    ratios = [ours[98] / empty[98] for ours, empty in zip(cuts[SERVE], cuts[EMPTY], strict=True)]
    print_table(
        [f"at {half:,.0f} requests a second", "median, ms", "p99, ms"],
        [
            [name, *(spread([run[rank] for run in runs]) for rank in (49, 98))]
            for name, runs in cuts.items()
        ],
    )
    print(f"\np99, times the empty route's: {spread(ratios)}, {target(ratios, most=2)}")


def measure(bench: Bench) -> None:
    if not shutil.which("wrk"):
        print("\nThis part needs wrk.")
        return
    folder, count = bench.folder, bench.scaled(LEARNED)
    learned, model = write(folder / "learned.jsonl", bench.urls, count), folder / "urls.model"
    run("replay", learned, "--save", model)
    bodies = (json.dumps({"url": event["url"]}) for event in bench.urls[count : 2 * count])
    (folder / "bodies").write_text("\n".join(bodies))
    (folder / "wrk.lua").write_text(WRK_SCRIPT)
    first, peers = free_port(3), [sys.executable, "-m", "benchmarks.speed.serving_peers"]
    commands = {
        SERVE: [*DRIFTLINE, "serve", "--load", model, "--log-level=warning", "--port", first],
        FASTAPI: [*peers, "fastapi_with_river", first + 1, learned],
        EMPTY: [*peers, "empty_route", first + 2, learned],
    }
    with ExitStack() as running:
        servers = {
            name: running.enter_context(started(port, command))
            for port, (name, command) in enumerate(commands.items(), first)
        }
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
        compare(servers, folder, bench.repeats)
