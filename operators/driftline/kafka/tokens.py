"""Bearer tokens for OAUTHBEARER and AWS_MSK_IAM, renewed before they expire."""

import logging
import threading
import time
import weakref
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec

from driftline.errors import SettingsError
from driftline.kafka import tuning
from driftline.kafka.client import Forbidden, KafkaError, Token
from driftline.kafka.failures import quieten
from driftline.kafka.settings import MSK_IAM, OAUTH, Connection

log = logging.getLogger("driftline.kafka")

_LONGEST_RETRY_PAUSE = 30.0


class Tokens:
    """One token for all clients of a cluster.

    A thread renews it halfway through its life, so no client waits for the token server, and that
    may be away for the other half unnoticed.
    """

    def __init__(self, fetch: Callable[[], Token]) -> None:
        self.current = Token("", 0)
        self.were_accepted = False
        self._fetch = fetch
        self._starting = threading.Lock()
        self._last_refused = ""

    def start(self) -> None:
        """Get the first token, unless that was done, or raise why there is none."""
        with self._starting:
            if not self.current.value:
                self.current = self._fetch()
                self._renew_in(self._half_of_the_rest())

    def note_refusal(self, refusal: Forbidden) -> None:
        """Warn, once for each token, that a broker refused it."""
        if self._last_refused != self.current.value:
            self._last_refused = self.current.value
            log.warning("%s Trying again.", refusal)

    def _renew(self, failures: int) -> None:
        try:
            self.current = self._fetch()
        except KafkaError as error:
            pause = min(tuning.TOKEN_RETRY_PAUSE * 2 ** min(failures, 10), _LONGEST_RETRY_PAUSE)
            log.warning("The token was not renewed. %s Trying again in %g s.", error, pause)
            self._renew_in(pause, failures + 1)
        else:
            self._renew_in(self._half_of_the_rest())

    def _half_of_the_rest(self) -> float:
        return max((self.current.expires_at - time.time()) / 2, tuning.TOKEN_RETRY_PAUSE)

    def _renew_in(self, seconds: float, failures: int = 0) -> None:
        renew = weakref.WeakMethod(self._renew)  # Renewals end with the cluster and its clients.
        timer = threading.Timer(seconds, lambda: (method := renew()) and method(failures))
        timer.daemon = True
        timer.start()


def tokens_for(connection: Connection) -> Tokens | None:
    """Return the connection's tokens, or None if it signs in without."""
    if connection.sasl_mechanism == OAUTH:
        _require(OAUTH, "oauth", "authlib", "requests")
        from driftline.kafka.oauth import fetch_token

        return Tokens(partial(fetch_token, connection))
    if connection.sasl_mechanism == MSK_IAM:
        _require(MSK_IAM, "msk", "aws_msk_iam_sasl_signer", "botocore")
        from driftline.kafka.msk import sign_token

        return Tokens(partial(sign_token, connection))
    return None


def _require(mechanism: str, extra: str, *libraries: str) -> None:
    if not all(map(find_spec, libraries)):
        raise SettingsError(
            f"--sasl-mechanism {mechanism} needs the '{extra}' extra. In Driftline's source "
            f"folder run pip install '.[{extra}]'."
        )
    for library in libraries:
        quieten(library)  # Their debug lines hold credentials.
