"""Edge cases that are known to cause bugs in tree libraries."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import treekit as tk
from tests import naive
from tests.grow.samples import assert_same_tree, generate_data, make_full_tree

CLASSIFICATION = "classification"
REGRESSION = "regression"
both_tasks = pytest.mark.parametrize("task", [CLASSIFICATION, REGRESSION])
STEPS = np.arange(7)


def make_frame(values):
    return pd.DataFrame({"v": values})


def assert_same_splits(model, other):
    for name in ("feature", "threshold", "missing"):
        assert_array_equal(getattr(model.tree_.splits, name), getattr(other.tree_.splits, name))


def make_adjacent_floats(start, dtype=np.float64):
    return list(itertools.accumulate(STEPS[1:], lambda x, _: np.nextafter(x, dtype(np.inf)), initial=dtype(start)))


@both_tasks
@pytest.mark.parametrize(
    "values",
    [
        2**31 + STEPS,
        2**53 - 7 + STEPS,
        2**62 + 2**20 * STEPS,
        1.9e9 + STEPS / 1e6,
        *map(make_adjacent_floats, [-1.5e-323, 1e-300, 2 - 6e-16, -3.3, 1.79e308, -np.inf]),
        make_adjacent_floats(0.7, np.float32),
        [-np.inf, -1.7e308, 1.6e308, 1.7e308, np.inf, np.nan],
        [np.inf, -np.inf],
        [np.inf, np.nan],
        pd.date_range("2031-05-01", periods=7, freq="ms", tz="Europe/Oslo"),
        ["null", "NaN", "N/A", "", " ", "7", "07", "7.0", None],
    ],
)
def test_distinct_values_are_separated(task, values):
    X = make_frame(values)
    y = np.arange(len(values))
    model = make_full_tree(task).fit(X, y)
    assert_array_equal(model.predict(X), y)
    assert model.get_n_leaves() == len(y)


@pytest.mark.parametrize("values", [2**53 + STEPS, -(2**63) + STEPS, np.uint64(2**64 - 9) + STEPS.astype(np.uint64)])
def test_integers_that_float64_would_merge_are_rejected(values):
    with pytest.raises(tk.DataError, match="'v'"):
        make_full_tree(CLASSIFICATION).fit(make_frame(values), STEPS)


def test_the_threshold_is_the_midpoint_and_routes_left():
    model = make_full_tree(CLASSIFICATION).fit([[3.0], [4.0]], ["low", "high"])
    probes = [[-np.inf], [3.5], [np.nextafter(3.5, 4)], [np.inf]]
    assert model.predict(probes).tolist() == ["low", "low", "high", "high"]


@both_tasks
@pytest.mark.parametrize(
    "layout",
    [
        lambda X: X.astype(np.float32),
        lambda X: X.astype(">f8"),
        lambda X: X.astype(object),
        lambda X: X.repeat(2, axis=1)[:, ::2],
        lambda X: X[::-1].copy()[::-1],
        np.asfortranarray,
        np.ndarray.tolist,
        pd.DataFrame,
    ],
)
def test_the_layout_of_the_input_changes_nothing(task, layout):
    X, y, w = generate_data(0, task, "integer")
    X = X.astype(np.float32).astype(float)
    baseline = make_full_tree(task).fit(X, y, w)
    model = make_full_tree(task).fit(layout(X), y.repeat(2)[::2], w.repeat(2)[::2])
    assert_same_tree(model.tree_, baseline.tree_)
    assert_array_equal(model.predict(layout(X)), baseline.predict(X))


@pytest.mark.parametrize("recipe", ["default", "sklearn"])
@pytest.mark.parametrize("criterion", ["variance", "rmse"])
@pytest.mark.parametrize(
    ("offset", "scale"),
    [(2.0**40, 1), (-(2.0**30), 2.0**-10), *((0, 10.0**k) for k in (-305, -170, -45, 45, 160, 307))],
)
def test_shifting_or_scaling_the_target_moves_no_split(recipe, criterion, offset, scale):
    X, y, w = generate_data(1, REGRESSION, "fractional", n=80)
    baseline, transformed = (
        tk.TreeRegressor(recipe, criterion=criterion).fit(X, t, w) for t in (y, offset + scale * y)
    )
    assert_same_splits(transformed, baseline)
    assert_allclose((transformed.predict(X) - offset) / scale, baseline.predict(X), atol=1e-3 if offset else 1e-9)
    assert_allclose(transformed.feature_importances_, baseline.feature_importances_)


@pytest.mark.parametrize("outlier", [1e12, 1e45, 1e100])
def test_an_outlier_hides_no_smaller_step(outlier):
    y = np.array([outlier, 1, 1, 2, 2, 3, 3])
    model = make_full_tree(REGRESSION).fit(STEPS[:, None], y)
    assert_allclose(model.predict(STEPS[:, None]), y)
    assert model.get_n_leaves() == 4


@pytest.mark.parametrize("scale", [1e-300, 1e-45, 0.1, 3, 1e6, 1e13, 1e45, 1e300])
@pytest.mark.parametrize(
    ("task", "criterion"), [(CLASSIFICATION, "gini"), (CLASSIFICATION, "entropy"), (REGRESSION, "variance")]
)
def test_scaling_the_weights_moves_no_split(task, criterion, scale):
    X, y, w = generate_data(2, task, "integer", n=80)
    baseline, scaled = (make_full_tree(task, criterion=criterion).fit(X, y, weights) for weights in (w, w * scale))
    assert_same_splits(scaled, baseline)
    assert_allclose(scaled.tree_.weight, baseline.tree_.weight * scale)


@both_tasks
@pytest.mark.parametrize("small_weight", [1e-12, 1e-20, 1e-100])
def test_rows_of_tiny_weight_are_still_fitted(task, small_weight):
    X, y, _ = generate_data(3, task, missing_rate=0)
    model = make_full_tree(task).fit(X, y, np.where(np.arange(40) % 3, small_weight, 1))
    assert_allclose(model.predict(X), y, atol=1e-9)


@both_tasks
@pytest.mark.parametrize("seed", range(4))
def test_an_integer_weight_equals_repeated_rows_including_zero(task, seed):
    X, y, w = generate_data(seed, task, "integer")
    X = pd.DataFrame(X).rename(columns=str).assign(c=np.random.default_rng(seed).choice(list("pqrs"), 40))
    copies = np.arange(40).repeat(w.astype(int) - 1)
    weighted = make_full_tree(task).fit(X, y, w - 1)
    repeated = make_full_tree(task).fit(X.iloc[copies], y[copies])
    assert_same_splits(weighted, repeated)
    assert_allclose(weighted.tree_.value, repeated.tree_.value, atol=1e-12)


@both_tasks
@pytest.mark.parametrize("invalid_value", [np.nan, None, np.inf, -np.inf])
def test_a_non_finite_target_is_rejected(task, invalid_value):
    with pytest.raises(tk.DataError, match=r"y is .* row 1"):
        make_full_tree(task).fit([[0], [1], [2]], [0, invalid_value, 1])


@pytest.mark.parametrize("w", [[1, 2], [0, 0, 0], [1, None, 1], [1, np.nan, 1], [np.inf, 1, 1], [1, -1e-300, 1]])
def test_invalid_weights_are_rejected(w):
    with pytest.raises(tk.DataError, match="sample_weight"):
        make_full_tree(REGRESSION).fit([[0], [1], [2]], [0, 1, 1], w)


@pytest.mark.parametrize(
    "labels", [["null", "", "NaN"], ["2", "02", "2.0"], [2**62, -1, 5], [True, False], [4.0, -2.0]]
)
def test_predicted_labels_keep_their_value_and_type(labels):
    X = STEPS[: len(labels), None]
    model = make_full_tree(CLASSIFICATION).fit(X, labels)
    assert repr(model.predict(X).tolist()) == repr(labels)
    assert model.classes_.tolist() == sorted(labels)
    assert model.classes_[model.predict_proba(X).argmax(axis=1)].tolist() == labels


@both_tasks
def test_refitting_resets_all_state(task):
    model = make_full_tree(task)
    first = model.fit(*generate_data(0, task)).tree_
    model.fit(make_frame(["a", "b"]), [5, 6]).fit(*generate_data(0, task))
    assert_same_tree(model.tree_, first)
    assert not hasattr(model, "feature_names_in_")


@both_tasks
def test_parity_is_learnt_through_splits_that_gain_nothing(task):
    X = np.array(list(itertools.product([0, 1], repeat=4)))
    assert_array_equal(make_full_tree(task).fit(X, X.sum(axis=1) % 2).predict(X), X.sum(axis=1) % 2)


def test_a_tree_deeper_than_the_recursion_limit():
    X = np.arange(1300)[:, None]
    y = np.arange(1300) % 2
    model = pickle.loads(pickle.dumps(make_full_tree(CLASSIFICATION).fit(X, y)))
    assert model.get_depth() == 1299
    assert_array_equal(model.predict(X), y)
    assert model.decision_path(X[-1:]).sum() == 1300


@both_tasks
@pytest.mark.parametrize("non_missing", [[4.0, 4.0], [-1.0, 9.0], ["a", "a"], [True, False]])
def test_missingness_can_be_the_only_signal(task, non_missing):
    X = make_frame([*non_missing, None, None, None])
    model = make_full_tree(task).fit(X, [0, 0, 1, 1, 1])
    assert (model.get_n_leaves(), model.predict(X).tolist()) == (2, [0, 0, 1, 1, 1])


@both_tasks
@pytest.mark.parametrize(("seen", "unseen"), [([0.0, 1.0], [np.nan]), (["b", "y"], ["a", "m", "z", None])])
@pytest.mark.parametrize(("w", "heavier"), [([1, 1, 1], 0), ([1, 1, 2.5], 1)])
def test_a_value_never_seen_follows_the_heavier_branch(task, seen, unseen, w, heavier):
    for first, second in (seen, seen[::-1]):
        model = make_full_tree(task).fit(make_frame([first, first, second]), [0, 0, 1], w)
        assert set(model.predict(make_frame(unseen))) == {heavier}


def test_columns_are_found_by_name():
    X = pd.DataFrame({"a; b": [0, 0, 1, 1], "naïve 'c'": [0, 1, 0, 1]})
    model = make_full_tree(CLASSIFICATION).fit(X, list("wxyz"))
    assert model.predict(X.assign(more="text").iloc[:, ::-1]).tolist() == list("wxyz")
    with pytest.raises(tk.DataError, match="a; b"):
        model.predict(X.drop(columns="a; b"))


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_an_instant_is_the_same_in_any_unit_and_zone(unit):
    when = pd.Series([*pd.date_range("2025-10-26", periods=6, freq="30min", tz="UTC"), pd.NaT])
    model = make_full_tree(CLASSIFICATION).fit(make_frame(when), STEPS)
    assert_array_equal(model.predict(make_frame(when.dt.tz_convert("Europe/Berlin").dt.as_unit(unit))), STEPS)


def compute_grouped_loss(loss, y, w, groups):
    return sum(w[groups == g].sum() * loss(y[groups == g], w[groups == g]) for g in np.unique(groups))


@pytest.mark.parametrize("min_samples_leaf", [1, 14])
@pytest.mark.parametrize("n_classes", [0, 2, 5])
@pytest.mark.parametrize("seed", range(3))
def test_a_stump_finds_the_best_category_subset(seed, n_classes, min_samples_leaf):
    rng = np.random.default_rng(seed)
    codes = rng.integers(0, 7, 45)
    y = rng.integers(0, n_classes or 9, 45)
    w = rng.uniform(0.2, 2, 45)
    X = make_frame(np.array([*"abcdef", None])[codes])
    loss = naive.make_impurity_loss(naive.gini, n_classes) if n_classes else naive.variance
    sides = [np.array(subset)[codes] for subset in itertools.product([0, 1], repeat=7)]
    best = min(
        compute_grouped_loss(loss, y, w, side)
        for side in sides
        if min_samples_leaf <= side.sum() <= 45 - min_samples_leaf
    )
    model = make_full_tree(
        CLASSIFICATION if n_classes else REGRESSION, max_depth=1, min_samples_leaf=min_samples_leaf
    ).fit(X, y, w)
    assert compute_grouped_loss(loss, y, w, model.apply(X)) == pytest.approx(best)


def test_hundreds_of_categories_with_many_classes():
    codes = np.arange(800) % 400
    X = make_frame([f"level {k}" for k in codes])
    y = codes * 11 % 15
    assert_array_equal(make_full_tree(CLASSIFICATION).fit(X, y).predict(X), y)


@pytest.mark.parametrize("weights", ["unit", "integer", "fractional"])
@pytest.mark.parametrize("seed", range(3))
def test_an_absolute_error_stump_minimizes_the_error(seed, weights):
    def compute_min_error(y, w):
        return min(w @ np.abs(y - centre) for centre in y) / w.sum()

    X, y, w = generate_data(seed, REGRESSION, weights, n=15)
    best = compute_min_error(y, w) - max(
        candidate[0] for candidate in naive.score_threshold_splits(X, y, w, naive.make_gain_score(compute_min_error))
    )
    model = make_full_tree(REGRESSION, criterion="absolute_error", max_depth=1).fit(X, y, w)
    assert np.average(np.abs(model.predict(X) - y), weights=w) == pytest.approx(best)


@pytest.mark.parametrize("alpha", [0.003, 0.02, 0.1, 0.4, 9])
def test_pruning_returns_the_subtree_of_minimum_cost(alpha):
    data = generate_data(0, REGRESSION, "fractional")
    full = make_full_tree(REGRESSION).fit(*data).tree_
    pruned = make_full_tree(REGRESSION, ccp_alpha=alpha).fit(*data).tree_

    def compute_cost(node, may_prune):
        leaf_cost = node.impurity * node.weight / full.weight[0] + alpha
        child_costs = [compute_cost(c, may_prune) for c in node.children]
        return leaf_cost if not child_costs or (may_prune and leaf_cost < sum(child_costs)) else sum(child_costs)

    assert compute_cost(pruned.root, may_prune=False) == pytest.approx(compute_cost(full.root, may_prune=True))
