import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import treekit as tk
from tests import naive
from tests.grow.samples import (
    MissingValuePolicy,
    assert_matches_naive,
    assert_same_tree,
    generate_data,
    make_full_tree,
    make_plugin,
    start_fit,
)
from treekit.grow.grower import grow_tree
from treekit_plugins.criteria.impurity import Gini
from treekit_plugins.criteria.variance import Variance

C, R = "classification", "regression"


def test_thresholds_are_skipped_only_for_a_concave_criterion():
    def list_scored_left_weights(concave):
        left_weights = []

        class RecordingCriterion(tk.AdditiveCriterion):
            def total_loss(self, sums):
                return sums.sum(axis=0) * naive.gini(sums / sums.sum(axis=0))

            def treekit_score_splits(self, candidates):
                left_weights.extend(candidates.weight[0].tolist())
                return super().treekit_score_splits(candidates)

        if concave:
            RecordingCriterion.concave = True
        make_full_tree(C, criterion=RecordingCriterion()).fit(np.arange(30.0)[:, None], np.arange(30) >= 12)
        return left_weights

    assert list_scored_left_weights(concave=False) == list(range(1, 30))
    assert 12 in list_scored_left_weights(concave=True)
    assert len(list_scored_left_weights(concave=True)) <= 3


def cubic(p):
    return 1 - (p**3).sum(axis=0)


class CubicTerms(Gini):
    def term(self, class_weight):
        return class_weight**3

    def scale(self, weight):
        return -1 / weight**2


class CubicTotalLoss(Gini):
    def total_loss(self, sums):
        return sums.sum(axis=0) * cubic(sums / sums.sum(axis=0))


@pytest.mark.parametrize("weights", ["integer", "fractional"])
@pytest.mark.parametrize("criterion", [CubicTerms, CubicTotalLoss])
def test_subclass_can_override_the_impurity(criterion, weights):
    X, y, w = generate_data(0, C, weights)
    tree = make_full_tree(C, criterion=criterion()).fit(X, y, w).tree_
    assert_matches_naive(tree, naive.grow_tree(X, y, w, naive.make_impurity_loss(cubic, 3)), y)


@pytest.mark.parametrize(("task", "base"), [(C, Gini), (R, Variance)])
def test_subclass_can_override_the_score(task, base):
    class Balanced(base):
        def treekit_score_splits(self, candidates):
            return candidates.weight.min(axis=0)

    model = make_full_tree(task, criterion=Balanced(), max_depth=1).fit(np.arange(20.0)[:, None], [0] * 3 + [1] * 17)
    assert model.tree_.root.threshold == 9.5


def test_overridden_loss_is_not_compiled_by_default():
    class Balanced(Variance):
        def loss(self, weight, total, constants):
            return np.array([value**2 for value in weight.tolist()])

    model = make_full_tree(R, criterion=Balanced(), max_depth=1).fit(np.arange(20.0)[:, None], [0] * 3 + [1] * 17)
    assert model.tree_.root.threshold == 9.5


@pytest.mark.parametrize("task", [C, R])
def test_wrapper_receives_every_threshold_and_changes_the_scores(task):
    class ScoreOverride:
        @tk.hookimpl(wrapper=True)
        def treekit_score_splits(self, candidates):
            return np.where(candidates.n_rows[0] == 7, 9, (yield))

    model = make_full_tree(task, plugins=[ScoreOverride()], max_depth=1).fit(
        np.arange(20.0)[:, None], [0] * 3 + [1] * 17
    )
    assert model.tree_.root.threshold == 6.5


def test_wrapper_around_a_chained_hook_is_rejected():
    class PruneWrapper:
        @tk.hookimpl(wrapper=True)
        def treekit_prune(self):
            return (yield)

    with pytest.raises(tk.PluginError, match=r"treekit_prune.*wrapper"):
        make_full_tree(C, plugins=[PruneWrapper()]).fit(*generate_data(0))


@pytest.mark.parametrize("task", [C, R])
def test_allow_splits_matches_the_equivalent_size_limit(task):
    rule = make_plugin(allow_splits=lambda self, candidates: candidates.n_rows.min(axis=0) >= 4)
    data = generate_data(5, task, "integer", n=80)
    by_limit = make_full_tree(task, min_samples_leaf=4).fit(*data).tree_
    assert_same_tree(make_full_tree(task, plugins=[rule]).fit(*data).tree_, by_limit)


HOOKS_WITH_RESULTS = [
    *("prepare_table", "row_statistics", "node_loss", "stop_growing", "select_features", "limit_branches"),
    *("place_missing", "allow_splits", "score_splits", "adjust_scores", "choose_split", "finish_split"),
    *("reject_split", "hand_down", "leaf_values", "prune"),
]


