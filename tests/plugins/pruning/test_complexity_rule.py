"""The cp rule against a recursive reference implementation that runs on fully grown trees."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import treekit as tk
from tests.grow.samples import MissingValuePolicy, assert_same_tree, generate_data, make_full_tree, make_plugin
from treekit_plugins.pruning.complexity_rule import ComplexityRule

pytestmark = pytest.mark.filterwarnings("ignore:The tree is a single leaf")

SCENARIOS = {
    "learned": {},
    "shared": {"missing": "fractional"},
    "staying": {"missing": MissingValuePolicy(tk.STAYS)},
    "multiway": {"categorical_splitter": "multiway", "categorical_features": [0]},
    "right_branch_first": {
        "plugins": [make_plugin(finish_split=lambda self, splits: splits.with_notes(left_branch=np.ones(len(splits))))]
    },
}


def compute_risks(tree):
    return tree.weight * tree.impurity if tree.classes is None else tree.value.sum(axis=1) - tree.value.max(axis=1)


def compute_complexities_recursively(tree, cp):
    """Return each node's complexity relative to the root's risk, or 0 where the rule makes a leaf."""
    risk = compute_risks(tree)
    complexity = np.zeros(len(tree))
    alpha = cp * risk[0]

    def visit(node, bound):
        max_reduction = min(risk[node], bound)
        n = tree.n_branches[node]
        if not n or max_reduction <= alpha:
            return 0, risk[node], alpha
        children = list(tree.first_child[node] + np.arange(n))
        if "left_branch" in tree.splits.notes:
            children.reverse()
        if n == 2:
            left_leaves, left_risk, _ = left = visit(children[0], max_reduction - alpha)
            max_complexity = max((risk[node] - left_risk) / (left_leaves + 1), risk[node] - risk[children[0]])
            subtrees = [left, visit(children[1], min(bound, max_complexity) - alpha)]
        else:
            subtrees = [visit(child, max_reduction - alpha * (n - 1)) for child in children]
        added_leaves, subtree_risks, complexities = map(list, zip(*subtrees, strict=True))
        for i in sorted(range(n), key=lambda i: (complexities[i], -i)):
            if (risk[node] - sum(subtree_risks)) / (sum(added_leaves) + n - 1) > complexities[i]:
                added_leaves[i] = 0
                subtree_risks[i] = risk[children[i]]
        gamma = (risk[node] - sum(subtree_risks)) / (sum(added_leaves) + n - 1)
        if gamma <= alpha:
            return 0, risk[node], gamma
        complexity[node] = gamma / risk[0]
        return sum(added_leaves) + n - 1, sum(subtree_risks), gamma

    visit(0, risk[0])
    for node in range(1, len(tree)):
        complexity[node] = min(complexity[node], complexity[tree.parent[node]])
    return complexity


@pytest.mark.parametrize("scenario", SCENARIOS)
@pytest.mark.parametrize("task", ["classification", "regression"])
@settings(max_examples=20, derandomize=True, deadline=None)
@given(seed=st.integers(0, 10**6), cp=st.floats(0.002, 0.12), weights=st.sampled_from(["unit", "fractional"]))
def test_early_stopping_equals_pruning_a_full_tree(task, scenario, seed, cp, weights):
    X, y, w = generate_data(seed, task, weights, n=90)
    full = make_full_tree(task, max_depth=8, **SCENARIOS[scenario]).fit(X, y, w).tree_
    tree = make_full_tree(task, max_depth=8, pruning=ComplexityRule(cp), **SCENARIOS[scenario]).fit(X, y, w).tree_
    complexity = compute_complexities_recursively(full, cp)
    assert_same_tree(tree, full.collapse(complexity == 0))
    assert_allclose(tree.splits.notes["complexity"][~tree.is_leaf], complexity[complexity > 0])

    table = tree.info["cp_table"]
    assert len(tree) == 1 or table["cp"][-1] == cp
    for value, n_splits, rel_error in zip(table["cp"], table["n_splits"], table["rel_error"], strict=True):
        pruned = full.collapse(complexity <= max(value, 0) * (1 + 1e-9))
        assert n_splits == np.count_nonzero(pruned.n_branches)
        assert rel_error == pytest.approx(
            compute_risks(pruned)[pruned.is_leaf].sum() / compute_risks(full)[0], abs=1e-12
        )


def test_early_stopping_grows_few_extra_nodes():
    X, y, _ = generate_data(0, "regression", n=2000)
    batch_sizes = []
    observer = make_plugin(observe=lambda self, division: batch_sizes.append(len(division.nodes)))
    tree = make_full_tree("regression", pruning="cp", plugins=[observer]).fit(X, y).tree_
    assert len(tree) <= sum(batch_sizes) < len(make_full_tree("regression").fit(X, y).tree_) / 10


def test_single_leaf_reports_the_complexity_of_its_pruned_split():
    model = make_full_tree("classification", max_depth=1, pruning=ComplexityRule(0.6))
    model.fit([[0], [0], [0], [1], [1], [1]], [0, 0, 1, 1, 1, 0])
    assert model.size_table_.to_dict("list") == {"cp": [1 / 3], "n_splits": [0], "rel_error": [1]}


def test_constant_target_has_a_cp_table_of_one_row():
    model = make_full_tree("regression", pruning="cp").fit([[0], [1]], [3, 3])
    assert model.tree_.info["cp_table"] == {"cp": [0.01], "n_splits": [0], "rel_error": [1]}


@pytest.mark.parametrize("scale", [2.0**-700, 2.0**700])
def test_the_unit_of_the_target_does_not_matter(scale):
    X, y, _ = generate_data(1, "regression", n=90)
    baseline, extreme = (make_full_tree("regression", pruning="cp").fit(X, y * each).size_table_ for each in (1, scale))
    assert_allclose(extreme, baseline)
