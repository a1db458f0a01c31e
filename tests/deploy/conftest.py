import json
import os
import shutil
import subprocess

import pytest

from harness.programs import go_without
from harness.prometheus import ROOT
from tests.deploy.image import Image


@pytest.fixture(scope="session")
def compose(tmp_path_factory):
    """`compose(NAME=value, ...)` returns the services that Compose would run with that .env."""
    command, project = find_compose(), tmp_path_factory.mktemp("compose")
    for name in "docker-compose.yml", "deploy":
        (project / name).symlink_to(ROOT / name)
    read = ("DRIFTLINE_", "COMPOSE_", "AWS_", "REQUESTS_")
    shell = {k: v for k, v in os.environ.items() if not k.startswith(read)}

    def services(exported=None, **variables):
        (env_file := project / ".env").unlink(missing_ok=True)
        if variables:
            env_file.write_text("".join(f"{name}={value}\n" for name, value in variables.items()))
        arguments, env = [*command, "config", "--format", "json"], shell | (exported or {})
        result = subprocess.run(arguments, cwd=project, env=env, capture_output=True, text=True)
        assert (result.returncode, result.stderr) == (0, "")
        return json.loads(result.stdout)["services"]

    return services


@pytest.fixture(scope="session")
def image(tmp_path_factory):
    return Image.build(tmp_path_factory.mktemp("image"))


def find_compose():
    for command in (["docker", "compose"], ["docker-compose"]):
        if shutil.which(command[0]):
            version = subprocess.run([*command, "version", "--short"], capture_output=True)
            if version.returncode == 0 and not version.stdout.startswith(b"1."):
                return command
    return go_without("This test needs Docker Compose 2.27 or newer, but no Docker engine")
