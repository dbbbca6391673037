import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor, export_text

import treekit as tk

sympy = pytest.importorskip("sympy")
pytestmark = pytest.mark.filterwarnings("ignore::treekit.TreekitWarning")


def make_dataset(seed, row_count=60):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 12, (row_count, 3)) / 2
    y = (X[:, 0] + X[:, 1] + rng.integers(0, 3, row_count)).astype(int) // 3
    return np.where(rng.random(X.shape) < 0.15, np.nan, X), y


@pytest.mark.parametrize("estimator", [tk.TreeClassifier, tk.TreeRegressor])
@pytest.mark.parametrize(
    "parameters", [{}, {"recipe": "sklearn"}, {"recipe": "cart", "missing": "learned"}, {"max_depth": 0}]
)
@pytest.mark.parametrize("seed", range(3))
def test_sklearn_agrees(estimator, parameters, seed):
    model = estimator(**parameters).fit(*make_dataset(seed))
    rows = make_dataset(9, 500)[0] / [1, 2, 1]
    assert tk.to_sklearn(model).predict(rows).tolist() == model.predict(rows).tolist()


def test_sklearn_supports_every_default_branch():
    model = tk.TreeClassifier("id3").fit(*make_dataset(0))
    rows = make_dataset(9, 500)[0]
    for missing_branch in (0, 1, tk.STAYS):
        splits = model.tree_.splits
        model.tree_ = model.tree_.replace(
            splits=splits.replace(missing=np.where(splits.kind, missing_branch, splits.missing))
        )
        assert tk.to_sklearn(model).predict(rows).tolist() == model.predict(rows).tolist()


@pytest.mark.parametrize(
    ("estimator", "reference"), [(tk.TreeClassifier, DecisionTreeClassifier), (tk.TreeRegressor, DecisionTreeRegressor)]
)
def test_sklearn_statistics_match_a_native_fit(estimator, reference):
    X, y = np.random.default_rng(0).permutation(60)[:, None], make_dataset(0)[1]
    exported = tk.to_sklearn(estimator("sklearn", max_depth=2).fit(X, y))
    fitted = reference(max_depth=2).fit(X, y)
    assert (export_text(exported), exported.criterion) == (export_text(fitted), fitted.criterion)
    for name in ("value", "impurity", "weighted_n_node_samples", "n_node_samples"):
        np.testing.assert_allclose(getattr(exported.tree_, name), getattr(fitted.tree_, name), atol=1e-12)


@pytest.mark.parametrize(("recipe", "reason"), [("c45", "shares rows"), ("cart", "surrogates")])
def test_sklearn_rejects_unsupported_trees(recipe, reason):
    with pytest.raises(ValueError, match=reason):
        tk.to_sklearn(tk.TreeClassifier(recipe).fit(*make_dataset(0)))


@pytest.mark.parametrize("recipe", ["default", "id3", "cart", "c45"])
def test_sympy_agrees_with_missing_values_and_categories(recipe):
    def make_frame(X, categories):
        categories = [None if np.isnan(x) else categories[int(x) % len(categories)] for x in X[:, 1]]
        return pd.DataFrame({"a": X[:, 0], "b": categories, "c": X[:, 2] > 2})

    X, y = make_dataset(1)
    model = tk.TreeClassifier(recipe, max_depth=3).fit(make_frame(X, "ppqqrr"), [f"class {k}" for k in y])
    rows = make_frame(make_dataset(2, 25)[0], "pqr" if recipe == "c45" else "pqrs")
    rows = rows.dropna() if recipe == "c45" else rows
    expression = tk.to_sympy(model, missing=recipe != "c45")
    for row, expected in zip(rows.to_dict("records"), model.predict(rows), strict=True):
        values = {"a": np.nan_to_num(row["a"]), "b": sympy.core.symbol.Str(str(row["b"])), "c": row["c"]}
        values |= {f"{name}_missing": pd.isna(value) for name, value in row.items()}
        values = {sympy.Symbol(name): sympy.sympify(value) for name, value in values.items()}
        assert str(expression.xreplace(values)) == expected


def test_sympy_is_exact_beside_a_threshold():
    model = tk.TreeRegressor("sklearn").fit([[0.1], [0.2]], [1 / 3, 2 / 3])
    t = sympy.Symbol("t", real=True)
    expression = tk.to_sympy(model, feature_names=[t])
    threshold = model.tree_.splits.cut[0]
    for x in np.nextafter(threshold, [0, threshold, 1]).tolist():
        assert float(expression.subs(t, x)) == sympy.lambdify(t, expression)(x) == model.predict_one([x])


def test_a_deep_chain():
    X = np.arange(2001.0)[:, None]
    model = tk.TreeClassifier("sklearn").fit(X, np.arange(2001) % 2)
    assert model.get_depth() == tk.to_sklearn(model).get_depth() == 2000
    assert tk.to_dot(model).count("->") == 4000
    function = sympy.lambdify(sympy.Symbol("x0"), tk.to_sympy(model), "numpy")
    assert function(X[:, 0]).tolist() == model.predict(X).tolist()


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
@pytest.mark.parametrize("name", ['a"]; b', "a\\N\\", "<b>&amp;", "a\nb", "node", "$é{|}"])
def test_names_are_escaped_in_graphviz(name):
    model = tk.TreeClassifier("sklearn").fit([[1], [2]], [name, "other"])
    svg = subprocess.check_output(["dot", "-Tsvg"], input=tk.to_dot(model, feature_names=[name]).encode())
    texts = [item.text for item in ElementTree.fromstring(svg).iterfind(".//{*}text")]
    expected = name if name.isprintable() else repr(name)
    assert f"{expected} (1 row, 100%)" in texts
    assert any(text.startswith(f"{expected} <= 1.5") for text in texts)


@pytest.mark.parametrize("missing_branch", [0, 1, 2, tk.STAYS])
def test_a_multiway_numeric_split(missing_branch):
    X = np.arange(90.0)[:, None]
    model = tk.TreeClassifier(splitter="mdl").fit(X, np.arange(90) // 30)
    splits = model.tree_.splits
    rows = np.append(np.arange(-1, 91, 0.5), np.nan)[:, None]
    assert splits.n_branches[0] == 3
    model.tree_ = model.tree_.replace(
        splits=splits.replace(missing=np.where(splits.kind, missing_branch, splits.missing))
    )
    np.testing.assert_allclose(tk.to_sklearn(model).predict_proba(rows), model.predict_proba(rows))
    function = sympy.lambdify(sympy.symbols("x0 x0_missing"), tk.to_sympy(model, missing=True), "math")
    assert [function(x, np.isnan(x)) for x in rows[:, 0]] == model.predict(rows).tolist()
    assert tk.to_sklearn(model).predict(rows).tolist() == model.predict(rows).tolist()
