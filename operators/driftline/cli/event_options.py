"""The options that say how to understand a record."""

import click

from driftline.cli.options import group, label_of, option, split_pairs
from driftline.events.fields import EventFormat

field_option = option(
    "--field",
    multiple=True,
    metavar="FIELD=SOURCE",
    help="Read an event field from another name, a dotted path, @key or @header.NAME. Repeats.",
)


def parse_fields(field: tuple[str, ...]) -> tuple[tuple[str, str], ...]:
    return tuple(
        (name.lower(), source) for name, source in split_pairs("--field", field, "text=body")
    )


_FORMAT = (
    field_option,
    option(
        "--label-map",
        multiple=True,
        metavar="OLD=NEW",
        help="Rename a label, or drop it with OLD=. Repeats.",
    ),
    option(
        "--keep", multiple=True, metavar="FIELD", help="Copy a field into predictions. Repeats."
    ),
    option(
        "--labels-are",
        type=click.Choice(["sample", "feedback"]),
        default="sample",
        help="Feedback, such as users' reports of mistakes, is learned but kept out of accuracy.",
    ),
)
_keep_header = option(
    "--keep-header",
    multiple=True,
    metavar="NAME",
    help="Copy this header on to predictions, as traceparent always is. Repeats.",
)


def _event_format(
    field: tuple[str, ...],
    label_map: tuple[str, ...],
    keep: tuple[str, ...],
    labels_are: str,
    keep_header: tuple[str, ...] = (),
) -> EventFormat:
    renames = {
        label_of("--label-map", old): label_of("--label-map", new)
        for old, new in split_pairs("--label-map", label_map, "junk=spam")
    }
    return EventFormat(parse_fields(field), renames, keep, labels_are == "feedback", keep_header)


event_options = group("event_format", *_FORMAT)(_event_format)
worker_event_options = group("event_format", *_FORMAT, _keep_header)(_event_format)
