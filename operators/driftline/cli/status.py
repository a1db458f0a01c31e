"""`driftline status` and `driftline topics`."""

from typing import Any

import click

from driftline.cli.cluster_options import name_options, pipeline_options
from driftline.cli.options import json_flag
from driftline.cli.summary import describe_extras
from driftline.cli.terminal import (
    percent,
    print_facts,
    print_json,
    print_table,
    printable,
    start_logging,
    table,
)
from driftline.kafka.connection import Connection, connect
from driftline.kafka.topics import Names


@click.command()
@json_flag
@pipeline_options
def status(as_json: bool, names: Names, connection: Connection) -> None:
    """Show a pipeline's workers, lag, model and last snapshot."""
    from driftline.monitoring.status import describe_pipeline
    from driftline.replication.control import read_pipeline

    start_logging()
    with read_pipeline(connect(connection), names) as (admin, replica):
        kept = replica.store.whole()
        state = describe_pipeline(admin, names, replica.fold, kept[-1].summary() if kept else None)
    if as_json:
        print_json(state)
        return
    print_facts(_facts(state))
    workers = table("worker", "partitions", "lag", text_columns=2)
    for worker in state["workers"]:
        name = printable(f"{worker['client_id']} at {worker['host'].lstrip('/')}")
        workers.add_row(name, " ".join(worker["partitions"]), f"{worker['lag']:,}")
    if state["workers"]:
        click.echo()
        print_table(workers, wrap=True)


def _facts(state: dict[str, Any]) -> dict[str, str]:
    snapshot = state["last_snapshot"]
    return {
        "pipeline": state["pipeline"],
        "workers": str(len(state["workers"])),
        "lag": f"{state['lag']:,} records",
        "model": "{model}, solver {solver}, beta {beta}, ridge {ridge}".format(**state["settings"]),
        "format level": f"{state['level']}"
        + ("; `driftline upgrade` raises it" if state["upgrade_available"] else ""),
        "version": str(state["model_version"]),
        "learning": f"{'PAUSED' if state['paused'] else 'on'}, {state['learned']:,} events learned",
        "classes": ", ".join(state["classes"]) or "none yet",
        "recent accuracy": percent(state["recent_accuracy"]),
        **describe_extras(state),
        "last snapshot": "version {model_version}, at {written_at}".format(**snapshot)
        if snapshot
        else "none yet",
    }


@click.command()
@json_flag
@name_options()
def topics(as_json: bool, names: Names) -> None:
    """Print the topics that a pipeline needs."""
    if as_json:
        always, for_review = (
            [s._asdict() for s in specs] for specs in (names.specs(), names.review_specs())
        )
        print_json({"group": names.group, "topics": always, "review_topics": for_review})
        return
    for name, partitions, required, advised in names.specs():
        click.echo(f"{name}\n  partitions: {partitions or 'any'}")
        for need, settings in (("required", required), ("advised", advised)):
            for key, value in settings.items():
                click.echo(f"  {need}: {key}={value}")
    for spec in names.review_specs():
        click.echo(f"{spec.name}\n  only with --audit-rate or --review-rate\n  partitions: any")
    click.echo(printable(f"consumer group: {names.group}"))
