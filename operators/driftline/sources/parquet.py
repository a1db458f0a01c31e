"""Parquet files, through pyarrow."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any

from driftline.errors import DriftlineError
from driftline.sources.blocks import BLOCK_BYTES, Progress, shown
from driftline.sources.cells import SAMPLE_ROWS, Row
from driftline.sources.context import ReadContext
from driftline.sources.hints import no_content_column
from driftline.sources.layout import Table, folded, header_row, is_stray
from driftline.sources.typed_cells import as_cell, check_readable

_BATCH_ROWS = 512
_FRAME_INDEX = re.compile(r"__index_level_\d+__")


def open_parquet(path: str, context: ReadContext) -> Table:
    """The table in a Parquet file, which is read a few rows at a time."""
    check_readable(path, "a Parquet", "pyarrow", "pyarrow")
    from pyarrow.parquet import ParquetFile

    with _reading(path):
        file = ParquetFile(os.path.abspath(path), buffer_size=BLOCK_BYTES, pre_buffer=False)
        names = ["" if _FRAME_INDEX.fullmatch(n) else n.strip() for n in file.schema_arrow.names]
    blocks = _blocks(file, path, list(map(folded, names)), context.progress)
    first = next(blocks, [])
    sample = [cells for _, cells in first[:SAMPLE_ROWS]]
    if header_row([names], context) is None and not context.options.other_columns:
        raise no_content_column(path, [names, *sample], context.options)
    return Table(path, names, sample, chain([first], blocks), "row")


def _blocks(file: Any, path: str, names: list[str], progress: Progress) -> Iterator[list[Row]]:
    size, done, counted = os.path.getsize(path), 0, 0
    with _reading(path), file:
        for batch in file.iter_batches(_BATCH_ROWS, use_threads=False):
            rows = zip(*map(_cells, batch.columns), strict=True)
            numbered = enumerate(map(list, rows), done + 1)
            block = [(number, cells) for number, cells in numbered if not is_stray(cells, names)]
            done += len(batch)
            share = size * done // file.metadata.num_rows
            progress.bytes_read += share - counted
            counted = share
            yield block


def _cells(column: Any) -> list[str]:
    from pyarrow import types

    if types.is_temporal(column.type):
        column = column.cast("string")  # Python's own times cannot hold nanoseconds.
    return list(map(as_cell, column.to_pylist(maps_as_pydicts="lossy")))


@contextmanager
def _reading(path: str) -> Iterator[None]:
    from pyarrow import ArrowException

    try:
        yield
    except (ArrowException, OSError, ValueError) as error:
        raise DriftlineError(
            f"{shown(path)} cannot be read as Parquet: {str(error).strip()[:200]!r}. "
            "Copy or export it again."
        ) from None
