import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import treekit as tk
from tests import naive
from tests.grow.samples import (
    assert_sorted,
    generate_data,
    make_batch,
    make_full_tree,
    make_plugin,
    make_root,
)

pytestmark = pytest.mark.usefixtures("each_source")
C, R = "classification", "regression"


@pytest.mark.parametrize("target", ["two classes", "three classes", "one target", "two targets"])
def test_sums(target):
    task = C if "classes" in target else R
    X, y, w = generate_data(2, task, "fractional", n=90)
    y = {"two classes": y % 2, "two targets": np.column_stack([y, y**2])}.get(target, y)
    nodes = make_batch(make_full_tree(task), X, y, w)
    assert_sorted(nodes)
    for node, rows in enumerate(np.split(nodes.rows, nodes.offsets[1:-1])):
        if task == C:
            assert_allclose(nodes.sums[:, node], naive.sum_class_weights(y[rows], w[rows], y.max() + 1))
        else:
            assert_allclose(nodes.value[node], np.average(y[rows], axis=0, weights=w[rows]))
            assert_allclose(nodes.variance[node], [naive.variance(t, w[rows]) for t in np.atleast_2d(y[rows].T)])
        is_missing = np.isnan(X[rows]) & nodes.varies[:, node]
        assert_allclose([each[:, node] for each in nodes.missing], [is_missing.sum(axis=0), w[rows] @ is_missing])


@pytest.mark.parametrize("value_count", [1, 2, 3, 6])
def test_sums_of_custom_statistics(value_count):
    rng = np.random.default_rng(0)
    values = rng.random((value_count, 40))
    slots = rng.integers(0, 3, 40)
    X, y, _ = generate_data(0)
    nodes = make_root(
        make_full_tree(C, plugins=[make_plugin(row_statistics=lambda self: tk.Statistics(values, slots, 3))]), X, y
    )
    branches = np.where(np.isnan(X[:, 0]), -1, np.nan_to_num(X[:, 0])).astype(int)
    expected = naive.sum_branches(values, slots, 3, np.arange(40), branches, 4)
    (sums,) = nodes.map_value_sums(lambda sums: sums, np.array([[True], [False], [False]]))
    assert_allclose(np.vstack([sums.sums, sums.missing_sums]), expected)
    assert_array_equal([*sums.n_rows, *sums.n_missing], np.bincount(branches % 5))
    assert_allclose(nodes.sums[:, 0], expected.sum(axis=0))


def test_draws_are_uniform_and_differ_by_node_and_stream():
    nodes = make_batch(make_full_tree(C), *generate_data(0))
    nodes.fit.random_state = 0
    draws = np.hstack([nodes.uniform(4000), nodes.uniform(4000, stream=1)])
    assert_allclose(np.quantile(draws, [0, 0.25, 0.5, 1]), [0, 0.25, 0.5, 1], atol=0.02)
    assert_allclose(np.corrcoef(draws.T), np.eye(6), atol=0.06)
