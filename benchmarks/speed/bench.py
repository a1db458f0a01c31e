"""What the parts of a run share: its events, its trained models and a broker."""

import os
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from benchmarks.speed import streams
from harness.broker import LocalKafka
from harness.pipeline import run

_QUICK_SHARE = 10
_TRAINING_EVENTS = 150_000


class Bench(ExitStack):
    """Makes each thing on first use. A quick run has a tenth of the events, and no repeats."""

    def __init__(self, folder: Path, data: Path | None, repeats: int, quick: bool) -> None:
        super().__init__()
        self.folder = folder
        self.repeats = 1 if quick else repeats
        self._share = _QUICK_SHARE if quick else 1
        urls = streams.labelled_urls(data)
        self.urls = urls[: self.scaled(len(urls))]
        mails = streams.read_stream(data, "spamassassin") if data else []
        self.mails = mails[: self.scaled(len(mails))]

    def scaled(self, amount: int) -> int:
        return amount // self._share

    @cached_property
    def broker(self) -> str:
        given = os.environ.get("DRIFTLINE_TEST_BOOTSTRAP")
        return given or self.enter_context(LocalKafka(self.folder / "kafka")).address

    def url_file(self, count: int, label_every: int | None = 1) -> Path:
        path = self.folder / f"urls-{count}-{label_every}.jsonl"
        return path if path.exists() else streams.write(path, self.urls, count, label_every)

    @cached_property
    def mail_file(self) -> Path:
        return streams.write(self.folder / "mail.jsonl", self.mails, len(self.mails))

    def model(self, env: dict[str, str] | None = None) -> Path:
        """Return a model that has read enough URLs to learn in full batches."""
        path = self.folder / ("release.model" if env else "trained.model")
        if not path.exists():
            events = self.url_file(_TRAINING_EVENTS)
            run("replay", events, "--save", path, env=env)
        return path
