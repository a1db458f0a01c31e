"""`driftline snapshots`."""

from pathlib import Path

import click

from driftline.cli.cluster_options import pipeline_options
from driftline.cli.options import json_flag, option
from driftline.cli.paths import ModelPath
from driftline.cli.terminal import print_json, print_table, start_logging, table
from driftline.kafka.connection import Connection, connect
from driftline.kafka.topics import Names


@click.group()
def snapshots() -> None:
    """List and export a pipeline's snapshots."""
    start_logging()


@snapshots.command("list")
@json_flag
@pipeline_options
def list_(as_json: bool, names: Names, connection: Connection) -> None:
    """List the kept snapshots, oldest first."""
    from driftline.replication.control import read_snapshots

    with read_snapshots(connect(connection), names) as store:
        kept = [manifest.summary() for manifest in store.whole()]
    if as_json:
        print_json(kept)
        return
    listing = table("written", "version", "learned", "size")
    for entry in kept:
        version, learned, size = entry["model_version"], entry["learned"], entry["size_bytes"]
        listing.add_row(entry["written_at"], str(version), f"{learned:,}", f"{size / 1e6:.1f} MB")
    print_table(listing)
    if not kept:
        click.echo("No snapshots yet.", err=True)


@snapshots.command()
@option("--output", type=ModelPath(), required=True, help="The model file to write.")
@option("--version", type=int, help="The snapshot's model version.  [default: the newest]")
@pipeline_options
def export(output: Path, version: int | None, names: Names, connection: Connection) -> None:
    """Write a snapshot as a model file, for `replay --load`, `deploy` or `load_model`."""
    from driftline.model_file import write_model
    from driftline.replication.control import kept_snapshot, read_snapshots

    with read_snapshots(connect(connection), names) as store:
        snapshot = kept_snapshot(store, names, version)
    write_model(output, snapshot)
    learned = snapshot.model.learned
    click.echo(f"Wrote version {snapshot.model_version}, with {learned:,} events learned.")
