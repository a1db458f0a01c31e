"""Signs a token for Amazon MSK with the AWS credentials at hand."""

from typing import Any

from aws_msk_iam_sasl_signer.MSKAuthTokenProvider import (
    generate_auth_token_from_credentials_provider,
)
from botocore import exceptions
from botocore.credentials import CredentialProvider
from botocore.session import Session

from driftline.kafka.client import CLIENT_ID, Forbidden, Token, Unavailable
from driftline.kafka.settings import Connection


class _DefaultChain(CredentialProvider):  # type: ignore[misc]
    """The AWS CLI's credentials, with a fixed session name where it would make one up.

    The name is part of the principal, and a broker refuses a change of that on a connection.
    """

    def __init__(self, region: str | None) -> None:
        super().__init__()
        self._region = region

    def load(self) -> Any:
        session = Session()
        session.set_config_variable("region", session.get_config_variable("region") or self._region)
        profiles = session.full_config["profiles"]
        profiles.setdefault("default", {})  # A role from the environment is completed from it.
        for profile in profiles.values():
            profile.setdefault("role_session_name", CLIENT_ID)
        if (credentials := session.get_credentials()) is None:
            raise ValueError("none were found")
        return credentials


def sign_token(connection: Connection) -> Token:
    try:
        value, expires_at_ms = generate_auth_token_from_credentials_provider(
            connection.msk_region, _DefaultChain(connection.msk_region)
        )
    except (exceptions.ConnectionError, exceptions.HTTPClientError) as error:
        raise Unavailable(
            f"Cannot get AWS credentials: {error}. Check that this address can be reached."
        ) from None
    except (exceptions.BotoCoreError, exceptions.ClientError, OSError, ValueError) as error:
        raise Forbidden(
            f"Cannot sign with AWS credentials: {error}. Give them as for the AWS CLI: in its "
            "environment variables, by AWS_PROFILE or by a role."
        ) from None
    return Token(value, expires_at_ms / 1000)
