"""The console's data folder. Only its owner can read it, and one console uses it at a time."""

import fcntl
import hashlib
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from driftline.errors import SettingsError
from driftline.writing import writing


class Folder(NamedTuple):
    path: Path
    secret: str
    """Signs the cookies."""

    @property
    def identity(self) -> str:
        """Tells this console from others, and gives nothing away."""
        return hashlib.sha256(self.secret.encode()).hexdigest()[:12]

    def part(self, work: str) -> Path:
        """Return a folder for the labels on one piece of work."""
        digest = hashlib.sha256(work.encode(errors="replace")).hexdigest()
        return make_folder(self.path / f"files-{digest[:12]}")


def make_folder(path: Path) -> Path:
    with writing(path):
        path.mkdir(0o700, parents=True, exist_ok=True)
    return path


@contextmanager
def open_folder(path: Path) -> Iterator[Folder]:
    secret = make_folder(path) / "secret"
    with writing(secret):
        secret.touch(0o600)
    with secret.open("r+") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SettingsError(
                f"A console is running on {path} already. Stop it, or give another --data."
            ) from None
        if not (known := file.read()):
            file.write(known := secrets.token_hex(32))
            file.flush()
        yield Folder(path, known)
