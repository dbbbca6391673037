"""Sample and class weights in a forest's bootstrap and out-of-bag estimates."""

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets, ensemble, metrics

import treekit as tk


@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 1, 1: 5}], ids=str)
@pytest.mark.parametrize("options", [{}, {"max_samples": 0.5}, {"max_samples": 90}, {"bootstrap": False}], ids=str)
def test_class_totals_at_the_root_match_scikit_learn(class_weight, options):
    X = np.zeros((60, 1))
    y = np.arange(60) % 6 == 0
    weight = np.where(y, 4.0, 1.0) + np.arange(60) % 4
    forest = tk.ForestClassifier(
        tk.TreeClassifier("sklearn", class_weight=class_weight), 150, random_state=0, **options
    )
    reference = ensemble.RandomForestClassifier(150, class_weight=class_weight, random_state=0, **options)
    for model in (forest, reference):
        model.fit(X, y.astype(int), weight)
    np.testing.assert_allclose(forest.predict_proba(X[:1]), reference.predict_proba(X[:1]), atol=0.02)
    expected_weight = reference.estimators_[0].tree_.weighted_n_node_samples[0]
    assert forest.estimators_[0].tree_.root.weight == pytest.approx(expected_weight, abs=1)


@pytest.mark.parametrize(("weight", "expected"), [(1 / 40, 20), (1e-200, 20), (1e6, 2e7), (1e200, 2**52)])
def test_fractional_max_samples_at_any_scale_of_weights(weight, expected):
    X, y = datasets.make_friedman1(40, 5, random_state=0)
    forest = tk.ForestRegressor(n_estimators=1, max_samples=0.5).fit(X, y, np.full(40, weight))
    assert forest.estimators_[0].tree_.root.weight == expected


def test_balanced_class_weight_raises_minority_recall_and_out_of_bag_covers_the_minority():
    X, y = datasets.make_classification(4000, 6, n_informative=4, weights=[0.95], flip_y=0.02, random_state=0)
    unweighted, balanced = (
        tk.ForestClassifier(tk.TreeClassifier("sklearn", class_weight=class_weight), 40, oob_score=True, random_state=0)
        for class_weight in (None, "balanced")
    )
    unweighted_recall, balanced_recall = (
        metrics.recall_score(y[1500:], forest.fit(X[:1500], y[:1500]).predict(X[1500:]))
        for forest in (unweighted, balanced)
    )
    assert balanced_recall > unweighted_recall + 0.05
    predictions = balanced.oob_decision_function_.argmax(axis=1)
    assert np.isfinite(balanced.oob_decision_function_).all()
    assert balanced.oob_score_ == pytest.approx(metrics.accuracy_score(y[:1500], predictions))
    assert metrics.recall_score(y[:1500], predictions) == pytest.approx(balanced_recall, abs=0.15)


def test_out_of_bag_prediction_of_a_heavy_row_does_not_use_its_target():
    X = np.arange(60.0)[:, None]
    y = np.where(np.arange(60) == 30, 1000.0, 0.0)
    forest = tk.ForestRegressor(n_estimators=30, oob_score=True, random_state=0).fit(X, y, 1 + y / 10)
    assert forest.predict(X)[30] == 1000
    assert forest.oob_prediction_[30] == 0


def test_rows_of_weight_zero_get_the_forests_prediction():
    X, y = datasets.make_friedman1(60, 5, random_state=0)
    weight = np.arange(60) % 3
    X = pd.DataFrame(X).add_prefix("x").assign(group=np.where(weight == 0, "dropped", np.where(y > 14, "a", "b")))
    forest = tk.ForestRegressor(n_estimators=40, oob_score=True, random_state=0).fit(X, y, weight)
    np.testing.assert_array_equal(
        forest.oob_prediction_[weight == 0], forest.predict(X[weight == 0].assign(group=None))
    )
    assert forest.oob_score_ == pytest.approx(metrics.r2_score(y, forest.oob_prediction_, sample_weight=weight))
    expected = tk.ForestRegressor(n_estimators=40, oob_score=True, random_state=0)
    expected.fit(X[weight > 0], y[weight > 0], weight[weight > 0])
    np.testing.assert_array_equal(forest.oob_prediction_[weight > 0], expected.oob_prediction_)


def test_class_of_weight_zero_counts_in_the_out_of_bag_score():
    X, y = datasets.load_iris(return_X_y=True)
    tree = tk.TreeClassifier("sklearn", class_weight={0: 1, 1: 1, 2: 0})
    forest = tk.ForestClassifier(tree, 30, oob_score=True, random_state=0).fit(X, y)
    assert forest.oob_decision_function_.shape == (150, 3)
    assert forest.oob_score_ == pytest.approx(2 / 3)


def test_too_few_trees_leave_nan_and_warn():
    X, y = datasets.make_friedman1(60, 5, random_state=0)
    with pytest.warns(tk.TreekitWarning, match="drawn for every tree"):
        forest = tk.ForestRegressor(n_estimators=1, oob_score=True, random_state=0).fit(X, y)
    np.testing.assert_array_equal(np.isnan(forest.oob_prediction_), forest.predict(X) == y)
