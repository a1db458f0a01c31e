"""A table of any format as events: each row becomes a JSON object of its named columns."""

import logging
from collections.abc import Iterator

from driftline.errors import DriftlineError, SettingsError
from driftline.events.fields import CONTENT_FIELDS
from driftline.sources.blocks import Chunk, shown
from driftline.sources.columns import Columns
from driftline.sources.context import ReadContext
from driftline.sources.hints import instead_of_urls, label_hint, listed, text_hint
from driftline.sources.layout import Table
from driftline.sources.values import UnclearCell


def table_events(table: Table, context: ReadContext, labelled: bool) -> Iterator[Chunk]:
    """A table's events. One that is `labelled` as a whole needs no label column."""
    columns = Columns(table.names, table.path, context)
    _check_sources(table, columns, context, labelled)
    _describe(table, columns, context, labelled)
    for rows in table.blocks:
        events = []
        for number, cells in rows:
            try:
                events.append(columns.event(cells))
            except UnclearCell as error:
                raise DriftlineError(
                    f"{shown(table.path)}, {table.unit} {number}: {error}"
                ) from None
        yield [number for number, _ in rows], events


def _check_sources(table: Table, columns: Columns, context: ReadContext, labelled: bool) -> None:
    path, names = shown(table.path), listed(table.names)
    for field, source in context.options.fields:
        if source in columns.sources or source.startswith("@") or (labelled and field == "label"):
            continue
        problem = f"{path} has no column {source!r} for --field {field}=. Its columns are {names}."
        if not context.several_files:
            raise SettingsError(problem)
        if field not in columns.used and field != "label":
            context.say(problem)
    if columns.used.keys().isdisjoint(CONTENT_FIELDS):
        raise SettingsError(
            f"{'--columns' if context.options.columns else path} names nothing to score: {names}. "
            f"Call one of them {' or '.join(CONTENT_FIELDS)}, or choose one with --field text=NAME."
        )


def _describe(table: Table, columns: Columns, context: ReadContext, labelled: bool) -> None:
    """Say which columns are used and which are not, and warn if that looks like a mistake."""
    path = shown(table.path)
    used = {field: at for field, at in columns.used.items() if not (labelled and field == "label")}
    spare = sorted(set(range(len(table.names))).difference(*used.values()))
    fields = [
        field if [table.names[n] for n in at] == [field] else f"{field} ({_listed(table, at)})"
        for field, at in used.items()
    ]
    note = f"{path}: using {', '.join(fields)}"
    if ignored := [at for at in spare if table.names[at] or _has_values(table, at)]:
        note += f"; ignoring {_listed(table, ignored)}"
    context.say(f"{note}.", logging.INFO)
    for cell in filter(None, (instead_of_urls(table, at) for at in used.get("url", []))):
        context.say(
            f"{path}: what is read as URLs seems to be something else, such as {cell}. "
            "If it is several cells, use --delimiter and --columns."
        )
    if "text" not in used and (flag := text_hint(table, spare)):
        context.say(f"{path} has a column of text that is not scored. To use it, add {flag}")
    if not labelled and "label" not in used:
        flag = label_hint(table, spare)
        remedy = f"Try {flag}" if flag else "Name one with --field label=NAME, or use LABEL=PATH."
        if flag or context.several_files:
            context.say(f"{path} has no label column, so nothing is learned from it. {remedy}")
            context.unlabelled_tables.add(table.path)


def _has_values(table: Table, column: int) -> bool:
    return any("".join(row[column : column + 1]) for row in table.sample)


def _listed(table: Table, columns: list[int]) -> str:
    named = listed([table.names[at] for at in columns])
    unnamed = [f"column {at + 1}" for at in columns if not table.names[at]]
    return ", ".join(filter(None, [named, *unnamed[:5], "..." * (len(unnamed) > 5)]))
