"""Where a schema registry is, and how to sign in to it."""

from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from driftline.errors import SettingsError
from driftline.events.decoding import Schemas


@dataclass(frozen=True)
class RegistryAccess:
    """What `--schema-registry` and its options say. `url` may list several, by commas."""

    url: str
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None

    def __post_init__(self) -> None:
        if "@" in self.url:
            raise SettingsError(
                "--schema-registry holds a password, which any user of the machine could read. "
                "Use --schema-registry-username and --schema-registry-password-file."
            )
        if not all(map(_is_web_address, self.url.split(","))):
            raise SettingsError(
                f"--schema-registry {self.url!r} is no URL such as http://registry:8081."
            )
        if (self.username is None) != (self.password is None):
            raise SettingsError(
                "The registry needs both --schema-registry-username and a password, from "
                "--schema-registry-password-file or DRIFTLINE_SCHEMA_REGISTRY_PASSWORD."
            )
        if self.key_file and not self.cert_file:
            raise SettingsError("--schema-registry-key-file needs --schema-registry-cert-file.")

    def open(self) -> Schemas:
        """Return a client. It makes no request before the first record that needs one."""
        try:
            from driftline.registry.client import Registry
        except ImportError as error:
            raise SettingsError(
                f"--schema-registry needs {error.name or 'more packages'}. "
                "Install it with: pip install 'driftline[registry]'"
            ) from None
        has_password = self.username is not None
        settings = {
            "url": self.url,
            "basic.auth.user.info": f"{self.username}:{self.password}" if has_password else None,
            "ssl.ca.location": self.ca_file,
            "ssl.certificate.location": self.cert_file,
            "ssl.key.location": self.key_file,
        }
        return Registry({key: str(value) for key, value in settings.items() if value})


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url.strip())
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
