"""What a command-line argument stands for: a file or a folder of mail, perhaps with a label."""

import os
import re
import shlex
import stat
from dataclasses import dataclass
from pathlib import Path

from driftline.errors import SettingsError
from driftline.sources.blocks import STDIN, shown, unreadable
from driftline.sources.formats import named_format

_MAILDIR = ("cur", "new")


@dataclass(frozen=True)
class Source:
    path: str
    label: str | None
    size: int | None
    """Bytes on disk; None for a pipe."""
    messages: tuple[str, ...] | None = None
    """A folder's files, in the order to read them; None for a file."""


def find_sources(argument: str) -> list[Source]:
    """The source that an argument names, or the two in a folder of `ham` and `spam`."""
    label, path = _label_and_path(argument)
    try:
        if path == STDIN:
            return [Source(path, label, None)]
        status = os.stat(path)
        if not stat.S_ISDIR(status.st_mode):
            return [Source(path, label, status.st_size if stat.S_ISREG(status.st_mode) else None)]
        return [_folder(path, label)] if label else _unlabelled_folder(path)
    except OSError as error:
        raise unreadable(str(error.filename or path), error) from None


def _label_and_path(argument: str) -> tuple[str | None, str]:
    if argument == STDIN or os.path.exists(argument):
        return None, argument
    label, equals, path = argument.partition("=")
    if not equals or not label.strip():
        raise SettingsError(f"There is no file or folder {argument!r}.")
    path = os.path.expanduser(path)  # not every shell expands ~ after "="
    if path != STDIN and not os.path.exists(path):
        raise SettingsError(f"There is no file or folder {path!r} to label {label!r}.")
    return label, path


def _unlabelled_folder(path: str) -> list[Source]:
    entries = sorted(name for name in os.listdir(path) if not name.startswith("."))
    folders = {name: os.path.join(path, name) for name in entries if Path(path, name).is_dir()}
    if not folders or _is_maildir(list(folders)):
        return [_folder(path, None)]
    if sorted(map(str.lower, entries)) == ["ham", "spam"] and len(folders) == 2:
        return [_folder(folder, name.lower()) for name, folder in folders.items()]
    example = " ".join(shlex.quote(f"{name}={folder}") for name, folder in [*folders.items()][:4])
    raise SettingsError(
        f"{shown(path)} holds other folders. Name each one that you want, as LABEL=PATH to label "
        f"its messages, such as: {shown(example)}"
    )


def _folder(path: str, label: str | None) -> Source:
    files = sorted(_files_under(path), key=lambda file: (_natural(os.path.basename(file)), file))
    if not files:
        raise SettingsError(f"The folder {shown(path)} holds no messages.")
    for file in files:
        if named_format(file) not in (None, "eml", "mbox"):
            raise SettingsError(
                f"A folder is read as mail, but {shown(file)} is no message. "
                "Name the files instead of their folder, or move that one out."
            )
    return Source(path, label, sum(map(os.path.getsize, files)), tuple(files))


def _files_under(path: str) -> list[str]:
    with os.scandir(path) as listing:
        entries = [entry for entry in listing if not entry.name.startswith(".")]
    if _is_maildir([entry.name for entry in entries if entry.is_dir()]):
        # The rest is mail still being delivered, and the server's own files.
        return [file for e in entries if e.name in _MAILDIR for file in _files_under(e.path)]
    files = [entry.path for entry in entries if entry.is_file()]
    return files + [file for e in entries if e.is_dir() for file in _files_under(e.path)]


def _is_maildir(folders: list[str]) -> bool:
    return "cur" in folders and ("new" in folders or set(folders) <= {"cur", "tmp"})


def _natural(name: str) -> str:
    """A key that sorts 9.eml before 10.eml."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)
