"""`replay`, and the fold alone, beside River and Vowpal Wabbit on the same file."""

import time
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.speed import streams
from benchmarks.speed.measure import (
    Usage,
    peer_cost,
    print_table,
    repeat,
    spread,
    use,
    warm_cpu_seconds,
)
from driftline.events.batch import BatchReader
from driftline.events.fields import EventFormat
from driftline.fold.fold import Fold
from driftline.fold.log import encode_record
from driftline.fold.model import Model
from driftline.fold.settings import Settings
from driftline.fold.updates import BatchSplitter
from driftline.sources import EventFiles, FileOptions
from driftline.worker.startup import compile_kernels
from harness.pipeline import DRIFTLINE

_START_UP_EVENTS = 100
_LONG_RUN_EVENTS = 1_000_000


def _replay_arguments(path: Path, *flags: object) -> list[object]:
    return ["replay", path, "--predictions", path.with_suffix(".out"), *flags]


def replay(path: Path, *flags: object) -> Usage:
    return use(*DRIFTLINE, *_replay_arguments(path, *flags))


def replay_cost(path: Path, count: int, *flags: object) -> float:
    return warm_cpu_seconds(*_replay_arguments(path, *flags)) / count * 1e6


def log_of(path: Path) -> list[bytes]:
    reader, records = BatchReader(EventFormat(), Settings().features), []
    for lines in EventFiles([str(path)], FileOptions()):
        backlog = BatchSplitter(reader.read(lines), {str(path): "topic-id"})
        while backlog:
            records.append(encode_record(backlog.take(len(lines), 0, 0).update))
    return records


def fold_cost(log: list[bytes]) -> float:
    fold, started = Fold(Model(Settings())), time.process_time()
    for offset, record in enumerate(log):
        fold.apply(record, offset)
    return (time.process_time() - started) / fold.model.learned * 1e6


def measure(data: Path | None, folder: Path, repeats: int) -> dict[str, list[float]]:
    """Print the tables that need no peer, and return each job's CPU microseconds an event."""
    urls = streams.labelled_urls(data)
    once = len(urls)
    short = streams.write(folder / "short.jsonl", urls, once)
    unlabelled = streams.write(folder / "unlabelled.jsonl", urls, once, labelled=False)
    compile_kernels(Settings())
    replay(short, "--save", folder / "urls.model")
    log, output = log_of(short), folder / "peer.out"
    jobs = {
        "replay": partial(replay_cost, short, once),
        "River": partial(peer_cost, once, "on_file", "river", short, output),
        "Vowpal Wabbit": partial(peer_cost, once, "on_file", "vowpal_wabbit", short, output),
        "the fold": partial(fold_cost, log),
        "replay, unlabelled": partial(
            replay_cost, unlabelled, once, "--load", folder / "urls.model"
        ),
        "replay with a budget": partial(
            replay_cost, short, once, "--max-fpr", 0.005, "--benign", "benign"
        ),
    }
    sizes = [["URL", f"{sum(map(len, log)) / once:,.0f}", f"{short.stat().st_size / once:,.0f}"]]
    if data:
        mails = streams.read_stream(data, "spamassassin")
        mail = streams.write(folder / "mail.jsonl", mails, len(mails))
        mail_log = log_of(mail)
        jobs["replay, raw e-mail"] = partial(replay_cost, mail, len(mails))
        jobs["the fold, raw e-mail"] = partial(fold_cost, mail_log)
        totals = sum(map(len, mail_log)), mail.stat().st_size
        sizes.append(["raw e-mail", *(f"{total / len(mails):,.0f}" for total in totals)])
    print_table(["event", "bytes in the log", "bytes as JSON"], sizes)
    _print_growth(urls, folder, repeats)
    return repeat(jobs, repeats)


def _print_growth(urls: list[streams.Event], folder: Path, repeats: int) -> None:
    rows = []
    for count in (_START_UP_EVENTS, len(urls), 10 * len(urls), 100 * len(urls)):
        path = streams.write(folder / "growing.jsonl", urls, count)
        runs = [replay(path) for _ in range(1 if count > _LONG_RUN_EVENTS else repeats)]
        memory = median(run.megabytes for run in runs)
        rows.append([f"{count:,}", spread([run.cpu_seconds for run in runs]), f"{memory:.0f}"])
    print_table(["events in `replay`", "CPU seconds, start-up included", "peak MB"], rows)
