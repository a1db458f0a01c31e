"""Tells a broker that refuses a client from one that is away, for either library."""

from driftline.kafka.client import Forbidden, Unavailable
from driftline.kafka.failures import refusal, unreachable
from driftline.kafka.settings import Connection
from driftline.kafka.tokens import Tokens


class Access:
    """Hears why the connections of one client fail."""

    def __init__(self, connection: Connection, tokens: Tokens | None) -> None:
        self._connection = connection
        self._tokens = tokens
        self._last_failure = "no answer"
        self._refusal: Forbidden | None = None

    def note_success(self) -> None:
        if self._tokens:
            self._tokens.were_accepted = True

    def note_failure(self, detail: str) -> None:
        self._last_failure = detail
        refused = refusal(self._connection, detail)
        if refused and self._tokens and self._tokens.were_accepted:
            self._tokens.note_refusal(refused)  # It may have expired, and the next may do.
        elif refused:
            self._refusal = refused

    def check(self) -> None:
        """Raise if a broker has refused our certificate or credentials since the last check."""
        refused, self._refusal = self._refusal, None
        if refused:
            raise refused

    def unreachable(self) -> Unavailable:
        return unreachable(self._connection, self._last_failure)
