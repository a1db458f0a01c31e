"""What rules and a large list cost: `python -m benchmarks.policy [FOLDER]`."""

import json
import random
import re
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.speed.backlog import drain, new_pipeline
from benchmarks.speed.bench import Bench
from benchmarks.speed.measure import print_table, repeat
from harness.policies import policy_text
from harness.server import serving
from harness.waiting import wait_until

DOMAINS, CHANGED, EVENTS = 1_000_000, 1000, 200_000
POLICY = policy_text(
    ("ours", "all_links_in('ours') && !has(event.text) && !has(event.email)", "allow"),
    ("feed", "any_link_in('feed')", "block"),
    ("banned", "listed('banned', event.user)", "block"),
    *((f"tenant {n}", f"event.tenant == 't{n}' && score > 0.{n}", "block") for n in range(1, 10)),
    *((f"word {n}", f"event.url.contains('/word{n}/')", "block", "shadow") for n in range(6)),
    ("long", "size(event.url) > 500 && prediction != 'benign'", "block"),
    ("sure", "score > 0.9999", "block"),
    ours=["example.com"],
    banned=["u1", "u2"],
)


def write_feed(path, first):
    draw = random.Random(0)
    endings = ("com", "net", "xyz", "co.uk")
    names = [f"{draw.getrandbits(60):x}.{draw.choice(endings)}" for _ in range(first + DOMAINS)]
    path.write_text("\n".join(names[first:]))
    return path


def write_events(bench):
    lines = bench.url_file(EVENTS, label_every=None).read_text().splitlines()
    events = (
        json.loads(line) | {"tenant": f"t{n % 40}", "user": f"u{n}"} for n, line in enumerate(lines)
    )
    (path := bench.folder / "events.jsonl").write_text("\n".join(map(json.dumps, events)))
    return path


def megabytes(worker, figure):
    status = Path(f"/proc/{worker.process.pid}/status").read_text()
    return int(re.search(rf"{figure}:\s+(\d+)", status)[1]) / 1024


def cpu_of_an_event(bench, events, feed, client):
    with new_pipeline(bench, client) as pipeline:
        pipeline.command("deploy", bench.model())
        if feed:
            pipeline.command("list", "import", "feed", feed)
            pipeline.command("policy", "apply", "-", input=POLICY)
        return drain(pipeline, [pipeline.launch()], events).cpu


def report_changes(bench, feeds):
    """Time each command, and how long after it three workers and a server have followed."""
    with new_pipeline(bench) as pipeline:
        pipeline.command("deploy", bench.model())
        workers, rows = pipeline.start_many(3, "--snapshot-interval", 3600), []
        pipeline.command("list", "add", "feed", "first.example")
        before, written = megabytes(workers[0], "VmRSS"), 0
        hosts = [feed.read_text().rpartition("\n")[2] for feed in feeds]
        steps = {
            "`policy apply`": (("policy", "apply", "-"), "first.example"),
            "`list add`": (("list", "add", "feed", "second.example"), "second.example"),
            f"`list import` of {DOMAINS:,}": (("list", "import", "feed", feeds[0]), hosts[0]),
            f"again, with {CHANGED:,} replaced": (("list", "import", "feed", feeds[1]), hosts[1]),
        }
        with serving(pipeline.names, pipeline.cluster) as server:
            for step, (name, (command, host)) in enumerate(steps.items()):
                began = time.monotonic()
                pipeline.command(*command, input=POLICY)
                ended = time.monotonic()
                probes = [{"id": f"{step}-{n}", "url": f"http://{host}/"} for n in range(60)]
                assert {found["rule"] for found in pipeline.probe(probes)} == {"feed"}
                wait_until(lambda probe=probes[0]: server.score(probe).get("rule"), "the server")
                waited = time.monotonic() - ended
                total = sum(len(m.value) for m in pipeline.read(pipeline.names.snapshots))
                grown = (megabytes(workers[0], figure) - before for figure in ("VmRSS", "VmHWM"))
                cells = f"{ended - began:.1f}", f"{waited:.2f}", f"{(total - written) / 1000:,.0f}"
                rows.append([name, *cells, *(f"{size:.0f}" for size in grown)])
                written = total
    print_table(
        ["command", "s", "s until all decide", "kB stored", "MB more a worker", "at peak"], rows
    )


def main(data):
    with tempfile.TemporaryDirectory() as folder, Bench(Path(folder), data, 3, False) as bench:
        feeds = [write_feed(Path(folder, f"feed-{first}.txt"), first) for first in (0, CHANGED)]
        report_changes(bench, feeds)
        events, rows = write_events(bench), []
        for client in "kafka-python", "librdkafka":
            cases = {"without": None, "with": feeds[0]}
            jobs = {n: partial(cpu_of_an_event, bench, events, f, client) for n, f in cases.items()}
            without, with_ = map(median, repeat(jobs, bench.repeats).values())
            rows.append([client, f"{without:.1f}", f"{with_:.1f}", f"{with_ / without:.2f}"])
        print_table(["client", "CPU µs a URL", "with 20 rules and the list", "ratio"], rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else None)
