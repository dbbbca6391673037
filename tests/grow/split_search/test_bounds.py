"""Skipping thresholds and features that cannot win changes no tree. These tables are too large for the naive grower."""

import numpy as np
import pytest
from sklearn.datasets import make_classification

import treekit as tk
from tests.grow.samples import assert_same_tree, assert_search_used
from treekit.grow.config import override_config
from treekit_plugins.criteria.variance import Variance


@pytest.mark.parametrize("n_classes", [2, 7])
@pytest.mark.parametrize("decimals", [0, 1, 9])
@pytest.mark.parametrize("weighted", [False, True])
def test_the_table_scan_equals_scoring_every_threshold(n_classes, decimals, weighted):
    rng = np.random.default_rng(n_classes)
    X, y = make_classification(6000, 12, n_informative=6, n_classes=n_classes, flip_y=0.1, random_state=decimals)
    X = np.where(rng.random(X.shape) < np.linspace(0, 0.2, 12), np.nan, X.round(decimals))
    weights = rng.integers(1, 4, len(y)) if weighted else None
    not_concave = tk.Impurity(lambda p: 1 - (p**2).sum(axis=0))
    fast, slow = (
        tk.TreeClassifier("sklearn", criterion=criterion, min_samples_leaf=3).fit(X, y, weights).tree_.splits
        for criterion in ("gini", not_concave)
    )
    for field in ("feature", "cut", "missing"):
        np.testing.assert_array_equal(getattr(fast, field), getattr(slow, field))


@pytest.mark.parametrize("missing", ["learned", "fractional", "surrogates"])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_small_node_stops_at_a_feature_that_none_can_beat(missing, weighted):
    class Unbounded(Variance):
        concave, compiled = False, True

    rng = np.random.default_rng(0)
    X = np.where(rng.random((600, 9)) < np.linspace(0, 0.1, 9), np.nan, rng.normal(size=(600, 9)).round(1))
    y, weights = rng.standard_t(2, 600).round(1), rng.uniform(0.1, 3, 600) if weighted else None
    fast, slow = (
        tk.TreeRegressor("sklearn", criterion=criterion, missing=missing, max_depth=14).fit(X, y, weights).tree_
        for criterion in ("variance", Unbounded())
    )
    assert_same_tree(fast, slow)


CONCAVE_IMPURITIES = {
    "tsallis": lambda p: 1 - (p**1.5).sum(axis=0),
    "misclassification": lambda p: 1 - p.max(axis=0),
}


@pytest.mark.parametrize("missing", ["learned", "fractional", "own_branch"])
@pytest.mark.parametrize("class_count", [2, 4])
@pytest.mark.parametrize("decimals", [1, 9])
@pytest.mark.parametrize("name", CONCAVE_IMPURITIES)
def test_filtering_equals_scoring_every_threshold(name, decimals, class_count, missing):
    rng = np.random.default_rng(decimals)
    X, y = make_classification(1500, 6, n_informative=4, n_classes=class_count, flip_y=0.1, random_state=decimals)
    X = np.where(rng.random(X.shape) < [0, 0.1, 0, 0, 0.2, 0], np.nan, X.round(decimals))
    weights = rng.uniform(0.5, 2, len(y)) if decimals == 9 else None
    criterion = tk.Impurity(CONCAVE_IMPURITIES[name], concave=True)
    model = tk.TreeClassifier("sklearn", criterion=criterion, missing=missing, min_samples_leaf=3, max_depth=9)
    assert_filter_changes_nothing(model, X, y, weights)


@pytest.mark.parametrize("noise", [0, 1])
@pytest.mark.parametrize("criterion", ["variance", "newton"])
def test_the_hull_in_regression(criterion, noise):
    """Without noise, every threshold is a vertex, and they overflow the hull."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 3))
    y = X[:, 1] + noise * rng.normal(size=len(X))
    criterion = type(
        "Concave", (type(tk.TreeRegressor(criterion=criterion).get_parts()["criterion"]),), {"concave": True}
    )
    assert_filter_changes_nothing(tk.TreeRegressor("sklearn", criterion=criterion(), max_depth=8), X, y, None)


def assert_filter_changes_nothing(model, X, y, weights):
    trees = []
    for evaluator in ("filtered candidates", "all candidates"):
        with override_config(evaluator=evaluator):
            trees.append(model.fit(X, y, weights).tree_)
        assert_search_used(trees[-1], evaluator)
    assert_same_tree(*trees)
