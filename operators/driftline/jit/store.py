"""Where machine code is kept: in the package, if it was built with it, or in the user's cache."""

import os
import uuid
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

BUILT = Path(__file__).with_name("built")

#: The file of each kernel that this process has run, by its name.
used: dict[str, bytes] = {}


def cache_folder() -> Path:
    """Return the folder for kernels that are compiled at run time."""
    chosen = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME")
    return Path(chosen or os.path.expanduser("~/.cache"), "driftline", "kernels")


def fetch(name: str, compile_anew: Callable[[], bytes]) -> bytes:
    """Return the code of this name. It is compiled if it is missing or fails zlib's checksum."""
    for folder in (BUILT, cache_folder()):
        with suppress(OSError, zlib.error):
            used[name] = (folder / name).read_bytes()
            return zlib.decompress(used[name])
    code = compile_anew()
    used[name] = zlib.compress(code)
    with suppress(OSError):  # The next process compiles it again.
        write(cache_folder(), name)
    return code


def write(folder: Path, name: str) -> None:
    """Write a used kernel's file. Other processes see all of it or nothing."""
    folder.mkdir(parents=True, exist_ok=True)
    partial = folder / f".{uuid.uuid4().hex}.partial"
    try:
        partial.write_bytes(used[name])
        partial.replace(folder / name)
    finally:
        partial.unlink(missing_ok=True)
