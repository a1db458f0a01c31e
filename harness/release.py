"""A release, installed from git history, to run beside the code of this checkout."""

import functools
import os
import subprocess
import sys
import tempfile
from pathlib import Path

COMMIT = "f56f836"
REPOSITORY = Path(__file__).parents[1]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "driftline"


def command(commit=COMMIT):
    """Return the release's `driftline`, to use in place of `harness.pipeline.DRIFTLINE`."""
    return [*python(commit), "-m", "driftline"]


def python(commit=COMMIT):
    """Return the command for a Python in which `import driftline` gives the release."""
    # `env` becomes the program that it starts, so signals reach that program.
    return ["env", f"PYTHONPATH={folder(commit)}", sys.executable]


def environment(commit=COMMIT):
    return {"PYTHONPATH": str(folder(commit))}


@functools.cache
def folder(commit):
    """Return where the release is installed with its dependencies, which takes minutes once."""
    installed = CACHE / f"installed-{commit}-{sys.implementation.cache_tag}"
    if not installed.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            source = f"driftline[fast] @ git+{REPOSITORY.as_uri()}@{commit}"
            pip = [sys.executable, "-m", "pip", "install", "--quiet"]
            subprocess.run([*pip, "--target", Path(scratch, "site"), source], check=True)
            Path(scratch, "site").rename(installed)
    return installed
