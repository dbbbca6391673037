"""Holdout selection and reduced-error pruning."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import treekit as tk
from tests.grow.samples import assert_same_tree, generate_data, make_full_tree, start_fit
from treekit_plugins.preprocessing.class_costs import ClassCosts
from treekit_plugins.preprocessing.holdout import select_holdout_rows


def select_holdout(model, X, y, w=None, fraction=1 / 3):
    fit = start_fit(model, X, y, w)
    fit.random_state = model.random_state
    return select_holdout_rows(fit.table, fit, fraction)


@pytest.mark.parametrize("missing", ["learned", "own_branch"])
@pytest.mark.parametrize(
    ("task", "criterion", "power"),
    [("classification", "gini", 0), ("regression", "rmse", 2), ("regression", "absolute_error", 1)],
)
@pytest.mark.parametrize("seed", range(4))
def test_the_smallest_of_the_best_subtrees_is_kept(seed, task, criterion, power, missing):
    X, y, w = generate_data(seed, task, "integer", missing_rate=0.05, n=60)
    model = make_full_tree(task, max_depth=3, criterion=criterion, missing=missing)
    is_held_out = select_holdout(model, X, y, w)
    grown = model.fit(X[~is_held_out], y[~is_held_out], w[~is_held_out]).tree_

    def compute_sort_key(tree):
        residual = np.abs(tree.prediction[tree.walker.apply(X[is_held_out])] - y[is_held_out])
        return round(w[is_held_out] @ np.where(residual > 0, residual**power, 0), 8), len(tree)

    choices = itertools.product(*([False] if leaf else [False, True] for leaf in grown.is_leaf))
    best = min((grown.collapse(np.array(mask)) for mask in choices), key=compute_sort_key)
    assert_same_tree(model.set_params(pruning="reduced_error").fit(X, y, w).tree_, best)


def test_a_split_that_adds_errors_but_saves_cost_is_kept():
    X, y = [[0]] * 300 + [[1]] * 60, [0] * 340 + [1] * 20
    model = tk.TreeClassifier(pruning="reduced_error", plugins=[ClassCosts(costs=[[0, 1], [8, 0]])])
    assert model.fit(X, y).predict([[0], [1]]).tolist() == [0, 1]


def test_classes_are_held_out_evenly_and_keep_a_row():
    y = np.repeat(range(5), [100, 40, 1, 1, 1])
    is_held_out = select_holdout(tk.TreeClassifier(), np.arange(len(y))[:, None], y, fraction=0.75)
    assert np.bincount(y[is_held_out], minlength=5).tolist() == [75, 30, 0, 0, 0]


def test_targets_are_held_out_evenly():
    y = np.random.default_rng(0).permutation(100)
    is_held_out = select_holdout(tk.TreeRegressor(), np.zeros((100, 1)), y, fraction=0.25)
    assert np.bincount(y[is_held_out] // 4).tolist() == [1] * 25


def test_holdout_depends_only_on_the_seed():
    X, y, _ = generate_data(0)
    is_held_out = select_holdout(tk.TreeClassifier(), X, y)
    assert_array_equal(select_holdout(tk.TreeClassifier(), X[::-1], y[::-1])[::-1], is_held_out)
    first, again, other = (select_holdout(tk.TreeClassifier(random_state=seed), X, y) for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_extreme_and_repeated_targets_prune_identically(scale):
    X, y, _ = generate_data(1, "regression", n=90)
    y += np.random.default_rng(0).random(90)
    model = make_full_tree("regression", pruning="reduced_error")
    expected = model.fit(X, y).predict(X)
    assert_allclose(model.fit(X, np.column_stack([y, y]) * scale).predict(X)[:, 1] / scale, expected)


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("n", [1, 2, 9])
def test_tiny_table_is_not_pruned(task, n):
    X, y = np.arange(n)[:, None], np.arange(n) % 2
    with pytest.warns(tk.TreekitWarning, match="not pruned"):
        assert_array_equal(make_full_tree(task, pruning="reduced_error").fit(X, y).predict(X), y)


@pytest.mark.parametrize("fraction", [0, 1, "half"])
def test_invalid_fraction_is_rejected(fraction):
    with pytest.raises(tk.ParameterError, match="fraction must be"):
        tk.TreeClassifier(pruning="reduced_error").set_params(pruning__fraction=fraction).fit(*generate_data(0))
