"""bogofilter, which reads raw mail itself. It needs the `bogofilter` program."""

import subprocess
import tempfile
from collections.abc import Iterator

import numpy as np

from benchmarks.accuracy.runs import Run, class_numbers
from benchmarks.accuracy.streams import Event

_CUTOFFS = (0.99, 0.9, 0.6, 0.51, 0.5, 0.499, 0.49, 0.45, 0.4, 0.3, 0.2, 0.1, 0.01)
_FAILED = 3


def runs(events: list[Event], targets: np.ndarray) -> Iterator[Run]:
    """Score and then register each mail. Yield a run for each cutoff; 0.99 is its default."""
    spam, scores = class_numbers(events)["spam"], np.zeros((len(events), 2))
    with tempfile.TemporaryDirectory() as folder:

        def run(option: str, mail: bytes) -> bytes:
            command = ["bogofilter", "--no-config-file", "-d", folder, option]
            result = subprocess.run(command, input=mail, capture_output=True, check=False)
            if not 0 <= result.returncode < _FAILED:
                raise RuntimeError(f"bogofilter failed: {result.stderr.decode(errors='replace')}")
            return result.stdout

        for at, (event, target) in enumerate(zip(events, targets, strict=True)):
            mail = event["email"].encode(errors="replace")
            # It has no word list, and refuses to score, until it has registered a mail.
            scores[at, spam] = float(run("-TT", mail)) if at else 0.5
            run("-s" if target == spam else "-n", mail)
    for cutoff in _CUTOFFS:
        scores[:, 1 - spam] = cutoff
        yield Run(f"cutoff {cutoff}", scores.copy())
