"""`driftline pause`, `resume`, `set`, `rollback` and `deploy`."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from driftline.cli.cluster_options import pipeline_options
from driftline.cli.options import live_options, option
from driftline.cli.terminal import counted, printable, start_logging
from driftline.errors import SettingsError
from driftline.kafka.connection import Connection, connect
from driftline.kafka.topics import Names

if TYPE_CHECKING:
    from driftline.fold.model import ModelState
    from driftline.fold.overrides import Overrides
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
    """Change the budget, the label window, the rates or the history."""
    from driftline.fold.overrides import Overrides
    from driftline.fold.settings import LIVE, flag_of

    # In a worker's environment, one flag must not put the other settings back as they began.
    source = click.get_current_context().get_parameter_source
    typed = {k: v for k, v in overrides.given().items() if source(k) is ParameterSource.COMMANDLINE}
    overrides = Overrides(**typed) if typed else overrides
    if not overrides.given():
        raise SettingsError(f"Name what to change: any of {', '.join(map(flag_of, LIVE))}.")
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


@click.command()
@option(
    "--model",
    type=click.Choice(["blend", "lslda", "iis"]),
    metavar="blend",
    help="Also convert a diagonal LSLDA to the blend, keeping its weights.",
)
@pipeline_options
def upgrade(model: str | None, names: Names, connection: Connection) -> None:
    """Raise a pipeline's format level, keeping all that it has learned.

    Move every worker to this release first: one of an earlier release stops at the upgrade.
    """
    with _control(connection, names) as controller:
        controller.replica.catch_up()
        before, outdated = controller.fold.settings, controller.outdated_workers()
        # A worker's environment may name the model that the pipeline has.
        converts = model not in (None, before.model.model)
        if converts and model != "blend":
            raise SettingsError(f"No model converts to {model}. Train one, and `deploy` it.")
        version = controller.upgrade(to_blend=converts)
        after = controller.fold.settings
    state = f"{names.pipeline!r} is at format level {after.level}, with --model {after.model.model}"
    click.echo(f"{state}, as it was." if after == before else f"From version {version}, {state}.")
    if outdated and after.level > before.level:
        click.echo(f"{counted(outdated, 'worker')} may be of an earlier release, and will stop.")
