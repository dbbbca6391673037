"""What exported SQL adds to the routing that test_code.py checks: result columns, column types and collations."""

import csv
import math
import sqlite3

import duckdb
import numpy as np
import pandas as pd
import psycopg
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import treekit as tk
from tests.tree.by_hand import make_threshold_split, tree_of
from treekit.data.schema import Column
from treekit.views.code.sql_literals import cast_to_double, format_float

pytestmark = pytest.mark.filterwarnings("ignore::treekit.TreekitWarning")
only_postgresql = pytest.mark.parametrize("database", ["postgresql"], indirect=True)

TRIPS = {"trip id": list(range(8)), "km": [9.0, 1.0, 8.0, 2.0, None, 7.0, 3.0, 1.5]}
MODES = ["bus", "walk", "bus", "walk", "bus", "bus", "walk", "walk"]


def query_predictions(database, model):
    return [prediction for (prediction,) in database.execute(tk.to_sql(model, keep_columns=[])).fetchall()]


@pytest.mark.parametrize("parameters", [{"recipe": "sklearn"}, {"recipe": "c45"}, {"max_depth": 0}], ids=str)
@pytest.mark.parametrize("keep_columns", [None, ["km", "trip id"], ["trip id"]], ids=str)
def test_columns_follow_the_prediction(database, parameters, keep_columns):
    X = pd.DataFrame({"km": TRIPS["km"]})
    model = tk.TreeClassifier(**parameters).fit(X, MODES)
    database.create_table("data", TRIPS)
    database.execute('CREATE INDEX by_km ON data (km, "trip id")')
    cursor = database.execute(tk.to_sql(model, "data", keep_columns))
    names = keep_columns or list(TRIPS)
    assert [column[0] for column in cursor.description] == ["prediction", *names]
    assert set(cursor.fetchall()) == set(zip(model.predict(X), *(TRIPS[name] for name in names), strict=True))


@pytest.mark.parametrize("keep_columns", ["km", 3, [1], [""], ["Prediction"]], ids=str)
def test_invalid_keep_columns(keep_columns):
    with pytest.raises(tk.ParameterError, match="keep_columns"):
        tk.to_sql(tk.TreeClassifier().fit([[1], [2]], [0, 1]), keep_columns=keep_columns)


@pytest.mark.parametrize("recipe", ["sklearn", "c45", "cart"])
def test_csv_imported_as_text(database, recipe, tmp_path):
    cell_pools = {
        "flag": ["true", "False", "TRUE", ""],
        "amount": ["1", "-2.5", " 10 ", "1E2", "3e-2", ".5", "inf", "-Infinity", "", "NA", "?", "null", "-"],
        "size": ["4", "6.0", "8", "", "NaN"],
        "colour": ["red", " red", "blue ", "NA", "", "?"],
        "day": ["2024-01-31", "2024-02-01T08:00:00Z", "2024-02-01 09:30", "2024-02", "", "NaT"],
    }
    rng = np.random.default_rng(0)
    columns = {name: rng.choice(pool, 150).tolist() for name, pool in cell_pools.items()}
    with (tmp_path / "table.csv").open("w", newline="") as file:
        csv.writer(file).writerows([list(columns), *zip(*columns.values(), strict=True)])
    X = tk.read_table(tmp_path / "table.csv")
    assert [X[name].dtype.kind for name in ("amount", "size", "day")] == ["f", "f", "M"]
    model = tk.TreeClassifier(recipe, categorical_features=["size"], pruning=None).fit(X, rng.integers(3, size=150))
    assert len(tk.describe(model).features_used) == len(columns)
    database.create_table("data", columns, dict.fromkeys(columns, "text"))
    assert query_predictions(database, model) == model.predict(X).tolist()


