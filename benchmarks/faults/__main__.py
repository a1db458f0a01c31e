"""python -m benchmarks.faults [RUN]... It needs Linux, Java and Maven."""

import os
import tempfile
import time
from functools import partial
from pathlib import Path

import click

from benchmarks.faults.recovery import failover, memory, outage
from benchmarks.faults.three_nodes import SETTINGS, three_nodes
from driftline.kafka.connection import CLIENTS
from harness.broker import LocalKafka
from harness.cluster import LocalCluster
from harness.pipeline import Pipeline
from harness.storm import storm

RUNS = {
    "storm": partial(storm, events=200_000, kills=20),
    "three-nodes": three_nodes,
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
    wrong = []
    for name in runs or RUNS:
        replicas = 3 if name == "three-nodes" else 1
        with tempfile.TemporaryDirectory() as folder:
            place, started = Path(folder, "kafka"), time.monotonic()
            with (
                LocalCluster(place, SETTINGS) if replicas > 1 else LocalKafka(place) as kafka,
                Pipeline(
                    kafka.address, name, logs or folder, 6, client, replicas=replicas
                ) as pipeline,
            ):
                figures = RUNS[name](kafka, pipeline)
        elapsed, load = time.monotonic() - started, os.getloadavg()[0]
        click.echo(f"{name} on {client}: {elapsed:.0f} s, load average {load:.1f}")
        wrong += figures.pop("wrong", [])
        for what, value in figures.items():
            click.echo(f"  {what}: {value}")
    if wrong:
        raise click.ClickException(f"These figures are wrong: {', '.join(wrong)}.")


if __name__ == "__main__":
    main()
