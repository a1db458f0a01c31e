"""A pause across many labels, on a log in memory: `python -m benchmarks.pause [LABELS]`."""

import sys
import time

from driftline.fold.snapshots import encode_snapshot
from driftline.models.spec import ModelSpec
from driftline.replication.quarantine import resume
from harness.memory_log import MemoryPipeline

_BATCH = 5000


def event(number):
    label = "spam" if number % 3 else "ham"
    return {"id": str(number), "text": f"{label} {number % 997}", "label": label}


def main(labels=1_000_000):
    pipeline = MemoryPipeline(model=ModelSpec("blend"))
    pipeline.command()[0].pause(True)
    for start in range(0, labels, _BATCH):
        pipeline.send(list(map(event, range(start, min(labels, start + _BATCH)))))
    pipeline.snapshot()
    size = len(encode_snapshot(pipeline.fold.snapshot("")))
    print(f"{len(pipeline.fold.quarantine):,} held, in a snapshot of {size / 2**20:.1f} MiB")
    controller, history = pipeline.command()
    start = time.process_time()
    held = resume(controller, history).held
    seconds = time.process_time() - start
    print(
        f"{controller.fold.model.learned:,} learned and {held} held, after {seconds:.0f} s of CPU"
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
