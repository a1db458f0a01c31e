"""A labelled event that its producer sends twice is learned once."""

import io
import json
from random import Random

import pytest

from driftline.events.fields import EventFormat
from driftline.fold.log import Selection
from driftline.fold.snapshots import encode_snapshot
from driftline.labels.examples import Examples
from driftline.replay.loop import Replay, ReplayOptions
from driftline.replication.undo import undo
from harness.events import apply, as_records, new_fold, read, through_a_snapshot, updates, urls
from harness.memory_log import MemoryPipeline

EVENT = {"id": "1", "text": "win a prize", "label": "spam"}


def learned(events, event_format=None, **settings):
    replay = Replay(new_fold(**settings).model, ReplayOptions(event_format or EventFormat()))
    replay.feed(as_records(events))
    replay.feed(as_records(events))
    return replay.model.learned


@pytest.mark.parametrize(
    "other", [{"id": "2"}, {"text": "win a car"}, {"labeller": "ann"}, {"feedback": True}]
)
def test_another_id_content_or_labeller_makes_it_no_repeat(other):
    assert learned([EVENT, EVENT, EVENT | other]) == 2


def test_each_change_of_label_is_learned_and_so_is_an_event_without_an_id():
    assert learned([EVENT, EVENT | {"label": "ham"}, EVENT]) == 5
    assert learned([{"text": "win a prize", "label": "spam"}]) == 2


def test_a_change_event_that_is_delivered_again_is_learned_once():
    unjudged = EVENT | {"id": "2", "label": None}
    changes = [
        {"op": "c", "before": None, "after": EVENT},
        {"op": "u", "before": unjudged, "after": EVENT | {"id": "2"}},
    ]
    assert learned(changes, EventFormat(envelope="debezium")) == 2


def test_a_repeat_is_scored_by_the_version_that_it_meets():
    predictions = io.BytesIO()
    replay = Replay(new_fold().model, ReplayOptions(EventFormat(), predictions=predictions))
    replay.feed(as_records([*urls(3), *urls(4), *urls(1)]))
    versions = [json.loads(line)["model_version"] for line in predictions.getvalue().splitlines()]
    assert (versions, replay.summary()["repeated_labels"]) == ([0, 1, 2, 3, 3, 3, 3, 4], 4)


def test_the_last_ids_of_the_capacity_are_always_known_in_bounded_state():
    fold, events = new_fold(label_capacity=700), read(urls(3000)).events
    for stop in range(250, 3001, 250):
        part = events[max(0, stop - 700) : stop]
        fold.apply(Examples(part.rows, part.labels, part.ids))
        assert fold.model.learned + len(fold.quarantine) == stop
    state = fold.snapshot("").progress.recent_labels
    assert len(state.newer + state.older) <= 8 * 2 * 700


def test_neither_batches_nor_snapshots_change_what_is_a_repeat():
    events = Random(0).choices(urls(300), k=900)
    whole, parted = new_fold(label_capacity=100), new_fold(label_capacity=100)
    apply(whole, *updates(events))
    for update in updates(events, 77):
        apply(parted := through_a_snapshot(parted), update)
    assert 300 < whole.model.learned < 700
    parted.version = whole.version  # It took more records.
    assert len({encode_snapshot(fold.rollback_point()) for fold in (whole, parted)}) == 1


def test_an_undone_label_may_be_sent_and_undone_again():
    pipeline = MemoryPipeline()
    for _ in range(2):
        pipeline.send([EVENT, EVENT])
        assert pipeline.fold.model.learned == 1
        assert undo(*pipeline.command(), Selection(ids=["1"])).labels == 1
        assert pipeline.fold.model.learned == 0
