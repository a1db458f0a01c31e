import json
import sys
from typing import NamedTuple

import pytest

from driftline.cli import main
from harness.events import urls, write_events


class Printed(NamedTuple):
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(monkeypatch, capfd, tmp_path):
    """Run a command in this process, in an empty folder, and check its exit status."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, expect=0):
        monkeypatch.setattr(sys, "argv", ["driftline", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        printed = Printed(*capfd.readouterr())
        assert ended.value.code == expect, printed.err
        return printed

    return run


@pytest.fixture
def events_file(tmp_path):
    return write_events(tmp_path / "events.jsonl", urls(3000))
