"""Which labels the fold may trust as samples, and how each adds to the evidence."""

from collections import Counter
from collections.abc import Sequence
from hashlib import blake2s

import numpy as np

from driftline.events.labels import Labels
from driftline.events.verdicts import Verdicts
from driftline.fold.estimates import flagged_weight
from driftline.fold.evidence import PERIOD_SAMPLES, Evidence, Key, Seen
from driftline.fold.examples import Examples
from driftline.fold.log import Traffic
from driftline.fold.model import Model
from driftline.fold.settings import Settings
from driftline.rows import Floats, Integers, Mask


def draw_audits(ids: Sequence[str], settings: Settings) -> Mask | None:
    """Return which ids the audit draws, or None if no rate is set. A repeat draws the same."""
    if not settings.asks_for_labels:
        return None
    if not settings.audit_rate:
        return np.zeros(len(ids), np.bool_)
    key = settings.audit_key
    # BLAKE2 is safe with its key as a prefix, which is quicker than its keyed mode.
    digests = b"".join([blake2s(key + event_id.encode()).digest() for event_id in ids])
    return np.frombuffer(digests, "<u4")[::8] < settings.audit_rate * 2**32


def sample_weights(examples: Examples, evidence: Evidence, model: Model) -> Floats:
    """Return how many events each label stands for: 0 unless it is a sample to be trusted."""
    weights = examples.samples * float(evidence.bias is None)
    benign = model.benign_class
    if benign is None or not (model.settings.audit_rate and weights.any()):
        return weights
    if (weight := flagged_weight(evidence, model.classes[benign], model.classes)) != 1:
        served = _served(examples, model.classes)
        served = model.score(examples.rows).predicted if served is None else served
        weights[(served >= 0) & (served != benign)] *= weight
    return weights


def add_evidence(
    evidence: Evidence,
    examples: Examples,
    verdicts: list[Verdicts],
    model: Model,
    now: int,
    *,
    are_late: bool,
) -> None:
    """Count labels and traffic. The events of late labels were counted when they were served."""
    if examples.labels.present.any():
        served = _served(examples, model.classes)
        served = np.concatenate([run.predicted for run in verdicts]) if served is None else served
        targets, size = examples.labels.targets(model.classes), len(model.classes)
        kinds = np.where(examples.labels.feedback, 0, 2 - examples.samples)
        cells = ((kinds * size + served) * size + targets)[(served >= 0) & (targets >= 0)]
        # Periods end at fixed counts of samples, never at batch boundaries.
        ends = np.flatnonzero(cells // size**2 == 1)[evidence.room - 1 :: PERIOD_SAMPLES] + 1
        for piece in np.split(cells, ends) if len(ends) else [cells]:
            evidence.add(_count_cells(piece, model.classes, are_late), now)
    if examples.traffic:
        evidence.add(_count_traffic(examples.traffic, evidence, model), now)


def _count_cells(cells: Integers, classes: Sequence[str], are_late: bool) -> Counter[Key]:
    """Count rows, each given as one number for its kind, prediction and label."""
    counts: Counter[Key] = Counter()
    totals, size = np.bincount(cells), len(classes)
    for cell in np.flatnonzero(totals).tolist():
        kind, count = (None, Seen.SAMPLE, Seen.REVIEW)[cell // size**2], int(totals[cell])
        prediction, label = classes[cell // size % size], classes[cell % size]
        if kind:
            counts[kind, prediction, label] += count
        if not are_late:
            counts[Seen.EVENT, prediction, ""] += count
            counts[Seen.DRAWN, prediction, ""] += count * (kind == Seen.SAMPLE)
    return +counts


def _count_traffic(traffic: Traffic, evidence: Evidence, model: Model) -> Counter[Key]:
    """Open the audits, and return what these unlabelled events add to the evidence."""
    settings = model.settings
    audits = Counter(
        served
        for event_id, served in traffic.audits
        if evidence.open_audit(event_id, served, settings.label_capacity)
    )
    counts: Counter[Key] = Counter()
    for name in model.classes:
        events = counts[Seen.EVENT, name, ""] = traffic.predictions.get(name, 0)
        counts[Seen.DRAWN, name, ""] = audits[name] if settings.asks_for_labels else events
    return +counts


def _served(examples: Examples, classes: Sequence[str]) -> Integers | None:
    if examples.served is None:
        return None
    return Labels.of(examples.served, []).targets(classes)
