"""Options that several commands share. Each group reaches its command as one typed record."""

import functools
import inspect
import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from driftline.errors import SettingsError

if TYPE_CHECKING:
    from driftline.fold.settings import Overrides

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]


def option(flag: str, *names: str, **settings: Any) -> Decorator:
    """Declare an option that DRIFTLINE_<OPTION> sets too."""
    variable = "DRIFTLINE_" + flag.removeprefix("--").replace("-", "_").upper()
    settings.setdefault("show_default", "default" in settings)
    return click.option(flag, *names, envvar=variable, **settings)


def group(name: str, *options: Decorator) -> Callable[[Callable[..., Any]], Decorator]:
    """Turn a function of these options into a decorator that passes its result as `name`."""

    def define(build: Callable[..., Any]) -> Decorator:
        parameters = inspect.signature(build).parameters

        def decorate(command: Command) -> Command:
            @functools.wraps(command)
            def run(**values: Any) -> Any:
                own = {key: values.pop(key) for key in parameters if key in values}
                return command(**values, **{name: build(**own)})

            decorated: Command = run
            for add in reversed(options):
                decorated = add(decorated)
            return decorated

        return decorate

    return define


class Number(click.FloatRange):
    """A finite number within a range; click's own range lets NaN through."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"{value!r} is not a finite number.", param, ctx)
        return number


class OutputPath(click.Path):
    """A file that can be written. Checked up front, as a long run may come before the write."""

    def __init__(self, *, allow_dash: bool = False) -> None:
        super().__init__(dir_okay=False, writable=True, allow_dash=allow_dash, path_type=Path)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        path = Path(os.fsdecode(super().convert(value, param, ctx)))
        is_stdout = str(path) == "-"
        if is_stdout and not self.allow_dash:
            self.fail("this cannot go to stdout. Name a file.", param, ctx)
        if not (is_stdout or path.exists()):
            self._check_folder(path.parent, param, ctx)
        return path

    def _check_folder(
        self, folder: Path, param: click.Parameter | None, ctx: click.Context | None
    ) -> None:
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            self.fail(f"the folder {str(folder)!r} is missing or not writable.", param, ctx)


class ModelPath(OutputPath):
    """A model is written beside its path and then renamed, which would destroy a device or pipe."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        path = super().convert(value, param, ctx)
        if path.exists() and not path.is_file():
            self.fail(f"{str(path)!r} is a device or a pipe. Name a regular file.", param, ctx)
        self._check_folder(path.resolve().parent, param, ctx)
        return path


def split_pairs(flag: str, pairs: tuple[str, ...], example: str) -> list[tuple[str, str]]:
    # The value is not quoted, as that of a client setting may be a secret.
    if not all("=" in pair for pair in pairs):
        raise SettingsError(f"{flag} needs an equals sign, as in {flag} {example}.")
    return [(left.strip(), right) for left, right in (pair.split("=", 1) for pair in pairs)]


def label_of(flag: str, text: str) -> str:
    from driftline.events.labels import spell_label
    from driftline.events.limits import MAX_LABEL_LENGTH

    if (label := spell_label(text)) is None:
        raise SettingsError(f"{flag} takes labels of at most {MAX_LABEL_LENGTH} characters.")
    return label


json_flag = option("--json", "as_json", is_flag=True, help="Print the result as JSON.")

_SHAPING = (
    option("--model", type=click.Choice(["lslda", "iis"]), help="The model.  [default: lslda]"),
    option(
        "--solver",
        metavar="NAME",
        help="For lslda: full, dual or diagonal. For iis: exact or iterative.  [default: auto]",
    ),
    option("--beta", type=float, help="Forgetting: memory is about 1 / (1 - beta) events."),
    option("--ridge", type=float, help="How strongly lslda's weights are held towards zero."),
)
_LIVE = (
    option(
        "--max-fpr",
        type=float,
        metavar="RATE",
        help="Flag about this share of benign events, such as 0.005. 0 turns the budget off.",
    ),
    option("--benign", metavar="LABEL", help="The label of good events, for --max-fpr."),
    option(
        "--label-window",
        type=float,
        metavar="SECONDS",
        help="Join a record of only id and label to the event seen within this time.",
    ),
    option(
        "--label-capacity",
        type=int,
        metavar="IDS",
        help="How many late labels are remembered; enough for a window.  [default: 200000]",
    ),
)


def _overrides(
    max_fpr: float | None,
    benign: str | None,
    label_window: float | None,
    label_capacity: int | None,
    model: str | None = None,
    solver: str | None = None,
    beta: float | None = None,
    ridge: float | None = None,
) -> "Overrides":
    from driftline.fold.settings import Overrides

    benign = benign and label_of("--benign", benign)
    return Overrides(model, solver, beta, ridge, max_fpr, benign, label_window, label_capacity)


model_options = group("overrides", *_SHAPING, *_LIVE)(_overrides)
live_options = group("overrides", *_LIVE)(_overrides)
