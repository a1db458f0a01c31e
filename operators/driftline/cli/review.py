"""`driftline review`."""

import getpass
import sys
import textwrap
from contextlib import closing
from typing import TYPE_CHECKING

import click

from driftline.cli.cluster_options import pipeline_options
from driftline.cli.options import option
from driftline.cli.terminal import counted, print_facts, printable, start_logging
from driftline.events.limits import MAX_LABEL_LENGTH, MAX_LABELLER_LENGTH
from driftline.kafka.connection import Connection, connect
from driftline.kafka.topics import Names

if TYPE_CHECKING:
    from driftline.kafka.client import Cluster
    from driftline.review.queue import ReviewItem
    from driftline.review.session import Session

_KEYS = "123456789"
_SHOWN_CHARACTERS = 1500
_SHOWN_LINKS = 8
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
    with open_session(cluster, names) as session:
        labelled = _work_through(session, (labeller or getpass.getuser())[:MAX_LABELLER_LENGTH])
    expired = f" {session.expired:,} had waited past the label window." if session.expired else ""
    click.echo(f"Sent {counted(labelled, 'label')}.{expired}")


def _work_through(session: "Session", labeller: str) -> int:
    classes: list[str] = []
    labelled = idle_polls = 0
    try:
        for item in session.items():
            idle_polls = 0 if item else idle_polls + 1
            if idle_polls == _IDLE_POLLS_BEFORE_NOTICE:
                click.echo("\nNothing to review. Waiting for more; Ctrl-C quits.")
            if item:
                classes += [name for name in sorted(item.probabilities) if name not in classes]
                _show(item)
                with session.thinking():
                    label = _ask(classes)
                if label:
                    session.answer(item, label, labeller)
                    labelled += 1
                click.echo(printable(label or "skipped"))
    except (KeyboardInterrupt, EOFError):
        click.echo()
    return labelled


def _show(item: "ReviewItem") -> None:
    why = item.review
    if item.campaign:
        why += f"; one of {item.campaign.size:,} near-copies so far"
    facts = {"event": item.id, "asked as": why}
    if item.prediction:
        facts["predicted"] = f"{item.prediction} ({item.probabilities[item.prediction]:.1%})"
    if item.reasons:
        facts["reasons"] = ", ".join(f"{r.weight:+.2f} {_defanged(r.text)}" for r in item.reasons)
    click.echo()
    print_facts(facts)
    content = _readable(item)
    for line in content[:_SHOWN_CHARACTERS].splitlines():
        # The bar marks the sender's words, which could otherwise pose as a prompt.
        for piece in textwrap.wrap(printable(_defanged(line)), 76):
            click.echo(f"  | {piece}")
    if item.cut or len(content) > _SHOWN_CHARACTERS:
        click.echo("  (cut short)")


def _readable(item: "ReviewItem") -> str:
    from driftline.features.mail import read_mail

    lines = [item.url] if isinstance(item.url, str) else list(item.url or ())
    lines += [f"{name} = {value}" for name, value in (item.features or {}).items()]
    if item.email:
        mail = read_mail(item.email)
        lines += [line for line in mail.headers.splitlines() if line.lower().startswith("from")]
        lines += [*mail.links[:_SHOWN_LINKS], mail.text]
    return "\n".join([*lines, item.text or ""]).strip()


def _defanged(text: str) -> str:
    """Keep a terminal from turning hostile text into a link that a click would open."""
    return text.replace("://", "[:]//").replace("www.", "www[.]")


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
    with open_session(cluster, names) as session:
        for item in filter(None, session.items()):
            if label := true_label(item.id):
                session.answer(item, label, "demo")
