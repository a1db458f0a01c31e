"""The message for an output file that fails after its path was checked."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from driftline.errors import DriftlineError


@contextmanager
def writing(path: str | os.PathLike[str]) -> Iterator[None]:
    """Name the file if writing it fails, which the error of a full disk does not."""
    try:
        yield
    except BrokenPipeError:
        raise  # The reader has had enough, as `head` does, so the command ends quietly.
    except OSError as error:
        raise DriftlineError(
            f"Cannot write {os.fspath(path)!r}: {error.strerror}. Make room, or name another file."
        ) from None
