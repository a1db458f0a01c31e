"""The CPU time that the quarantine adds to a labelled URL.

`python -m benchmarks.speed.quarantine DATA_FOLDER`
"""

import argparse
import io
import statistics
import time
from pathlib import Path

from msgspec.structs import replace

from benchmarks.accuracy.streams import read_stream
from driftline.classifier.classifier import Classifier
from driftline.events.fields import EventFormat
from driftline.events.records import Records
from driftline.overrides import new_settings
from driftline.replay.loop import Replay, ReplayOptions
from driftline.settings import Behaviour
from harness.events import as_records

_BATCH = 2000


def added_share(batches: list[Records]) -> tuple[float, float]:
    """Return the quarantine's share on top, and the seconds without it. They alternate by batch."""
    replays = [
        Replay(
            Classifier(replace(new_settings(), behaviour=Behaviour(quarantine=is_on))),
            ReplayOptions(EventFormat(), predictions=io.BytesIO()),
        )
        for is_on in (False, True)
    ]
    seconds = [0.0, 0.0]
    for turn, records in enumerate(batches):
        for which in (turn % 2, 1 - turn % 2):
            start = time.process_time()
            replays[which].feed(records)
            seconds[which] += time.process_time() - start
    return seconds[1] / seconds[0] - 1, seconds[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that docs/accuracy.md describes")
    events = read_stream(parser.parse_args().data, "urls_ebbu2017")
    batches = [as_records(events[at : at + _BATCH], at) for at in range(0, len(events), _BATCH)]
    shares, seconds = zip(*(added_share(batches) for _ in range(5)), strict=True)
    each = 1e6 * statistics.median(seconds) / len(events)
    spread = f"{min(shares):+.1%} to {max(shares):+.1%}"
    print(f"{statistics.median(shares):+.1%} ({spread}) on {each:.1f} µs an event")


if __name__ == "__main__":
    main()
