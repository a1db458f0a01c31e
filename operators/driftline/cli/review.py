"""`driftline review`."""

import getpass
import sys
from contextlib import closing
from typing import TYPE_CHECKING

import click

from driftline.cli.cluster_options import pipeline_options
from driftline.cli.options import option
from driftline.cli.terminal import counted, printable, start_logging
from driftline.errors import SettingsError
from driftline.events.limits import MAX_LABEL_LENGTH, MAX_LABELLER_LENGTH
from driftline.kafka.connection import Connection, connect
from driftline.kafka.topics import Names

if TYPE_CHECKING:
    from driftline.kafka.client import Cluster
    from driftline.review.session import Session

_KEYS = "123456789"
_IDLE_POLLS_BEFORE_NOTICE = 4


@click.command()
@option("--labeller", metavar="NAME", help="Who gives the labels.  [default: your user name]")
@option("--demo", is_flag=True, help="Turn the loop on, and answer for `send --demo --unlabelled`.")
@pipeline_options
def review(labeller: str | None, demo: bool, names: Names, connection: Connection) -> None:
    """Label the events that a pipeline asks about, with one key each.

    Several people can run it at once, and it resumes where it stopped.
    """
    from driftline.review.session import open_session

    start_logging()
    cluster = connect(connection)
    if demo:
        _answer_the_demo(cluster, names)
    labeller = (labeller or _user_name())[:MAX_LABELLER_LENGTH]
    with open_session(cluster, names) as session:
        labelled = _work_through(session, labeller)
    click.echo(f"Sent {counted(labelled, 'label')}.{_expired_note(session)}")


def _user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        raise SettingsError("This user has no name. Give one with --labeller NAME.") from None


def _expired_note(session: "Session") -> str:
    if not session.expired:
        return ""
    return f" Passed over {counted(session.expired, 'event')} older than the label window."


def _work_through(session: "Session", labeller: str) -> int:
    from driftline.cli.review_screen import show_item

    classes: list[str] = []
    labelled = idle_polls = 0
    try:
        for item in session.items():
            idle_polls = 0 if item else idle_polls + 1
            if idle_polls == _IDLE_POLLS_BEFORE_NOTICE:
                click.echo(f"\nNothing to review.{_expired_note(session)}")
                click.echo("Waiting for more; Ctrl-C quits.")
            if item:
                classes += [name for name in sorted(item.probabilities) if name not in classes]
                show_item(item)
                with session.thinking():
                    label = _ask(classes)
                if label:
                    session.answer(item, label, labeller)
                    labelled += 1
                click.echo(printable(label or "skipped"))
    except (KeyboardInterrupt, EOFError):
        click.echo()
    return labelled


def _ask(classes: list[str]) -> str | None:
    """Return a label, or None to skip. Raise `EOFError` to quit."""
    from driftline.events.labels import spell_label

    keys = dict(zip(_KEYS, classes, strict=False))
    offers = [f"[{key}] {printable(name)}" for key, name in keys.items()]
    click.echo("  ".join([*offers, "[n] another label", "[space] skip", "[q] quit  > "]), nl=False)
    while (key := _read_key()) not in ("q", ""):
        if key in keys or key == " ":
            return keys.get(key)
        if key == "n":
            if label := spell_label(input("label: ")):
                classes += [] if label in classes else [label]
                return label
            click.echo(f"A label has 1 to {MAX_LABEL_LENGTH} characters. > ", nl=False)
    raise EOFError


def _read_key() -> str:
    return (click.getchar() if sys.stdin.isatty() else sys.stdin.read(1)).lower()


def _answer_the_demo(cluster: "Cluster", names: Names) -> None:
    """Stand in for a team until stopped."""
    from driftline.kafka.topics import set_up
    from driftline.replay.demo_loop import DEMO_RATES, true_label
    from driftline.replication.control import control
    from driftline.review.session import open_session

    with control(cluster, names) as controller:
        controller.replica.catch_up()
        if not controller.fold.settings.asks_for_labels:
            controller.change(DEMO_RATES)
    with closing(cluster.admin()) as admin:
        set_up(admin, names, names.review_specs())
    # As one of the reviewers, it would pass over their real events for good.
    with open_session(cluster, names, team="demo-reviewers") as session:
        for item in filter(None, session.items()):
            if label := true_label(item.id):
                session.answer(item, label, "demo")
