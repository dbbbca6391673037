import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import treekit as tk
from tests import naive
from tests.grow.samples import (
    MissingValuePolicy,
    assert_matches_naive,
    assert_same_tree,
    assert_search_used,
    generate_data,
    make_full_tree,
    make_plugin,
)
from treekit.grow.config import override_config

pytestmark = [pytest.mark.filterwarnings("ignore::treekit.TreekitWarning"), pytest.mark.usefixtures("each_source")]
C, R = "classification", "regression"


def tsallis(p):
    return (1 - (p**1.5).sum(axis=0)) / 0.5


def wavy(p):
    return (np.sin(7 * np.pi * p) ** 2).sum(axis=0) + naive.gini(p)


def spread_of_proportions(branches):
    return (branches / branches.sum(axis=1, keepdims=True)).std(axis=0).sum(axis=0)


GINI = naive.make_impurity_loss(naive.gini, 3)
CRITERIA = {
    "gini": (C, "gini", {"loss": GINI}),
    "entropy": (C, "entropy", {"loss": naive.make_impurity_loss(naive.entropy, 3)}),
    "variance": (R, "variance", {"loss": naive.variance}),
    "rmse": (R, "rmse", {"loss": naive.variance, "root": True}),
    "concave": (C, tk.Impurity(tsallis, concave=True), {"loss": naive.make_impurity_loss(tsallis, 3)}),
    "wavy": (C, tk.Impurity(wavy), {"loss": naive.make_impurity_loss(wavy, 3)}),
    "score": (
        C,
        tk.SplitScore(spread_of_proportions),
        {"loss": GINI, "score": naive.make_class_weight_score(spread_of_proportions, 3)},
    ),
}
PLACEMENTS = ["each_branch", "own_branch", naive.SHARED, naive.STAYS, naive.HEAVIEST]


def assert_equals_naive(name, seed, weights, params, rules, missing_rate=0.15):
    task, criterion, reference = CRITERIA[name]
    X, y, w = generate_data(seed, task, weights, missing_rate, n=28)
    tree = make_full_tree(task, criterion=criterion, **params).fit(X, y, w).tree_
    assert_matches_naive(tree, naive.grow_tree(X, y, w, **reference, **rules), y)
    return tree


@pytest.mark.parametrize("placement", PLACEMENTS)
@pytest.mark.parametrize("weights", ["unit", "integer", "fractional"])
@pytest.mark.parametrize("name", CRITERIA)
def test_full_tree(name, weights, placement):
    assert_equals_naive(
        name, PLACEMENTS.index(placement), weights, {"missing": MissingValuePolicy(placement)}, {"missing": placement}
    )


@pytest.mark.parametrize("evaluator", ["compiled scan", "filtered candidates", "all candidates"])
@pytest.mark.parametrize("placement", ["each_branch", naive.STAYS])
@pytest.mark.parametrize("name", ["gini", "entropy", "variance"])
def test_each_source_and_evaluator(name, placement, evaluator, each_source):
    with override_config(evaluator=evaluator):
        params = {"missing": MissingValuePolicy(placement), "min_samples_leaf": 2}
        tree = assert_equals_naive(name, 5, "integer", params, {"missing": placement, "min_leaf": 2})
    assert_search_used(tree, f"{each_source} for 3 features", f"thresholds: {evaluator}")


@settings(max_examples=120, derandomize=True, deadline=None, database=None)
@given(
    name=st.sampled_from(list(CRITERIA)),
    seed=st.integers(0, 10_000),
    weights=st.sampled_from(["unit", "integer", "fractional"]),
    placement=st.sampled_from(PLACEMENTS),
    missing_rate=st.sampled_from([0, 0.2, 0.6]),
    limits=st.tuples(st.integers(1, 4), st.integers(2, 9), st.integers(1, 5), st.sampled_from([0, 0.11, 0.23])),
)
def test_tree_under_limits(name, seed, weights, placement, missing_rate, limits):
    depth, split, leaf, fraction = limits
    params = {
        "max_depth": depth,
        "min_samples_split": split,
        "min_samples_leaf": leaf,
        "missing": MissingValuePolicy(placement),
    }
    rules = {"max_depth": depth, "min_split": split, "min_leaf": leaf, "missing": placement}
    rules["min_weight"] = fraction * generate_data(seed, C, weights, missing_rate, n=28)[2].sum()
    assert_equals_naive(name, seed, weights, {**params, "min_weight_fraction_leaf": fraction}, rules, missing_rate)


