"""A real Kafka node that a test can kill and start again."""

import os
import shutil
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

from harness.waiting import free_port, wait_until

SCRIPT = Path(__file__).parents[1] / "deploy" / "local-kafka"


def can_run_locally():
    return bool(shutil.which("java") and shutil.which("mvn"))


class LocalKafka:
    """`deploy/local-kafka` on a free port. Its address and data outlast a restart."""

    def __init__(self, folder, settings=None):
        self.folder = Path(folder)
        self.settings = dict(settings or {})
        self.port = free_port(2)
        self.address = f"127.0.0.1:{self.port}"
        self.log = self.folder / "broker.log"
        self._process = None
        self._frozen = False

    @property
    def running(self):
        """Whether the node was started, and is neither ended nor frozen."""
        return self._process is not None and not self._frozen

    def start(self):
        """Return once the node serves clients. The very first start downloads Kafka."""
        assert self._process is None, "The broker is already running"
        self.folder.mkdir(parents=True, exist_ok=True)
        settings = [f"{key}={value}" for key, value in self.settings.items()]
        with self.log.open("wb") as log:
            self._process = subprocess.Popen(
                [SCRIPT, str(self.port), self.folder, *settings],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        try:
            wait_until(self._started, f"Kafka to start (see {self.log})", timeout=300)
        except BaseException:
            self.kill()
            raise
        return self

    def kill(self):
        """End the node as a crash would."""
        self._end(signal.SIGKILL)

    def stop(self):
        """Shut the node down cleanly."""
        self._end(signal.SIGTERM)

    @contextmanager
    def frozen(self):
        """Keep the node from answering, while its connections stay open."""
        self._process.send_signal(signal.SIGSTOP)
        self._frozen = True
        try:
            # Its threads run on until one of them has had a core to take the signal.
            os.waitpid(self._process.pid, os.WUNTRACED)
            yield
        finally:
            self._frozen = False
            self._process.send_signal(signal.SIGCONT)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()

    def _started(self):
        output = self.log.read_text(errors="replace")
        assert self._process.poll() is None, f"Kafka ended while starting:\n{output[-4000:]}"
        return "Kafka Server started" in output

    def _end(self, how):
        if self._process is not None and self._process.poll() is None:
            self._process.send_signal(how)
            self._process.wait(timeout=60)
        self._process = None
