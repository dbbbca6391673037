import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeRegressor

import treekit as tk
from treekit.grow.config import override_config


@pytest.mark.parametrize("n_leaves", [2, 3, 10, 60, 1000])
def test_tree_matches_scikit_learn(n_leaves):
    rng = np.random.default_rng(0)
    X = rng.random((400, 3), np.float32)
    y = rng.normal(size=400)
    weights = rng.random(400)
    actual = tk.TreeRegressor("sklearn", max_leaf_nodes=n_leaves, ccp_alpha=1e-3).fit(X, y, weights)
    expected = DecisionTreeRegressor(max_leaf_nodes=n_leaves, ccp_alpha=1e-3, random_state=0).fit(X, y, weights)
    assert actual.predict(X) == pytest.approx(expected.predict(X))


def prune_best_first(tree, n_leaves):
    is_split = np.zeros(len(tree), bool)
    leaves = {0}
    while candidates := [leaf for leaf in sorted(leaves) if 0 < tree.n_branches[leaf] <= n_leaves - len(leaves) + 1]:
        node = max(candidates, key=lambda leaf: tree.weight[leaf] * tree.gain[leaf])
        is_split[node] = True
        leaves = leaves - {node} | set(np.flatnonzero(tree.parent == node))
    return tree.collapse(~is_split)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(0, 1000), st.integers(2, 25), st.sampled_from(["subsets", "multiway"]), st.sampled_from([9, 999]))
def test_tree_equals_best_first_expansion_of_the_full_tree(seed, n_leaves, splitter, batch_size):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": rng.integers(9, size=90), "b": rng.random(90), "c": rng.choice(list("pqrst"), 90)})
    y = rng.integers(3, size=90)
    model = tk.TreeClassifier("sklearn", categorical_splitter=splitter, min_gain=0.03 * (seed % 2))
    expected = prune_best_first(model.fit(X, y).tree_, n_leaves)
    with override_config(max_batch_cells=batch_size * X.shape[1]):
        tree = model.set_params(max_leaf_nodes=n_leaves).fit(X, y).tree_
    assert tree.n_leaves <= n_leaves
    assert np.array_equal(tree.splits.feature, expected.splits.feature)
    assert np.array_equal(tree.value, expected.value)


def test_growth_stops_early_and_a_pruner_can_refill():
    sizes = []

    class Refiller:
        @tk.hookimpl
        def treekit_observe(self, division):
            sizes.append(len(division.nodes))

        @tk.hookimpl
        def treekit_prune(self, tree, fit):
            assert tree.n_leaves == 8
            return fit.refill(tree)

    X = np.random.default_rng(0).random((2000, 2))
    model = tk.TreeRegressor("sklearn", max_leaf_nodes=8, plugins=[Refiller()]).fit(X, X.sum(axis=1))
    assert model.get_n_leaves() == 8
    assert sum(sizes) < 60


def test_one_leaf_is_rejected():
    with pytest.raises(tk.ParameterError, match="max_leaf_nodes"):
        tk.TreeRegressor(max_leaf_nodes=1).fit([[0], [1]], [0, 1])
