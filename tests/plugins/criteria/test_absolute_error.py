import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeRegressor

import treekit as tk
from treekit_plugins.criteria.absolute_error import PinballLoss


def compute_min_loss(y, weights, quantile):
    errors = y[:, None] - y
    return (weights @ np.maximum(quantile * errors, (quantile - 1) * errors)).min() if len(y) else 0.0


class CheckedPinballLoss(PinballLoss):
    """Compares every score with brute force."""

    quantile_level = None  # set per instance, where the base class has a property

    def __init__(self, quantile, missing_policy):
        self.quantile_level = quantile
        self.missing_policy = missing_policy
        self.checked_count = 0

    @tk.hookimpl
    def treekit_place_missing(self):
        return self.missing_policy

    @tk.hookimpl
    def treekit_score_splits(self, candidates):
        scores = super().treekit_score_splits(candidates)
        nodes = candidates.nodes
        layout = candidates.layout()
        runs = candidates.spread(np.arange(len(candidates.run_node)))
        for i in range(0, len(candidates), 1 + len(candidates) // 40):
            run_slice = slice(*layout.offsets[runs[i] :][:2])
            y = nodes.y[layout.entries[run_slice]]
            w = nodes.weights[layout.entries[run_slice]]
            position = np.arange(len(y))
            branch = layout.table[i, layout.groups[run_slice]] if layout.n_low is None else position >= layout.n_low[i]
            branch = np.where(position < layout.n_known[runs[i]], branch, layout.missing_branch[i])
            assert np.bincount(branch + 1, w, len(candidates.sums) + 1)[1:] == pytest.approx(candidates.weight[:, i])
            masks = [branch >= 0] + [branch == b for b in range(branch.max() + 1)]
            node_loss, *branch_losses = (compute_min_loss(y[mask], w[mask], self.quantile_level) for mask in masks)
            assert scores[i] == pytest.approx((node_loss - sum(branch_losses)) / w[branch >= 0].sum(), abs=1e-9)
            self.checked_count += 1
        return scores


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    seed=st.integers(0, 1000),
    quantile=st.sampled_from([0.5, 0.1, 0.75]),
    missing_policy=st.sampled_from(["each_branch", "own_branch", "left_out"]),
    splitter=st.sampled_from(["subsets", "multiway", "one_vs_rest", "random_subsets"]),
    log_weight_deviation=st.sampled_from([0, 1, 4]),
)
def test_scores_match_brute_force(seed, quantile, missing_policy, splitter, log_weight_deviation):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": rng.normal(size=40), "b": rng.integers(4, size=40), "c": rng.choice(list("pqrs"), 40)})
    X = X.mask(rng.random(X.shape) < [0.2, 0, 0.2])
    criterion = CheckedPinballLoss(quantile, missing_policy)
    model = tk.TreeRegressor("sklearn", criterion=criterion, categorical_splitter=splitter, max_depth=2)
    model.fit(X, rng.normal(size=40).round(1), np.exp(log_weight_deviation * rng.normal(size=40)))
    assert criterion.checked_count


@pytest.mark.parametrize("missing_policy", ["each_branch", "own_branch", "left_out"])
@pytest.mark.parametrize(("quantile", "log_weight_deviation"), [(0.5, 0), (0.1, 1), (0.75, 4)])
def test_one_vs_rest_scores_match_brute_force(quantile, log_weight_deviation, missing_policy):
    rng = np.random.default_rng(0)
    X = np.where(rng.random((90, 2)) < [0.2, 0], np.nan, rng.geometric(0.15, (90, 2)))
    criterion = CheckedPinballLoss(quantile, missing_policy)
    options = {"categorical_splitter": "one_vs_rest", "categorical_features": [0, 1], "min_samples_leaf": 2}
    model = tk.TreeRegressor("sklearn", criterion=criterion, max_depth=3, **options)
    model.fit(X, rng.normal(size=90).round(1), np.exp(log_weight_deviation * rng.normal(size=90)))
    assert criterion.checked_count > 40


def test_one_vs_rest_isolates_the_outlier_among_many_categories():
    """A table of candidates × categories would have 10¹⁰ items."""
    codes = np.arange(200_000) // 2
    y = np.where(codes == 777, 50, np.random.default_rng(0).normal(size=len(codes)))
    options = {"categorical_splitter": "one_vs_rest", "categorical_features": [0], "min_gain": None}
    model = tk.TreeRegressor(criterion="absolute_error", max_depth=1, **options).fit(codes[:, None], y)
    assert model.tree_.root.levels[0] == (777,)


def test_scores_when_weights_move_the_median_between_extremes():
    y = np.append(np.linspace(-1, 1, 300), np.tile([-5.0, 5.0], 50))
    weights = np.append(np.full(300, 1e-3), [1.0] + [2.0] * 99)
    criterion = CheckedPinballLoss(0.5, "each_branch")
    tk.TreeRegressor("sklearn", criterion=criterion, max_depth=1).fit(np.arange(400.0)[:, None], y, weights)
    assert criterion.checked_count


@pytest.mark.parametrize("shape", [(300,), (300, 3)])
def test_tree_matches_scikit_learn(shape):
    rng = np.random.default_rng(0)
    X = rng.random((300, 3), np.float32)
    y = rng.normal(size=shape)
    weights = rng.random(300)
    options = {"criterion": "absolute_error", "max_depth": 3, "min_samples_leaf": 15}
    model = tk.TreeRegressor("sklearn", **options).fit(X, y, weights)
    reference = DecisionTreeRegressor(**options, random_state=0).fit(X, y, weights)
    assert model.tree_.root.impurity == pytest.approx(reference.tree_.impurity[0])
    assert model.predict(X) == pytest.approx(reference.predict(X))


@pytest.mark.parametrize(
    ("weights", "median"), [([1, 1, 1, 1], 3), ([3, 1, 1, 1], 1.5), ([0.3, 0.1, 0.1, 0.1], 1.5), ([1, 1, 1, 4], 9)]
)
def test_median_at_an_exact_half_is_the_midpoint(weights, median):
    model = tk.TreeRegressor(leaves="median", max_depth=0).fit([[0]] * 4, [1, 2, 4, 9], weights)
    assert model.predict_one([0]) == median


@pytest.mark.parametrize(("offset", "scale"), [(2.0**45, 1), (0, 2.0**1000), (0, 2.0**-1000)])
def test_offset_and_scale_change_nothing(offset, scale):
    rng = np.random.default_rng(1)
    X, y = rng.random((200, 3)), rng.integers(100, size=200)
    baseline, transformed = (tk.TreeRegressor(criterion="absolute_error").fit(X, t) for t in (y, y * scale + offset))
    assert np.array_equal(transformed.predict(X), baseline.predict(X) * scale + offset)
    assert transformed.tree_.root.impurity / scale == pytest.approx(baseline.tree_.root.impurity)
    assert str(transformed.tree_)
