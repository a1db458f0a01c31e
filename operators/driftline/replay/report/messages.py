"""What a command logs, kept so that the report's reader is warned as its maker was."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from driftline.replay.input_report import rejections_log

_MOST_KEPT = 30


class Messages(logging.Handler):
    """The first warnings and notes. Rejected records are left out, as the page counts them."""

    def __init__(self) -> None:
        super().__init__()
        self.warnings: list[str] = []
        self.notes: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        kept = self.warnings if record.levelno >= logging.WARNING else self.notes
        if record.name != rejections_log.name and len(kept) < _MOST_KEPT:
            kept.append(record.getMessage())

    @contextmanager
    def listening(self) -> Iterator[None]:
        logger = logging.getLogger("driftline")
        logger.addHandler(self)
        try:
            yield
        finally:
            logger.removeHandler(self)