@pytest.mark.parametrize(
    ("values", "cell"),
    [
        *(([1.0, 2000.0], cell) for cell in ("1,500", "$5", "five", "5-")),
        *((pd.to_datetime(["2020-01-01", "2021-01-01"]), cell) for cell in ("31/01/2020", "2020-01-31 08:00-05:00")),
    ],
)
def test_unreadable_text_is_an_error(database, values, cell):
    model = tk.TreeClassifier("sklearn").fit(pd.DataFrame({"x": values}), [0, 1])
    database.create_table("data", {"x": [cell]})
    with pytest.raises((sqlite3.Error, duckdb.Error, psycopg.Error), match="Column x must hold"):
        query_predictions(database, model)


@pytest.mark.parametrize("missing", ["learned", "fractional"])
def test_case_insensitive_collation(database, missing):
    X = pd.DataFrame({"gene": ["AA", "Aa", "aa", "AA", None], "day": pd.date_range("2024-01-01", periods=5)})
    model = tk.TreeRegressor("sklearn", missing=missing).fit(X, [100, 200, 300, 101, 150])
    assert tk.describe(model).features_used == ("gene", "day")
    if database.name == "postgresql":
        database.execute("CREATE COLLATION nocase (provider = icu, locale = 'und-u-ks-level2', deterministic = false)")
    elif database.name == "duckdb":
        database.execute("SET default_collation = 'nocase'")
    X["day"] = X["day"].where(X.index % 3 == 0, X["day"][0])
    columns = {"gene": ["AA", "Aa", "aa", "AA", None], "day": X["day"].astype(str).tolist()}
    database.create_table("data", columns, dict.fromkeys(columns, "text COLLATE nocase"))
    assert database.execute("SELECT COUNT(*) FROM data WHERE gene = 'aa'").fetchone() == (4,)
    assert query_predictions(database, model) == pytest.approx(model.predict(X))


@only_postgresql
@pytest.mark.parametrize("is_fitted_on_padding", [False, True])
def test_fixed_width_text(database, is_fitted_on_padding):
    codes = ["a", "A", " a", "abcd"]
    database.create_table("data", {"code": codes}, {"code": "char(4)"})
    if is_fitted_on_padding:
        codes = [code for (code,) in database.execute("SELECT code FROM data")]
        assert codes[0] == "a   "
    assert query_predictions(database, tk.TreeClassifier("sklearn").fit(pd.DataFrame({"code": codes}), range(4))) == [
        0,
        1,
        2,
        3,
    ]


@pytest.mark.parametrize("values", [[2**60, 2**60 + 1], [True, False], [0.1 + 0.2, 0.3]], ids=str)
def test_numeric_categories_and_float_labels(database, values):
    model = tk.TreeClassifier("sklearn", categorical_features=[0]).fit(pd.DataFrame({"x": values}), [1.0, 2.0])
    database.create_table("data", {"x": values})
    assert query_predictions(database, model) == [1, 2]


@only_postgresql
def test_large_tree_stays_below_the_jit_threshold(database):
    thresholds = [(index + 0.5) / 2**depth for depth in range(9) for index in range(2**depth)]
    tree = tree_of(
        *(make_threshold_split(threshold, missing=tk.SHARED) for threshold in thresholds),
        columns=(Column("x", "numeric"),),
    )
    database.execute("CREATE TABLE data AS SELECT random() AS x FROM generate_series(1, 20000)")
    (plans,) = database.execute("EXPLAIN (FORMAT JSON) " + tk.to_sql(tree)).fetchone()
    assert plans[0]["Plan"]["Total Cost"] < float(database.execute("SHOW jit_above_cost").fetchone()[0])


@settings(derandomize=True, max_examples=10, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.floats(allow_nan=False), max_size=50), st.integers(0, 999))
def test_numbers_keep_every_bit(database, values, seed):
    rng = np.random.default_rng(seed)
    values = [*values, math.inf, -math.inf, *(rng.normal(size=500) * 10.0 ** rng.integers(-35, 35, 500)).tolist()]
    query = "SELECT " + ", ".join(cast_to_double(format_float(value)) for value in values)
    assert list(database.execute(query).fetchone()) == values
