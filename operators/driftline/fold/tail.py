"""The records that arrive while an undo stages its rebuilt state, kept so that none is lost."""

from msgspec.structs import replace

from driftline.fold import log
from driftline.fold.log_format import encode_record
from driftline.fold.state import TailRecord, TailState

MAX_TAIL_BYTES = 128 << 20
# A command opens the tail only for its last few seconds, so after this long it has died.
_ABANDONED_MS = 120_000
_KEPT_COMMANDS = (
    log.Pause | log.Change | log.Upgrade | log.Resolve | log.Resend | log.Follow | log.PolicyCommand
)


class Tail:
    """Keeps records for one undo at a time. A later undo takes its place."""

    def __init__(self, state: TailState | None) -> None:
        self._open = _copy(state)

    def state(self) -> TailState | None:
        return _copy(self._open)

    def open(self, deployment: str) -> None:
        if self._open is None or self._open.deployment != deployment:
            self._open = TailState(deployment)

    def close(self) -> None:
        self._open = None

    def add(self, record: log.LogRecord, offset: int, timestamp: int) -> None:
        """Keep a record that bears on what is learned, unless the tail is too long or too old."""
        if (tail := self._open) is None:
            return
        if isinstance(record, log.Update | log.Join):
            tail.opened_at = timestamp if tail.opened_at is None else tail.opened_at
            if timestamp - tail.opened_at > _ABANDONED_MS or tail.size > MAX_TAIL_BYTES:
                self.close()
                return
        elif not isinstance(record, _KEPT_COMMANDS):
            return
        tail.records.append(TailRecord(encode_record(record), offset, timestamp))
        tail.size += len(tail.records[-1].data)

    def records(self, deployment: str) -> list[TailRecord]:
        """Return what was kept for this undo, or raise `ValueError`."""
        if self._open is None or self._open.deployment != deployment:
            raise ValueError(
                f"another undo came in between, or more than {_ABANDONED_MS // 1000} s or "
                f"{MAX_TAIL_BYTES >> 20} MiB of labels passed while this one was staged"
            )
        return self._open.records


def _copy(state: TailState | None) -> TailState | None:
    return state and replace(state, records=list(state.records))
