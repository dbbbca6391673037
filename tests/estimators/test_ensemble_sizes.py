"""Size limits and random draws do not depend on the path by which a tree is grown."""

import numpy as np
from sklearn import datasets, model_selection

import treekit as tk

X, Y = datasets.make_friedman1(320, 5, random_state=0)


def test_c45_fraction_refers_to_the_whole_table():
    by_fraction, by_count = (
        tk.ForestClassifier(tk.TreeClassifier("c45", min_samples_leaf=size), 4, max_samples=0.5, random_state=0)
        for size in (1 / 16, 20)
    )
    np.testing.assert_array_equal(*(forest.fit(X, Y > 14).predict_proba(X) for forest in (by_fraction, by_count)))


def test_unreached_leaf_limit_does_not_change_the_feature_draws():
    unlimited, limited = (
        tk.ForestRegressor(tk.TreeRegressor("sklearn", max_depth=3, max_leaf_nodes=limit), 4, max_features=2)
        for limit in (None, 10**6)
    )
    predictions = (forest.set_params(random_state=0).fit(X, Y).predict(X) for forest in (unlimited, limited))
    np.testing.assert_allclose(*predictions)


def test_search_with_held_out_rows_equals_refitting():
    tree = tk.TreeRegressor("sklearn", leaves="honest", random_state=0)
    grid = {"min_samples_split": [0.05, 0.2, 8]}
    actual, expected = (
        search_class(tree, grid, cv=2).fit(X, Y) for search_class in (tk.TreeSearchCV, model_selection.GridSearchCV)
    )
    np.testing.assert_allclose(actual.cv_results_["mean_test_score"], expected.cv_results_["mean_test_score"])
