"""Where a cluster is, how to sign in to it, and which client library to use."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from driftline.errors import SettingsError
from driftline.kafka.client import CLIENT_ID, NOTE_SEPARATOR

CLIENTS = ("kafka-python", "librdkafka")
SECURITY_PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
OAUTH, MSK_IAM = "OAUTHBEARER", "AWS_MSK_IAM"
SASL_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", OAUTH, MSK_IAM)

_SASL_PASSWORD = "DRIFTLINE_SASL_PASSWORD or --sasl-password-file"
_KEY_PASSWORD = "DRIFTLINE_SSL_KEY_PASSWORD or --ssl-key-password-file"
_ADDRESS = re.compile(
    r"\s*(\[[0-9A-Fa-f:.]+\]|[\w-]{1,63}(\.[\w-]{1,63})*\.?)(:(?P<port>\d{1,5}))?\s*", re.ASCII
)
_TOKEN_URL = re.compile(r"(https://[^/@\s]+|http://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?)(/\S*)?")
_EXTENSION = re.compile(r"(?!auth=)[A-Za-z]+=[ -~]+")  # RFC 7628, section 3.1
_MSK_HOST = re.compile(r"\.kafka(?:-serverless)?\.([a-z0-9-]+)\.amazonaws\.com\b")

# Each in the spelling of both libraries.
_SET_BY_OPTION = {
    "--bootstrap": ("bootstrap.servers", "metadata.broker.list"),
    "--security-protocol": ("security.protocol",),
    "--ssl-ca-file": ("ssl.ca.location", "ssl.cafile"),
    "--ssl-cert-file": ("ssl.certificate.location", "ssl.certfile"),
    "--ssl-key-file": ("ssl.key.location", "ssl.keyfile"),
    _KEY_PASSWORD: ("ssl.key.password", "ssl.password"),
    "--sasl-mechanism": ("sasl.mechanism", "sasl.mechanisms"),
    "--sasl-username": ("sasl.username", "sasl.plain.username"),
    _SASL_PASSWORD: ("sasl.password", "sasl.plain.password"),
    "--oauth-token-url": ("sasl.oauthbearer.token.endpoint.url", "sasl.oauthbearer.method"),
    "--session-timeout": ("session.timeout.ms",),
    "--group": ("group.id",),
}
_NEEDED_FOR = {
    "writing every record safely and in order": (
        *("acks", "request.required.acks", "enable.idempotence", "transactional.id"),
        *("retries", "message.send.max.retries", "delivery.report.only.error"),
    ),
    "committing only what was processed": (
        *("enable.auto.commit", "auto.commit.enable", "enable.auto.offset.store"),
    ),
    "reading every committed record and no other": (
        *("isolation.level", "auto.offset.reset", "enable.partition.eof"),
    ),
    "letting any workers share a group": (
        *("partition.assignment.strategy", "group.protocol", "group.protocol.type"),
        *("group.instance.id", "partitioner"),
    ),
    "keeping secrets out of its log": ("logger", "debug"),
    "creating topics only with the right settings": ("allow.auto.create.topics",),
}


@dataclass(frozen=True)
class Connection:
    """How to reach a cluster. `settings` holds any other client setting, in dotted spelling."""

    bootstrap: str
    client: str = "kafka-python"
    client_id: str = CLIENT_ID
    security_protocol: str = "PLAINTEXT"
    ssl_ca_file: str | Path | None = None
    ssl_cert_file: str | Path | None = None
    ssl_key_file: str | Path | None = None
    ssl_key_password: str | None = field(default=None, repr=False)
    sasl_mechanism: str | None = None
    sasl_username: str | None = None
    sasl_password: str | None = field(default=None, repr=False)
    settings: Mapping[str, str] = field(default_factory=dict, repr=False)
    oauth_token_url: str | None = field(default=None, repr=False)
    oauth_scope: str | None = None
    oauth_extensions: Mapping[str, str] = field(default_factory=dict)
    aws_region: str | None = None

    def __post_init__(self) -> None:
        _check_bootstrap(self.bootstrap)
        _check_choice("--client", self.client, CLIENTS)
        _check_choice("--security-protocol", self.security_protocol, SECURITY_PROTOCOLS)
        self._check_tls()
        self._check_sasl()
        self._check_oauth()
        for name in self.settings:
            _check_setting(name)

    @property
    def uses_tls(self) -> bool:
        return self.security_protocol.endswith("SSL")

    @property
    def sasl_on_the_wire(self) -> str | None:
        """The mechanism that a broker sees. MSK takes an IAM signature as a bearer token."""
        return OAUTH if self.sasl_mechanism == MSK_IAM else self.sasl_mechanism

    @property
    def msk_region(self) -> str | None:
        named = _MSK_HOST.search(self.bootstrap)
        return self.aws_region or (named[1] if named else None)

    def client_id_with(self, note: str) -> str:
        """Return a group member's client id. A user's own stays whole, as quotas go by it."""
        if note and self.client_id == CLIENT_ID:
            return f"{CLIENT_ID}{NOTE_SEPARATOR}{note}"
        return self.client_id

    def _check_tls(self) -> None:
        identity = {"--ssl-key-file": self.ssl_key_file, _KEY_PASSWORD: self.ssl_key_password}
        files = {"--ssl-ca-file": self.ssl_ca_file, "--ssl-cert-file": self.ssl_cert_file}
        if not self.uses_tls:
            _refuse_any(files | identity, without="--security-protocol SSL or SASL_SSL")
        if not self.ssl_cert_file:
            _refuse_any(identity, without="--ssl-cert-file")

    def _check_sasl(self) -> None:
        account = {"--sasl-username": self.sasl_username, _SASL_PASSWORD: self.sasl_password}
        options = {"--sasl-mechanism": self.sasl_mechanism} | account
        if self.sasl_mechanism == MSK_IAM:
            self._check_msk(account)
            return
        _refuse_any({"--aws-region": self.aws_region}, without=f"--sasl-mechanism {MSK_IAM}")
        if not self.security_protocol.startswith("SASL"):
            _refuse_any(options, without="--security-protocol SASL_SSL or SASL_PLAINTEXT")
            return
        if self.sasl_mechanism:
            _check_choice("--sasl-mechanism", self.sasl_mechanism, SASL_MECHANISMS)
        if missing := [option for option, value in options.items() if not value]:
            raise SettingsError(
                f"--security-protocol {self.security_protocol} also needs {', '.join(missing)}."
            )

    def _check_msk(self, account: Mapping[str, object]) -> None:
        if self.security_protocol != "SASL_SSL":
            raise SettingsError(f"--sasl-mechanism {MSK_IAM} needs --security-protocol SASL_SSL.")
        if given := [option for option, value in account.items() if value]:
            raise SettingsError(f"{MSK_IAM} signs in with AWS credentials. Leave out {given[0]}.")
        if not self.msk_region:
            raise SettingsError("--bootstrap does not name a region of AWS. Give --aws-region.")

    def _check_oauth(self) -> None:
        if self.sasl_mechanism != OAUTH:
            options = {
                "--oauth-token-url": self.oauth_token_url,
                "--oauth-scope": self.oauth_scope,
                "--oauth-extension": self.oauth_extensions,
            }
            _refuse_any(options, without=f"--sasl-mechanism {OAUTH}")
        elif not _TOKEN_URL.fullmatch(self.oauth_token_url or ""):
            raise SettingsError(
                f"--sasl-mechanism {OAUTH} needs an --oauth-token-url that starts with https:// "
                "and names no user. Only on localhost may it start with http://."
            )
        for name, value in self.oauth_extensions.items():
            if not _EXTENSION.fullmatch(f"{name}={value}"):
                raise SettingsError(
                    f"--oauth-extension {name!r} needs a name of letters other than 'auth', and a "
                    "value in ASCII, as in logicalCluster=lkc-1."
                )


def _check_bootstrap(bootstrap: str) -> None:
    for address in bootstrap.split(","):
        match = _ADDRESS.fullmatch(address)
        if not match or not 0 < int(match["port"] or 9092) < 65536:
            # Not quoted, since a mistaken URL may hold a password.
            raise SettingsError(
                "--bootstrap must be HOST:PORT, such as localhost:9092, or several joined by "
                "commas, with no scheme or user."
            )


def _check_choice(option: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise SettingsError(f"{option} {value!r} is not supported. Use {' or '.join(choices)}.")


def _refuse_any(options: Mapping[str, object], *, without: str) -> None:
    for option, value in options.items():
        if value:
            raise SettingsError(f"{option} has no effect without {without}. Give both or neither.")


def _check_setting(name: str) -> None:
    bare = name.removeprefix("topic.")  # librdkafka takes "topic.acks" for "acks"
    for option, names in _SET_BY_OPTION.items():
        if bare in names:
            raise SettingsError(f"Use {option} instead of --client-setting {name}.")
    for purpose, names in _NEEDED_FOR.items():
        if bare in names:
            raise SettingsError(
                f"Leave out --client-setting {name}: Driftline relies on it for {purpose}."
            )
    if not re.fullmatch(r"[a-z0-9.]+", name):
        raise SettingsError(
            f"--client-setting {name!r} is not in Kafka's dotted spelling, as client.rack is."
        )


def check_tls_files(connection: Connection) -> None:
    """Load the files once, since the libraries report a bad one late, or prompt for a password."""
    import ssl

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if authority := connection.ssl_ca_file:
        try:
            context.load_verify_locations(authority)
        except OSError as error:
            raise SettingsError(
                f"Cannot load --ssl-ca-file {authority}: {error.strerror}. "
                "Give a readable PEM file of certificates."
            ) from None
    if certificate := connection.ssl_cert_file:
        key = connection.ssl_key_file or certificate
        try:
            context.load_cert_chain(certificate, key, connection.ssl_key_password or "")
        except OSError as error:
            raise SettingsError(
                f"Cannot load --ssl-cert-file {certificate} with the key in {key}: "
                f"{error.strerror}. Both must be readable PEM files that belong together, and an "
                f"encrypted key needs its password in {_KEY_PASSWORD}."
            ) from None
