"""One event of the review queue on a terminal, where its sender can hide and fake nothing."""

import re
import shutil

import click
from rich.console import Console
from rich.text import Text

from driftline.cli.terminal import print_facts, printable
from driftline.features.mail import read_mail
from driftline.review.queue import ReviewItem

# The bar marks the sender's words, which could otherwise pose as a prompt.
_BAR = "  | "
_WIDEST = 100
# Each part has rows of its own, so that long links cannot push the text out of sight.
_TEXT_ROWS, _OTHER_ROWS = 20, 6
_SENDER_HEADERS = ("from:", "reply-to:")
_LINK_MARK = re.compile(r":(?=//)|(?<=mailto):|(?<=www)\.", re.IGNORECASE)


def show_item(item: ReviewItem) -> None:
    click.echo()
    print_facts({name: _defanged(value) for name, value in _facts(item).items()})
    width = min(shutil.get_terminal_size().columns, _WIDEST) - len(_BAR)
    for part, most in _parts(item):
        rows = _rows(part, max(width, 2), most + 1)
        for row in rows[:most]:
            click.echo(_BAR + row)
        if len(rows) > most:
            click.echo("  (cut short)")
    if item.cut:
        click.echo("  (the queue holds only a part of this event)")


def _facts(item: ReviewItem) -> dict[str, str]:
    facts = {"event": item.id, "asked as": item.review}
    facts |= {"rule": item.rule} if item.rule else {}
    if item.campaign:
        facts["asked as"] += f"; one of {item.campaign.size:,} near-copies so far"
    if item.prediction in item.probabilities:
        facts["predicted"] = f"{item.prediction} ({item.probabilities[item.prediction]:.1%})"
    if item.reasons:
        facts["reasons"] = ", ".join(f"{r.weight:+.2f} {r.text}" for r in item.reasons)
    return facts


def _parts(item: ReviewItem) -> list[tuple[str, int]]:
    """Return the event's content in parts, each with the most rows that it may take."""
    mail = read_mail(item.email or "")
    urls = [item.url] if isinstance(item.url, str) else item.url or []
    senders = [line for line in mail.headers.split("\n") if line.startswith(_SENDER_HEADERS)]
    values = [f"{name} = {value}" for name, value in (item.features or {}).items()]
    return [
        ("\n".join(senders), _OTHER_ROWS),
        (mail.text, _TEXT_ROWS),
        (item.text or "", _TEXT_ROWS),
        ("\n".join(dict.fromkeys([*urls, *mail.links])), _OTHER_ROWS),
        ("\n".join(values), _TEXT_ROWS),
    ]


def _rows(text: str, width: int, most: int) -> list[str]:
    """Return the first rows. They are measured in cells, as a wide character takes two."""
    rows: list[str] = []
    console = Console()
    for line in filter(str.strip, text.splitlines()):
        words = " ".join(line.split())[: width * most]
        wrapped = Text(printable(_defanged(words))).wrap(console, width)
        rows += [row.plain.rstrip() for row in wrapped]
        if len(rows) >= most:
            break
    return rows[:most]


def _defanged(text: str) -> str:
    """Keep a terminal from turning hostile text into a link that a click would open."""
    return _LINK_MARK.sub(r"[\g<0>]", text)
