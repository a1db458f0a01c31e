"""Bearer tokens for OAUTHBEARER and AWS_MSK_IAM, renewed before they expire."""

import logging
import threading
import time
import weakref
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import NamedTuple

from driftline.errors import SettingsError
from driftline.kafka import tuning
from driftline.kafka.client import Forbidden, KafkaError, Unavailable
from driftline.kafka.failures import quieten
from driftline.kafka.settings import MSK_IAM, OAUTH, Connection

log = logging.getLogger("driftline.kafka")

_ASSUMED_LIFETIME = 300
"""For a token server that gives none."""
_LONGEST_RETRY_PAUSE = 30.0


class Token(NamedTuple):
    """A token, and when it expires in seconds since the epoch."""

    value: str
    expires_at: float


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
        return Tokens(partial(_client_credentials, connection))
    if connection.sasl_mechanism == MSK_IAM:
        _require(MSK_IAM, "msk", "aws_msk_iam_sasl_signer", "botocore")
        return Tokens(partial(_iam_signature, connection))
    return None


def _require(mechanism: str, extra: str, *libraries: str) -> None:
    if not all(map(find_spec, libraries)):
        raise SettingsError(
            f"--sasl-mechanism {mechanism} needs the '{extra}' extra. In Driftline's source "
            f"folder run pip install '.[{extra}]'."
        )
    for library in libraries:
        quieten(library)  # Their debug lines hold credentials.


def _client_credentials(connection: Connection) -> Token:
    from authlib.integrations.requests_client import OAuth2Session, OAuthError

    asked_at, action = time.time(), "Cannot get a token from --oauth-token-url"
    client = connection.sasl_username, connection.sasl_password
    try:
        with OAuth2Session(*client, scope=connection.oauth_scope) as session:
            answer = session.fetch_token(
                connection.oauth_token_url,
                grant_type="client_credentials",
                timeout=tuning.CONNECT_TIMEOUT,
            )
        lifetime = float(answer.get("expires_in") or _ASSUMED_LIFETIME)
        return Token(str(answer["access_token"]), asked_at + lifetime)
    except OAuthError as error:
        # Its description may quote the request.
        raise Forbidden(
            f"{action}: it answered {error.error!r:.80}. Check --sasl-username (the client id), "
            "the password (the client secret) and --oauth-scope."
        ) from None
    except (OSError, ValueError, KeyError, TypeError) as error:
        cause = error if isinstance(error, OSError) else "its answer holds none"
        raise Unavailable(f"{action}: {cause}. Check the URL, and that its server is up.") from None


def _iam_signature(connection: Connection) -> Token:
    from aws_msk_iam_sasl_signer import MSKAuthTokenProvider
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        value, expires_at_ms = MSKAuthTokenProvider.generate_auth_token(connection.msk_region)
    except (BotoCoreError, ClientError, OSError, ValueError, AttributeError) as error:
        # The signer reads an attribute of None where it finds no credentials.
        cause = "none were found" if isinstance(error, AttributeError) else error
        raise Forbidden(
            f"Cannot sign with AWS credentials: {cause}. Give them as for the AWS CLI: in its "
            "environment variables, by AWS_PROFILE or by a role."
        ) from None
    return Token(value, expires_at_ms / 1000)
