"""Random sampling of features."""

import numpy as np
import pytest
from scipy.stats import chisquare
from sklearn.tree import DecisionTreeRegressor

import treekit as tk
from tests.grow.samples import make_full_tree, make_plugin
from treekit_plugins.selection.max_features import MaxFeatures


def fit_tree(X, y, seed=0, **params):
    return make_full_tree("regression", random_state=seed, **params).fit(X, y)


@pytest.mark.parametrize("amount", [1, 3, np.int64(2), 1.0, 0.01, 0.5, "sqrt", "log2"])
@pytest.mark.parametrize("n_features", [3, 10, 64])
def test_as_many_features_are_searched_as_in_scikit_learn(amount, n_features):
    X = np.random.default_rng(0).random((6, n_features))
    y = np.arange(6.0)
    counts = set()
    probe = make_plugin(propose_splits=lambda self, search: counts.update(search.wanted.sum(axis=0)[search.nodes.open]))
    fit_tree(X, y, max_features=amount, plugins=[probe])
    assert counts == {DecisionTreeRegressor(max_features=amount).fit(X, y).max_features_}


def test_count_is_capped_at_the_number_of_features():
    assert MaxFeatures(9).get_feature_count(4) == 4


def test_sampling_skips_constant_features_and_is_uniform():
    X = np.zeros((2, 9))
    X[:, 0] = np.nan
    X[1, 2] = 1
    X[1, 5] = 1
    X[0, 8] = np.nan
    roots = [fit_tree(X, [0.0, 1.0], seed, max_features=1).tree_.root.feature for seed in range(90)]
    assert set(roots) == {"x2", "x5", "x8"}
    assert chisquare(np.unique(roots, return_counts=True)[1]).pvalue > 0.01


@pytest.mark.parametrize("amount", [0, -1, 0.0, 1.5, np.nan, True, "half", [1]])
def test_invalid_max_features_is_rejected(amount):
    with pytest.raises(tk.ParameterError, match=r"max_features must be .*'sqrt'"):
        fit_tree([[0], [1]], [0.0, 1.0], max_features=amount)
