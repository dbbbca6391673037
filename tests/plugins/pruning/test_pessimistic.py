"""Collapsing and pessimistic pruning, against a recursive reference implementation."""

from statistics import NormalDist

import attrs
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import treekit as tk
from tests.grow.samples import MissingValuePolicy, assert_same_tree, generate_data, start_fit
from treekit_plugins.pruning import pessimistic
from treekit_plugins.pruning.pessimistic import Pessimistic
from treekit_plugins.pruning.pessimistic_kernels import compute_error_bound


def compute_added_errors(w, e, confidence):
    if e < 1:
        base = w * (1 - confidence ** (1 / w))
        return base + e * (compute_added_errors(w, 1, confidence) - base)
    if e + 0.5 >= w:
        return max(w - e, 0)
    z = NormalDist().inv_cdf(1 - confidence)
    f = (e + 0.5) / w
    return w * (f + z**2 / (2 * w) + z * np.sqrt(f * (1 - f) / w + z**2 / (4 * w**2))) / (1 + z**2 / w) - e


def is_less_or_close(a, b):
    return a - b < 1e-6


class ReferencePruner:
    """A subtree is None or (split, children), and its rows are given as a weight for every row of the table."""

    def __init__(self, tree, table, confidence=0.25, raising=True):
        self.tree = tree
        self.table = table
        self.confidence = confidence
        self.raising = raising
        self.n_raised = 0
        rows = np.arange(table.n_rows, dtype=np.int32)
        offsets = np.array([0, table.n_rows])
        self.row_branches = [
            tk.route(tree.splits.take(np.array([i])), table.X, rows, offsets) for i in range(len(tree))
        ]

    def build_subtree(self, i=0):
        first = self.tree.first_child[i]
        n = self.tree.n_branches[i]
        return (i, [self.build_subtree(child) for child in range(first, first + n)]) if n else None

    def sum_class_weights(self, w):
        return np.bincount(self.table.y, w, self.table.n_classes)

    def partition(self, split, w):
        """Return the row weights of each branch, and those that stay in the node."""
        row_branches = self.row_branches[split]
        missing = self.tree.splits.missing[split]
        branch_weights = [w * (row_branches == b) for b in range(self.tree.n_branches[split])]
        unrouted = w * (row_branches < 0)
        routed_weight = sum(branch_weight.sum() for branch_weight in branch_weights)
        if missing == tk.SHARED:
            return [
                branch_weight
                + unrouted * (branch_weight.sum() / routed_weight if routed_weight else 1 / len(branch_weights))
                for branch_weight in branch_weights
            ], 0 * w
        return [
            branch_weight + unrouted * (b == missing) for b, branch_weight in enumerate(branch_weights)
        ], unrouted * (missing == tk.STAYS)

    def compute_errors(self, node, w, adds_bound, vote_weights=None):
        if node is not None:
            branch_weights, stayed = self.partition(node[0], w)
            child_errors = sum(
                self.compute_errors(child, branch_weight, adds_bound)
                for child, branch_weight in zip(node[1], branch_weights, strict=True)
            )
            return child_errors + self.compute_errors(None, stayed, adds_bound, w)
        votes = self.sum_class_weights(w if vote_weights is None else vote_weights)
        e = w.sum() - self.sum_class_weights(w)[is_less_or_close(votes.max(), votes).argmax()]
        return 0 if w.sum() < 1e-6 else e + adds_bound * compute_added_errors(w.sum(), e, self.confidence)

    def map_children(self, step, node, w):
        return node[0], [
            step(child, branch_weight)
            for child, branch_weight in zip(node[1], self.partition(node[0], w)[0], strict=True)
        ]

    def collapse(self, node, w):
        if node is None or self.compute_errors(node, w, False) >= self.compute_errors(None, w, False) - 1e-3:
            return None
        return self.map_children(self.collapse, node, w)

    def prune(self, node, w):
        if node is None:
            return None
        node = self.map_children(self.prune, node, w)
        sizes = [branch_weight.sum() for branch_weight in self.partition(node[0], w)[0]]
        heaviest = [child for child, size in zip(node[1], sizes, strict=True) if is_less_or_close(max(sizes), size)][-1]
        tree = self.compute_errors(node, w, True)
        leaf = self.compute_errors(None, w, True)
        branch = self.compute_errors(heaviest, w, True) if self.raising else np.inf
        if is_less_or_close(leaf, tree + 0.1) and is_less_or_close(leaf, branch + 0.1):
            return None
        if is_less_or_close(branch, tree + 0.1):
            self.n_raised += 1
            return self.prune(heaviest, w)
        return node

    def assert_matches(self, node, tree):
        queue = [(node, self.table.weight)]
        for i, (node, w) in enumerate(queue):
            assert_allclose(tree.value[i], self.sum_class_weights(w), atol=1e-9)
            assert tree.is_leaf[i] == (node is None)
            if node is not None:
                assert tree.splits.feature[i] == self.tree.splits.feature[node[0]]
                queue += zip(node[1], self.partition(node[0], w)[0], strict=True)
        assert len(queue) == len(tree)


