"""What the quarantine costs on true labels: errors with it, against errors with nothing held."""

from collections.abc import Iterator

import numpy as np

from benchmarks.accuracy.runs import bad_events
from benchmarks.accuracy.streams import Event
from harness.wrong_labels import Stream, rows_of

COLUMNS = ["stream", "labels", "errors", "with nothing held", "still held"]
_AFTER_SWAP = 5000
# The labels that the YouTube comments have for what the other streams call ham and spam.
_YOUTUBE = {"0": "ham", "1": "spam"}


def compare(name: str, events: list[Event]) -> Iterator[list[str]]:
    if "+youtube" in name:
        events = [e | {"label": _YOUTUBE.get(e["label"], e["label"])} for e in events]
    rows, labels = rows_of(events), np.array([str(event["label"]) for event in events])
    streams = Stream(rows, labels), Stream(rows, labels, quarantine=False)

    def line(case: str, given: np.ndarray, judged: slice) -> list[str]:
        (errors, fold), (unguarded, _) = (stream.errors(given) for stream in streams)
        counts = errors[judged].sum(), unguarded[judged].sum(), len(fold.quarantine)
        return [name, case, *(f"{count:,}" for count in counts)]

    yield line("all", labels, slice(None))
    if "+" in name or (is_bad := bad_events(events)) is None:
        return
    reported = (stream.errors_when_mistakes_are_reported() for stream in streams)
    yield [name, "1,000, then mistakes", *(f"{count:,}" for count in reported), ""]
    swap = len(labels) * 6 // 10
    is_bad = is_bad ^ (np.arange(len(labels)) >= swap)
    yield line("swapped at 60%", np.where(is_bad, "bad", "good"), slice(swap, swap + _AFTER_SWAP))
