"""A forest's averages, and the checks of the members that it averages."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets

import treekit as tk

pytestmark = pytest.mark.filterwarnings("ignore::treekit.TreekitWarning")
X = np.random.default_rng(0).normal(size=(120, 3))


class Curve:
    """An output whose width is the number of distinct targets in the tree's sample."""

    @tk.hookimpl
    def treekit_begin_fit(self, fit):
        return len(np.unique(fit.table.y))

    @tk.hookimpl
    def treekit_leaf_values(self, nodes):
        return {"curve": np.ones((len(nodes), nodes.fit.state[self]))}


@pytest.mark.parametrize("recipe", ["sklearn", "c45"])
@pytest.mark.parametrize("tree_count", [7, 100])
def test_probabilities_stay_within_the_members_range(recipe, tree_count):
    features, y = datasets.load_iris(return_X_y=True)
    features[::4, 2:] = np.nan
    forest = tk.ForestClassifier(tk.TreeClassifier(recipe), tree_count, oob_score=True, random_state=0).fit(features, y)
    by_member = np.array([member.predict_proba(features) for member in forest.estimators_])
    probabilities = forest.predict_proba(features)
    assert (by_member.min(axis=0) <= probabilities).all()
    assert (probabilities <= by_member.max(axis=0)).all()
    assert by_member.max() == 1
    assert np.nanmax(forest.oob_decision_function_) <= 1


@pytest.mark.parametrize("constant", [0.1, 1 / 3, -1e9 - 0.7, 1.7e308, 1e-300])
@pytest.mark.parametrize("weight", [None, np.linspace(0.1, 3, len(X))], ids=["unweighted", "weighted"])
def test_constant_target_is_predicted_exactly(constant, weight):
    y = np.full(len(X), constant)
    forest = tk.ForestRegressor(n_estimators=30, oob_score=True, random_state=0)
    models = [forest, tk.ForestRegressor(n_estimators=3, bootstrap=False), tk.BoostedRegressor(n_estimators=3)]
    for model in models:
        np.testing.assert_array_equal(model.fit(X, y, weight).predict(X), y)
    np.testing.assert_array_equal(forest.oob_prediction_, y)


def test_mean_matches_exact_arithmetic():
    forest = tk.ForestRegressor(n_estimators=13, random_state=0).fit(X, X[:, 0] * 1e307)
    by_member = np.array([member.predict(X) for member in forest.estimators_])
    expected = [float(sum(map(Fraction, column)) / 13) for column in by_member.T]
    np.testing.assert_allclose(forest.predict(X), expected, rtol=1e-12)


def test_every_output_is_averaged():
    forest = tk.ForestRegressor(tk.TreeRegressor("cart", max_depth=2), 4, random_state=0).fit(X, X[:, :2])
    values = forest.predict_values(X)
    assert values.keys() == {"prediction", "standard_error", "risk"}
    for name, mean in values.items():
        np.testing.assert_allclose(
            mean, np.mean([member.predict_values(X)[name] for member in forest.estimators_], axis=0)
        )


def test_output_of_unequal_width_is_an_error_also_after_loading(tmp_path):
    forest = tk.ForestRegressor(tk.TreeRegressor(max_depth=2, plugins=[Curve()]), 5, random_state=0).fit(X, X[:, 0])
    tk.save(forest, tmp_path / "model.json")
    loaded = tk.load(tmp_path / "model.json")
    np.testing.assert_array_equal(loaded.predict(X), forest.predict(X))
    for model in (forest, loaded):
        with pytest.raises(tk.PluginError, match="'curve': its shape"):
            model.predict_values(X)


@pytest.mark.parametrize(
    ("estimator_class", "other_X", "other_y", "message"),
    [
        (tk.ForestRegressor, X, X[:, :2], "'prediction': its shape"),
        (tk.ForestRegressor, np.hstack([X, X]), X[:, 0], "columns"),
        (tk.ForestRegressor, pd.DataFrame(X > 0).astype(str), X[:, 0], "columns"),
        (tk.ForestClassifier, X, np.arange(len(X)) % 5, "classes"),
        (tk.ForestClassifier, X, np.where(X[:, 0] > 0, "a", "b"), "classes"),
        (tk.BoostedRegressor, X, X[:, :2], "'prediction': its shape"),
        (tk.BoostedRegressor, np.hstack([X, X]), X[:, 0], "columns"),
    ],
)
def test_incompatible_member_is_rejected(estimator_class, other_X, other_y, message, tmp_path):
    model = estimator_class(n_estimators=2).fit(X, X[:, 0] > 0)
    model.estimators_.append(estimator_class.member_class("sklearn").fit(other_X, other_y))
    with pytest.raises(tk.TreekitError, match=message):
        model.predict(X)
    with pytest.raises(tk.ModelFileError, match=message):
        tk.save(model, tmp_path / "model.json")


def test_forests_on_the_same_columns_can_be_merged():
    first, second = (tk.ForestClassifier(n_estimators=3, random_state=seed).fit(X, X[:, 0] > 1) for seed in (0, 1))
    expected = (first.predict_proba(X) + second.predict_proba(X)) / 2
    first.estimators_ += second.estimators_
    np.testing.assert_allclose(first.predict_proba(X), expected)


def test_kernels_do_not_read_out_of_bounds():
    forest = tk.ForestRegressor(n_estimators=2, random_state=0).fit(X, X[:, 2])
    member = forest.estimators_[1]
    with pytest.raises(tk.DataError, match="3 columns"):
        member.tree_.walker.apply(X[:, :2])
    member.tree_ = member.tree_.replace(outputs={"prediction": np.zeros(1)})
    with pytest.raises(IndexError, match="node below 1"):
        forest.predict(X)