@attrs.frozen
class ThresholdCondition(tk.CustomTest):
    column: int
    threshold: float

    @property
    def features(self):
        return [self.column]

    def route(self, X):
        return np.where(np.isnan(X[:, self.column]), -1, X[:, self.column] > self.threshold)

    def describe(self, names):
        return ["left", "right"]


def convert_splits(splits, split_kind):
    """Convert threshold splits to `split_kind`, or give them a surrogate."""
    indices = np.flatnonzero((splits.kind == tk.THRESHOLD) & (splits.n_branches == 2) & np.isfinite(splits.cut))
    feature = splits.feature[indices]
    cut = splits.cut[indices]
    n = len(indices)
    if split_kind == "threshold" or not n:
        return splits
    if split_kind == "surrogates":
        return splits.replace(
            surrogates=(tk.Splits.none(len(splits)).put(indices, tk.Splits.at_thresholds(2, 0 * cut)),)
        )
    if split_kind == "custom":
        others = tk.Splits.of_custom([ThresholdCondition(int(f), float(c)) for f, c in zip(feature, cut, strict=True)])
    else:
        ends = np.column_stack([cut, cut + 3, cut + np.inf]).ravel()
        others = tk.Splits.on_intervals(feature, [3] * n, ends, [0, 1, 0] * n)
    return splits.put(indices, others.replace(missing=splits.missing[indices]))


def grow_unpruned_tree(seed, missing_policy, split_kind="threshold", weights="unit", missing_rate=0.15):
    """Return an unpruned tree and its fit."""
    X, y, w = generate_data(seed, weights=weights, missing_rate=missing_rate, n=120)
    X = pd.DataFrame(X, columns=list("abc")).astype({"a": "category"})
    model = tk.TreeClassifier(
        "sklearn",
        max_depth=7,
        categorical_splitter=["multiway", "subsets"][seed % 2],
        missing=MissingValuePolicy(missing_policy),
    )
    tree = model.fit(X, y, w).tree_
    fit = start_fit(model, X, y, w)
    return fit.refill(tree.replace(splits=convert_splits(tree.splits, split_kind))), fit


def check_pruning(tree, fit, confidence=0.25, raising=True):
    reference = ReferencePruner(tree, fit.table, confidence, raising)
    w = fit.table.weight
    collapsed = reference.collapse(reference.build_subtree(), w)
    reference.assert_matches(collapsed, pessimistic.collapse(tree, fit.table))
    reference.assert_matches(reference.prune(collapsed, w), Pessimistic(confidence, raising).treekit_prune(tree, fit))
    return reference.n_raised


MISSING_POLICIES = ["each_branch", "own_branch", tk.SHARED, tk.STAYS]
SPLIT_KINDS = ["threshold", "intervals", "custom", "surrogates"]


