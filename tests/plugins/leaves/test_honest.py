import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import treekit as tk

rng = np.random.default_rng(0)
X = rng.normal(size=(120, 2))
Y = X[:, 0] + rng.normal(size=120)


class Spy:
    """Records the rows that pruners are given."""

    def __init__(self):
        self.row_masks = []

    @tk.hookimpl
    def treekit_prune(self, fit):
        self.row_masks.append(np.isin(X[:, 0], fit.table.X[:, 0]))


@pytest.mark.parametrize(
    ("estimator", "criterion", "y", "compute_expected"),
    [
        (tk.TreeRegressor, "variance", Y, np.mean),
        (tk.TreeRegressor, "absolute_error", Y, np.median),
        (tk.TreeClassifier, "gini", Y > 0, lambda y: [1 - y.mean(), y.mean()]),
    ],
)
def test_splits_use_training_rows_and_values_use_held_out_rows(estimator, criterion, y, compute_expected):
    spy = Spy()
    params = {"criterion": criterion, "ccp_alpha": 0.003}
    model = estimator("sklearn", leaves="honest", plugins=[spy], **params).fit(X, y)
    tree = model.tree_
    is_held_out = ~spy.row_masks[0]
    assert is_held_out.sum() == 60
    assert_array_equal(
        tree.splits.cut, estimator("sklearn", **params).fit(X[~is_held_out], y[~is_held_out]).tree_.splits.cut
    )
    reaches = model.decision_path(X).toarray().T.astype(bool) & is_held_out
    outputs = tree.outputs[tree.prediction_output]
    assert criterion == "gini" or not reaches.any(axis=1).all()
    for node, rows in enumerate(reaches):
        assert_allclose(outputs[node], compute_expected(y[rows]) if rows.any() else outputs[tree.parent[node]])


def test_pruning_folds_get_no_second_holdout():
    spy = Spy()
    model = tk.TreeRegressor("cart", leaves="honest", plugins=[spy])
    model.set_params(pruning__select="min", pruning__folds=3).fit(X, Y)
    assert [rows.sum() for rows in spy.row_masks] == [60, 40, 40, 40]
    assert np.any(spy.row_masks, axis=0).sum() == 60


def test_shrinkage_applies_to_the_held_out_predictions():
    unshrunk, shrunk = (
        tk.TreeRegressor(leaves="honest", max_depth=1, pruning=p).fit(X, Y).tree_.prediction
        for p in (None, "shrinkage")
    )
    assert_allclose(shrunk, unshrunk[0] + (unshrunk - unshrunk[0]) * 60 / 70)


@pytest.mark.parametrize("kind", [tk.ForestClassifier, tk.ForestRegressor, tk.BoostedRegressor])
@pytest.mark.parametrize("parameters", [{"leaves": "honest"}, {"pruning": "reduced_error"}], ids=str)
def test_each_tree_of_an_ensemble_holds_out_other_rows(kind, parameters):
    growing_masks = []

    def record_rows(nodes):
        growing_masks.append(np.isin(X[:, 0], nodes.table.X[:, 0]))
        return nodes.depth >= 0

    tree = kind.member_class("sklearn", plugins=[tk.StopWhen(record_rows)], **parameters)
    options = {} if kind is tk.BoostedRegressor else {"bootstrap": False}
    kind(tree, 30, random_state=0, **options).fit(X, Y > 0 if kind is tk.ForestClassifier else Y)
    assert len(np.unique(growing_masks, axis=0)) == 30
    assert np.any(growing_masks, axis=0).all()
    assert not np.all(growing_masks, axis=0).any()
