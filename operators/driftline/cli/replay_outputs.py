"""The files that `replay` and `demo` write."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING

import click

from driftline.cli.options import option
from driftline.cli.paths import ModelPath, OutputPath
from driftline.writing import writing

if TYPE_CHECKING:
    from driftline.replay.loop import Replay

plot_option = option(
    "--plot", type=OutputPath(), help="Draw accuracy over time, with drift marked, to a PNG or SVG."
)
save_option = option("--save", type=ModelPath(), help="Write the model to this file at the end.")


@contextmanager
def open_output(path: Path | None) -> Iterator[IO[bytes] | None]:
    """Open at the first write, so that unreadable input leaves an earlier output intact."""
    if path is None:
        yield None
        return
    with writing(path), click.open_file(path, "wb", lazy=True) as stream:
        yield stream


def check_plot(plot: Path | None) -> None:
    if plot:
        from driftline.replay.plot import check_can_plot

        check_can_plot(plot)


def conclude(run: "Replay", save: Path | None, plot: Path | None, title: str) -> None:
    from driftline.fold.state import Snapshot
    from driftline.model_file import write_model
    from driftline.replay.plot import draw_accuracy

    run.finish()
    if save:
        write_model(save, Snapshot(run.model.state()))
    if plot:
        draw_accuracy(plot, run.evaluation.timeline(), run.marks, f"Accuracy on {title}")
