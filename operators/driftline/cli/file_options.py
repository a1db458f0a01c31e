"""The options that say how to read a file."""

from typing import TYPE_CHECKING

import click

from driftline.cli.options import group, option

if TYPE_CHECKING:
    from driftline.sources import FileOptions


@group(
    "file_options",
    option(
        "--format",
        type=click.Choice(["jsonl", "csv", "tsv", "mbox"], case_sensitive=False),
        help="The format of files whose name and content do not tell.",
    ),
    option("--columns", metavar="A,B", help="The column names of a table without a header."),
    option(
        "--delimiter", metavar="CHAR", help="What separates a table's cells, such as ';' or tab."
    ),
    option("--encoding", metavar="NAME", help="The files' text encoding.  [default: utf-8]"),
)
def source_options(
    format: str | None, columns: str | None, delimiter: str | None, encoding: str | None
) -> "FileOptions":
    from driftline.sources import FileOptions

    names = tuple(name.strip() for name in columns.split(",")) if columns else ()
    return FileOptions(format=format, columns=names, delimiter=delimiter, encoding=encoding)
