import functools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import treekit as tk
from tests.grow.samples import assert_same_tree, generate_data, make_plugin


def make_mixed_table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.normal(size=300), "b": rng.choice(list("abcdefghijklmnop"), 300)})
    return X, (X["a"] + X["b"].isin(list("aeiou")) + rng.normal(size=300) > 0.5).to_numpy()


@pytest.mark.parametrize("recipe", ["default", "sklearn", "c45", "cart", "id3"])
def test_abstaining_scorer_changes_nothing(recipe):
    X, y = make_mixed_table()
    abstaining = make_plugin(score_splits=lambda self, candidates: None)
    expected = tk.TreeClassifier(recipe).fit(X, y).tree_
    assert str(tk.TreeClassifier(recipe, plugins=[abstaining]).fit(X, y).tree_) == str(expected)


def test_scorer_among_the_plugins_acts_as_the_criterion():
    X, y = make_mixed_table()
    balanced = make_plugin(score_splits=lambda self, candidates: candidates.weight.min(axis=0))
    expected = tk.TreeClassifier(criterion=balanced).fit(X, y).tree_
    assert expected.n_leaves > 20  # the recipe's min_gain, which measures Gini, would have stopped at the root
    assert_same_tree(tk.TreeClassifier(plugins=[balanced]).fit(X, y).tree_, expected)


def stop_at(nodes, depth):
    return nodes.depth >= depth


class StopAtTwo:
    def __call__(self, nodes):
        return nodes.depth >= 2


@pytest.mark.parametrize(
    "hook",
    [
        staticmethod(functools.partial(stop_at, depth=2)),
        functools.partialmethod(lambda self, depth, nodes: nodes.depth >= depth, 2),
        StopAtTwo(),
        lambda self, *, nodes: nodes.depth >= 2,
        lambda self, **arguments: arguments["nodes"].depth >= 2,
        property(lambda self: StopAtTwo()),
    ],
)
def test_hook_may_be_any_callable(hook):
    rule = type("Rule", (), {"treekit_stop_growing": hook})()
    assert tk.TreeClassifier("sklearn", plugins=[rule]).fit(*make_mixed_table()).get_depth() == 2


def test_criterion_sees_only_allowed_candidates():
    min_sizes = []

    def score(branches):
        min_sizes.append(branches.sum(axis=1).min())
        return branches.sum(axis=1).min(axis=0)

    rule = make_plugin(allow_splits=lambda self, candidates: candidates.n_rows.min(axis=0) >= 10)
    tk.TreeClassifier("sklearn", criterion=tk.SplitScore(score), plugins=[rule]).fit(*make_mixed_table())
    assert min(min_sizes) == 10


def test_adjusted_score_cannot_create_a_split():
    X = np.column_stack([np.zeros(20), np.arange(20.0)])
    constant_scorer = make_plugin(adjust_scores=lambda self, scores: np.ones(scores.shape))
    model = tk.TreeClassifier("sklearn", plugins=[constant_scorer], max_depth=1).fit(X, np.arange(20) >= 5)
    assert (model.tree_.splits.feature[0], model.tree_.root.threshold) == (1, 4.5)


@pytest.mark.parametrize(
    "hooks",
    [
        {"leaf_values": lambda self, nodes: {"prediction": np.maximum.reduceat(nodes.y, nodes.offsets[:-1])}},
        {"prune": lambda self, tree: tree.replace(outputs={**tree.outputs, "prediction": tree.value + 1})},
    ],
)
def test_replaced_prediction_has_no_standard_error(hooks):
    X, y, _ = generate_data(0, "regression")
    assert "standard_error" not in tk.TreeRegressor(max_depth=1, plugins=[make_plugin(**hooks)]).fit(X, y).tree_.outputs
    assert_array_equal(tk.TreeRegressor(max_depth=0).fit(X, y).tree_.outputs["standard_error"] > 0, [True])
