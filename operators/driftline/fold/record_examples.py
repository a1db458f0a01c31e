"""From the update and join records of the log to the examples that they carry."""

from collections.abc import Callable, Sequence

import numpy as np

from driftline.events.labels import Labels
from driftline.fold.log import ENTRY, Join, Update
from driftline.labels.examples import Examples
from driftline.labels.label_table import Match
from driftline.labels.records import Origin
from driftline.labels.tally import Tally
from driftline.packing import unpack_rows


def examples_of_update(
    update: Update, watermark: Callable[[Origin], int], n_features: int
) -> tuple[Examples, int]:
    """Return what lies at or above its origin's watermark, and how many labels lay below.

    Raises `ValueError` if the update contradicts itself.
    """
    entries = np.frombuffer(update.entries, ENTRY)
    rows = unpack_rows(update.rows, n_features)
    columns = (rows, update.ids, update.labellers, update.audited)
    lengths = {len(column) for column in columns if column is not None}
    if lengths != {len(entries)} or len(update.reached) != len(update.origins):
        raise ValueError("its columns differ in length")
    codes, origins = entries["label"].astype(np.int32), entries["origin"]
    if len(entries) and (codes.max() >= len(update.labels) or origins.max() >= len(update.origins)):
        raise ValueError("a row names a label or an origin that is not listed")
    late = [label for label in update.late_labels if label.offset >= watermark(label.origin)]
    examples = Examples(
        rows,
        Labels(update.labels, codes, entries["feedback"] != 0),
        update.ids,
        update.labellers,
        audited=None if update.audited is None else np.array(update.audited, np.bool_),
        late_labels=late,
        traffic=update.traffic,
    )
    floors = np.array(list(map(watermark, update.origins)), np.int64)
    new = np.flatnonzero(entries["offset"] >= floors[origins])
    repeated = len(entries) - len(new) + len(update.late_labels) - len(late)
    return examples if len(new) == len(entries) else examples.take(new), repeated


def check_join(join: Join, n_features: int) -> None:
    if any(len(unpack_rows(event.row, n_features)) != 1 for event in join.events):
        raise ValueError("a joined event is not one row")


def examples_of_join(
    join: Join, matches: Sequence[Match], tally: Tally, n_features: int
) -> Examples:
    """Return the events that met their labels, and close their audits."""
    audits = [tally.close_audit(match.event.id) for match in matches]
    positions = {(event.origin, event.offset): at for at, event in enumerate(join.events)}
    pairs = list(zip(matches, audits, strict=True))
    return Examples(
        unpack_rows(b"".join(match.event.row for match in matches), n_features),
        # The model has learned a corrected event before, so its score is no fair sample either.
        Labels.of(
            [match.label.label for match in matches],
            [match.label.feedback or match.is_correction for match in matches],
        ),
        ids=[match.event.id for match in matches],
        labellers=[match.label.labeller for match in matches],
        audited=np.array([drawn or not m.event.needs_audit for m, (drawn, _) in pairs], np.bool_),
        served=[served if drawn else m.event.served for m, (drawn, served) in pairs],
        traffic=join.traffic,
        corrections=np.array([m.is_correction and not m.label.feedback for m in matches], np.bool_),
        positions=np.array([positions[m.event.origin, m.event.offset] for m in matches], np.int64),
    )
