"""Exported Python and SQL are run, and must match the tree's predictions."""

import datetime
import math
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import treekit as tk
from tests.tree.by_hand import LEAF, chain, make_threshold_split, make_tree_with_all_split_kinds, probes, tree_of
from treekit.data.features import encode_row
from treekit.data.schema import EPOCH, MICROSECOND, Column
from treekit.tree.splits import SHARED, STAYS

SPECIAL_NAMES = [
    "it's",
    'a "b"',
    "back\\",
    "two\nlines",
    "<b>$1 {p}",
    "-- /* #",
    "select",
    "class",
    "row",
    "tree_row",
    "node",
]


@pytest.fixture
def assert_exports_match(database):
    def assert_exports_match(tree, columns, table="data"):
        rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        expected = tree.walker.predict(np.concatenate([encode_row(tree.schema, row) for row in rows]), tree)
        scope = {}
        exec(tk.to_python(tree), scope)
        database.create_table(table, columns)
        result_rows = database.execute(tk.to_sql(tree, table, keep_columns=[])).fetchall()
        results = {
            "python": [scope["predict"](row) for row in rows],
            "sql": [row[0] if len(row) == 1 else list(row) for row in result_rows],
        }
        for name, actual in results.items():
            if tree.classes is None:
                assert np.asarray(actual).dtype == np.float64, name
                np.testing.assert_allclose(
                    actual, expected, rtol=1e-12 * tree.walker.has_fractional_routing, err_msg=name
                )
            else:
                assert actual == tree.classes.labels[expected].tolist(), name

    return assert_exports_match


def make_mixed_columns(rng, row_count, category_count=6):
    days = [datetime.datetime(2020, 1, 1) + datetime.timedelta(hours=12.25 * k, milliseconds=k % 2) for k in range(9)]
    pools = [
        rng.normal(size=30).tolist(),
        [1, 2, 3, 4],
        SPECIAL_NAMES[:category_count],
        [True, False],
        days,
        days[:category_count],
        [10, 2.5, 7],
    ]
    names = SPECIAL_NAMES[-7:] if rng.integers(2) else SPECIAL_NAMES[:7]
    state = rng.integers(30, size=row_count)
    index_arrays = [np.where(rng.random(row_count) < 0.6, state, rng.integers(30, size=row_count)) for _ in pools]
    return {
        name: [None if rng.random() < 0.2 else pool[k % len(pool)] for k in indices]
        for name, pool, indices in zip(names, pools, index_arrays, strict=True)
    }


@pytest.mark.parametrize("recipe", ["default", "sklearn", "id3", "c45", "cart"])
@pytest.mark.parametrize("seed", [0, 1])
def test_classifiers(assert_exports_match, recipe, seed):
    rng = np.random.default_rng(seed)
    columns = make_mixed_columns(rng, 300, category_count=8)
    names = list(columns)
    training = {name: values[:150] for name, values in columns.items()}
    training[names[2]] = [None if category == SPECIAL_NAMES[0] else category for category in training[names[2]]]
    extra = {"cart": {"cost_matrix": 1 + np.tri(4) - 2 * np.eye(4)}, "c45": {"pruning": None}}.get(recipe, {})
    model = tk.TreeClassifier(recipe, categorical_features=names[5:], **extra)
    model.fit(pa.table(training), rng.choice(SPECIAL_NAMES[:4], 150))
    assert model.get_n_leaves() > 2
    assert_exports_match(model.tree_, columns, table=SPECIAL_NAMES[1 + 8 * seed])


@pytest.mark.parametrize("missing", [0, 1, STAYS, SHARED])
@pytest.mark.parametrize("shape", [(60,), (60, 2)])
def test_regressors(assert_exports_match, missing, shape):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 2))
    tree = tk.TreeRegressor("sklearn").fit(X, rng.normal(size=shape)).tree_
    tree = tree.replace(splits=tree.splits.replace(missing=np.where(tree.is_leaf, STAYS, missing)))
    thresholds = tree.splits.cut[~tree.is_leaf]
    pool = [*thresholds, *np.nextafter(thresholds, 9), *[np.nan, np.inf, -np.inf] * 10]
    assert_exports_match(tree, {name: rng.choice(pool, 300).tolist() for name in ("x0", "x1")})


def test_every_split_kind(assert_exports_match):
    x, colour, day = probes().T.tolist()
    colours = [None if math.isnan(k) else ("red", "green", "blue", "grey")[int(k)] for k in colour]
    days = [None if math.isnan(k) else EPOCH + k * MICROSECOND for k in day]
    assert_exports_match(make_tree_with_all_split_kinds(custom=False), {"x": x, "colour": colours, "day": days})


