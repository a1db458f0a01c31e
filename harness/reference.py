"""Builds the tables of commands, options and metrics in docs/: `python -m harness.reference`."""

import re
from collections import defaultdict
from pathlib import Path

import click

from driftline.cli import driftline
from driftline.cli.config_file import options_of
from driftline.cli.options import SHOWS_ALL
from driftline.monitoring.metric_definitions import ALL

DOCS = Path(__file__).parents[1] / "docs"


def commands(group=driftline, prefix=""):
    for name, command in group.commands.items():
        if isinstance(command, click.Group):
            yield from commands(command, f"{name} ")
        else:
            yield prefix + name, command


def command_rows():
    for name, command in commands():
        context = click.Context(command)
        usage = " ".join([name, *command.collect_usage_pieces(context)[1:]])
        yield f"`driftline {usage}`", command.get_short_help_str(limit=200)


def option_rows():
    """List each option once, under the commands that share it."""
    users = defaultdict(list)
    for name, command in commands():
        context = click.Context(command)
        context.meta[SHOWS_ALL] = True
        for option in options_of(command).values():
            usage, meaning = option.get_help_record(context)
            users[usage, re.sub(r"\s*\[required]|; required", "", meaning)].append(name)
    groups = defaultdict(list)
    for option, names in users.items():
        groups[tuple(names)].append(option)
    for names, options in groups.items():
        title = ", ".join(names) if len(names) < 10 else "the commands that use Kafka"
        title = "every command" if len(names) == len(dict(commands())) else title
        for at, (usage, meaning) in enumerate(options):
            yield f"**{title}**" if at == 0 else "", f"`{usage}`", " ".join(meaning.split())


def metric_rows():
    for metric in ALL:
        yield f"`{metric.name}`", metric.kind, ", ".join(metric.labels), metric.meaning


TABLES = {
    "commands.md": {"| command | does |": command_rows, "| of | option | meaning |": option_rows},
    "metrics.md": {"| metric | type | labels | meaning |": metric_rows},
}


def rebuilt(page):
    """Return a page with the rows of its generated tables as the code has them."""
    text = (DOCS / page).read_text()
    for header, rows in TABLES[page].items():
        table = re.search(rf"^{re.escape(header)}\n.*\n((?:\|.*\n)*)", text, re.MULTILINE)
        lines = (
            "| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |\n" for row in rows()
        )
        text = text[: table.start(1)] + "".join(lines) + text[table.end(1) :]
    return text


if __name__ == "__main__":
    for name in TABLES:
        (DOCS / name).write_text(rebuilt(name))
