"""A picture of accuracy over a stream, with what happened to the model marked on it."""

import os
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from warnings import catch_warnings, filterwarnings

from driftline.errors import SettingsError
from driftline.writing import writing

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SUFFIXES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")
_MAX_TITLE_LENGTH = 80
_INK, _FAINT, _GRID, _CURVE = "#1f2933", "#616e7c", "#e4e7eb", "#1f66b3"


class _Mark(NamedTuple):
    legend: str
    colour: str
    shape: str


# Shapes as well as colours, for print and for colour-blind readers.
_MARKS = {
    "alarm": _Mark("drift alarm", "#d55e00", "v"),
    "promotion": _Mark("challenger promoted", "#009e73", "^"),
    "dismissal": _Mark("challenger dismissed", "#7b8794", "X"),
    "new class": _Mark("new class", "#9c4dcc", "D"),
}


def check_can_plot(path: str | os.PathLike[str]) -> None:
    """Refuse now what `draw_accuracy` would refuse after a long run."""
    file = Path(path)
    if file.suffix.lower() not in _SUFFIXES:
        raise SettingsError(
            f"--plot {str(file)!r} does not say what kind of picture to draw. "
            f"End the name in one of {', '.join(_SUFFIXES)}."
        )
    if file.is_dir() or not os.access(file if file.exists() else file.parent, os.W_OK):
        raise SettingsError(
            f"--plot {str(file)!r} cannot be written. Name a file in a folder that exists and "
            "that you may write to."
        )
    if find_spec("matplotlib") is None:
        raise SettingsError(
            "--plot needs matplotlib, which is in Driftline's 'plot' extra. "
            "Install it with: pip install matplotlib"
        )


def draw_accuracy(
    path: str | os.PathLike[str],
    timeline: Sequence[tuple[int, float]],
    marks: Sequence[tuple[int, str]],
    title: str,
) -> None:
    """Draw (position, accuracy) points and (position, kind) marks into a picture file.

    A mark's kind is "alarm", "promotion", "dismissal" or "new class".
    """
    check_can_plot(path)
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.9), dpi=160, layout="constrained", facecolor="white")
    axes = figure.subplots()
    _draw_frame(axes, title)
    _draw_curve(axes, timeline)
    _draw_marks(axes, marks)
    with writing(path), catch_warnings():
        # A title in another script is drawn with boxes, which is no reason to alarm anyone.
        filterwarnings("ignore", message="Glyph .* missing|.* does not support .* natively")
        figure.savefig(path)


def _draw_frame(axes: "Axes", title: str) -> None:
    from matplotlib.ticker import MaxNLocator

    text = "".join(character if character.isprintable() else " " for character in title)
    if len(text) > _MAX_TITLE_LENGTH:
        text = text[: _MAX_TITLE_LENGTH - 1] + "…"
    axes.set_title(text, loc="left", color=_INK, size=13, weight="bold", pad=14, parse_math=False)
    axes.set_xlabel("events", color=_FAINT, size=11)
    axes.set_ylabel("accuracy", color=_FAINT, size=11)
    axes.xaxis.set_major_locator(MaxNLocator(7, integer=True, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(lambda share, _: f"{share * 100:.4g}%")
    axes.tick_params(colors=_FAINT, labelsize=10.5, length=0, pad=6)
    axes.grid(axis="y", color=_GRID)
    axes.set_axisbelow(True)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.spines["bottom"].set_color(_FAINT)


def _draw_curve(axes: "Axes", timeline: Sequence[tuple[int, float]]) -> None:
    if not timeline:
        note = "No labelled event was scored"
        axes.text(0.5, 0.5, note, color=_FAINT, ha="center", transform=axes.transAxes)
        return
    positions, accuracies = zip(*timeline, strict=True)
    span = max(1 - min(accuracies), 0.02)
    floor = max(0, 1 - 1.15 * span)
    marker = "o" if len(timeline) < 20 else ""
    axes.plot(positions, accuracies, color=_CURVE, linewidth=1.7, marker=marker, clip_on=False)
    axes.fill_between(positions, accuracies, floor, color=_CURVE, alpha=0.07, linewidth=0)
    axes.set_xlim(0, positions[-1])
    axes.set_ylim(floor, 1 + 0.09 * span)
    axes.set_yticks([tick for tick in axes.get_yticks() if floor <= tick <= 1 + 1e-9])


def _draw_marks(axes: "Axes", marks: Sequence[tuple[int, str]]) -> None:
    along = axes.get_xaxis_transform()
    for kind in dict.fromkeys(kind for _, kind in marks):
        legend, colour, shape = _MARKS[kind]
        positions = [position for position, other in marks if other == kind]
        alpha = min(0.8, 8 / len(positions))  # many lines must not bury the curve
        axes.vlines(positions, 0, 1, colour, "dashed", transform=along, lw=1, alpha=alpha, zorder=1)
        tops = [1] * len(positions)
        axes.plot(positions, tops, shape, c=colour, transform=along, clip_on=False, label=legend)
    if marks:
        axes.figure.legend(
            loc="outside lower center", ncols=4, frameon=False, labelcolor=_INK, fontsize=10.5
        )
