"""Unknown and respelled categories, sparse matrices and narwhals frames in prediction."""

import pickle
import warnings

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import clone

import treekit as tk
from treekit.data import features, sources
from treekit.errors import UnknownCategoryWarning

pytestmark = pytest.mark.filterwarnings("error")

MODELS = [
    tk.TreeClassifier("sklearn"),
    tk.ForestClassifier(n_estimators=3, random_state=0),
    tk.BoostedClassifier(n_estimators=3),
]
METHODS = "predict predict_proba predict_values apply decision_function staged_predict staged_predict_proba"
CONTAINERS = [pd.DataFrame, pl.DataFrame, pa.table, lambda columns: pd.DataFrame(columns, dtype="category")]
COLORS = ["Red", "Dark blue", "Café", "01", "Aa", "aa"]


def fit_on_colors(model):
    return clone(model).fit(pd.DataFrame({"color": COLORS * 20, "constant": "k"}), list("abcdef") * 20)


def list_methods(model):
    return [getattr(model, name) for name in METHODS.split() if hasattr(model, name)]


def record_warnings(function, X):
    with warnings.catch_warnings(record=True, action="always") as caught:
        function(X)
    return caught


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("container", CONTAINERS)
def test_respelled_categories_are_matched(model, container):
    model = fit_on_colors(model)
    spellings = ["RED.", " dark\xa0blue", "cafe\u0301", "1,0", "Aa ", "aa"]
    assert model.predict(container({"color": spellings, "constant": ["k"] * 6})).tolist() == list("abcdef")
    assert [model.predict_one([spelling, "k"]) for spelling in spellings] == list("abcdef")


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("container", CONTAINERS)
def test_each_call_warns_once_per_tested_column(model, container):
    model = fit_on_colors(model)
    X = container({"color": ["AA", "green", "green", None, "Red"], "constant": ["other"] * 5})
    for method in list_methods(model):
        (record,) = record_warnings(method, X)
        warning = pickle.loads(pickle.dumps(record.message))
        assert (warning.column, set(warning.examples), warning.count) == ("color", {"AA", "green"}, 3)
        assert warning.has_known_value
        assert record.filename == __file__
        assert all(text in str(warning) for text in ("'color'", "'green'", "3 rows"))


@pytest.mark.parametrize("model", MODELS)
def test_unknown_category_is_missing_in_predict_one(model):
    model = fit_on_colors(model)
    with pytest.warns(UnknownCategoryWarning, match="No value of the column is known") as caught:
        prediction = model.predict_one({"color": "green", "constant": "other"})
    assert [record.message.count for record in caught] == [1]
    assert prediction == model.predict_one([None, None]) == model.predict_one([np.nan, pd.NA])


def test_unknown_categories_are_counted_across_sparse_batches(monkeypatch):
    model = tk.TreeClassifier("sklearn", categorical_features=[1]).fit([[0, 0], [0, 1]], ["a", "b"])
    monkeypatch.setattr(features, "_CELLS_PER_CHUNK", 4)
    (record,) = record_warnings(model.predict, sparse.csr_array([[0, code] for code in range(12)]))
    assert (record.message.column, record.message.count, record.message.examples) == ("x1", 10, (2, 3, 4, 5, 6))


def test_otherwise_branch_expects_unknown_categories():
    X = pd.DataFrame({"sky": ["fog"]})
    question = tk.ask("sky").when("clear", then="walk")
    assert tk.write_tree(question.otherwise("bus")).predict(X).tolist() == ["bus"]
    assert len(record_warnings(tk.write_tree(question.when("rain", then="bus")).predict, X)) == 1


@pytest.mark.parametrize("model", [*MODELS, tk.TreeClassifier("cart"), tk.TreeClassifier("c45")])
def test_sparse_prediction_densifies_only_tested_columns(model, monkeypatch):
    rng = np.random.default_rng(0)
    X = np.zeros((80, 500))
    X[:, [7, 200, 499]] = rng.normal(size=(80, 1)) + rng.normal(size=(80, 3))
    y = X[:, 7] + X[:, 499] > 0
    X[::9, 7] = np.nan
    model = clone(model)
    cell_counts = []
    monkeypatch.setattr(sources, "check_dense_cells", lambda name, count: cell_counts.append(count))
    for target in (y, X[:, 200] > 0):  # the second fit must not reuse the first one's columns
        model.fit(X, target)
        for method in list_methods(model):
            convert = dict if method.__name__ == "predict_values" else list
            np.testing.assert_equal(convert(method(sparse.coo_array(X))), convert(method(X)))
    assert 0 < max(cell_counts) <= 80 * 4
    with pytest.raises(tk.DataError, match="499 features"):
        model.predict(sparse.csr_array(X[:, 1:]))


def test_single_leaf_predicts_from_a_sparse_matrix():
    model = tk.TreeRegressor(max_depth=0).fit(np.eye(2), [1, 3])
    assert_array_equal(model.predict(sparse.dok_array(np.eye(2))), [2, 2])


@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame, pa.table])
def test_narwhals_frames_keep_their_names(container):
    frame = nw.from_native(container({"km": [1, 2, 8, 9], "sky": list("abab"), "y": list("wwbb")}))
    model = tk.TreeClassifier("sklearn").fit(frame.drop("y"), frame["y"], frame["km"], side=frame.select("km"))
    assert model.feature_names_in_.tolist() == ["km", "sky"]
    assert model.score(frame.select("y", "sky", "km"), frame["y"]) == 1
    search = tk.TreeSearchCV(model, {"max_depth": [0, 1]}, cv=2).fit(frame.drop("y"), frame["y"])
    assert search.feature_names_in_.tolist() == ["km", "sky"]
    assert tk.compare({"tree": model}, {"trips": (frame.drop("y"), frame["y"])}, cv=2).failures.empty
