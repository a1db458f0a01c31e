"""Gets a token by OAuth's client credentials grant."""

import time
from http import HTTPStatus
from typing import Any

from authlib.integrations.requests_client import OAuth2Session, OAuthError
from requests.adapters import HTTPAdapter
from urllib3 import Retry

from driftline.kafka import tuning
from driftline.kafka.client import Forbidden, Token, Unavailable
from driftline.kafka.settings import Connection

_ASSUMED_LIFETIME = 300
"""For a token server that gives none."""
_ACTION = "Cannot get a token from --oauth-token-url"
_CHECK_CLIENT = (
    "Check --sasl-username (the client id), the password (the client secret) and --oauth-scope."
)
_CHECK_URL = "Check the URL, and that its server is up."
# Workers that start together can reach a rate limit, and have no earlier token to go on with.
_WHEN_THROTTLED = Retry(
    total=4,
    connect=0,
    read=0,
    other=0,
    allowed_methods=["POST"],
    status_forcelist=[HTTPStatus.TOO_MANY_REQUESTS],
    backoff_factor=tuning.TOKEN_RETRY_PAUSE,
    retry_after_max=round(tuning.CONNECT_TIMEOUT),
    raise_on_status=False,
)


def fetch_token(connection: Connection) -> Token:
    asked_at, url = time.time(), connection.oauth_token_url
    client = connection.sasl_username, connection.sasl_password
    try:
        with OAuth2Session(*client, scope=connection.oauth_scope) as session:
            for scheme in ("https://", "http://"):
                session.mount(scheme, HTTPAdapter(max_retries=_WHEN_THROTTLED))
            session.register_compliance_hook("access_token_response", _check_status)
            answer = session.fetch_token(
                url, grant_type="client_credentials", timeout=tuning.CONNECT_TIMEOUT
            )
        lifetime = float(answer.get("expires_in") or _ASSUMED_LIFETIME)
        return Token(str(answer["access_token"]), asked_at + lifetime)
    except OAuthError as error:
        # Its description may quote the request.
        raise Forbidden(f"{_ACTION}: it answered {error.error!r:.80}. {_CHECK_CLIENT}") from None
    except (OSError, ValueError, KeyError, TypeError) as error:
        cause = error if isinstance(error, OSError) else "its answer holds none"
        raise Unavailable(f"{_ACTION}: {cause}. {_CHECK_URL}") from None


def _check_status(response: Any) -> Any:
    """Advise by the status. authlib goes by the body's `error`, which a gateway may omit or add."""
    answered = f"{_ACTION}: it answered HTTP {response.status_code}."
    if response.status_code == HTTPStatus.TOO_MANY_REQUESTS:
        raise Unavailable(f"{answered} Start fewer workers at once, or raise its rate limit.")
    if response.status_code in (400, 401, 403):
        if b'"error"' not in response.content:
            raise Forbidden(f"{answered} {_CHECK_CLIENT}")
    elif not response.ok:
        raise Unavailable(f"{answered} {_CHECK_URL}")
    return response
