"""Moments as people type and read them."""

import math
import re
from datetime import UTC, datetime, time, timedelta

_AGO = re.compile(
    r"-?(\d+(?:\.\d+)?) ?([smhdw]|(?:sec|second|min|minute|hr|hour|day|week)s?)( ago)?"
)
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_LONGEST_AGE = 36_525 * _SECONDS["d"]
_EPOCH = re.compile(r"\d{10}(\.\d+)?|(\d{13})")


def iso_time(seconds: float, *, round_up: bool = False) -> str:
    """Write seconds since the epoch in a form that `parse_time` reads.

    >>> iso_time(1_800_000_000.2), iso_time(1_800_000_000.2, round_up=True)
    ('2027-01-15T08:00:00Z', '2027-01-15T08:00:01Z')
    """
    whole = math.ceil(seconds) if round_up else math.floor(seconds)
    return datetime.fromtimestamp(whole, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def parse_age(text: str) -> float:
    """Return seconds, or raise `ValueError`.

    >>> parse_age("90m"), parse_age("2 days"), parse_age("30")
    (5400.0, 172800.0, 30.0)
    """
    text = text.strip().lower()
    age = _AGO.fullmatch(text) or _AGO.fullmatch(text + "s")
    seconds = float(age[1]) * _SECONDS[age[2][0]] if age and text[0] != "-" and not age[3] else 0
    if not 0 < seconds <= _LONGEST_AGE:
        raise ValueError(f"{text!r} is no age of up to a century. Write it as 90s, 12h, 7d or 2w.")
    return seconds


def parse_time(text: str, now: datetime) -> float:
    """Return seconds since the epoch, or raise `ValueError`. Without a zone, a time is local.

    >>> now = datetime(2027, 1, 15, 8, tzinfo=UTC)
    >>> [iso_time(parse_time(text, now)) for text in ("2027-01-14 09:30 UTC", "90m ago", "23:00Z")]
    ['2027-01-14T09:30:00Z', '2027-01-15T06:30:00Z', '2027-01-14T23:00:00Z']
    """
    text = " ".join(text.lower().split())
    if text == "now":
        return now.timestamp()
    if text in ("today", "yesterday"):
        day = now.astimezone().date() - timedelta(days=text == "yesterday")
        return datetime.combine(day, time()).timestamp()
    if ago := _AGO.fullmatch(text):
        return now.timestamp() - float(ago[1]) * _SECONDS[ago[2][0]]
    if epoch := _EPOCH.fullmatch(text):
        return float(text) / (1000 if epoch[2] else 1)
    text = re.sub(r" ?(utc|z)$", "Z", text).upper()
    if not re.match(r"\d\d?:", text):
        return datetime.fromisoformat(text).timestamp()
    # A time of day is the last one that has passed.
    clock = time.fromisoformat("0" + text if text[1] == ":" else text)
    today = datetime.combine(now.astimezone(clock.tzinfo).date(), clock)
    return (today - timedelta(days=today.timestamp() > now.timestamp())).timestamp()
