"""`--config FILE`: options in TOML, which rank below flags and the environment."""

import difflib
import os
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import click

from driftline.cli.options import secret_variable
from driftline.errors import SettingsError

_MAX_BYTES = 1 << 20

Table = Mapping[str, Any]


def options_of(command: click.Command) -> dict[str, click.Option]:
    """Return the options of a command, or of all commands below it, by their keys."""
    if isinstance(command, click.Group):
        return {k: o for below in command.commands.values() for k, o in options_of(below).items()}
    return {
        option.opts[0].removeprefix("--"): option
        for option in command.params
        if isinstance(option, click.Option) and option.envvar
    }


def suggestion(name: str, known: Iterable[str], prefix: str = "") -> str:
    nearest = difflib.get_close_matches(name, sorted(known), n=1)
    if not nearest:
        return "`driftline COMMAND --help-all` lists the options."
    return f"Did you mean {prefix}{nearest[0]}?"


def read_defaults(path: Path, context: click.Context) -> dict[str, Any]:
    """Check the whole file, and return the running command's values by parameter name."""
    names, root = list[str](), context
    while root.parent:
        names.insert(0, root.command.name or "")
        root = root.parent
    try:
        tables = dict(_tables(_parse(path), root.command, ()))
        values: dict[str, Any] = {}
        for depth in range(len(names) + 1):
            values |= tables.get(tuple(names[:depth]), {})
        return {
            option.name: _as_arguments(key, values[key], option, path.parent)
            for key, option in options_of(context.command).items()
            if key in values and option.name and not os.environ.get(secret_variable(option) or "")
        }
    except ValueError as error:
        raise SettingsError(f"{path}: {error}") from None


def _parse(path: Path) -> Table:
    with path.open("rb") as stream:
        data = stream.read(_MAX_BYTES + 1)
    if len(data) > _MAX_BYTES:
        raise ValueError("it is over 1 MiB, so it is no file of options. Check --config.")
    try:
        return tomllib.loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8, as TOML must be. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ValueError(f'it is not TOML: {error}. Write lines such as name = "mail".') from None


def _tables(
    table: Table, command: click.Command, names: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], Table]]:
    """Yield the values that this table and those within it give, under their commands' names."""
    commands = command.commands if isinstance(command, click.Group) else {}
    keys = options_of(command).keys() - {"config"}
    values, place = {}, f" under [{'.'.join(names)}]" if names else ""
    for written, value in table.items():
        key, is_table = written.replace("_", "-"), isinstance(value, dict)
        if is_table and key in commands:
            yield from _tables(value, commands[key], (*names, key))
        elif key not in keys:
            what = f"`driftline {' '.join(names)}` has" if names else "there is"
            advice = suggestion(key.lower(), keys | commands.keys() if is_table else keys)
            raise ValueError(f"{what} no option {written!r}. {advice}")
        elif key in values:
            raise ValueError(f"{key} is given twice{place}. Keep one.")
        else:
            values[key] = value
    yield names, values


def _as_arguments(key: str, value: Any, option: click.Option, folder: Path) -> str | list[str]:
    """Return a value as it would be typed, so that the option's own checks apply."""
    metavar = option.metavar or ""

    def typed(item: Any) -> str:
        if isinstance(item, list | dict):
            shape = "a list of values" if option.multiple else "one value"
            raise ValueError(f"{key} takes {shape}, written as after --{key}.")
        text = _spelled(item)
        if isinstance(option.type, click.Path | click.File) and text != "-":
            return str(folder / text)
        name, equals, file = text.partition("=")
        return f"{name}={folder / file}" if equals and metavar.endswith("=FILE") else text

    if not option.multiple:
        return typed(value)
    if isinstance(value, dict) and "=" in metavar:
        value = list(_pairs(key, value))
    return [typed(item) for item in (value if isinstance(value, list) else [value])]


def _pairs(key: str, table: Table, prefix: str = "") -> Iterator[str]:
    """TOML reads `client.rack = "a"` as a table within a table."""
    for name, value in table.items():
        if isinstance(value, dict):
            yield from _pairs(key, value, f"{prefix}{name}.")
        elif isinstance(value, list):
            raise ValueError(f"{key}.{prefix}{name} takes one value.")
        else:
            yield f"{prefix}{name}={_spelled(value)}"


def _spelled(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))  # Helm writes every number as a float.
    return str(value).lower() if isinstance(value, bool) else str(value)
