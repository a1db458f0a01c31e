"""Kernels work on plain pointers, so what does not fit must be refused before they run."""

import numpy as np
import pytest

from driftline.models.learner import Learner
from driftline.models.solvers import _diagonal
from driftline.models.spec import ModelSpec
from driftline.packing import pack_rows
from driftline.rows import Rows

SPECS = [
    ModelSpec("blend", "diagonal"),
    ModelSpec("lslda", "diagonal"),
    ModelSpec("lslda", "dual"),
    ModelSpec("iis", "iterative"),
]


def rows(starts, indices=(0, 1, 2)):
    return Rows(np.array(starts), np.uint32(indices), np.ones(len(indices), np.float32))


@pytest.mark.parametrize("spec", SPECS, ids=lambda spec: f"{spec.model}-{spec.solver}")
def test_an_index_beyond_the_table_is_refused(spec):
    learner = Learner(spec, 3)
    learner.add_class()
    learner.learn(rows([0, 3]), np.int32([0]), np.array([True]))
    with pytest.raises(ValueError, match="the index 3, of 3 features"):
        learner.learn(rows([0, 2], [0, 3]), np.int32([0]), np.array([True]))
    with pytest.raises(ValueError, match="the index 3, of 3 features"):
        learner.logits(rows([0, 2], [0, 3]))


@pytest.mark.parametrize("starts", [[-1, 2], [0, 4], [0, 9, 3], [2, 1]])
def test_starts_outside_the_entries_or_out_of_order_are_refused(starts):
    with pytest.raises(ValueError, match="The starts of the rows"):
        rows(starts).take(np.array([0]))


@pytest.mark.parametrize("position", [-1, 2])
def test_a_row_that_does_not_exist_cannot_be_taken(position):
    with pytest.raises(IndexError, match=f"no row {position} among 2"):
        rows([0, 1, 3]).take(np.array([position]))


def test_an_array_of_another_length_is_refused():
    with pytest.raises(ValueError, match="needs 2 of bool, but got 1"):
        pack_rows(rows([0, 1, 3]), np.array([True]))


@pytest.mark.parametrize(
    ("table", "fault"),
    [
        (np.zeros((3, 3)), "of float32, but got 9 of float64"),
        (np.zeros((3, 2), np.float32), "needs 9 of float32, but got 6"),
        (np.zeros((3, 6), np.float32)[:, ::2], "contiguous"),
        (np.frombuffer(bytes(36), np.float32).reshape(3, 3), "read-only"),
    ],
)
def test_an_array_that_cannot_be_written_in_place_is_refused(table, fault):
    with pytest.raises(ValueError, match=fault):
        _diagonal.learn(table, np.zeros(3), 2, 1.0, 0.99, 1.0, rows([0, 3]), np.int32([0]), 1)


def test_rows_may_be_strided_and_of_other_types():
    strided = Rows(np.int32([0, 9, 1, 9, 3])[::2], np.arange(6)[::2], np.arange(6.0)[::2])
    taken = strided.take(np.int32([1]))
    assert (taken.indices.tolist(), taken.values.tolist()) == ([2, 4], [2.0, 4.0])
