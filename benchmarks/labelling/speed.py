"""What the labelling loop costs a trained worker, in speed and in memory."""

import re
import tempfile
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.speed.backlog import drain, new_pipeline
from benchmarks.speed.bench import Bench
from benchmarks.speed.measure import print_table, repeat

EVENTS = 300_000
LOOP = ("--review-rate", 0.08, "--audit-rate", 0.02, "--benign", "benign")


def served(bench, count, flags):
    """Return the CPU microseconds that an unlabelled event takes, and the worker's peak MB."""
    with new_pipeline(bench) as pipeline:
        pipeline.command("deploy", bench.model())
        if flags:
            pipeline.command("set", *flags)
        worker = pipeline.launch()
        cost = drain(pipeline, [worker], bench.url_file(count, label_every=None))
        status = Path(f"/proc/{worker.process.pid}/status").read_text()
        return cost.cpu, int(re.search(r"VmHWM:\s+(\d+)", status)[1]) / 1024


def report(data):
    with tempfile.TemporaryDirectory() as folder, Bench(Path(folder), data, 3, False) as bench:
        jobs = {
            name: partial(served, bench, EVENTS, flags)
            for name, flags in (("off", ()), ("on", LOOP))
        }
        runs = repeat(jobs, bench.repeats)
        off, on = (median(cpu for cpu, _ in runs[name]) for name in jobs)
        short, long = (served(bench, count, LOOP)[1] for count in (EVENTS // 3, 10 * EVENTS // 3))
    print_table(
        ["CPU µs an event, loop off", "on", "speed kept", "peak MB", "with ten times the events"],
        [[f"{off:.1f}", f"{on:.1f}", f"{off / on:.0%}", f"{short:.0f}", f"{long:.0f}"]],
    )
