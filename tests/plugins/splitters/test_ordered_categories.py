"""Ordered categorical columns, against the same columns given as their numeric codes."""

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import treekit as tk

GRADES = ["low", "mid", "high"]
CATEGORIES = list("qwertyuiopasdf")
BINARY_SPLITTERS = ["subsets", "cart_subsets", "one_vs_rest", "random_subsets"]


def make_arrow_table(is_ordered):
    return pa.table({"grade": pa.DictionaryArray.from_arrays([0, 1, 2] * 20, GRADES, ordered=is_ordered)})


def make_pandas_frame(is_ordered):
    return pd.DataFrame({"grade": pd.Categorical(GRADES * 20, GRADES, ordered=is_ordered)})


def make_polars_frame(is_ordered):
    return pl.DataFrame({"grade": pl.Series(GRADES * 20, dtype=pl.Enum(GRADES) if is_ordered else pl.Categorical)})


def make_arrow_backed_frame(is_ordered):
    return make_arrow_table(is_ordered).to_pandas(types_mapper=pd.ArrowDtype)


def convert_to_ordered(codes):
    """Return a frame of ordered categoricals for a frame of codes."""
    columns = {name: codes[name].fillna(-1).astype(int) for name in codes}
    return pd.DataFrame({name: pd.Categorical.from_codes(columns[name], CATEGORIES, ordered=True) for name in columns})


def generate_codes(rng, row_count, missing_rate, categories):
    """Return three correlated columns of codes."""
    index = (rng.integers(len(categories), size=(row_count, 1)) + rng.integers(-2, 3, (row_count, 3))) % len(categories)
    codes = pd.DataFrame(np.array(categories, float)[index], columns=list("abc"))
    codes["c"] = len(CATEGORIES) - 1 - codes["c"]
    return codes.mask(rng.random(codes.shape) < missing_rate)


@pytest.mark.parametrize("is_ordered", [False, True])
@pytest.mark.parametrize("make", [make_arrow_table, make_pandas_frame, make_polars_frame, make_arrow_backed_frame])
def test_order_is_read_from_each_library(make, is_ordered):
    X = make(is_ordered)
    if make is not make_arrow_backed_frame:
        assert nw.is_ordered_categorical(nw.from_native(X)["grade"]) == is_ordered
    predictions = tk.TreeRegressor(max_depth=1).fit(X, [0, 9, 1] * 20).predict(X)[:3]
    assert_allclose(predictions, [0, 5, 5] if is_ordered else [0.5, 9, 0.5])


def test_order_is_read_from_parquet(tmp_path):
    make_pandas_frame(True).to_parquet(tmp_path / "grades.parquet")
    X = tk.read_table(tmp_path / "grades.parquet")
    assert_allclose(tk.TreeRegressor(max_depth=1).fit(X, [0, 9, 1] * 20).predict(X)[:3], [0, 5, 5])


@pytest.mark.parametrize("missing_rate", [0, 0.2])
@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"recipe": "sklearn", "criterion": "absolute_error"},
        {"categorical_splitter": "one_vs_rest"},
        {"missing": "own_branch"},
        {"missing": "fractional"},
        {"recipe": "cart", "splitter": "best", "pruning": None},
        {"monotonic_cst": [1, 0, -1]},
    ],
    ids=str,
)
@pytest.mark.parametrize("seed", range(2))
def test_tree_equals_that_of_the_codes(seed, parameters, missing_rate):
    rng = np.random.default_rng(seed)
    codes = generate_codes(rng, 200, missing_rate, [1, 2, 4, 7, 8, 9, 12])
    y = np.sin(codes.fillna(3)).sum(axis=1) + codes["a"].fillna(0) / 4 + rng.normal(size=200)
    X_test = generate_codes(rng, 500, 0.3, range(len(CATEGORIES)))
    expected = tk.TreeRegressor(max_depth=4, **parameters).fit(codes, y)
    model = tk.TreeRegressor(max_depth=4, **parameters).fit(convert_to_ordered(codes), y)
    assert set(model.tree_.splits.kind) == {tk.NO_TEST, tk.LEVELS}
    assert_allclose(model.predict(convert_to_ordered(X_test)), expected.predict(X_test))


def test_absent_category_at_the_midpoint_goes_left():
    """rpart floors the midpoint of the two neighbouring codes."""
    X = convert_to_ordered(pd.DataFrame({"a": [2, 6] * 20}))
    model = tk.TreeRegressor("cart").fit(X, [0, 1] * 20)
    assert model.tree_.root.levels[0] == tuple(CATEGORIES[:5])


@pytest.mark.parametrize("missing_rate", [0, 0.2])
@pytest.mark.parametrize(
    "parameters",
    [*({"categorical_splitter": name} for name in [*BINARY_SPLITTERS, "multiway"]), {"recipe": "c45"}],
    ids=str,
)
def test_probability_is_monotonic_over_all_declared_categories(parameters, missing_rate, tmp_path):
    rng = np.random.default_rng(0)
    codes = generate_codes(rng, 600, missing_rate, [1, 4, 8, 12])
    y = codes["a"].fillna(6) + 2 * np.sin(codes["b"].fillna(0)) + rng.normal(0, 3, 600) > 6
    model = tk.TreeClassifier(monotonic_cst={"a": 1}, random_state=0, **parameters).fit(convert_to_ordered(codes), y)
    tk.save(model, tmp_path / "model.json")
    X_test = convert_to_ordered(pd.concat([codes[:60].assign(a=code) for code in range(len(CATEGORIES))]))
    steps = np.diff(tk.load(tmp_path / "model.json").predict_proba(X_test)[:, 1].reshape(len(CATEGORIES), 60), axis=0)
    assert steps.min() >= -1e-12
    assert steps.max() > 0.05


def test_monotonic_cst_rejects_a_split_that_is_out_of_order():
    class AlternatingCategories:
        def treekit_propose_splits(self, search):
            search.offer_tests(tk.Splits.on_levels([0], [3], [0, 1, 2], [0, 1, 0]), [0])

    model = tk.TreeRegressor(categorical_splitter=AlternatingCategories(), max_depth=1, monotonic_cst=[1])
    with pytest.raises(tk.ParameterError, match="cannot hold for 'grade'"):
        model.fit(make_pandas_frame(True), [0, 9, 1] * 20)


def test_monotonic_cst_rejects_an_unordered_column():
    with pytest.raises(tk.ParameterError, match="ordered categorical"):
        tk.TreeRegressor(monotonic_cst=[1]).fit(make_pandas_frame(False), [0, 9, 1] * 20)
