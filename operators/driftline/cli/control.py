"""`driftline pause`, `resume`, `set`, `rollback` and `deploy`."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from driftline.cli.cluster_options import pipeline_options
from driftline.cli.options import live_options, option
from driftline.cli.terminal import printable, start_logging
from driftline.errors import SettingsError
from driftline.kafka.connection import Connection, connect
from driftline.kafka.topics import Names

if TYPE_CHECKING:
    from driftline.fold.model import ModelState
    from driftline.fold.settings import Overrides
    from driftline.replication.control import Controller


def _control(
    connection: Connection, names: Names, first: "ModelState | None" = None
) -> AbstractContextManager["Controller"]:
    from driftline.replication.control import control

    start_logging()
    return control(connect(connection), names, first)


@click.command()
@pipeline_options
def pause(names: Names, connection: Connection) -> None:
    """Stop learning. Scoring goes on; labels are counted and dropped."""
    with _control(connection, names) as controller:
        click.echo(f"Learning is paused from version {controller.pause(True)}.")


@click.command()
@pipeline_options
def resume(names: Names, connection: Connection) -> None:
    """Learn again after a pause."""
    with _control(connection, names) as controller:
        click.echo(f"Learning is resumed from version {controller.pause(False)}.")


@click.command("set")
@live_options
@pipeline_options
def set_(overrides: "Overrides", names: Names, connection: Connection) -> None:
    """Change the false-positive budget or the label window."""
    from driftline.fold.settings import Overrides

    # In a worker's environment, one flag must not put the other settings back as they began.
    source = click.get_current_context().get_parameter_source
    typed = {k: v for k, v in overrides.given().items() if source(k) is ParameterSource.COMMANDLINE}
    overrides = Overrides(**typed) if typed else overrides
    if not overrides.given():
        raise SettingsError(
            "Name what to change: --max-fpr, --benign, --label-window or --label-capacity."
        )
    with _control(connection, names) as controller:
        version = controller.change(overrides)
    changes = ", ".join(f"{name} is {value}" for name, value in overrides.given().items())
    click.echo(printable(f"From version {version}, {changes}."))


@click.command()
@option("--to", type=int, required=True, metavar="VERSION", help="One from `snapshots list`.")
@pipeline_options
def rollback(to: int, names: Names, connection: Connection) -> None:
    """Return to a kept snapshot, discarding what was learned since."""
    with _control(connection, names) as controller:
        version = controller.roll_back(to)
    click.echo(f"From version {version}, the model is that of version {to}.")


@click.command()
@click.argument("model_file", type=click.Path(path_type=Path))
@pipeline_options
def deploy(model_file: Path, names: Names, connection: Connection) -> None:
    """Install a model file on a live or a new pipeline."""
    from driftline.model_file import read_model

    model = read_model(model_file).state()
    with _control(connection, names, first=model) as controller:
        version = controller.deploy(model)
        if not controller.fold.starts:
            click.echo(f"{names.pipeline!r} is a new pipeline: no worker has ever run it.")
    served = f"{model_file}, which has learned {model.learned:,} events"
    click.echo(printable(f"From version {version}, {names.pipeline!r} serves {served}."))
