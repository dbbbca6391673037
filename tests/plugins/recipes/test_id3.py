"""The id3 recipe, MDL intervals, and missing values as a category."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import entropy

import treekit as tk
from treekit_plugins.splitters.numeric.mdl import find_mdl_thresholds

# From Weka 3.6.14: weka.filters.supervised.attribute.Discretize -c last
WEKA_IRIS_THRESHOLDS = [[5.55, 6.15], [2.95, 3.35], [2.45, 4.75], [0.8, 1.75]]


def find_thresholds(x, y, weight=1.0):
    return find_mdl_thresholds(np.array(x, float), np.array(y, np.int32), np.ones(len(x)) * weight)


def find_reference_thresholds(x, y, w):
    def compute_statistics(rows):
        counts = np.bincount(y[rows], w[rows])
        return counts.sum(), entropy(counts, base=2), np.count_nonzero(counts)

    values = np.unique(x)
    candidates = [
        (threshold, compute_statistics(x <= threshold), compute_statistics(x > threshold))
        for threshold in (values[1:] + values[:-1]) / 2
    ]
    if not candidates:
        return []
    threshold, (n1, e1, k1), (n2, e2, k2) = min(
        candidates, key=lambda o: round(o[1][0] * o[1][1] + o[2][0] * o[2][1], 9)
    )
    n, e, k = compute_statistics(x == x)
    if n * e - n1 * e1 - n2 * e2 <= math.log2(len(x) - 1) + math.log2(3**k - 2) - (k * e - k1 * e1 - k2 * e2):
        return []
    left, right = (find_reference_thresholds(x[mask], y[mask], w[mask]) for mask in (x <= threshold, x > threshold))
    return [*left, threshold, *right]


@pytest.mark.parametrize("weight", [1, 1e-200, 1e200])
def test_iris_thresholds_match_weka_at_any_weight_scale(weight):
    X, y = tk.load_dataset("iris")
    assert_allclose([find_thresholds(X[name], y.cat.codes, weight) for name in X], WEKA_IRIS_THRESHOLDS)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(0, 10**6), st.integers(2, 80), st.booleans())
def test_thresholds_match_the_reference_implementation(seed, n, is_weighted):
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 20, n).astype(float)
    w = rng.uniform(0.1, 3, n) if is_weighted else np.ones(n)
    y = np.where(rng.random(n) < 0.1, rng.integers(0, 3, n), x // 5 % 3).astype(int)
    assert_array_equal(
        find_thresholds([*x, np.nan], [*y, 0], np.append(w, 9)), find_reference_thresholds(x, y, w / w.mean())
    )


@pytest.mark.parametrize(
    "values", [(-np.inf, 0, np.inf), (-np.inf, np.inf), (1e308, 1.7e308), (1 + 2e-16, 1 + 4e-16), (0, 5e-324, 1e-323)]
)
def test_thresholds_separate_extreme_values(values):
    X = np.repeat(values, 10)[:, None]
    y = np.arange(len(values)).repeat(10)
    assert_array_equal(tk.TreeClassifier("id3").fit(X, y).predict(X), y)


def test_discretisation_depth_may_exceed_the_recursion_limit():
    x = np.arange(1100 * 30)
    assert_array_equal(find_thresholds(x, x // 30 % 2), np.arange(1, 1100) * 30 - 0.5)


def test_weather_gives_quinlans_tree():
    root = tk.TreeClassifier("id3").fit(*tk.load_dataset("weather-nominal")).tree_.root
    assert [root.feature, *(child.feature for child in root.children)] == ["outlook", "humidity", None, "windy"]
    assert root.gain == pytest.approx(0.246, abs=1e-3)


def test_no_gain_makes_a_leaf():
    X = [["a", "a"], ["a", "b"], ["b", "a"], ["b", "b"]]
    with pytest.warns(tk.TreekitWarning, match="single leaf"):
        assert tk.TreeClassifier("id3").fit(X, [0, 1, 1, 0]).get_n_leaves() == 1


@pytest.mark.parametrize(("missing", "n_branches"), [("own_branch", 4), ("learned", 3)])
@pytest.mark.parametrize(("left", "right", "empty"), [(0, 2, 1), (0, 1, 2), (1, 2, 0)])
def test_empty_interval_predicts_like_its_parent(missing, n_branches, left, right, empty):
    rows = [("a", left, 0)] * 30 + [("a", right, 1)] * 20 + [("a", np.nan, 1)] * 10
    rows += [("b", left, 2)] * 30 + [("b", right, 2)] * 30 + [("b", empty, 2)] * 40
    X = pd.DataFrame(rows, columns=["group", "x", "y"])
    model = tk.TreeClassifier("id3", missing=missing).fit(X, X.pop("y"))
    assert len(model.tree_.root.children[0].children) == n_branches
    X_test = pd.DataFrame({"group": "a", "x": [left, right, np.nan, empty]})
    assert_allclose(model.predict_proba(X_test), [[1, 0, 0], [0, 1, 0], [0, 1, 0], [0.5, 0.5, 0]])


def test_feature_without_thresholds_separates_missing_values():
    model = tk.TreeClassifier("id3").fit([[1.0], [2.0], [3.0], [None], [None]], [0, 0, 0, 1, 1])
    assert model.get_n_leaves() == 2
    assert model.predict([[99.0], [None]]).tolist() == [0, 1]


@pytest.mark.parametrize("recipe", ["id3", "sklearn"])
@pytest.mark.parametrize(("a", "b"), [("a", "b"), (1.0, 2.0)])
def test_missing_has_a_branch_only_where_it_was_seen(recipe, a, b):
    X = [[a]] * 10 + [[b]] * 30
    y = [0] * 10 + [1] * 30
    model = tk.TreeClassifier(recipe, missing="own_branch").fit(X, y)
    assert model.get_n_leaves() == 2
    assert_allclose(model.predict_proba([[None], ["new" if a == "a" else None]]), [[0.25, 0.75]] * 2)
    model.fit(X + [[None]] * 5, y + [2] * 5)
    assert [child.n_samples for child in model.tree_.root.children] == [10, 30, 5]
    assert model.tree_.root.threshold == (None if a == "a" else 1.5)
    assert model.predict([[a], [b], [None]]).tolist() == [0, 1, 2]
