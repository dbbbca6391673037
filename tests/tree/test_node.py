import numpy as np
import pytest

import treekit as tk
from tests.tree.by_hand import make_threshold_split, make_tree_with_all_split_kinds, tree_of


def test_a_numeric_split():
    root = tree_of(make_threshold_split(2.5).with_notes(score=np.array([7.0]))).replace(loss_unit=4.0).root
    left, right = root.children
    assert (root.feature, root.threshold, root.levels, root.score, root.parent) == ("x", 2.5, None, 7.0, None)
    assert (root.n_samples, root.weight, root.impurity, root.gain) == (8, 8.0, 4 * 0.5, 4 * 0.125)
    assert (left.prediction, right.prediction, left.depth, left.parent, left.index) == ("no", "yes", 1, root, 1)
    assert left.value.tolist() == [3, 1]
    assert left.outputs["proba"].tolist() == [0.75, 0.25]
    assert repr(root) == "<Node 0, x <= 2.5? no (8 rows, 50%)>"


def test_a_leaf():
    leaf = tree_of().root
    assert (leaf.is_leaf, leaf.children, leaf.surrogates, leaf.gain) == (True, (), (), 0)
    assert {leaf.feature, leaf.threshold, leaf.levels, leaf.score, leaf.standard_error} == {None}
    assert repr(leaf) == "<Node 0, leaf yes (4 rows, 75%)>"


def test_categories_surrogates_and_custom_splits():
    tree = make_tree_with_all_split_kinds()
    assert tk.Node(tree, 1).levels == (("red", "blue"), ("green",), (None,), ())
    (surrogate,) = tree.root.surrogates
    assert [surrogate.format_condition(k) for k in (0, 1)] == ["colour in {green, blue}", "colour = red"]
    assert (tk.Node(tree, 8).feature, tk.Node(tree, 8).levels) == (None, None)


def test_node_is_read_only():
    root = make_tree_with_all_split_kinds().root
    with pytest.raises(AttributeError):
        root.index = 1
    for values in (root.value, root.outputs["proba"]):
        with pytest.raises(ValueError, match="read-only"):
            values[0] = 1
    with pytest.raises(IndexError, match="0 to 16"):
        tk.Node(root.tree, 17)


def test_a_fitted_regression_tree():
    X, y = [[1, 9], [1, 1], [1, 4], [8, 9], [8, 10], [8, 5]], [55, 7, 25, 118, 124, 94]
    root = tk.TreeRegressor().fit(X, y).tree_.root
    assert (root.feature, root.threshold, root.gain) == ("x0", 4.5, pytest.approx(1722.25))
    assert [leaf.prediction for leaf in root.children] == pytest.approx([29, 112])
    assert [leaf.standard_error for leaf in root.children] == pytest.approx([14, 84**0.5])
