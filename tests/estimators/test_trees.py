import copy
import itertools
import warnings

import attrs
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError

import treekit as tk
from tests import naive
from tests.grow.samples import generate_data

STEPS = [{"categorical_splitter": "multiway"}, {"categorical_splitter__empty_branches": True}, {"max_depth": 1}]
XOR = np.array([[0, 0], [0, 1], [1, 0], [1, 1]] * 3), [0, 1, 1, 0] * 3


def test_the_worked_regression_example():
    rows = np.array([(1, 9, 55), (1, 1, 7), (1, 4, 25), (8, 9, 118), (8, 10, 124), (8, 5, 94)])
    root = tk.TreeRegressor().fit(rows[:, :2], rows[:, 2]).tree_.root
    assert (root.feature, root.threshold, root.gain) == ("x0", 4.5, pytest.approx(1722.25))
    assert [(leaf.is_leaf, leaf.prediction) for leaf in root.children] == [(True, 29), (True, 112)]
    assert [leaf.standard_error for leaf in root.children] == pytest.approx([14, 9.165], abs=1e-3)


def test_the_defaults_use_only_the_petals_of_iris():
    model = tk.TreeClassifier().fit(*load_iris(return_X_y=True, as_frame=True))
    used = model.feature_names_in_[model.feature_importances_ > 0]
    assert used.tolist() == ["petal length (cm)", "petal width (cm)"]


@attrs.frozen
class StopAt:
    depth: int = 9

    @tk.hookimpl
    def treekit_stop_growing(self, nodes):
        return nodes.depth >= self.depth


@pytest.mark.parametrize(
    "steps",
    list(itertools.permutations(STEPS)),
)
def test_a_nested_parameter_under_a_name_survives_in_any_order(steps):
    model = tk.TreeClassifier("sklearn")
    for step in steps:
        model = clone(model.set_params(**step))
    assert model.get_params()["categorical_splitter__empty_branches"] is True
    X = pd.DataFrame({"c": pd.Categorical(list("aabb"), categories=list("abc"))})
    assert model.get_parts()["categorical_splitter"].empty_branches
    assert model.fit(X, [0, 0, 1, 1]).tree_.root.levels[:2] == (("a",), ("b",))


@pytest.mark.parametrize("order", [1, -1])
def test_a_nested_parameter_of_an_object_survives_in_any_order(order):
    criterion = tk.Impurity(naive.gini)
    model = tk.TreeClassifier()
    for step in [{"criterion": criterion}, {"criterion__concave": True}][::order]:
        model = clone(model.set_params(**step))
    assert model.get_parts()["criterion"].concave
    assert not criterion.concave


def test_a_field_of_an_extra_plugin_is_a_nested_parameter():
    model = tk.TreeClassifier("sklearn", plugins=[StopAt()])
    assert model.get_params()["plugins__0__depth"] == 9
    assert [clone(model).set_params(plugins__0__depth=k).fit(*generate_data(0)).get_depth() for k in (2, 1)] == [2, 1]


@pytest.mark.parametrize(
    ("data", "rule"), [(XOR, "min_gain"), (([[0], [1], [2]], [0, 1, 1]), "min_samples_split")], ids=["xor", "small"]
)
@pytest.mark.parametrize("estimator", [tk.TreeClassifier, tk.TreeRegressor])
def test_a_default_that_prevents_the_root_split_is_named(estimator, data, rule):
    with pytest.warns(tk.TreekitWarning, match=rf'{rule}.*recipe="sklearn"') as caught:
        estimator().fit(*data)
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("params", "data"),
    [
        ({"max_depth": 0}, XOR),
        ({"min_gain": 0.3}, XOR),
        ({"min_samples_leaf": 7}, XOR),
        ({"plugins": [StopAt(0)]}, XOR),
        ({}, (XOR[0], [1] * 12)),
        ({}, (np.ones((12, 2)), XOR[1])),
    ],
)
def test_no_warning_if_the_user_or_the_data_prevents_the_root_split(params, data):
    with warnings.catch_warnings(action="error"):
        assert tk.TreeClassifier(**params).fit(*data).get_n_leaves() == 1


