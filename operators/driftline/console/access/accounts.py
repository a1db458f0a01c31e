"""Accounts, in a file of the data folder that `driftline accounts` manages."""

import os
import secrets
import threading
import time
from enum import IntEnum
from pathlib import Path

import msgspec
from argon2 import PasswordHasher
from argon2.exceptions import InvalidHashError, VerificationError

from driftline.errors import DriftlineError, SettingsError
from driftline.events.limits import MAX_LABELLER_LENGTH
from driftline.writing import writing

MIN_PASSWORD_LENGTH = 10
_TRIES, _TRIES_SECONDS = 10, 300


class Role(IntEnum):
    """Each may do all that those before it may."""

    viewer = 1
    moderator = 2
    admin = 3


class Account(msgspec.Struct):
    role: str
    password_hash: str = ""
    """Empty for somebody who signs in by OpenID Connect."""
    stamp: str = msgspec.field(default_factory=lambda: secrets.token_hex(8))
    """Sessions carry it, so that a new password or a removal ends them."""


def check_name(name: str) -> str:
    name = name.strip()
    if not (0 < len(name) <= MAX_LABELLER_LENGTH and name.isprintable()):
        raise SettingsError(f"A name is one line of 1 to {MAX_LABELLER_LENGTH} characters.")
    return name


class Accounts:
    """Reads its file at every use, so that a command takes effect on a running console."""

    def __init__(self, folder: Path) -> None:
        self._path, self._hasher = folder / "accounts.json", PasswordHasher()
        self._failures: dict[str, list[float]] = {}
        self._one_at_a_time = threading.Lock()  # Each check takes 64 MB.

    @property
    def were_made(self) -> bool:
        """Removing the last account must not open the console to all."""
        return self._path.exists()

    def all(self) -> dict[str, Account]:
        try:
            data = self._path.read_bytes() if self.were_made else b"{}"
            return msgspec.json.decode(data, type=dict[str, Account])
        except ValueError as error:
            raise DriftlineError(f"{self._path} is damaged: {error}. Restore it.") from None

    def add(self, name: str, role: Role, password: str | None) -> None:
        if password is not None and len(password) < MIN_PASSWORD_LENGTH:
            raise SettingsError(f"A password has at least {MIN_PASSWORD_LENGTH} characters.")
        account = Account(role.name, self._hasher.hash(password) if password else "")
        self._write(self.all() | {check_name(name): account})

    def remove(self, name: str) -> None:
        if (accounts := self.all()).pop(name, None) is None:
            raise SettingsError(f"There is no account {name!r}. See `driftline accounts list`.")
        self._write(accounts)

    def verify(self, name: str, password: str) -> Account:
        """Return the account, or raise `SettingsError`. An unknown name takes as long."""
        with self._one_at_a_time:
            now, account = time.monotonic(), self.all().get(name)
            recent = self._failures.items()
            self._failures = {n: at for n, at in recent if now - at[-1] < _TRIES_SECONDS}
            if len(self._failures.get(name, ())) >= _TRIES:
                raise SettingsError("Too many wrong passwords. Try again in five minutes.")
            try:
                if account and account.password_hash:
                    self._hasher.verify(account.password_hash, password)
                    self._failures.pop(name, None)
                    return account
                self._hasher.hash(password)
            except (VerificationError, InvalidHashError):
                pass
            self._failures.setdefault(name[:MAX_LABELLER_LENGTH], []).append(now)
            raise SettingsError("The name or the password is wrong.")

    def _write(self, accounts: dict[str, Account]) -> None:
        partial = self._path.with_suffix(f".{os.getpid()}")
        with writing(self._path):
            partial.touch(0o600)
            with partial.open("wb") as file:
                file.write(msgspec.json.format(msgspec.json.encode(accounts)))
                file.flush()
                os.fsync(file.fileno())
            partial.replace(self._path)
