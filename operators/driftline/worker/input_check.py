"""Stops a worker whose input is plainly not what it was set up for, before it does harm."""

import logging
from collections import Counter

from driftline.clock import Clock
from driftline.errors import SettingsError
from driftline.events.batch import Batch
from driftline.events.parsing import Reason
from driftline.fold.fold import Fold
from driftline.monitoring.benign_check import benign_problem, lists_urls
from driftline.monitoring.entity_check import EntityCheck
from driftline.monitoring.throttle import ThrottledLog

log = logging.getLogger(__name__)

_UNUSABLE_AT_START = 100
_YOUNG_MODEL = 1000
_CHECKED_FOR_ENTITIES = 1000


class InputCheck:
    """Once a topic has yielded an event and the model has grown up, no record stops the worker."""

    def __init__(self, clock: Clock) -> None:
        self.usable_topics: set[str] = set()
        self._unusable: Counter[str] = Counter()
        self._entities = EntityCheck(has_timestamps=True)
        self._log = ThrottledLog(log, clock)

    def check(self, batch: Batch, fold: Fold) -> None:
        model, late = fold.model, fold.late_labels.counts
        self._check_topics(batch)
        self._check_entities(batch)
        if problem := model.capacity_problem(batch.events.rows):
            if model.learned < _YOUNG_MODEL:
                raise SettingsError(f"{problem} A pipeline keeps its solver, so use a new --name.")
            self._log.warning(problem)
        elif batch.rejections:
            first = batch.rejections[0]
            self._log.warning(
                f"Writing dead letters, such as one for {first.reason}: {first.detail}."
            )
        elif not late.joined and any(label.has_other_fields for label in batch.label_records):
            self._log.warning(
                "Records with an id, a label and other fields pass for late labels, and none has "
                "met its event yet. If these records are events, name their content with --field, "
                "as in --field text=body. Else they become dead letters after --label-window."
            )
        elif len(model.classes) < 2 and not (
            batch.events.labels.names or batch.label_records or fold.settings.has_review_queue
        ):
            self._log.warning(
                "Predictions are null until two classes were seen, and these events have no label. "
                "Send labelled events, name the label with --field label=NAME, or deploy a model."
            )
        elif (problem := benign_problem(model)) and lists_urls(batch.events):
            self._log.warning(problem)

    def _check_entities(self, batch: Batch) -> None:
        if self._entities.events < _CHECKED_FOR_ENTITIES:
            self._entities.add(batch.events)
            if self._entities.events >= _CHECKED_FOR_ENTITIES:
                for warning in self._entities.warnings():
                    log.warning("%s", warning)

    def _check_topics(self, batch: Batch) -> None:
        topics = batch.records.topics
        if self.usable_topics.issuperset(topics):
            return
        rejected = {rejection.position for rejection in batch.rejections}
        self.usable_topics.update(t for at, t in enumerate(topics) if at not in rejected)
        for position, reason, detail in batch.rejections:
            topic = topics[position]
            if topic not in self.usable_topics and reason is not Reason.TOMBSTONE:
                self._unusable[topic] += 1
                if self._unusable[topic] >= _UNUSABLE_AT_START:
                    raise SettingsError(
                        f"The first {_UNUSABLE_AT_START} records of {topic!r} are all unusable, so "
                        f"the worker stops rather than copy the topic into dead letters: {detail}. "
                        "If later records are good, move the group past these with "
                        "`kafka-consumer-groups --reset-offsets`."
                    )
