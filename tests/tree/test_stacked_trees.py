import numpy as np
import pytest
from numpy.testing import assert_array_equal

import treekit as tk
from treekit.tree.stacked_trees import iter_terminal_nodes


@pytest.mark.parametrize("recipe", ["sklearn", "id3", "cart"])
@pytest.mark.parametrize("row_count", [0, 1, 9000])
def test_stack_routes_like_each_tree(recipe, row_count):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=9000), rng.integers(0, 50, 9000), rng.integers(0, 4, 9000)])
    y = X[:, 0] + X[:, 1] % 3 + X[:, 2] > 2.5
    X[rng.random(X.shape) < 0.05] = np.nan
    model = tk.TreeClassifier(recipe, categorical_features=[1, 2])
    trees = [model.fit(X[start : start + 400], y[start : start + 400]).tree_ for start in range(0, 1600, 400)]
    # The second list has the same first tree, by which a stack is cached.
    for selection in (trees, [trees[0], trees[3], trees[2], trees[1]]):
        expected = [tree.walker.apply(X[:row_count]) for tree in selection]
        assert_array_equal(list(iter_terminal_nodes(selection, X[:row_count])), expected)
