"""`splitter="random"` on numeric columns."""

import itertools

import numpy as np
from numpy.testing import assert_array_equal
from scipy.stats import kstest

from tests.grow.samples import generate_data, make_full_tree, make_plugin

MAX_FLOAT = np.finfo(float).max


def fit_tree(X, y, seed=0, **params):
    return make_full_tree("regression", random_state=seed, **params).fit(X, y)


def test_thresholds_are_uniform_between_the_finite_extremes():
    X = [[2.0], [3.0], [12.0], [np.inf]]
    y = [0.0, 1.0, 2.0, 3.0]
    thresholds = [fit_tree(X, y, seed, splitter="random", max_depth=1).tree_.root.threshold for seed in range(150)]
    assert kstest(thresholds, "uniform", (2, 10)).pvalue > 0.01


def test_any_two_values_are_separated():
    values = [-np.inf, -MAX_FLOAT, -1e308, 0, 5e-324, 1, np.nextafter(1, 2), 1e308, MAX_FLOAT, np.inf, np.nan]
    for seed, pair in enumerate(itertools.combinations(values, 2)):
        X = np.array(pair)[:, None]
        assert fit_tree(X, [0.0, 1.0], seed, splitter="random").predict(X).tolist() == [0, 1], pair


def test_missing_values_are_split_from_the_others():
    X = np.array([[1], [2], [3], [np.nan]])
    y = [0.0, 0.0, 0.0, 1.0]
    assert fit_tree(X, y, splitter="random", max_depth=1).predict(X).tolist() == y


def test_extra_trees_fit_exactly_depend_on_the_seed_and_do_not_sort():
    X, y, _ = generate_data(0, "regression", missing_rate=0)
    were_sorted = []
    probe = make_plugin(observe=lambda self, division: were_sorted.append("columns" in vars(division.nodes)))
    params = {"splitter": "random", "max_features": 1, "plugins": [probe]}
    first = fit_tree(X, y, **params)
    reversed_rows = fit_tree(X[::-1], y[::-1], **params)
    other_seed = fit_tree(X, y, 1, **params)
    assert_array_equal(first.predict(X), y)
    assert_array_equal(first.tree_.splits.threshold, reversed_rows.tree_.splits.threshold)
    assert first.tree_.root.threshold != other_seed.tree_.root.threshold
    assert set(were_sorted) == {False}
