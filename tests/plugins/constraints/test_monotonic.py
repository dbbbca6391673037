import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import treekit as tk
from treekit.hooks import registry

pytestmark = pytest.mark.filterwarnings("ignore:The tree is a single leaf")


def predict_scores(model, X):
    return model.predict_proba(X)[:, 1] if hasattr(model, "classes_") else model.predict(X)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("signs", [[1, -1, 0], [0, 0, 0]])
def test_predictions_match_scikit_learn(seed, signs):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(600, 3)).astype(np.float32)
    weight = rng.uniform(1, 2, 600)
    y = X[:, 0] + np.sin(3 * X[:, 0]) - X[:, 1] + 2 * X[:, 2] + rng.normal(size=600)
    params = {"monotonic_cst": signs, "max_depth": 5, "min_samples_leaf": 15}
    pairs = [(tk.TreeRegressor, DecisionTreeRegressor, y), (tk.TreeClassifier, DecisionTreeClassifier, y > 0)]
    for estimator_class, reference_class, target in pairs:
        expected = predict_scores(reference_class(random_state=0, **params).fit(X, target, weight), X)
        assert_allclose(
            predict_scores(estimator_class("sklearn", **params).fit(X, target, weight), X), expected, atol=1e-9
        )


PLUGINS = [
    (entry.kind, entry.name, task)
    for entry in registry.list_entries()
    if entry.built_in and entry.kind in registry.STRATEGY_KINDS
    for task in tk.get_tags(entry.value).tasks
]


@pytest.mark.parametrize(("kind", "name", "task"), PLUGINS)
def test_constraint_holds_with_every_plugin(kind, name, task):
    rng = np.random.default_rng(1)
    n = 200
    X = pd.DataFrame(rng.normal(size=(n, 3)), columns=["up", "down", "free"]).assign(
        category=rng.choice(list("abc"), n)
    )
    y = X.up + 2 * np.sin(4 * X.up) - X.down + X.free + (X.category == "a") + rng.normal(size=n)
    y = y > 0 if task == "classification" else y - y.min()
    X = X.mask(rng.random(X.shape) < 0.15)
    probes = pd.concat([X[:40], X[:5].assign(category="new")])
    grid = probes.iloc[np.arange(45).repeat(50)]
    estimator = tk.TreeClassifier if task == "classification" else tk.TreeRegressor
    n_fitted = 0
    for recipe in ("sklearn", "cart", "id3", "c45")[: 4 if task == "classification" else 2]:
        model = estimator(recipe, monotonic_cst={"up": 1, "down": -1}, max_depth=6, random_state=0, **{kind: name})
        if "missing__max_surrogates" in model.get_params():
            model.set_params(missing__max_surrogates=0)
        try:
            model.fit(X, y)
        except tk.ParameterError as error:
            if "does not go with" not in str(error):
                raise
            continue
        n_fitted += 1
        for column, sign in model.monotonic_cst.items():
            predictions = predict_scores(model, grid.assign(**{column: np.tile(np.linspace(-3, 3, 50), 45)}))
            assert (sign * np.diff(predictions.reshape(45, 50))).min() >= -1e-12, recipe
    assert n_fitted


@pytest.mark.parametrize(
    ("params", "y", "message"),
    [
        ({"monotonic_cst": [1]}, [0, 1, 1], "each of the 2 columns"),
        ({"monotonic_cst": [2, 0]}, [0, 1, 1], "-1, 0 or 1"),
        ({"monotonic_cst": {"age": 1}}, [0, 1, 1], "names 'age'"),
        ({"monotonic_cst": [0, 1]}, [0, 1, 1], "categorical column 'x1'"),
        ({"monotonic_cst": [1, 0]}, [0, 1, 2], "3 classes"),
        ({"monotonic_cst": [1, 0], "recipe": "cart"}, [0, 1, 1], "max_surrogates=0"),
    ],
)
def test_invalid_constraints_are_rejected(params, y, message):
    with pytest.raises(tk.ParameterError, match=message):
        tk.TreeClassifier(**params).fit([[0, "a"], [1, "b"], [2, "a"]], y)


def test_poisson_matches_scikit_learn():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 2)).astype(np.float32)
    y = rng.gamma(2, np.exp(X[:, 0] / 2 + np.sin(3 * X[:, 0]) + X[:, 1]))
    params = {"criterion": "poisson", "monotonic_cst": [1, 0], "max_depth": 5, "min_samples_leaf": 15}
    expected = DecisionTreeRegressor(random_state=0, **params).fit(X, y).predict(X)
    assert_allclose(tk.TreeRegressor("sklearn", **params).fit(X, y).predict(X), expected)
