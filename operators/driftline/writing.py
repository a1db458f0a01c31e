"""Output files: replacing one in a single step, and the message if writing fails."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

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


def replace_file(path: Path, data: bytes, *, mode: int = 0o666) -> None:
    """Replace the file in one step, so that a failure leaves an earlier one intact."""
    target = path.resolve()  # or a link would be replaced, and not the file it leads to
    draft = target.with_name(f".{target.name}.{os.getpid()}.partial")
    with writing(path):
        try:
            draft.unlink(missing_ok=True)
            with open(draft, "xb", opener=partial(os.open, mode=mode)) as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
