"""Where machine code is kept: in the package, if it was built with it, or in the user's cache."""

import os
import uuid
import zlib
from contextlib import suppress
from pathlib import Path

BUILT = Path(__file__).with_name("built")


def cache_folder() -> Path:
    """Return the folder for kernels that are compiled at run time."""
    chosen = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME")
    return Path(chosen or os.path.expanduser("~/.cache"), "driftline", "kernels")


def read(name: str) -> bytes | None:
    """Return the code of this name, unless it is missing or fails zlib's checksum."""
    for folder in (BUILT, cache_folder()):
        with suppress(OSError, zlib.error):
            return zlib.decompress((folder / name).read_bytes())
    return None


def write(name: str, code: bytes) -> None:
    """Keep code for later processes, if the cache is writable. They see all of it or nothing."""
    folder = cache_folder()
    partial = folder / f".{uuid.uuid4().hex}.partial"
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(zlib.compress(code))
            partial.replace(folder / name)
        finally:
            partial.unlink(missing_ok=True)
