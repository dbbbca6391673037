"""The compiled scan with several targets, and beside a plugin that restricts some features."""

import numpy as np
import pytest

import treekit as tk
from tests.grow.samples import assert_same_tree, assert_search_used, generate_data, make_full_tree
from treekit.grow.config import override_config


@pytest.mark.parametrize("source", ["presorted index", "histogram"])
@pytest.mark.parametrize("target_count", [2, 5])
@pytest.mark.parametrize("seed", range(3))
def test_several_targets_give_the_tree_of_numpy(seed, target_count, source):
    X, y, w = generate_data(seed, "regression", ["unit", "integer", "fractional"][seed], n=700)
    Y = y[:, None] * np.arange(target_count) + np.random.default_rng(seed).normal(size=(len(y), target_count))
    model = make_full_tree("regression", min_samples_leaf=seed + 1)
    with override_config(source=source):
        tree = model.fit(X, Y, w).tree_
    assert_search_used(tree, source, "compiled scan")
    with override_config(evaluator="all candidates"):
        assert_same_tree(tree, model.fit(X, Y, w).tree_)


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_only_restricted_features_leave_the_compiled_scan(task):
    X, y, _ = generate_data(1, task, n=1500)
    y = y > 0 if task == "classification" else y
    model = make_full_tree(task, monotonic_cst=[0, 1, 0])
    tree = model.fit(X, y).tree_
    assert_search_used(tree, "compiled scan", "all candidates, because treekit_allow_splits restricts")
    with override_config(evaluator="all candidates"):
        assert_same_tree(tree, model.fit(X, y).tree_)


def test_concave_moment_loss_gives_the_tree_of_variance():
    X, y, w = generate_data(2, "regression", "fractional", n=300)
    criterion = tk.MomentLoss(lambda weight, mean, variance: variance, concave=True)
    tree = make_full_tree("regression", criterion=criterion, min_samples_leaf=3).fit(X, y, w).tree_
    assert_search_used(tree, "filtered candidates")
    assert_same_tree(tree, make_full_tree("regression", min_samples_leaf=3).fit(X, y, w).tree_)


@pytest.mark.parametrize("outlier", [0, 1e9])
@pytest.mark.parametrize("offset", [0, 1e9])
def test_subtracted_regression_histograms_give_the_same_tree(offset, outlier):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 6, (3000, 4)).astype(float)
    y = offset + X[:, 0] + rng.integers(0, 3, 3000) + outlier * (X[:, 1] == 2)
    with override_config(min_cached_cells=0, min_cells_per_cached_cell=0):
        tree = make_full_tree("regression").fit(X, y).tree_
    with override_config(source="presorted index"):
        assert_same_tree(tree, make_full_tree("regression").fit(X, y).tree_)
