"""The release, unpacked from git history, to run beside the code of this checkout."""

import functools
import io
import os
import subprocess
import sys
import tarfile
import tempfile
from contextlib import suppress
from pathlib import Path

COMMIT = "ee22c6f"
REPOSITORY = Path(__file__).parents[1]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "driftline"


def command():
    """Return the release's `driftline`, to use in place of `harness.pipeline.DRIFTLINE`."""
    return [*python(), "-m", "driftline"]


def python():
    """Return the command for a Python in which `import driftline` gives the release."""
    # `env` becomes the program that it starts, so signals reach that program.
    return ["env", f"PYTHONPATH={folder() / 'operators'}", sys.executable]


@functools.cache
def folder():
    """Return the release's source tree. It is kept, and with it the kernels that it compiles."""
    tree = CACHE / f"release-{COMMIT}"
    if not tree.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            unpack(Path(scratch, "tree"))
            with suppress(OSError):  # Another process was quicker.
                Path(scratch, "tree").rename(tree)
    return tree


def unpack(tree):
    """Write out the release's files. Without the history, a test that needs them is skipped."""
    try:
        archive = subprocess.check_output(["git", "-C", REPOSITORY, "archive", COMMIT])
    except (OSError, subprocess.CalledProcessError):
        from harness.programs import go_without  # Benchmarks run without pytest.

        go_without(f"The release is read from commit {COMMIT}: install git and clone all history")
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(tree, filter="data")
