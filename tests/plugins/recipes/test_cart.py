"""The cart recipe against stored runs of rpart, and its plugins individually."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import treekit as tk
from treekit_plugins.preprocessing.class_costs import ClassCosts

RUNS = sorted((Path(__file__).parents[1] / "reference_runs").glob("rpart-*.json"))
UNPRUNED = {"min_samples_split": 2, "pruning": None}


def cast_columns(frame, columns):
    return frame.astype({name: pd.CategoricalDtype(columns[name]) if columns[name] else float for name in frame})


def load_run(path):
    """Return a run, an estimator with its settings, and the arguments of fit."""
    run = json.loads(path.read_text())
    params = run["params"]
    columns = run["columns"]
    X = cast_columns(pd.read_csv(io.StringIO("\n".join(run["rows"])), names=list(columns)), columns)
    model = (tk.TreeClassifier if columns["y"] else tk.TreeRegressor)("cart", min_samples_split=params["minsplit"])
    model.set_params(pruning__cp=params["cp"], criterion="entropy" if params.get("split") == "information" else "auto")
    if "priors" in params:
        model.set_params(class_prior=np.array(params["priors"])[np.argsort(columns["y"])])
    if "loss" in params:
        order = np.argsort(columns["y"])
        model.set_params(cost_matrix=np.array(params["loss"])[np.ix_(order, order)])
    return run, model, (X.drop(columns="y"), X["y"], params.get("weights"))


def assert_same_split(tree, splits, node, left, expected):
    column = tree.schema[splits.feature[node]]
    span = slice(splits.start[node], splits.stop[node])
    assert column.name == expected["feature"]
    if "levels" in expected:
        categories = np.array(column.levels)[splits.points[span].astype(int)]
        assert [categories[splits.branches[span] == branch].tolist() for branch in (left, 1 - left)] == expected[
            "levels"
        ]
    else:
        assert splits.threshold[node] == pytest.approx(expected["threshold"])
        assert (left == (splits.kind[node] == tk.INTERVALS)) == (expected["ops"][0] == "<")


@pytest.mark.parametrize("path", RUNS, ids=lambda path: path.stem)
def test_matches_rpart(path, tmp_path):
    run, model, data = load_run(path)
    tree = model.fit(*data).tree_
    pending = [(0, run["tree"])]
    while pending:
        node, expected = pending.pop()
        actual = [tree.n_rows[node], tree.weight[node], tree.outputs["risk"][node]]
        assert actual == pytest.approx([expected["n"], expected["weight"], expected["risk"]])
        assert tree.is_leaf[node] == ("test" not in expected)
        if tree.is_leaf[node]:
            continue
        notes = tree.splits.notes
        left = int(tree.splits.notes["left_branch"][node])
        assert_same_split(tree, tree.splits, node, left, expected["test"])
        assert notes["improvement"][node] == pytest.approx(
            expected["improve"] * (expected["risk"] if "mean" in expected else 1)
        )
        surrogates = [surrogate for surrogate in tree.splits.surrogates if surrogate.kind[node]]
        for surrogate, expected_surrogate in zip(surrogates, expected["surrogates"], strict=True):
            assert_same_split(tree, surrogate, node, left, expected_surrogate["test"])
            assert [surrogate.notes["agree"][node], surrogate.notes["adj"][node]] == pytest.approx(
                [expected_surrogate["agree"], expected_surrogate["adj"]]
            )
        pending += zip(tree.first_child[node] + np.array([left, 1 - left]), expected["children"], strict=True)

    for name in ("cp", "n_splits", "rel_error"):
        assert tree.info["cp_table"][name] == pytest.approx([line[name] for line in run["cp_table"]])
    assert tree.info["importance"] == pytest.approx([run["importance"].get(name, 0) for name in tree.schema.names])

    X_test = cast_columns(pd.DataFrame(run["probe_rows"], columns=tree.schema.names), run["columns"])
    tk.save(model, tmp_path / "model.json")
    for fitted in (model, tk.load(tmp_path / "model.json")):
        assert fitted.predict(X_test).tolist() == pytest.approx([result["prediction"] for result in run["answers"]])
    if declared := run["columns"]["y"]:
        proba = np.array([result["proba"] for result in run["answers"]])
        assert model.predict_proba(X_test) == pytest.approx(
            proba[:, [declared.index(label) for label in model.classes_]]
        )


def test_importances_are_updated_after_pruning():
    _, model, data = load_run(RUNS[0])
    tree = model.fit(*data).tree_
    stump = model.set_params(max_depth=1).fit(*data)
    assert tree.feature_importances != pytest.approx(stump.feature_importances_)
    assert tree.collapse(tree.depth == 1).feature_importances == pytest.approx(stump.feature_importances_)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.floats(allow_nan=False, max_value=1.7e308), st.sampled_from(["adjacent", "second", "infinite"]))
def test_splits_and_surrogates_separate_any_two_values(lower, distance):
    next_float = np.nextafter(lower, np.inf)
    upper = {"adjacent": next_float, "second": np.nextafter(next_float, np.inf), "infinite": np.inf}[distance]
    X = [[lower, lower, upper]] * 2 + [[upper, upper, lower]] * 2
    y = [0, 0, 1, 1]
    model = tk.TreeClassifier("cart", **UNPRUNED).fit(X, y)
    assert lower < model.tree_.root.threshold <= upper
    assert model.predict_one([model.tree_.root.threshold, None, None]) == 1
    for feature_mask in np.eye(3, dtype=bool):
        assert model.predict(np.where(feature_mask, X, np.nan)).tolist() == y


@pytest.mark.parametrize(("splitter", "on_threshold"), [("strict", 1), ("best", 0)])
def test_surrogates_route_a_value_on_the_threshold_like_the_splitter(splitter, on_threshold):
    model = tk.TreeClassifier(splitter=splitter, missing="surrogates", **UNPRUNED)
    model.fit([[1, 10], [2, 20], [3, 30], [4, 40]], [0, 0, 1, 1])
    assert model.predict([[2.5, None], [None, 25]]).tolist() == [on_threshold] * 2


def test_many_categories_use_the_heuristic():
    codes = np.arange(400) % 40
    X = [[f"category {code}"] for code in codes]
    assert tk.TreeClassifier("cart").fit(X, codes % 3).score(X, codes % 3) == 1


def test_costs_work_in_another_recipe():
    recipe = tk.get_recipe("sklearn").derive(class_costs=ClassCosts())
    model = tk.TreeClassifier(recipe, cost_matrix=[[0, 1], [4, 0]]).fit([[0]] * 4, [0, 0, 0, 1])
    assert model.predict_one([0]) == 1
    assert model.predict_proba([[0]])[0] == pytest.approx([0.75, 0.25])


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"class_prior": [0.5, 0.5]}, "3 finite numbers"),
        ({"class_prior": "even"}, "3 finite numbers"),
        ({"class_prior": [0.5, 0.5, 0.5]}, "sum to 1"),
        ({"class_prior": [0.5, 0.5, 0]}, "positive"),
        ({"cost_matrix": np.ones((3, 3))}, "diagonal"),
        ({"cost_matrix": np.zeros((3, 3))}, "misclassifying the class 0"),
        ({"cost_matrix": 1 - np.eye(3), "leaves": "laplace"}, "leaves=Laplace.*cost_matrix"),
        ({"categorical_splitter": "multiway"}, "missing=Surrogates.*categorical_splitter=Multiway"),
    ],
)
def test_errors_name_their_cause(params, message):
    with pytest.raises(tk.ParameterError, match=message):
        tk.TreeClassifier("cart", **params).fit([["a"], ["b"], ["c"]] * 10, [0, 1, 2] * 10)


def test_regressor_rejects_priors():
    with pytest.raises(tk.ParameterError, match="Only a classifier takes class_prior"):
        tk.TreeRegressor("cart", class_prior=[1]).fit([[0], [1]], [0, 1])
