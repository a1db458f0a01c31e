"""What deploy/local-kafka says before it gets as far as starting a broker."""

import shutil
import subprocess

import pytest

from harness.broker import SCRIPT
from harness.waiting import free_port


@pytest.fixture
def run(tmp_path):
    """Run the script with an empty cache, and no Java or Maven but the failing ones named."""
    tools = tmp_path / "bin"
    tools.mkdir()
    for tool in ("bash", "cksum", "cut", "dirname", "mkdir", "mktemp", "rm"):
        (tools / tool).symlink_to(shutil.which(tool))

    def run(*arguments, failing=()):
        for tool in failing:
            (tools / tool).symlink_to(shutil.which("false"))
        environment = {"PATH": str(tools), "XDG_CACHE_HOME": str(tmp_path / "cache")}
        return subprocess.run(
            [SCRIPT, *arguments], env=environment, cwd=tmp_path, capture_output=True, text=True
        )

    return run


@pytest.mark.parametrize(
    ("arguments", "named"),
    [([], "usage"), (["port", "data"], "PORT"), (["9092", "data", "setting"], "KEY=VALUE")],
)
def test_wrong_usage_is_explained(run, arguments, named):
    result = run(*arguments)
    assert result.returncode == 2
    assert named in result.stderr


@pytest.mark.parametrize(
    ("present", "named"),
    [([], "no 'java'"), (["java"], "no 'mvn'"), (["java", "mvn"], "could not download")],
)
def test_a_failed_start_says_why_and_caches_nothing(run, tmp_path, present, named):
    result = run(str(free_port(2)), "data", failing=present)
    assert result.returncode == 1
    assert named in result.stderr
    assert list(tmp_path.glob("cache/driftline/*/*")) == []


def test_a_failed_download_fails_the_command(run):
    result = run("--download", failing=["mvn"])
    assert (result.returncode, result.stdout) == (1, "")
    assert "could not download" in result.stderr
