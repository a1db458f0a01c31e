"""What caps a pipeline: the fold that every worker repeats. From that, the size of a pipeline."""

import math
import time
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.speed.backlog import trained_cost
from benchmarks.speed.bench import Bench
from benchmarks.speed.measure import figure, print_table, repeat, spread
from benchmarks.speed.workers import ROUNDS
from driftline.classifier.classifier import Classifier
from driftline.events.fields import EventFormat
from driftline.events.reader import BatchReader
from driftline.fold.fold import Fold
from driftline.fold.log_format import encode_record
from driftline.overrides import new_settings
from driftline.sources import EventFiles, FileOptions
from driftline.worker.batching import BatchSplitter

_LABEL_EVERY = 50
_RATES = (10_000, 100_000, 1_000_000)
# The share of its core that a worker is planned to use. The rest lets it catch up.
_LOAD = 0.7


def measure(bench: Bench) -> None:
    streams = {"URL": (bench.url_file(len(bench.urls)), len(bench.urls))}
    if bench.mails:
        streams["raw e-mail"] = bench.mail_file, len(bench.mails)
    rows, folds = [], {}
    for name, (path, count) in streams.items():
        log = _log_of(path)
        costs, size = [_fold_cost(log) for _ in range(bench.repeats)], sum(map(len, log)) / count
        folds[name] = median(costs), size
        others = 1e6 / median(costs), size, path.stat().st_size / count
        rows.append([name, spread(costs), *map(figure, others)])
    headers = ["CPU µs to fold", "labels a second, at most", "bytes in the log", "bytes as JSON"]
    print_table(["labelled event", *headers], rows)

    events = bench.url_file(ROUNDS * len(bench.urls), _LABEL_EVERY)
    cost = partial(trained_cost, bench, events, bench.model())
    runs = repeat({"one": cost, "two": partial(cost, workers=2)}, bench.repeats)
    print_table(
        [f"workers, one URL in {_LABEL_EVERY} labelled", "events a second", "CPU µs an event"],
        [
            [name, spread([1e6 / run.wall for run in each]), spread([run.cpu for run in each])]
            for name, each in runs.items()
        ],
    )
    _print_sizing(median(run.cpu for run in runs["one"]), *folds["URL"])


def _print_sizing(event_cost: float, fold_cost: float, log_bytes: float) -> None:
    """Workers share the scoring, in what the fold of all labels leaves of each one's core."""
    scoring_cost, rows = event_cost - fold_cost / _LABEL_EVERY, []
    for rate in _RATES:
        labels = rate / _LABEL_EVERY
        folding = labels * fold_cost / 1e6
        room = _LOAD - folding
        workers = f"{math.ceil(rate * scoring_cost / 1e6 / room)}" if room > 0 else "none suffice"
        log = figure(labels * log_bytes / 1e6), figure(labels * log_bytes * 3600 / 1e9)
        rows.append([f"{rate:,}", f"{labels:,.0f}", f"{folding:.1%}", workers, *log])
    headers = ["labels a second", "a core's share for the fold", "workers"]
    print_table(["URLs a second (calculated)", *headers, "log, MB a second", "GB an hour"], rows)


def _log_of(path: Path) -> list[bytes]:
    settings, records = new_settings(), []
    reader = BatchReader(EventFormat(), settings.features)
    for lines in EventFiles([str(path)], FileOptions()):
        splitter = BatchSplitter(reader.read(lines), {str(path): "topic-id"}, settings.features)
        while splitter:
            records.append(encode_record(splitter.take(len(lines), 0, 0).update))
    return records


def _fold_cost(log: list[bytes]) -> float:
    fold, started = Fold(Classifier(new_settings())), time.process_time()
    for offset, record in enumerate(log):
        fold.apply_encoded(record, offset)
    return (time.process_time() - started) / fold.model.learned * 1e6
