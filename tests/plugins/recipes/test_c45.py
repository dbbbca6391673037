"""C4.5's growth. The stored runs are those of Weka 3.6.14's J48 on the generated tables that are stored with them."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import entropy
from sklearn.datasets import make_classification
from sklearn.ensemble import AdaBoostClassifier

import treekit as tk

REFERENCE_RUNS = json.loads((Path(__file__).parents[1] / "reference_runs" / "j48.json").read_text())
SETTINGS = {
    "default": {},
    "unpruned": {"pruning": "collapse"},
    "c0.1-m5": {"pruning__confidence": 0.1, "min_samples_leaf": 5},
}


def load_table(name):
    dtypes = {feature: pd.CategoricalDtype(values) for feature, values in REFERENCE_RUNS[name]["levels"].items()}
    X = pd.read_csv(io.StringIO(REFERENCE_RUNS[name]["csv"]), dtype=dtypes)
    return X, X.pop("y")


def fit_unpruned(X, y, sample_weight=None, **parameters):
    return tk.TreeClassifier("c45", pruning=None, **parameters).fit(X, y, sample_weight)


def list_depth_first(node):
    return [node, *(descendant for child in node.children for descendant in list_depth_first(child))]


def make_column(values):
    return np.array(values, float)[:, None]


@pytest.mark.parametrize("name", REFERENCE_RUNS)
@pytest.mark.parametrize("run", SETTINGS)
def test_trees_and_predictions_match_j48(name, run):
    X, y = load_table(name)
    model = tk.TreeClassifier("c45").set_params(**SETTINGS[run]).fit(X, y)
    expected = REFERENCE_RUNS[name]["runs"][run]
    class_indices = y.cat.categories.get_indexer(model.classes_)
    for node, (weights, *split) in zip(list_depth_first(model.tree_.root), expected["nodes"], strict=True):
        assert node.value == pytest.approx(np.array(weights)[class_indices], abs=1e-6)
        assert node.is_leaf == (not split)
        if split:
            ratio = model.tree_.splits.notes["gain_ratio"][node.index]
            assert [node.feature, node.threshold, node.score, ratio] == pytest.approx(split, abs=1e-6)
    assert model.predict_proba(X[:20]) == pytest.approx(np.array(expected["proba"])[:, class_indices], abs=1e-6)


def test_fractional_weights_give_the_tree_of_j48():
    expected = json.loads((Path(__file__).parents[1] / "reference_runs" / "j48-weights.json").read_text())
    X = pd.read_csv(io.StringIO(expected["csv"]))
    y = X.pop("y")
    weights = X.pop("w")
    model = tk.TreeClassifier("c45").fit(X, y, weights)
    assert len(model.tree_) == expected["n_nodes"]
    assert model.predict_proba(X[:25]) == pytest.approx(np.array(expected["proba"]), abs=1e-6)


def test_passing_the_default_criterion_changes_nothing():
    X, y = load_table("holes")
    assert str(fit_unpruned(X, y, criterion="gain_ratio").tree_) == str(fit_unpruned(X, y).tree_)


@pytest.mark.parametrize("seed", range(10))
def test_gain_ratio_in_another_recipe_selects_thresholds_by_gain_and_features_by_ratio(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(40, 5))
    y = rng.integers(0, 3, 40)

    def compute_gain_and_ratio(is_left):
        child_entropy = sum(mask.mean() * entropy(np.bincount(y[mask]), base=2) for mask in (is_left, ~is_left))
        gain = entropy(np.bincount(y), base=2) - child_entropy
        return gain, gain / entropy([is_left.sum(), (~is_left).sum()], base=2)

    gains, ratios = np.array(
        [max(compute_gain_and_ratio(x <= threshold) for threshold in np.sort(x)[:-1]) for x in X.T]
    ).T
    best_feature = np.where(gains >= gains.mean() - 1e-3, ratios, 0).argmax()
    root = tk.TreeClassifier(criterion="gain_ratio", max_depth=1).fit(X, y).tree_.root
    assert (root.feature, root.score) == (f"x{best_feature}", pytest.approx(gains[best_feature]))


def test_gini_selects_the_max_gain_without_a_threshold_cost():
    X, y = make_classification(40, 6, random_state=0)
    actual = fit_unpruned(X, y, criterion="gini", max_depth=1).tree_.root
    expected_root = tk.TreeClassifier(max_depth=1, min_samples_leaf=2).fit(X, y).tree_.root
    assert (actual.feature, actual.score) == (expected_root.feature, pytest.approx(expected_root.gain))


@pytest.mark.parametrize("splitter", ["training_value", "best"])
def test_threshold_cost_counts_every_admissible_threshold(splitter):
    x = np.arange(200)
    root = fit_unpruned(make_column(x), x >= 100, splitter=splitter).tree_.root
    assert root.score == pytest.approx(1 - np.log2(181) / 200)  # each branch needs 10 rows


def test_threshold_is_a_training_value_with_a_tolerance():
    model = fit_unpruned(make_column([1, 2, 3, 7, 8, 9]), [0, 0, 0, 1, 1, 1])
    assert model.tree_.root.threshold == 3
    assert model.predict(make_column([3, 3 + 9e-7, 3 + 2e-6, 4])).tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize("scale", [1e-300, 1e-9, 1e-5, 1e300])
def test_splits_do_not_depend_on_the_feature_scale(scale):
    x = np.arange(60)
    y = x // 20 == 1
    assert (fit_unpruned(make_column(x * scale), y).predict(make_column(x * scale)) == y).all()


@settings(derandomize=True, deadline=None)
@given(
    st.lists(
        st.floats(allow_nan=False) | st.sampled_from([-np.inf, np.inf, -1e-6]), min_size=2, max_size=2, unique=True
    )
)
def test_any_two_values_are_separated(pair):
    X = make_column(pair * 3)
    y = [0, 1] * 3
    assert fit_unpruned(X, y).predict(X).tolist() == y


@pytest.mark.parametrize("x", [[-np.inf, 1, 2], [-np.inf, 0, np.inf], [1e300, np.nextafter(1e300, np.inf), np.inf]])
def test_thresholds_separate_values_next_to_infinity(x):
    X = make_column(x * 4)
    y = [0, 1, 2] * 4
    assert fit_unpruned(X, y).predict(X).tolist() == y


def test_weights_that_sum_to_one_grow_the_same_tree():
    X, y = load_table("holes")
    assert fit_unpruned(X, y, np.full(len(y), 1 / len(y))).predict_proba(X) == pytest.approx(
        fit_unpruned(X, y).predict_proba(X)
    )


def test_adaboost_beats_one_stump():
    X, y = make_classification(600, 8, n_informative=6, n_clusters_per_class=1, random_state=0)
    stump = tk.TreeClassifier("c45", max_depth=1)
    boosted = AdaBoostClassifier(stump, n_estimators=30, random_state=0).fit(X[:400], y[:400])
    assert boosted.score(X[400:], y[400:]) > stump.fit(X[:400], y[:400]).score(X[400:], y[400:]) + 0.05
