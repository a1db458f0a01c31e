import json

import numpy as np
import pytest
from scipy.special import expit
from sklearn import metrics

from driftline.replay.evaluation import OTHER_LABELS, Evaluation


def evaluated(targets, probabilities, batch=1_000):
    evaluation = Evaluation()
    for start in range(0, len(targets), batch):
        part = probabilities[start : start + batch]
        evaluation.add(targets[start : start + batch], part.argmax(axis=1), part)
    return evaluation


def with_mistakes(wrong):
    return evaluated(np.asarray(wrong, np.int32), np.tile([0.9, 0.1], (len(wrong), 1)))


def test_the_summary_agrees_with_scikit_learn():
    random = np.random.default_rng(0)
    targets, probabilities = random.integers(-1, 3, 5_000), random.dirichlet([1, 2, 3], 5_000)
    evaluation = evaluated(targets, probabilities)
    summary = json.loads(json.dumps(evaluation.summary(["a", "b", "c"]), allow_nan=False))

    true, predicted = targets[targets >= 0], probabilities.argmax(axis=1)[targets >= 0]
    precision, recall, _, support = metrics.precision_recall_fscore_support(true, predicted)
    confusion = metrics.confusion_matrix(true, predicted)
    assert (evaluation.seen, summary["scored"]) == (5_000, len(true))
    assert summary["accuracy"] == pytest.approx(metrics.accuracy_score(true, predicted))
    assert [list(scores.values()) for scores in summary["classes"].values()] == pytest.approx(
        np.column_stack([precision, recall, support])
    )
    assert evaluation.confusion.tolist() == confusion.tolist()
    assert summary["confusion"]["a"]["c"] == confusion[0, 2]
    assert summary["roc_auc"] is None


@pytest.mark.parametrize("gap", [0, 2, 4.5])
@pytest.mark.parametrize("sureness", [0.05, 1, 100])
def test_roc_auc_agrees_with_scikit_learn_however_sure_the_model_is(gap, sureness):
    random = np.random.default_rng(1)
    targets = random.integers(0, 2, 20_000)
    log_odds = sureness * (random.normal(size=len(targets)) + gap * (targets - 0.5))
    evaluation = evaluated(targets, expit(np.column_stack([-log_odds, log_odds])))
    expected = metrics.roc_auc_score(targets, log_odds)
    assert evaluation.summary(["a", "b"])["roc_auc"] == pytest.approx(expected, abs=1e-5)


def test_certain_and_tied_scores_are_ranked_as_scikit_learn_ranks_them():
    targets, scores = np.array([0, 0, 0, 1, 1, 1]), np.array([0, 0.5, 1, 0.5, 1, 1])
    summary = evaluated(targets, np.column_stack([1 - scores, scores])).summary(["a", "b"])
    assert summary["roc_auc"] == pytest.approx(metrics.roc_auc_score(targets, scores))


def test_nothing_scored_gives_no_figures_rather_than_zeros():
    evaluation = Evaluation()
    evaluation.add(np.array([-1, 0]), np.array([-1, -1]), np.empty((2, 0)))
    evaluation.add(np.empty(0, int), np.empty(0, int), np.empty((0, 2)))
    summary = evaluation.summary(["a", "b"])
    assert (evaluation.seen, summary["accuracy"], summary["roc_auc"]) == (2, None, None)
    assert summary["classes"]["a"] == {"precision": None, "recall": None, "support": 0}
    assert evaluation.timeline() == []


def test_classes_may_appear_midway_and_unknown_labels_count_as_mistakes():
    evaluation = Evaluation()
    evaluation.add(np.array([0, 1]), np.array([0, 1]), np.eye(2))
    evaluation.add(np.array([2, 3, 5]), np.array([2, 0, 0]), np.eye(3)[[2, 0, 0]])
    summary = evaluation.summary(["a", "b", "c"])
    assert summary["accuracy"] == 3 / 5
    assert summary["confusion"][OTHER_LABELS] == {"a": 2, "b": 0, "c": 0, OTHER_LABELS: 0}
    assert summary["classes"]["a"]["precision"] == 1 / 3


def test_the_timeline_stays_short_and_still_shows_where_accuracy_fell():
    wrong = np.zeros(500_000)
    wrong[300_000:320_000] = 1
    timeline = with_mistakes(wrong).timeline()
    assert 50 < len(timeline) < 200
    assert timeline[-1] == (500_000, 1)
    assert all(300_000 < end < 325_000 for end, accuracy in timeline if accuracy < 1)
    assert min(accuracy for _, accuracy in timeline) == 0


def test_the_timeline_counts_positions_in_the_stream_and_skips_unlabelled_stretches():
    timeline = with_mistakes([0] * 32 + [-1] * 64 + [1] * 32 + [-1] * 100_000).timeline()
    assert timeline == [(32, 1), (128, 0)]


def test_one_last_mistake_is_not_drawn_as_a_collapse():
    assert with_mistakes([0] * 64 + [1]).timeline() == [(32, 1), (65, 32 / 33)]


def test_batch_size_changes_nothing():
    random = np.random.default_rng(2)
    targets, probabilities = random.integers(-1, 2, 9_000), random.dirichlet([1, 1], 9_000)
    small, large = (evaluated(targets, probabilities, batch) for batch in (7, 9_000))
    assert small.summary(["a", "b"]) == large.summary(["a", "b"])
    assert small.timeline() == large.timeline()
