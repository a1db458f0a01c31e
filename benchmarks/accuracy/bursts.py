"""Recall and false positives after wrong labels, with the quarantine and with nothing held."""

from collections.abc import Iterator

import numpy as np

from benchmarks.accuracy.runs import bad_events
from benchmarks.accuracy.streams import Event
from harness.wrong_labels import Attacks, Stream, rows_of

COLUMNS = ["stream", "wrong labels", "recall / false positives", "nothing held", "--model lslda"]


def compare(name: str, events: list[Event]) -> Iterator[list[str]]:
    if (is_bad := bad_events(events)) is None:
        return
    rows, labels = rows_of(events), np.where(is_bad, "bad", "good")
    streams = (
        Stream(rows, labels),
        Stream(rows, labels, "blend", False),
        Stream(rows, labels, "lslda"),
    )
    contenders = [Attacks(stream, "good", "bad") for stream in streams]
    for case in contenders[0].cases:
        rates = (attacks.rates(attacks.after(case)) for attacks in contenders)
        yield [name, case, *("{:.1f} / {:.1f}".format(*pair) for pair in rates)]
