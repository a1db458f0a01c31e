"""The message for an output file that fails after its path was checked."""

import errno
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
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        remedy = (
            "Make room, or name another file."
            if is_full
            else "Name a file in a folder that exists and that you may write to."
        )
        raise DriftlineError(
            f"Cannot write {os.fspath(path)!r}: {error.strerror}. {remedy}"
        ) from None
