"""What two entities cost a trained worker, and what it costs to hear of another worker's events."""

import json
import tempfile
import time
from functools import partial
from pathlib import Path
from random import Random

import numpy as np

from benchmarks.speed.backlog import trained_cost
from benchmarks.speed.bench import Bench
from benchmarks.speed.measure import figure, print_table, repeat, spread
from driftline.activity.ledger import Ledger, Places
from driftline.activity.records import decode
from driftline.labels.records import Origin
from driftline.signals.mention import from_identities
from harness.pipeline import run

EVENTS = 200_000
ENTITIES = {
    "none": (),
    "`user=author.id`, `ip=ip`": ("--entity", "user=author.id", "--entity", "ip=ip"),
    "`user=author.id`, `domain=@link`": ("--entity", "user=author.id", "--entity", "domain=@link"),
}


def with_actors(bench, label_every):
    """Give each URL one of 100,000 accounts, and an address."""
    random, path = Random(0), bench.folder / f"actors-{label_every}.jsonl"
    with bench.url_file(EVENTS, label_every).open() as lines, path.open("w") as file:
        for line in lines:
            user = random.randrange(100_000)
            actor = {"author": {"id": f"user-{user}"}, "ip": f"10.{user % 251}.{user % 241}.7"}
            print(json.dumps(json.loads(line) | actor), file=file)
    return path


def worker_rows(bench):
    models = {name: bench.folder / f"{at}.model" for at, name in enumerate(ENTITIES)}
    for name, flags in ENTITIES.items():
        run("replay", with_actors(bench, 1), *flags, "--save", models[name])
    for labels, label_every in ("one in 50", 50), ("all", 1):
        events = with_actors(bench, label_every)
        jobs = {name: partial(trained_cost, bench, events, model) for name, model in models.items()}
        costs = {
            name: np.array([cost.cpu for cost in each])
            for name, each in repeat(jobs, bench.repeats).items()
        }
        for name, each in costs.items():
            yield [labels, name, spread(list(each)), spread(list(each / costs["none"]))]


def hearing_row(bench):
    """Two entities, with a million different values each, so that the table is full."""
    random, writer, size = np.random.default_rng(0), Ledger(("a", "b")), 5000
    values = random.integers(2**64, size=2_000_000, dtype=np.uint64)
    for first in range(0, 5 * EVENTS, size):
        hashes, offsets = random.choice(values, 2 * size), np.arange(first, first + size)
        mentions = from_identities(np.full(size, 2), hashes, np.tile([0, 1], size))
        places = Places([Origin("input", 0)], np.zeros(size, np.intp), offsets)
        writer.count(mentions, offsets / 1e5, places, {})
    costs = []
    for _ in range(bench.repeats):
        reader, started = Ledger(("a", "b")), time.process_time()
        heard = sum(reader.apply(decode(brief)) for brief in writer.outgoing)
        costs.append((time.process_time() - started) / heard * 1e6)
    return [
        spread(costs),
        figure(1e6 / np.median(costs)),
        figure(sum(map(len, writer.outgoing)) / heard),
    ]


def report(data):
    with tempfile.TemporaryDirectory() as folder, Bench(Path(folder), data, 3, False) as bench:
        headers = ["labelled", "entities", "CPU µs an event", "against none"]
        print_table(headers, list(worker_rows(bench)))
        headers = [
            "CPU µs to count another's event",
            "events a second, at most",
            "bytes in the topic",
        ]
        print_table(headers, [hearing_row(bench)])
