import re
import subprocess
import sys
from pathlib import Path

import click
import pytest

from driftline.cli import driftline

ROOT = Path(__file__).parents[2]


def all_options(group=driftline):
    for command in group.commands.values():
        if isinstance(command, click.Group):
            yield from all_options(command)
        yield from (option for option in command.params if isinstance(option, click.Option))


def test_every_option_has_its_environment_variable():
    for option in (option for option in all_options() if option.name != "help_all"):
        assert option.envvar == "DRIFTLINE_" + option.opts[0][2:].upper().replace("-", "_")


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("driftline.cli", {"numpy", "river", "kafka", "rich"}),
        ("driftline.worker.service", {"river", "pandas", "matplotlib"}),
    ],
)
def test_start_up_imports_nothing_heavy_that_it_does_not_use(module, unwanted):
    script = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert unwanted.isdisjoint(loaded)


def test_imports_point_down():
    script = (
        "from importlinter.cli import lint_imports; raise SystemExit(lint_imports(no_cache=True))"
    )
    result = subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout
    assert "3 kept, 0 broken" in result.stdout


@pytest.mark.parametrize(
    ("folder", "others"),
    [("tests", "benchmarks"), ("benchmarks", "tests"), ("harness", "tests|benchmarks")],
)
def test_tests_and_benchmarks_share_only_the_harness(folder, others):
    imports = re.compile(rf"^\s*(from|import) ({others})\b", re.MULTILINE)
    files = list((ROOT / folder).rglob("*.py"))
    assert files
    assert [path.name for path in files if imports.search(path.read_text())] == []
