"""A stream in its plain form to learn from, and its last fifth under each trick."""

import random
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.accuracy.streams import Event, read_stream
from driftline.features.mail import read_mail
from harness import tricks

TRIALS = {
    "url": ("urls_ebbu2017", tricks.URL),
    "link-in-text": ("urls_ebbu2017", tricks.LINK_IN_TEXT),
    "link-in-mail": ("urls_ebbu2017", tricks.LINK_IN_MAIL),
    "sms": ("sms_spam", tricks.TEXT),
    "text": ("enron1", tricks.TEXT),
    "mail": ("spamassassin", tricks.MAIL),
    "mail-without-headers": ("enron1", tricks.MAIL),
}

_MOST_EVENTS, _MOST_PROBES, _MOST_MAIL_PROBES = 20_000, 500, 150


class Trial(NamedTuple):
    table: dict[str, tricks.Trick]
    learned: list[Event]
    held_out: dict[bool, list[Event]]
    """By whether they are bad."""

    def plain(self) -> Iterator[tuple[Event, bool]]:
        for event in self.learned:
            yield _treated(event, self.table["plain"], str), _is_bad(event)

    def probes(self, trick: str, *, bad: bool) -> list[Event]:
        """Return held-out events with the trick played. What it adds is held out too."""
        draws, good = random.Random(0), self.held_out[False]
        count = _MOST_MAIL_PROBES if self.table is tricks.MAIL else _MOST_PROBES
        return [
            _treated(event, self.table[trick], lambda: draws.choice(good)["string"])
            for event in self.held_out[bad][:count]
        ]


def read_trial(folder: Path, name: str) -> Trial:
    stream, table = TRIALS[name]
    events = [_with_string(event) for event in read_stream(folder, stream)[:_MOST_EVENTS]]
    if stream == "spamassassin":  # By arrival time, its last fifth has few of one class.
        random.Random(0).shuffle(events)
    cut = len(events) * 4 // 5
    held_out = {bad: [e for e in events[cut:] if _is_bad(e) == bad] for bad in (True, False)}
    return Trial(table, events[:cut], held_out)


def _is_bad(event: Event) -> bool:
    return event["label"] in ("spam", "phishing")


def _with_string(event: Event) -> Event:
    """A raw mail gives the text that it shows, and keeps its own headers."""
    if "email" not in event:
        return event | {"string": event.get("url") or event["text"]}
    mail = read_mail(event["email"])
    lines = [line for line in mail.headers.split("\n") if not line.startswith(("part:", "html:"))]
    return event | {"string": mail.text.partition("\n")[2], "headers": "\n".join(lines) + "\n"}


def _treated(event: Event, trick: tricks.Trick, good: tricks.Draw) -> Event:
    treated = trick(event["string"], good)
    if "headers" in event:
        return {"email": treated["email"].replace(tricks.HEADERS, event["headers"], 1)}
    return treated