@pytest.mark.parametrize("name", ["gini", "entropy", "variance", "rmse"])
def test_min_gain(name):
    assert_equals_naive(name, 7, "integer", {"min_gain": 0.12}, {"min_gain": lambda loss: 0.12})
    assert_equals_naive(name, 7, "fractional", {"min_gain": tk.Scaled(0.22)}, {"min_gain": lambda loss: 0.22 * loss})


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", ["gini", "entropy", "variance", "concave"])
def test_every_split_is_best_under_weights_that_span_fifteen_powers_of_ten(name, seed):
    task, criterion, reference = CRITERIA[name]
    X, y, w = generate_data(seed, task, "spanning", n=24)
    model = make_full_tree(task, criterion=criterion).fit(X, y, w)
    tree, node_rows, score = (
        model.tree_,
        model.decision_path(X).toarray().T > 0,
        naive.make_gain_score(reference["loss"]),
    )
    for node in np.flatnonzero(~tree.is_leaf):
        rows, first = node_rows[node], tree.first_child[node]
        best = max(cut[0] for cut in naive.score_threshold_splits(X[rows], y[rows], w[rows], score))
        taken = score(y, w, [np.flatnonzero(child) for child in node_rows[first : first + 2]])
        assert taken == pytest.approx(best, rel=1e-6, abs=1e-12)
    assert tree.impurity.min() >= 0
    np.testing.assert_allclose(tree.weight, node_rows @ w)
    np.testing.assert_allclose(model.predict(X), y, atol=1e-9)


@pytest.mark.parametrize("placement", ["each_branch", naive.SHARED])
@pytest.mark.parametrize("weights", ["integer", "fractional"])
@pytest.mark.parametrize("name", ["gini", "variance", "concave"])
def test_gaps_and_weight_limits_by_feature(name, weights, placement):
    gaps, min_weights = np.array([0, 0.25, 0.1]), np.array([6.5, 1.5, 3.5])
    splitter = make_plugin(
        propose_splits=lambda self, search: search.offer_cuts(np.ones(3, bool), gaps=gaps),
        limit_branches=lambda self: tk.BranchLimit(weight=min_weights[:, None]),
    )
    params = {"splitter": splitter, "missing": MissingValuePolicy(placement)}
    assert_equals_naive(name, 3, weights, params, {"gaps": gaps, "min_weight": min_weights, "missing": placement})


@pytest.mark.parametrize("placement", ["each_branch", naive.SHARED, naive.STAYS])
@pytest.mark.parametrize("weights", ["integer", "fractional"])
@pytest.mark.parametrize("name", ["gini", "variance", "concave", "score"])
class TestTreeDoesNotDependOn:
    @pytest.fixture(autouse=True)
    def grow_with_defaults(self, name, weights, placement):
        task, criterion, _ = CRITERIA[name]
        self.data = generate_data(11, task, weights, n=300)
        self.model = make_full_tree(
            task, criterion=criterion, missing=MissingValuePolicy(placement), max_depth=6, min_samples_leaf=2
        )
        self.tree = self.model.fit(*self.data).tree_

    def test_row_order(self):
        order = np.random.default_rng(0).permutation(300)
        assert_same_tree(self.model.fit(*(values[order] for values in self.data)).tree_, self.tree)

    @pytest.mark.parametrize(
        "settings",
        [{"min_threaded_cells": 0, "cells_per_job": 100}, {"threshold_block_size": 7}, {"max_batch_cells": 0}],
        ids=["threads", "block size", "batch size"],
    )
    def test_configuration(self, settings):
        with override_config(**settings):
            assert_same_tree(self.model.set_params(n_jobs=3).fit(*self.data).tree_, self.tree)
