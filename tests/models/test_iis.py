import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from driftline import IIS
from harness.synthetic import mislabelled, three_classes
from tests.models.streams import affine_map, ages, as_dict, blobs, trained

seeded = settings(derandomize=True, deadline=None, max_examples=25, database=None)
streams = {
    "seed": st.integers(0, 2**16),
    "features": st.integers(4, 20),
    "classes": st.integers(2, 5),
    "beta": st.sampled_from([1.0, 0.99, 0.9]),
}


def class_means(X, y, beta):
    """Return each class's share, and its mean minus the overall mean."""
    weights = (y == np.unique(y)[:, None]) * ages(len(y), beta)
    shares = weights.sum(axis=1) / weights.sum()
    means = weights @ X / weights.sum(axis=1, keepdims=True)
    return shares, means - shares @ means


def unit(vector):
    return vector / np.linalg.norm(vector)


@seeded
@given(**streams)
def test_exact_gives_the_eigenvectors_of_the_inter_class_scatter(seed, features, classes, beta):
    X, y = blobs(seed, 150, features, classes)
    axes, origin = affine_map(trained(IIS(classes, beta), X, y), features)
    shares, means = class_means(X, y, beta)
    _, vectors = np.linalg.eigh(means.T * shares @ means)
    rank = classes - 1
    assert_allclose(abs(vectors.T[::-1][:rank] @ axes[:, :rank]), np.eye(rank), atol=1e-6)
    assert not axes[:, rank:].any()
    assert_allclose(origin, -np.average(X, 0, ages(150, beta)) @ axes, atol=1e-8)


@seeded
@given(**streams)
def test_iterative_is_the_papers_dense_algorithm(seed, features, classes, beta):
    X, y = blobs(seed, 150, features, classes)  # With beta = 0.9 the table is scaled back once.
    directions = []
    for n in range(2, len(X) + 1):
        shares, means = class_means(X[:n], y[:n], beta)
        residual = X[n - 1]
        for j in range(len(shares) - 1):
            if j == len(directions):
                directions.append(residual)
            else:
                step = shares * (means @ unit(directions[j])) @ means
                directions[j] = beta * directions[j] + step
            axis = unit(directions[j])
            means = means - np.outer(means @ axis, axis)
            residual = residual - residual @ axis * axis
    axes, _ = affine_map(trained(IIS(classes - 1, beta, "iterative"), X, y), features)
    assert_allclose(axes.T, [unit(direction) for direction in directions], atol=1e-6)


@pytest.mark.parametrize(("features", "classes"), [(1, 2), (2, 2), (3, 4)])
def test_no_axis_flips_from_one_event_to_the_next(features, classes):
    X, y = blobs(0, 300, features, classes)
    y[150:] = (y[150:] + 1) % classes  # The class means cross.
    model, before = IIS(classes - 1, beta=0.95), np.zeros((features, classes - 1))
    for x, label in zip(X, y, strict=True):
        model.learn_one(as_dict(x), label)
        axes, _ = affine_map(model, features)
        assert (axes * before).sum(axis=0).min() >= 0
        before = axes
    assert_allclose(np.linalg.norm(before, axis=0), 1)


def test_transforming_changes_no_later_result_even_with_many_classes():
    X, y = blobs(1, 120, 5, 50)
    queried = IIS()
    for x, label in zip(X, y, strict=True):
        queried.learn_one(as_dict(x), label)
        queried.transform_one(as_dict(x))
    assert (affine_map(queried, 5)[0] == affine_map(trained(IIS(), X, y), 5)[0]).all()


def test_wrong_labels_hardly_turn_the_directions():
    cosines = []
    for seed in range(7):
        X, y = three_classes(seed)
        clean, _ = affine_map(trained(IIS(2), X, y), 3)
        noisy, _ = affine_map(trained(IIS(2), X, mislabelled(y, 20, seed)), 3)
        cosines.append(abs((clean * noisy).sum(axis=0)))
    assert np.median(cosines, axis=0).min() >= 0.99
