import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from driftline import LSLDA
from driftline.models.solvers.dual import MOST_STEPS, WINDOW
from driftline.models.solvers.full import AUTO_LIMIT
from driftline.rows import Rows
from harness.synthetic import best_accuracy, rotating_stream
from tests.models.streams import (
    affine_map,
    as_dict,
    as_rows,
    blobs,
    documents,
    learn,
    new_learner,
    trained,
    weighted_ridge,
)

exact_solvers = pytest.mark.parametrize("solver", ["full", "dual"])
seeded = settings(derandomize=True, deadline=None, max_examples=25, database=None)
seeds = st.integers(0, 2**16)


@exact_solvers
@seeded
@given(
    seed=seeds,
    events=st.integers(5, 150),
    features=st.integers(1, 40),
    classes=st.integers(2, 5),
    beta=st.sampled_from([1.0, 0.9999, 0.99, 0.9]),
    ridge=st.sampled_from([0.01, 1.0, 30.0]),
)
def test_the_weights_are_the_weighted_ridge_solution(
    solver, seed, events, features, classes, beta, ridge
):
    X, y = blobs(seed, events, features, classes)
    X[: events // 2, ::3] = 0  # These features arrive midway.
    found = np.vstack(affine_map(trained(LSLDA(beta, ridge, solver), X, y), features))

    # The ridge fades for a few steps at most: by 0.5%, or for a sixteenth of the matrix's size.
    size = features if solver == "full" else events
    steps = [n for n in range(MOST_STEPS) if beta**n >= 0.995 or 16 * n < size]
    Y = np.eye(classes)[y]
    solutions = [np.vstack(weighted_ridge(X, Y, beta, ridge * beta**n)) for n in steps]
    assert min(abs(found - solution).max() for solution in solutions) < 1e-5


@exact_solvers
def test_the_ridge_does_not_fade_on_a_long_stream(solver):
    X, y = blobs(0, 2000, 4, 3)
    found = np.vstack(affine_map(trained(LSLDA(0.5, 5.0, solver), X, y), 4))
    solutions = [np.vstack(weighted_ridge(X, np.eye(3)[y], 0.5, ridge)) for ridge in (5, 2.5, 1.25)]
    assert min(abs(found - solution).max() for solution in solutions) < 1e-8


def test_dual_is_exact_over_its_window_and_forgets_what_left_it():
    X, y = blobs(1, WINDOW + MOST_STEPS + 5, 6, 2)
    W, b = affine_map(trained(LSLDA(1.0, 1.0, "dual"), X, y), 6)
    expected = weighted_ridge(X[MOST_STEPS:], np.eye(2)[y[MOST_STEPS:]], 1.0, 1.0)
    assert_allclose(np.vstack([W, b]), np.vstack(expected), atol=1e-7)


def algorithm_one(X, Y):
    """The paper's Algorithm 1 for beta = 1, on events that are centred already."""
    W, past = np.zeros((X.shape[1], Y.shape[1])), []
    for x, y in zip(X, Y, strict=True):
        t = x - sum(old_t * (old_t @ x) / old_s for old_t, old_s in past)
        s = 1 + x @ t
        W += np.outer(t / s, y - x @ W)
        past.append((t, s))
    return W


@exact_solvers
@seeded
@given(seed=seeds, events=st.integers(4, 100), features=st.integers(1, 30))
def test_the_rank_one_steps_give_the_result_of_algorithm_one(solver, seed, events, features):
    assert events < MOST_STEPS, "only rank-one steps may run"
    X, y = blobs(seed, events, features, 3)
    X -= X.mean(axis=0)
    W, _ = affine_map(trained(LSLDA(1.0, 1.0, solver), X, y), features)
    assert_allclose(W, algorithm_one(X, np.eye(3)[y]), atol=1e-7)


@exact_solvers
@seeded
@given(seed=seeds, inside=st.floats(0.1, 9), outside=st.floats(-9, 0))
def test_another_label_coding_only_scales_the_weights(solver, seed, inside, outside):
    """Proposition 1."""
    X, y = blobs(seed, 30, 5, 3)
    W, _ = affine_map(trained(LSLDA(1.0, 0.1, solver), X, y), 5)
    recoded, _ = weighted_ridge(X, np.where(np.eye(3)[y], inside, outside), 1.0, 0.1)
    assert_allclose(recoded, (inside - outside) * W, atol=1e-6)


@pytest.mark.parametrize("beta", [1.0, 0.9])
def test_diagonal_takes_the_rank_one_step_with_decaying_evidence(beta):
    X, y = blobs(2, 300, 5, 4)  # Long enough for beta = 0.9 to scale its table back twice.
    W, evidence = np.zeros((6, 4)), np.zeros(6)
    for x, target in zip(np.column_stack([X, np.full(300, 0.3)]), np.eye(4)[y], strict=True):
        gain = x / (0.1 + evidence)
        W += np.outer(gain / (1 + gain @ x), target - x @ W)
        evidence = beta * evidence + x * x
    found, offset = affine_map(trained(LSLDA(beta, 0.1, "diagonal"), X, y), 5)
    assert_allclose(np.vstack([found, offset / 0.3]), W, atol=1e-5)


def test_without_forgetting_it_predicts_as_batch_lda():
    X, y = load_digits(return_X_y=True)
    model = trained(LSLDA(beta=1.0), X[:1200], y[:1200])
    batch = LinearDiscriminantAnalysis().fit(X[:1200], y[:1200]).predict(X[1200:])
    assert np.mean([model.predict_one(as_dict(x)) for x in X[1200:]] == batch) >= 0.99


def test_a_class_between_two_others_is_not_masked():
    rng = np.random.default_rng(3)
    y = rng.integers(3, size=600)
    model = trained(LSLDA(), (5 * y + rng.normal(size=600))[:, None], y)
    assert [model.predict_one({0: x}) for x in (0, 3.5, 6.5, 10)] == [0, 1, 1, 2]


def test_unscaled_columns_change_no_prediction():
    X, y = blobs(4, 500, 4, 3)
    raw = X * [1, 1e3, 1e6, 10] + [0, 0, 0, 1.7e9]
    plain, unscaled = trained(LSLDA(), X, y), trained(LSLDA(), raw, y)
    for x, raw_x in zip(X, raw, strict=True):
        expected = plain.predict_proba_one(as_dict(x))
        assert unscaled.predict_proba_one(as_dict(raw_x)) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("awkward", [False, True])
def test_it_still_follows_abrupt_drift_after_200_000_events(awkward):
    X, y = rotating_stream(np.arange(200_000) // 1000 % 2 * -np.pi / 2, seed=5)
    if awkward:
        quiet = np.where(np.arange(len(X)) < 500, X[:, 0] ** 2, 0)
        X = np.column_stack([X, np.full(len(X), 7.0), X[:, 0], quiet])
    logits = learn(new_learner(2, beta=0.99), as_rows(X), y)
    assert np.isfinite(logits).all()
    assert np.mean(logits.argmax(axis=1)[-20_000:] == y[-20_000:]) >= 0.9


def test_it_stays_near_the_best_accuracy_while_the_boundary_turns():
    X, y = rotating_stream(np.arange(20_000) / 1000 * np.pi / 2, seed=6)
    logits = learn(new_learner(2, beta=0.99), as_rows(X), y)
    assert np.mean(logits.argmax(axis=1) == y) >= best_accuracy() - 0.03


def test_auto_is_full_up_to_its_limit_and_then_diagonal_with_the_same_weights():
    X, y = blobs(7, 600, 8, 3)
    rows = as_rows(X * np.logspace(-1, 3, 8))
    auto, full = new_learner(3), new_learner(3, solver="full")
    assert (learn(auto, rows, y) == learn(full, rows, y)).all()

    indices = np.arange(100, 100 + AUTO_LIMIT, dtype=np.uint32)
    wide = Rows(np.array([0, AUTO_LIMIT]), indices, np.ones(AUTO_LIMIT, np.float32))
    learn(auto, wide, y[:1])
    assert "diagonal.table" in auto.state()
    assert auto.unseen(wide) == auto.unseen(rows) == 0
    assert_allclose(auto.fits(rows), full.fits(rows), atol=1e-3)


def test_the_first_texts_leave_auto_no_lasting_bias_towards_their_label():
    rows, y = documents(8, 40, 2, vocabulary=4000, length=200)
    auto, diagonal = new_learner(2), new_learner(2, solver="diagonal")
    learn(auto, rows, y)
    learn(diagonal, rows, y)
    assert_allclose(auto.fits(Rows.empty(1)), diagonal.fits(Rows.empty(1)), atol=0.1)