@pytest.mark.parametrize("method", ["predict", "predict_proba", "predict_one", "predict_values", "decision_path"])
def test_an_unfitted_method_raises_not_fitted(method):
    with pytest.raises(NotFittedError, match="Call fit"):
        getattr(tk.TreeClassifier(), method)([[1]])


@pytest.mark.parametrize("name", ["tree_", "classes_", "feature_importances_", "feature_names_in_", "n_features_in_"])
def test_an_unfitted_attribute_raises_not_fitted(name):
    with pytest.raises(NotFittedError, match="Call fit"):
        getattr(tk.TreeClassifier(), name)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"recipe": "sklern"}, "'sklern'.*Did you mean 'sklearn'"),
        ({"recipe": 3}, "recipe must be a name"),
        ({"criterion": "Gini"}, "'Gini'.*gini, entropy"),
        ({"criterion": "variance"}, "criterion Variance is not for classification"),
        ({"criterion": None}, "criterion cannot be None"),
        ({"splitter": "fastest"}, "splitter 'fastest'.*best"),
        ({"splitter": None}, "splitter cannot be None"),
        ({"leaves": None}, "leaves cannot be None"),
        ({"missing": "drop"}, "missing 'drop'.*learned"),
        ({"max_depth": -1}, "max_depth must be an integer of at least 0"),
        ({"max_depth": 2.5}, "max_depth must be an integer"),
        ({"max_depth": True}, "max_depth must be an integer"),
        ({"max_depth": [2]}, "max_depth must be an integer"),
        ({"min_samples_leaf": 0}, "min_samples_leaf must be .* at least 1"),
        ({"min_samples_split": 1.5}, "min_samples_split must be .* fraction"),
        ({"min_gain": np.nan}, "min_gain must be a number"),
        ({"min_weight_fraction_leaf": 0.6}, "min_weight_fraction_leaf .* at most 0.5"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"random_state": "seed"}, "random_state must be"),
        ({"plugins": StopAt()}, "plugins must be a list"),
        ({"plugins": [3]}, r"plugins\[0\] must be .* not 3"),
        ({"plugins": [StopAt()], "plugins__0__dept": 1}, "dept cannot be set.*depth"),
        ({"pruning__alpha": 0.1}, "pruning__alpha cannot be set: there is no pruning"),
        ({"criterion": tk.SplitScore(np.sum, max_classes=2)}, "at most 2 classes.*has 3"),
        ({"max_deep": 3}, "'max_deep'.*max_depth"),
    ],
)
def test_an_invalid_parameter_is_named_with_valid_values(params, message):
    with pytest.raises(tk.ParameterError, match=message):
        tk.TreeClassifier().set_params(**params).fit(*generate_data(0))


def test_equal_values_of_different_types_do_not_share_cached_plugins():
    leaves = [tk.TreeClassifier(min_samples_leaf=rows).fit(*generate_data(0)).get_n_leaves() for rows in (1, 1.0)]
    assert leaves[0] > leaves[1] == 1


@pytest.mark.parametrize("estimator", [tk.TreeClassifier, tk.TreeRegressor])
def test_inputs_are_not_modified(estimator):
    X, y, w = generate_data(0, weights="fractional")
    X[0] = -0.0
    w[1] = 0
    for weights in (w, w + 1):
        inputs = (X, y.astype(float), weights)
        before = copy.deepcopy(inputs)
        estimator().fit(*inputs).predict(X)
        assert [array.tobytes() for array in inputs] == [array.tobytes() for array in before]
        assert all(array.flags.writeable for array in inputs)
    frame = pd.DataFrame({"x": X[:, 2], "c": list("ab") * 19 + [None] * 2})
    before = frame.copy()
    estimator().fit(frame, y).predict(frame)
    pd.testing.assert_frame_equal(frame, before)
