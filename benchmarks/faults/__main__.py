"""python -m benchmarks.faults [storm|failover|outage|memory]... It needs Linux, Java and Maven."""

import os
import tempfile
import time
from functools import partial
from pathlib import Path

import click

from benchmarks.faults.recovery import failover, memory, outage
from driftline.kafka.connection import CLIENTS
from harness.broker import LocalKafka
from harness.pipeline import Pipeline
from harness.storm import storm

RUNS = {
    "storm": partial(storm, events=200_000, kills=20),
    "failover": failover,
    "outage": outage,
    "memory": memory,
}


@click.command()
@click.argument("runs", nargs=-1, type=click.Choice(list(RUNS)))
@click.option("--client", type=click.Choice(CLIENTS), default=CLIENTS[0])
@click.option("--logs", type=click.Path(exists=True, file_okay=False), help="Keep workers' logs.")
def main(runs, client, logs):
    """Run workers under faults: all the runs, unless some are named."""
    with tempfile.TemporaryDirectory() as folder, LocalKafka(Path(folder, "kafka")) as kafka:
        for name in runs or RUNS:
            started = time.monotonic()
            with Pipeline(kafka.address, name, logs or folder, 6, client) as pipeline:
                figures = RUNS[name](kafka, pipeline)
            elapsed, load = time.monotonic() - started, os.getloadavg()[0]
            click.echo(f"{name} on {client}: {elapsed:.0f} s, load average {load:.1f}")
            for what, value in figures.items():
                click.echo(f"  {what}: {value}")


if __name__ == "__main__":
    main()
