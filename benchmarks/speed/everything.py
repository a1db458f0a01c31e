"""A pipeline with everything on: the labelling loop, a budget, two entities and twenty rules."""

import json
from pathlib import Path

from benchmarks.policy import POLICY, write_feed
from benchmarks.speed.bench import Bench
from harness.pipeline import Pipeline

LOOP = ("--review-rate", 0.08, "--audit-rate", 0.02, "--benign", "benign")

_ENTITIES = ("--entity", "user=user", "--entity", "domain=@link")
_LABEL_EVERY = 50
_EVENTS_A_USER = 4


def turn_on(bench: Bench, pipeline: Pipeline) -> None:
    if not (feed := bench.folder / "feed.txt").exists():
        write_feed(feed, 0)
    pipeline.command("set", *LOOP, "--max-fpr", 0.005, *_ENTITIES)
    pipeline.command("list", "import", "feed", feed)
    pipeline.command("policy", "apply", "-", input=POLICY)


def write_events(bench: Bench, numbers: range) -> Path:
    """Go round the URLs, from ever new users, with few labels."""
    with (path := bench.folder / "everything.jsonl").open("w") as file:
        for n in numbers:
            given = bench.urls[n % len(bench.urls)]
            sender = {"user": f"u{n // _EVENTS_A_USER}", "tenant": f"t{n % 40}"}
            label = {} if n % _LABEL_EVERY else {"label": given["label"]}
            print(json.dumps({"id": f"event-{n}", "url": given["url"]} | sender | label), file=file)
    return path
