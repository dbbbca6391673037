"""A lambdified Piecewise routes NaN and unknown categories as `predict` does."""

import numpy as np
import pandas as pd
import pytest

import treekit as tk
from tests.tree.by_hand import chain, tree_of
from tests.views.mixed import CASES, fit_model, make_test_rows
from treekit.data.features import encode_features
from treekit.data.schema import Column

sympy = pytest.importorskip("sympy")
pytestmark = pytest.mark.filterwarnings("ignore::treekit.TreekitWarning")


@pytest.mark.parametrize(("case", "dummify"), [(case, "cart" not in case) for case in CASES])
def test_nan_is_routed_like_predict_or_gives_nan(case, dummify):
    """`dummify` rebuilds and so simplifies the expression, as lambdify does for a name with a space."""
    model = fit_model(case)
    X = make_test_rows(300)
    function = sympy.lambdify(sympy.symbols(list(X)), tk.to_sympy(model), "numpy", dummify=dummify)
    batches = model.tree_.walker.iter_terminal_fractions(encode_features(model.tree_.schema, X))
    is_shared = np.bincount(np.concatenate([rows for rows, _, _ in batches])) > 1
    expected = np.where(is_shared, np.nan, model.predict(X))
    np.testing.assert_array_equal(function(*(X[name].to_numpy() for name in X)), expected)


@pytest.mark.parametrize("missing", [0, 1, tk.STAYS])
def test_nan_in_a_deep_chain(missing):
    tree = chain(60).replace(schema=tree_of(columns=(Column("x", "numeric"),)).schema)
    tree = tree.replace(splits=tree.splits.replace(missing=np.where(tree.is_leaf, tk.STAYS, missing)))
    x = np.append(np.arange(-1, 62, 0.5), np.nan)
    function = sympy.lambdify("x", tk.to_sympy(tree), "numpy")
    np.testing.assert_array_equal(function(x), tree.walker.predict(x[:, None], tree, named=True))


@pytest.mark.parametrize("module", ["numpy", "math", None])
@pytest.mark.parametrize("label", ["walk", "bus"])
def test_nan_with_text_labels(module, label):
    model = tk.TreeClassifier("sklearn").fit([[1], [2], [8], [9], [None]], ["walk", "walk", "bus", "bus", label])
    function = sympy.lambdify("x0", tk.to_sympy(model), module)
    assert [function(x) for x in (1.0, 9.0, np.nan)] == ["walk", "bus", label]


def test_a_binary_tree_stays_integrable():
    model = tk.TreeRegressor("sklearn").fit([[1], [2], [8], [9], [None]], [10, 10, 50, 50, 10])
    assert float(sympy.integrate(tk.to_sympy(model), ("x0", 0, 10))) == 5 * 10 + 5 * 50


def test_size_grows_linearly_with_the_category_count():
    category_count = 256
    X = pd.DataFrame({"code": [f"c{index}" for index in range(category_count)]})
    model = tk.TreeRegressor("cart", pruning=None, min_samples_split=2, min_samples_leaf=1, missing="learned")
    model.fit(X, np.arange(category_count))
    assert model.get_n_leaves() == category_count
    expression = tk.to_sympy(model)
    assert str(expression).count("code") <= category_count
    assert sympy.lambdify("code", expression, "numpy")(X["code"].to_numpy()).tolist() == model.predict(X).tolist()
