from driftline.fold.log import Pause
from driftline.worker.batch_sizing import BatchSizer
from harness.events import apply, learn, new_fold, read, swapped, updates, urls


def batch_sizes(events):
    """Serve a backlog as a worker does."""
    fold, freshness, events, sizes = new_fold(), BatchSizer(), read(events).events, []
    while (start := sum(sizes)) < len(events):
        batch = events[start : start + freshness.max_labelled(fold)]
        served = fold.model.score(batch.rows)
        freshness.compare(served, batch.labels, learn(fold, batch).verdicts)
        sizes.append(len(batch))
    return sizes


def test_batches_grow_quickly_on_a_shuffled_stream():
    sizes = batch_sizes(urls(4000))
    assert sizes[:12] == [1] * 12
    assert len(sizes) < 100


def test_batches_shrink_where_events_come_in_bursts_of_their_own_kind():
    bursts = [
        {"text": f"wave{wave} of{wave} words{wave} {n}", "label": ["ham", "spam"][wave % 3 == 0]}
        for wave in range(100)
        for n in range(30)
    ]
    assert max(batch_sizes(bursts)[-200:]) <= 3000 // 500


def test_batches_start_small_again_after_a_promotion_and_have_no_limit_in_a_pause():
    fold, freshness = new_fold(), BatchSizer()
    apply(fold, *updates(urls(1200)))
    assert freshness.max_labelled(fold) == 100
    apply(fold, *updates(swapped(urls(300, start=1200)), first=1200))
    assert freshness.max_labelled(fold) < 25
    apply(fold, Pause(True))
    assert freshness.max_labelled(fold) > 10**6