@pytest.mark.parametrize("split_kind", SPLIT_KINDS)
@pytest.mark.parametrize("missing_policy", MISSING_POLICIES)
def test_raising_matches_reference_for_every_split_kind_and_missing_policy(missing_policy, split_kind):
    assert sum(check_pruning(*grow_unpruned_tree(seed, missing_policy, split_kind)) for seed in range(10)) > 0


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 10**6),
    missing_policy=st.sampled_from(MISSING_POLICIES),
    split_kind=st.sampled_from(SPLIT_KINDS),
    weights=st.sampled_from(["unit", "integer", "fractional"]),
    missing_rate=st.sampled_from([0, 0.02, 0.3]),
    confidence=st.sampled_from([0.01, 0.25, 0.5]),
    raising=st.booleans(),
)
def test_pruning_matches_reference(seed, missing_policy, split_kind, weights, missing_rate, confidence, raising):
    tree, fit = grow_unpruned_tree(seed, missing_policy, split_kind, weights, missing_rate)
    if fit.table.weight.mean() >= 1:
        check_pruning(tree, fit, confidence, raising)


@pytest.mark.parametrize("split_kind", ["threshold", "custom"])
@pytest.mark.parametrize("missing_policy", MISSING_POLICIES)
def test_pausing_changes_nothing(missing_policy, split_kind, monkeypatch):
    monkeypatch.setattr(pessimistic, "STEPS_PER_CALL", 1)
    check_pruning(*grow_unpruned_tree(1, missing_policy, split_kind, "integer"))


@pytest.mark.parametrize(("n", "rate"), [(6, 0.206), (9, 0.143), (1, 0.750)])
def test_bound_matches_quinlan(n, rate):
    """U₂₅%(0, n) in the voting example of C4.5: Programs for Machine Learning, chapter 4."""
    assert compute_error_bound(n, 0, 0.25, NormalDist().inv_cdf(0.75)) / n == pytest.approx(rate, abs=5e-4)


@pytest.mark.parametrize("pruning", ["collapse", "pessimistic"])
@pytest.mark.parametrize("weight", [1 / 200, 1e-300])
def test_small_weights_count_as_cases(pruning, weight):
    X, y, w = generate_data(0, n=200)
    model = tk.TreeClassifier(pruning=pruning)
    tree = model.fit(X, y).tree_
    scaled = model.fit(X, y, w * weight).tree_
    assert tree.n_leaves > 3
    assert scaled.n_rows.tolist() == tree.n_rows.tolist()


def test_huge_weights_leave_only_collapsing():
    X, y, w = generate_data(0, n=200)
    trees = [tk.TreeClassifier(pruning=name).fit(X, y, w * 1e300).tree_ for name in ("collapse", "pessimistic")]
    assert trees[1].n_leaves > 3
    assert trees[0].value[trees[0].is_leaf].max(1).sum() <= trees[1].value[trees[1].is_leaf].max(1).sum() * 1.000001


def test_a_chain_deeper_than_the_recursion_limit_is_kept():
    x = np.arange(1500)
    model = tk.TreeClassifier("sklearn")
    trees = [model.set_params(pruning=p).fit(x[:, None], x % 2, 0 * x + 50).tree_ for p in (None, "pessimistic")]
    assert trees[0].depth[-1] == 1499
    assert_same_tree(*trees)


@pytest.mark.parametrize("field", [{"confidence": 0}, {"confidence": 0.6}, {"subtree_raising": "no"}])
def test_invalid_fields_are_rejected(field):
    with pytest.raises(tk.ParameterError, match=next(iter(field))):
        Pessimistic(**field)


@pytest.mark.parametrize("pruning", ["collapse", "pessimistic"])
def test_regression_is_rejected(pruning):
    with pytest.raises(tk.ParameterError, match="not for regression"):
        tk.TreeRegressor(pruning=pruning).fit([[0], [1]], [0.0, 1.0])