@pytest.mark.parametrize("hook", [*HOOKS_WITH_RESULTS, "begin_fit", "propose_splits", "observe"])
def test_an_exception_names_plugin_and_hook(hook):
    with pytest.raises(tk.PluginError, match=rf"^Probe\.treekit_{hook} raised ZeroDivisionError"):
        make_full_tree(C, plugins=[make_plugin(**{hook: lambda self: 1 / 0})]).fit(*generate_data(0))


@pytest.mark.parametrize("hook", HOOKS_WITH_RESULTS)
def test_an_invalid_result_names_plugin_and_hook(hook):
    with pytest.raises(tk.PluginError, match=rf"(?s)^Probe\.treekit_{hook} returned .*; return"):
        make_full_tree(C, plugins=[make_plugin(**{hook: lambda self: np.zeros((2, 2, 2))})]).fit(*generate_data(0))


def test_invalid_splits_never_reach_a_kernel():
    invalid_feature = make_plugin(finish_split=lambda self, splits: splits.replace(feature=splits.feature + 50))
    with pytest.raises(tk.PluginError, match=r"Probe\.treekit_finish_split.*feature out of range"):
        make_full_tree(C, plugins=[invalid_feature]).fit(*generate_data(0))


@pytest.mark.parametrize(
    "hooks", [{"stop_groing": lambda self: None}, {"stop_growing": lambda self, unknown_argument: None}]
)
def test_a_misspelt_hook_or_argument_is_an_error(hooks):
    with pytest.raises(tk.PluginError, match=r"(?s)Probe.*(stop_groing|unknown_argument)"):
        make_full_tree(C, plugins=[make_plugin(**hooks)]).fit(*generate_data(0))


@pytest.mark.parametrize("wrapper", [tk.Impurity, tk.SplitScore])
@pytest.mark.parametrize("result", [lambda a: a, lambda a: np.full(a.shape[-1], np.nan), lambda a: 1 / 0])
def test_error_names_the_failing_function(wrapper, result):
    def failing(argument):
        return result(argument)

    with pytest.raises(tk.PluginError, match="failing"):
        make_full_tree(C, criterion=wrapper(failing)).fit(*generate_data(0))


@pytest.mark.parametrize("policy", ["each_branch", "own_branch", naive.SHARED, naive.STAYS])
@pytest.mark.parametrize("task", [C, R])
def test_refill_with_the_training_rows_changes_nothing(task, policy):
    fit = start_fit(make_full_tree(task, missing=MissingValuePolicy(policy)), *generate_data(0, task, "fractional"))
    tree = grow_tree(fit)
    assert_same_tree(fit.refill(tree), tree)


def compute_max_weight(self, nodes):
    return {"max_weight": np.maximum.reduceat(nodes.weights, nodes.offsets[:-1])}


@pytest.mark.parametrize("extra", [[], [make_plugin(leaf_values=compute_max_weight)]], ids=["totals", "reads rows"])
@pytest.mark.parametrize("leaves", ["frequencies", "laplace"])
def test_restate_matches_refill(leaves, extra):
    fit = start_fit(make_full_tree(C, leaves=leaves, plugins=extra), *generate_data(0, C, "fractional"))
    tree = grow_tree(fit)
    stale = tree.replace(impurity=0 * tree.impurity, outputs={"proba": 0 * tree.outputs["proba"]})
    restated = fit.restate(stale)
    assert_same_tree(restated, tree)
    assert restated.outputs.keys() == tree.outputs.keys()
    for name, values in tree.outputs.items():
        assert_allclose(restated.outputs[name], values, err_msg=name)


def test_refill_with_other_rows():
    X, y, w = generate_data(0, R, "integer", n=60)
    fit = start_fit(make_full_tree(R), X, y, w)
    tree = grow_tree(fit)
    refilled = fit.refill(tree, fit.table.take(np.arange(12)))
    visited = [naive.traverse_tree(tree.splits, tree.weight, row)[1] for row in X[:12]]
    assert 0 in refilled.n_rows
    for node in range(len(tree)):
        rows = [row for row in range(12) if node in visited[row]]
        assert refilled.weight[node] == w[rows].sum()
        mean = np.average(y[rows], weights=w[rows]) if rows else refilled.prediction[tree.parent[node]]
        assert_allclose(refilled.prediction[node], mean, atol=1e-12)
    assert_array_equal(tree.n_rows[0], 60)


def test_a_pruner_can_grow_the_recipe_on_other_rows():
    regrow = make_plugin(prune=lambda self, fit: fit.grow_on(fit.table.take(np.arange(25)), {"pruning": None}))
    X, y, w = generate_data(0, R, "integer")
    tree = make_full_tree(R, pruning=regrow, max_depth=3).fit(X, y, w).tree_
    assert_matches_naive(tree, naive.grow_tree(X[:25], y[:25], w[:25], naive.variance, max_depth=3), y)
