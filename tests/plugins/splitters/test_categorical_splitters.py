"""Subsets and multiway splits against brute force."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import treekit as tk
from tests.grow.samples import MissingValuePolicy, make_full_tree
from treekit.grow.config import override_config
from treekit_plugins.splitters.categorical.multiway import Multiway
from treekit_plugins.splitters.categorical.subsets import Subsets


def non_concave_impurity(p):
    return np.abs(np.sin(5 * p)).sum(axis=0)


def compute_contrast(branches):
    return np.ptp(branches / branches.sum(axis=1, keepdims=True), axis=0).max(axis=0)


def compute_gini_loss(y, w):
    return w.sum() - (np.bincount(y, w) ** 2).sum() / w.sum()


def compute_squared_error(y, w):
    return w @ (y - np.average(y, weights=w)) ** 2


def compute_absolute_error(y, w):
    return min(w @ np.abs(y - centre) for centre in y)


def make_loss_decrease(loss):
    def score(y, w, branches):
        rows = np.concatenate(branches)
        return (loss(y[rows], w[rows]) - sum(loss(y[branch], w[branch]) for branch in branches)) / w[rows].sum()

    return score


def score_contrast(y, w, branches):
    return compute_contrast(np.array([np.bincount(y[branch], w[branch], 4) for branch in branches]))


# The number of classes (0 in regression), the criterion, and its reference implementation.
CASES = {
    "two classes": (2, "gini", make_loss_decrease(compute_gini_loss)),
    "four classes": (4, "gini", make_loss_decrease(compute_gini_loss)),
    "mean": (0, "variance", make_loss_decrease(compute_squared_error)),
    "median": (0, "absolute_error", make_loss_decrease(compute_absolute_error)),
    "not concave": (
        2,
        tk.Impurity(non_concave_impurity),
        make_loss_decrease(lambda y, w: w.sum() * non_concave_impurity(np.bincount(y, w) / w.sum())),
    ),
    "score": (4, tk.SplitScore(compute_contrast), score_contrast),
}


def generate_categorical_data(seed, n_classes, category_count=6, n=40, missing_rate=0.0):
    rng = np.random.default_rng(seed)
    category = rng.choice(category_count, n, p=rng.dirichlet(np.full(category_count, 3)))
    y = rng.normal(size=category_count)[category] + rng.normal(size=n)
    if n_classes:
        y = (rng.dirichlet(np.ones(n_classes), category_count).cumsum(axis=1)[category] < rng.random((n, 1))).sum(
            axis=1
        )
    return np.where(rng.random(n) < missing_rate, np.nan, category), y, rng.uniform(0.1, 2, n)


def fit_tree(x, y, w=None, **params):
    task = "regression" if y.dtype == float else "classification"
    return make_full_tree(task, categorical_features=[0], **params).fit(x[:, None], y, sample_weight=w)


def iter_subset_splits(x):
    first, *others = np.unique(x[~np.isnan(x)])
    for chosen in itertools.product([False, True], repeat=len(others)):
        is_left = np.isin(x, [first, *itertools.compress(others, chosen)])
        yield [np.flatnonzero(is_left), np.flatnonzero(~is_left & ~np.isnan(x))]


def iter_multiway_splits(x):
    groups = [np.flatnonzero(x == category) for category in np.unique(x[~np.isnan(x)])]
    yield groups if len(groups) > 1 else [*groups, np.empty(0, int)]


def find_best_score(iter_splits, x, y, w, score, policy="each_branch", min_leaf_size=1):
    missing = np.flatnonzero(np.isnan(x))
    best = -np.inf
    for present_branches in iter_splits(x):
        candidates = {
            "each_branch": [
                [*present_branches[:i], np.append(branch, missing), *present_branches[i + 1 :]]
                for i, branch in enumerate(present_branches)
            ],
            "own_branch": [[*present_branches, missing]],
            "left_out": [present_branches],
        }
        for branches in candidates[policy]:
            branches = [branch for branch in branches if len(branch)]
            if len(branches) > 1 and min(map(len, branches)) >= min_leaf_size:
                best = max(best, score(y, w, branches) * w[np.concatenate(branches)].sum() / w.sum())
    return best


def get_root_score(model):
    return -np.inf if model.tree_.root.is_leaf else model.tree_.splits.notes["score"][0]


@pytest.mark.parametrize("policy", ["each_branch", "own_branch", "left_out"])
@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(
    ("splitter", "iter_splits"), [("subsets", iter_subset_splits), ("multiway", iter_multiway_splits)]
)
@settings(max_examples=12, derandomize=True, deadline=None)
@given(st.integers(0, 999), st.integers(2, 6), st.sampled_from([0, 0.3]), st.sampled_from([1, 4, 13]), st.booleans())
def test_root_has_the_best_split(
    splitter, iter_splits, case, policy, seed, category_count, missing_rate, min_leaf_size, has_integer_weights
):
    n_classes, criterion, score = CASES[case]
    x, y, w = generate_categorical_data(seed, n_classes, category_count, missing_rate=missing_rate)
    w = np.ceil(w) if has_integer_weights else w
    params = {
        "criterion": criterion,
        "missing": MissingValuePolicy(policy),
        "min_samples_leaf": min_leaf_size,
        "max_depth": 1,
    }
    actual = get_root_score(fit_tree(x, y, w, categorical_splitter=splitter, **params))
    expected = find_best_score(iter_splits, x, y, w, score, policy, min_leaf_size)
    assert max(actual, 0) == pytest.approx(max(expected, 0), abs=1e-9)


@pytest.mark.parametrize("block_size", [200, 1 << 20])
@pytest.mark.parametrize("case", ["four classes", "mean"])
def test_every_node_has_the_best_split_at_any_block_size(case, block_size):
    n_classes, _, score = CASES[case]
    x, y, w = generate_categorical_data(1, n_classes, 9, 70, missing_rate=0.1)
    with override_config(category_block_size=block_size):
        model = fit_tree(x, y, w, min_samples_leaf=6)
    node_masks = model.decision_path(x[:, None]).toarray().T > 0
    nodes = np.flatnonzero(model.tree_.splits.n_branches)
    assert len(nodes) > 3
    for node in nodes:
        rows = node_masks[node]
        first = model.tree_.first_child[node]
        split_score = score(y, w, [np.flatnonzero(child) for child in node_masks[first : first + 2]])
        assert split_score == pytest.approx(
            find_best_score(iter_subset_splits, x[rows], y[rows], w[rows], score, min_leaf_size=6)
        )


@pytest.mark.parametrize(("case", "min_leaf_size"), [("four classes", 1), ("median", 1), ("mean", 90), ("score", 20)])
def test_heuristic_is_close_to_optimal(case, min_leaf_size):
    n_classes, criterion, _ = CASES[case]
    ratios = []
    for seed in range(10):
        data = generate_categorical_data(seed, n_classes, 11, 200, 0.1 * (seed % 2))
        params = {"min_samples_leaf": min_leaf_size, "max_depth": 1}
        heuristic, exact = (
            fit_tree(*data, criterion=criterion, categorical_splitter=Subsets(n), **params) for n in (2, 12)
        )
        ratios.append(get_root_score(heuristic) / get_root_score(exact))
    assert max(ratios) <= 1 + 1e-9
    assert np.mean(ratios) > 0.95


def test_two_groups_are_found_among_thousands_of_categories():
    x = np.arange(3000).repeat(4)
    group = np.random.default_rng(0).integers(0, 2, 3000)[x]
    y = 6 * group + np.random.default_rng(1).integers(0, 6, len(x))
    leaves = fit_tree(x, y, max_depth=1).apply(x[:, None])
    assert_array_equal(leaves == leaves[0], group == group[0])


@pytest.mark.parametrize("n_classes", [0, 2, 5])
@pytest.mark.parametrize("category_count", [8, 70])
def test_row_order_is_irrelevant_and_integer_weights_equal_repeated_rows(n_classes, category_count):
    for seed in range(4):
        x, y, w = generate_categorical_data(seed, n_classes, category_count, 150, missing_rate=0.1)
        y = y if n_classes else np.round(y) / 10
        w = np.ceil(w).astype(int)
        rows = np.random.default_rng(seed).permutation(np.arange(len(x)).repeat(w))
        weighted = fit_tree(x, y, w)
        repeated = fit_tree(x[rows], y[rows])
        scaled = fit_tree(x[::-1], y[::-1], w[::-1] / 10)
        assert_array_equal(weighted.apply(x[:, None]), repeated.apply(x[:, None]))
        assert_array_equal(weighted.apply(x[:, None]), scaled.apply(x[:, None]))


def test_search_uses_custom_statistics():
    class RawMoments:
        @tk.hookimpl
        def treekit_row_statistics(self, nodes):
            return tk.Statistics(nodes.weights * nodes.y ** np.arange(3)[:, None])

    data = generate_categorical_data(0, 0, 30, 300)
    assert get_root_score(fit_tree(*data, plugins=[RawMoments()])) == pytest.approx(get_root_score(fit_tree(*data)))


@pytest.mark.parametrize("value", [1, 17, 2.5, None])
def test_invalid_max_exhaustive_is_rejected(value):
    with pytest.raises(tk.ParameterError, match="max_exhaustive"):
        Subsets(value)


@pytest.mark.parametrize("policy", ["each_branch", "own_branch"])
def test_empty_branches_add_leaves_and_change_no_fitted_value(policy):
    X = [["p", "a"], ["p", "b"], ["q", "c"], ["q", "d"], ["q", None]] * 2
    y = [0.0, 1.0, 20.0, 22.0, 22.0] * 2

    class SecondColumnBelowRoot:
        @tk.hookimpl
        def treekit_select_features(self, nodes):
            return np.array([nodes.depth == 0, nodes.depth > 0])

    params = {"missing": MissingValuePolicy(policy), "plugins": [SecondColumnBelowRoot()]}
    model = make_full_tree("regression", categorical_splitter=Multiway(empty_branches=True), **params).fit(X, y)
    sizes = [[leaf.n_samples for leaf in child.children] for child in model.tree_.root.children]
    assert sizes == [[2, 2, 0, 0], [0, 0, 2, 4] if policy == "each_branch" else [0, 0, 2, 2, 2]]
    assert_allclose(model.predict([*X, ["p", "d"]]), [*y, 0.5])
