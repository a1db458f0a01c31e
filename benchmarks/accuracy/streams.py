"""The labelled streams of the data folder."""

import csv
import gzip
import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

Event = dict[str, Any]

_HOST = re.compile(r"(?:\w+://)?([^/?#]*)")


def _json_lines(name: str) -> Callable[[Path], list[Event]]:
    def read(folder: Path) -> list[Event]:
        with gzip.open(folder / f"{name}.jsonl.gz") as lines:
            return [json.loads(line) for line in lines]

    return read


def _table(name: str, **columns: str) -> Callable[[Path], list[Event]]:
    def read(folder: Path) -> list[Event]:
        with (folder / "raw" / name).open(encoding="utf-8", newline="") as lines:
            rows = csv.DictReader(lines)
            return [{field: row[column] for field, column in columns.items()} for row in rows]

    return read


STREAMS = {
    "sms_spam": _json_lines("sms_spam"),
    "enron1": _json_lines("enron1"),
    "enron2": _json_lines("enron2"),
    "spamassassin": _json_lines("spamassassin"),
    "youtube": _table("Youtube04-Eminem.csv", text="CONTENT", label="CLASS"),
    "ag_news": _json_lines("ag_news"),
    "ohsumed5": _json_lines("ohsumed5"),
    "urls_ebbu2017": _json_lines("urls_ebbu2017"),
    "malicious_phish": _table("malicious_phish.csv", url="url", label="type"),
    "katakis_elist": _json_lines("katakis_elist"),
    "elec2": _json_lines("elec2"),
    "pendigits": _json_lines("pendigits"),
    "wiki_reverts": _json_lines("wiki_reverts"),
    "twitter_honeypot": _json_lines("twitter_honeypot"),
    "dota_conda": _json_lines("dota_conda"),
}


def read_stream(folder: Path, name: str) -> list[Event]:
    """Return a stream's events. Texts are stripped, as their last character can give a hint."""
    events = STREAMS[name](folder)
    return [
        event | {"text": event["text"].strip()} if "text" in event else event for event in events
    ]


def on_new_host(events: list[Event]) -> list[bool]:
    """Tell for each URL whether it is the first on its host."""
    firsts: dict[str, int] = {}
    hosts = (_HOST.findall(event["url"].lower())[0] for event in events)
    return [firsts.setdefault(host, at) == at for at, host in enumerate(hosts)]
