"""The events that are measured: public ones from a data folder, or else the demo stream."""

import gzip
import json
from itertools import cycle, islice
from pathlib import Path

from driftline.replay.demo_stream import demo_events

Event = dict[str, str]


def read_stream(data: Path, name: str) -> list[Event]:
    with gzip.open(data / f"{name}.jsonl.gz") as lines:
        return list(map(json.loads, lines))


def labelled_urls(data: Path | None) -> list[Event]:
    if data:
        return read_stream(data, "urls_ebbu2017")
    return [event for seed in range(5) for event in islice(demo_events(seed), 10_000)]


def write(path: Path, events: list[Event], count: int, label_every: int | None = 1) -> Path:
    """Write `count` events, going round the given ones with fresh ids."""
    with path.open("w") as file:
        for number, event in enumerate(islice(cycle(events), count)):
            labelled = label_every and number % label_every == 0
            kept = {name: value for name, value in event.items() if labelled or name != "label"}
            file.write(json.dumps(kept | {"id": f"event-{number}"}) + "\n")
    return path
