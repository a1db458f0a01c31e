import pytest

from driftline.fold.log import Stage
from harness.events import apply, new_fold, through_a_snapshot, updates, urls


def staged_after_labels_at(fold, *seconds):
    for second in seconds:
        fold = through_a_snapshot(fold)
        apply(fold, *updates(urls(1), first=fold.version), timestamp=second * 1000)
    return fold.snapshot("").progress.staged


@pytest.mark.parametrize(
    ("level", "seconds", "staged"),
    [(2, (100, 115), [b"chunk"]), (2, (100, 116), []), (1, (100, 9000), [b"chunk"])],
)
def test_at_level_2_chunks_go_once_labels_have_flowed_past_them_for_a_while(level, seconds, staged):
    fold = new_fold(level)
    apply(fold, Stage("killed", 0, b"chunk"), timestamp=0)  # The command's clock is far behind.
    assert staged_after_labels_at(fold, *seconds) == staged


def test_each_chunk_renews_a_slow_deployment():
    fold = new_fold()
    for index in range(5):
        apply(fold, Stage("slow", index, b"chunk"))
        for second in (10 * index, 10 * index + 9):
            apply(fold, *updates(urls(1), first=fold.version), timestamp=second * 1000)
    assert len(fold.snapshot("").progress.staged) == 5