@pytest.mark.parametrize("threshold", [0.0, -5e-324, 0.1, 1e-310, 1.2345e-200, sys.float_info.max, math.inf, -math.inf])
def test_extreme_thresholds(assert_exports_match, threshold):
    x = [
        threshold,
        math.nextafter(threshold, math.inf),
        math.nextafter(threshold, -math.inf),
        math.inf,
        -math.inf,
        math.nan,
        None,
    ]
    for missing in (0, 1):
        assert_exports_match(
            tree_of(make_threshold_split(threshold, missing=missing), columns=(Column("x", "numeric"),)), {"x": x}
        )


@pytest.mark.parametrize("missing", [0, SHARED])
def test_deep_chain(assert_exports_match, database, missing):
    depth = 100 if (database.name, missing) == ("duckdb", SHARED) else 1100  # DuckDB's recursion is slow.
    tree = chain(depth).replace(schema=tree_of(columns=(Column("x", "numeric"),)).schema)
    tree = tree.replace(splits=tree.splits.replace(missing=np.where(tree.is_leaf, STAYS, missing)))
    assert_exports_match(tree, {"x": [0.0, 0.5, depth / 2 + 0.5, depth - 0.5, depth - 0.4, None, 0.0]})
    assert max(len(tk.to_sql(tree)), len(tk.to_python(tree))) < 300 * len(tree)


@pytest.mark.parametrize(("depth", "missing"), [(8, SHARED), (10, 1), (11, STAYS)])
def test_complete_binary_trees(assert_exports_match, depth, missing):
    thresholds = [(k + 0.5) / 2**node_depth for node_depth in range(depth) for k in range(2**node_depth)]
    tree = tree_of(
        *(make_threshold_split(threshold, missing=missing) for threshold in thresholds),
        columns=(Column("x", "numeric"),),
    )
    assert_exports_match(tree, {"x": [*np.linspace(0, 1, 24).tolist(), None]})


def test_single_leaf(assert_exports_match):
    assert_exports_match(
        tree_of(LEAF, columns=(Column("x", "numeric"),), labels=SPECIAL_NAMES[:2]), {"x": [1.0, 1.0, None]}
    )


@pytest.mark.parametrize("export", [tk.to_python, tk.to_sql])
def test_custom_split_is_rejected(export):
    with pytest.raises(tk.ParameterError, match="custom split of type Above, which needs its plugin"):
        export(make_tree_with_all_split_kinds())


def test_durations_run_in_python_only():
    model = tk.TreeClassifier("sklearn").fit([[datetime.timedelta(1)], [datetime.timedelta(3)]], [0, 1])
    scope = {}
    exec(tk.to_python(model, feature_names=["wait"]), scope)
    assert [scope["predict"]({"wait": np.timedelta64(hours, "h")}) for hours in (48, 49)] == [0, 1]
    with pytest.raises(tk.ParameterError, match="is a duration"):
        tk.to_sql(model)


@pytest.mark.parametrize("missing", [0, SHARED])
def test_deepest_nesting_with_surrogates(assert_exports_match, missing):
    splits = [
        make_threshold_split(k + 0.5, missing=missing).replace(surrogates=(make_threshold_split(k, feature=1),))
        for k in range(10)
    ]
    columns = (Column("x", "numeric"), Column("y", "numeric"))
    tree = tree_of(splits[0], *(item for split in splits[1:] for item in (split, LEAF)), columns=columns)
    assert_exports_match(tree, {"x": [0.0, None, None, None, 3.0], "y": [5.0, 0.0, 0.5, None, None]})


@pytest.mark.parametrize("recipe", ["id3", "sklearn"])
def test_thousands_of_categories(assert_exports_match, recipe):
    categories = [f"level {k}" for k in range(2500)]
    model = tk.TreeClassifier(recipe).fit(pa.table({"c": categories}), np.arange(2500) % 2)
    assert model.get_n_leaves() > 1
    assert_exports_match(model.tree_, {"c": [*categories[::101], "new", None]})


def test_python_accepts_pandas_scalars():
    frame = pd.DataFrame(make_mixed_columns(np.random.default_rng(0), 100)).convert_dtypes()
    model = tk.TreeClassifier("sklearn", categorical_features=[5, 6]).fit(frame, np.arange(100) % 3)
    scope = {}
    exec(tk.to_python(model), scope)
    rows = [{name: frame[name].iloc[k] for name in frame} for k in range(100)]
    assert list(map(scope["predict"], rows)) == model.predict(frame).tolist()


@pytest.mark.filterwarnings("ignore::treekit.TreekitWarning")
def test_respelled_categories_match_as_in_predict(assert_exports_match):
    categories = ["Male", "Aa", "aa", "Élan", "etc.", "04", "1.5", " padded ", "x", "x "]
    model = tk.TreeClassifier("sklearn").fit(pd.DataFrame({"c": categories}), np.arange(len(categories)))
    respellings = ["male", " MALE ", "male.", "AA", " aa", "Aa ", "ÉLAN", "ETC", "4", "4.0", "padded", " x", "X", ""]
    assert len(set(model.predict(pd.DataFrame({"c": respellings})))) > 5
    assert_exports_match(model.tree_, {"c": categories + respellings})
