import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import treekit as tk
from tests import naive
from tests.grow.samples import MissingValuePolicy, generate_data, make_full_tree
from tests.tree.by_hand import (
    Above,
    chain,
    configure_split,
    make_colour_split,
    make_threshold_split,
    make_tree_with_all_split_kinds,
    probes,
    tree_of,
)
from treekit.tree import predictor


def make_random_tree(seed):
    """Return a tree with random split kinds, surrogates and routing of missing values."""
    rng = np.random.default_rng(seed)

    def make_random_split(n_kinds):
        kind = rng.integers(n_kinds)
        threshold = rng.choice([0, 1, 2.5, 3, 4])
        if kind == 0:
            return make_threshold_split(threshold)
        if kind == 1:
            return make_colour_split(rng.integers(0, 2, rng.integers(1, 5)))
        if kind == 2:
            return configure_split(
                tk.Splits.on_intervals(0, [3], [threshold, threshold + 1, np.inf], rng.permutation(3))
            )
        return configure_split(tk.Splits.of_custom([Above(0, (threshold,))]))

    def make_split_with_surrogates():
        surrogates = tuple(make_random_split(2) for _ in range(rng.choice([0, 0, 1, 2])))
        return make_random_split(4).replace(missing=rng.choice([tk.SHARED, tk.STAYS, 0, 1], 1), surrogates=surrogates)

    return tree_of(*(make_split_with_surrogates() for _ in range(12)))


def compute_reference_fractions(tree, X):
    fractions = np.zeros((len(X), len(tree)))
    for i, row in enumerate(X):
        terminal_nodes, _ = naive.traverse_tree(tree.splits, tree.weight, row)
        fractions[i, list(terminal_nodes)] = list(terminal_nodes.values())
    return fractions


@pytest.mark.parametrize(
    "tree",
    [
        make_tree_with_all_split_kinds(),
        make_tree_with_all_split_kinds(custom=False),
        tree_of(),
        *map(make_random_tree, range(8)),
    ],
)
def test_traversal_matches_reference(tree):
    X = probes()
    assert_allclose(tree.walker.predict_weighted(X, np.eye(len(tree))), compute_reference_fractions(tree, X))
    assert tree.walker.apply(X).tolist() == [
        min(naive.traverse_tree(tree.splits, tree.weight, x, use_fractions=False)[0]) for x in X
    ]


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_results_are_independent_of_threads_and_batch_size(monkeypatch, n_jobs):
    tree = make_tree_with_all_split_kinds()
    X = probes()
    terminal_nodes = tree.walker.apply(X)
    fractions = compute_reference_fractions(tree, X)
    monkeypatch.setattr(predictor, "_ROWS_PER_JOB", 37)
    monkeypatch.setattr(predictor, "_MAX_BATCH_SIZE", 5)
    assert_array_equal(tree.walker.apply(np.asfortranarray(X), n_jobs), terminal_nodes)
    assert_allclose(tree.walker.predict_weighted(X, np.eye(len(tree)), n_jobs), fractions)


def test_no_rows():
    tree = make_tree_with_all_split_kinds()
    assert tree.walker.predict_weighted(np.empty((0, 3)), tree.outputs["proba"]).shape == (0, 2)


def test_a_chain_deeper_than_the_recursion_limit():
    tree = chain(1200)
    X = np.repeat([[0.0], [7], [1199], [5000]], 3, axis=1)
    assert tree.depth[tree.walker.apply(X)].tolist() == [1, 8, 1200, 1200]


@pytest.mark.parametrize("missing_strategy", ["each_branch", "own_branch", naive.SHARED, naive.STAYS])
@pytest.mark.parametrize("task", ["classification", "regression"])
def test_estimator_predictions_match_reference(task, missing_strategy):
    model = make_full_tree(task, missing=MissingValuePolicy(missing_strategy), max_depth=4).fit(
        *generate_data(0, task, "fractional")
    )
    tree = model.tree_
    X = generate_data(1, missing_rate=0.3)[0]
    paths = [set(np.flatnonzero(row)) for row in model.decision_path(X).toarray() == 1]
    assert paths == [naive.traverse_tree(tree.splits, tree.weight, row)[1] for row in X]
    if task == "regression":
        assert_allclose(model.predict(X), compute_reference_fractions(tree, X) @ tree.value, atol=1e-12)
    else:
        proba = compute_reference_fractions(tree, X) @ (tree.value / tree.weight[:, None])
        assert_allclose(model.predict_proba(X), proba)
        assert_array_equal(model.predict(X), proba.argmax(axis=1))
    assert [model.predict_one(row) for row in X] == pytest.approx(model.predict(X))


@pytest.mark.parametrize("category_count", [3, 32, 33, 200])
@pytest.mark.parametrize("splitter", ["subsets", "multiway", "one_vs_rest"])
def test_categorical_splits_match_reference(splitter, category_count):
    rng = np.random.default_rng(category_count)
    codes = rng.integers(-1, category_count, (2, 900))
    X = pd.DataFrame(
        {name: pd.Categorical.from_codes(item, range(category_count)) for name, item in zip("ab", codes, strict=True)}
    )
    X["x"] = rng.normal(size=900)
    tree = make_full_tree("regression", categorical_splitter=splitter).fit(X[:600], rng.normal(size=600)).tree_
    encoded = np.column_stack([*np.where(codes < 0, np.nan, codes), X["x"]])[600:]
    assert tree.walker.apply(encoded).tolist() == [
        min(naive.traverse_tree(tree.splits, tree.weight, x)[0]) for x in encoded
    ]
