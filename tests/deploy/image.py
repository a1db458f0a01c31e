"""deploy/Dockerfile, followed without Docker. Only folders, addresses and ports are changed."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from harness.prometheus import ROOT
from harness.waiting import free_port

IMAGE_FOLDERS = re.compile(r"(?<![\w/])/(src|opt/driftline)\b")
CONTAINER_FOLDERS = ("/tmp", "/var/tmp")


def instructions():
    """Return the Dockerfile's (instruction, argument) pairs."""
    text = (ROOT / "deploy" / "Dockerfile").read_text().replace("\\\n", "")
    return [tuple(line.split(" ", 1)) for line in text.splitlines() if line[:1].isupper()]


def argument_of(instruction):
    return dict(instructions())[instruction]


def image_environment():
    return dict(pair.split("=", 1) for pair in shlex.split(argument_of("ENV")))


def copy_context(target):
    """Copy what .dockerignore admits: it ignores all, makes exceptions, and ignores within them."""
    lines = (ROOT / ".dockerignore").read_text().splitlines()
    everything, *patterns = [line for line in lines if not line.startswith("#")]
    assert everything == "*"
    ignore = shutil.ignore_patterns(*(line[3:] for line in patterns if line.startswith("**/")))
    target.mkdir(parents=True)
    for path in (path for line in patterns if line[0] == "!" for path in ROOT.glob(line[1:])):
        if path.is_dir():
            shutil.copytree(path, target / path.relative_to(ROOT), ignore=ignore)
        else:
            shutil.copy(path, target)


def check(command, **options):
    """Run a command that must succeed, and return its output."""
    result = subprocess.run(command, capture_output=True, text=True, timeout=900, **options)
    assert result.returncode == 0, f"{command}:\n{result.stdout}{result.stderr}"
    return result.stdout


def base_environment():
    """This machine's environment, for pip's settings, with the tests' Python as the base image."""
    foreign = ("DRIFTLINE_", "PYTHONPATH")
    env = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
    return env | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"}


class Image:
    """A folder that stands for the image's root."""

    def __init__(self, root):
        self.root = root
        self.installed = root / "opt" / "driftline"

    @classmethod
    def build(cls, root):
        image = cls(root)
        for instruction, argument in instructions():
            if instruction == "COPY" and argument.startswith("--from="):
                _, source, target = argument.split()
                assert source == target
                image.keep_only(Path(image.moved(target)))
            elif instruction == "COPY":
                source, target = argument.split()
                assert source == "."
                copy_context(Path(image.moved(target)))
            elif instruction == "RUN":
                command = ["sh", "-c", image.moved(argument)]
                check(command, cwd=root, env=base_environment(), umask=0o022)
        return image

    def keep_only(self, kept):
        """Start the next stage, which has nothing of the last one but this folder."""
        for folder in self.root.iterdir():
            if not kept.is_relative_to(folder):
                shutil.rmtree(folder)

    def moved(self, text):
        return IMAGE_FOLDERS.sub(lambda folder: f"{self.root}{folder[0]}", text)


class Container:
    """An image with the environment of one container, and a /tmp and /var/tmp of its own."""

    def __init__(self, image, environment=None):
        self.root = Path(tempfile.mkdtemp(dir=image.root))
        for folder in CONTAINER_FOLDERS:
            Path(self._moved(folder)).mkdir(parents=True)
        self.port = free_port()
        self._entrypoint = json.loads(argument_of("ENTRYPOINT"))
        self._log = self.root / "log"
        given = {name: value for name, value in (environment or {}).items() if value is not None}
        base = base_environment()
        self.env = base | {
            name: image.moved(self._moved(value)).replace("$PATH", base["PATH"])
            for name, value in (image_environment() | given).items()
        }
        self._options = {"env": self.env, "cwd": self._moved(argument_of("WORKDIR"))}

    def run(self, *command):
        """As `docker run`, to the command's end."""
        return check([*self._entrypoint, *command], **self._options)

    def start(self, command):
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [*self._entrypoint, *command], stdout=log, stderr=log, **self._options
            )
        return self

    def execute(self, *command):
        """As `docker exec`."""
        return subprocess.run(command, capture_output=True, text=True, **self._options)

    def passes(self, health_check):
        assert self.process.poll() is None, self.log
        kind, *command = health_check
        assert kind == "CMD"
        return self.execute(*command).returncode == 0

    @property
    def log(self):
        return self._log.read_text(errors="replace")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def _moved(self, value):
        if value.startswith(CONTAINER_FOLDERS):
            return f"{self.root}{value}"
        return {"0.0.0.0": "127.0.0.1", argument_of("EXPOSE"): str(self.port)}.get(value, value)
