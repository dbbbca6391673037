import collections
import copy
import datetime as dt
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from tests.data.helpers import infer_schema_and_matrix
from treekit.data.features import encode_features, encode_row
from treekit.data.schema import Column
from treekit.errors import DataError, ParameterError

NAN = np.nan
EPOCH = dt.datetime(1970, 1, 1)
MICROSECOND = dt.timedelta(microseconds=1)
VALUES = {
    "float": st.floats(allow_nan=False),
    "int": st.integers(-(2**40), 2**40),
    "text": st.sampled_from(["", "NA", "None", "nan", "01", "1", "é", "b"]),
    "bool": st.booleans(),
    "datetime": st.datetimes(dt.datetime(1700, 1, 1), dt.datetime(2250, 1, 1)),
    "date": st.dates(dt.date(1700, 1, 1), dt.date(2250, 1, 1)),
    "duration": st.timedeltas(dt.timedelta(days=-9999), dt.timedelta(days=9999)),
    "decimal": st.decimals(-1000, 1000, places=3),
}


def to_rows(columns):
    return [list(row) for row in zip(*columns.values(), strict=True)]


CONTAINERS = {
    "rows": to_rows,
    "objects": lambda columns: np.array(to_rows(columns), dtype=object),
    "pandas": pd.DataFrame,
    "pandas-objects": lambda columns: pd.DataFrame(columns, dtype=object),
    "pandas-nullable": lambda columns: pd.DataFrame({name: pd.array(cells) for name, cells in columns.items()}),
    "pandas-arrow": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "pyarrow": pa.table,
    "record-batch": pa.record_batch,
}
parametrize_containers = pytest.mark.parametrize("container", CONTAINERS.values(), ids=CONTAINERS)


@st.composite
def generate_tables(draw):
    n_rows = draw(st.integers(1, 6))
    columns = {}
    for kind in draw(st.lists(st.sampled_from(list(VALUES)), min_size=1, max_size=4, unique=True)):
        rest = draw(st.lists(st.none() | VALUES[kind], min_size=n_rows - 1, max_size=n_rows - 1))
        columns[kind] = draw(st.permutations([draw(VALUES[kind]), *rest]))
    return columns


def encode_naively(kind, cells):
    encode = {
        "datetime": lambda cell: (cell - EPOCH) / MICROSECOND,
        "date": lambda cell: (cell - EPOCH.date()) / MICROSECOND,
        "duration": lambda cell: cell / MICROSECOND,
    }.get(kind, float)
    if kind in ("text", "bool"):
        encode = sorted(set(cells) - {None}).index
    return [NAN if cell is None else encode(cell) for cell in cells]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(generate_tables())
def test_every_container_gives_the_same_matrix(columns):
    expected = np.array([encode_naively(kind, cells) for kind, cells in columns.items()], dtype=float).T
    schema, _ = infer_schema_and_matrix(pl.DataFrame(columns))
    for name, container in CONTAINERS.items():
        X = container(columns)
        original = copy.deepcopy(X)
        inferred, matrix = infer_schema_and_matrix(X)
        assert [(column.kind, column.levels) for column in inferred] == [
            (column.kind, column.levels) for column in schema
        ], name
        assert not matrix.flags.writeable
        assert_array_equal(matrix, expected, err_msg=name)
        assert_array_equal(encode_features(schema, X), expected, err_msg=name)
        assert X.equals(original) if hasattr(X, "equals") else np.array_equal(X, original)
    for row, encoded in zip(to_rows(columns), expected, strict=True):
        assert_array_equal(encode_row(schema, row), [encoded])
        assert_array_equal(encode_row(schema, dict(zip(columns, row, strict=True))), [encoded])


def test_a_float_array_is_shared_and_stays_writeable():
    X = np.array([[1.0, np.inf], [NAN, -np.inf]])
    schema, matrix = infer_schema_and_matrix(X)
    assert (schema.names, schema.named) == (("x0", "x1"), False)
    for view in (matrix, encode_features(schema, X)):
        assert np.shares_memory(view, X)
        assert not view.flags.writeable
    assert X.flags.writeable


def test_an_unaligned_array_is_copied():
    X = np.zeros(33, dtype=np.uint8)[1:].view(np.float64).reshape(2, 2)
    schema, matrix = infer_schema_and_matrix(X)
    assert matrix.flags.aligned
    assert encode_features(schema, X).flags.aligned


def test_arrays_import_no_frame_library():
    code = (
        "import sys; from treekit.data.build import make_table; make_table([[1, 'a']], ['p'], 'classification');"
        "print({'pandas', 'sklearn', 'narwhals'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_masked_sparse_and_structured_arrays():
    masked = np.ma.array([[1, 2], [3, 4]], mask=[[0, 1], [0, 0]])
    assert_array_equal(infer_schema_and_matrix(masked)[1], [[1, NAN], [3, 4]])
    assert_array_equal(infer_schema_and_matrix(masked.astype(str))[1], [[0, NAN], [1, 0]])
    assert_array_equal(infer_schema_and_matrix(scipy.sparse.csr_matrix([[0, 2], [3, 0]]))[1], [[0, 2], [3, 0]])
    schema, matrix = infer_schema_and_matrix(np.array([(1.5, "b"), (2, "a")], dtype=[("n", "f4"), ("c", "U1")]))
    assert schema.names == ("n", "c")
    assert_array_equal(matrix, [[1.5, 1], [2, 0]])


def test_declared_categories_keep_their_order_and_unused_values():
    categories = ["low", "mid", "high"]
    cells = ["high", None, "low"]
    frame = pd.DataFrame({"c": pd.Categorical(cells, categories)})
    for X in (frame, pa.table(frame), pl.DataFrame({"c": pl.Series(cells, dtype=pl.Enum(categories))})):
        schema, matrix = infer_schema_and_matrix(X)
        assert schema[0].levels == tuple(categories)
        assert_array_equal(matrix[:, 0], [2, NAN, 0])
    assert infer_schema_and_matrix(pl.DataFrame({"c": pl.Series(["z", "a"], dtype=pl.Categorical)}))[0][0].levels == (
        "a",
        "z",
    )


def test_chunks_with_different_dictionaries():
    chunks = pa.chunked_array([pa.array(cells).dictionary_encode() for cells in (["b", "a"], ["a", None, "c"])])
    schema, matrix = infer_schema_and_matrix(pa.table({"c": chunks}))
    assert [schema[0].format_value(code) for code in matrix[:, 0]] == ["b", "a", "a", "missing", "c"]


def test_intervals_become_text_categories():
    X = pd.DataFrame({"c": pd.cut([15, 5], [0, 10, 20])})
    schema, _ = infer_schema_and_matrix(X)
    assert schema[0].levels == ("(0, 10]", "(10, 20]")
    assert_array_equal(encode_features(schema, X), [[1], [0]])


@pytest.mark.parametrize(
    "missing_value", [None, NAN, np.float32("nan"), pd.NA, pd.NaT, np.datetime64("NaT", "s"), Decimal("NaN")]
)
def test_every_missing_marker_in_every_kind(missing_value):
    schema, matrix = infer_schema_and_matrix([[1, "a", True, EPOCH], [missing_value] * 4])
    assert [column.kind for column in schema] == ["numeric", "categorical", "categorical", "datetime"]
    assert_array_equal(matrix, [[1, 0, 0, 0], [NAN] * 4])
    assert np.isnan(encode_features(schema, [[missing_value] * 4])).all()
    assert np.isnan(encode_row(schema, [missing_value] * 4)).all()


@parametrize_containers
def test_all_missing_columns_match_any_kind(container):
    empty = container({"a": [None, None], "b": [None, None]})
    full = container({"a": [1, 2], "b": ["p", "q"]})
    assert np.isnan(encode_features(infer_schema_and_matrix(full)[0], empty)).all()
    assert np.isnan(encode_features(infer_schema_and_matrix(empty)[0], full)).all()


def test_booleans_among_numbers_are_numbers_in_any_order():
    assert (
        infer_schema_and_matrix([[True], [1]])[0]
        == infer_schema_and_matrix([[1], [True]])[0]
        == infer_schema_and_matrix([[1]])[0]
    )


@parametrize_containers
def test_integers_that_would_merge_are_rejected(container):
    with pytest.raises(DataError, match=r"'(id|x0)' holds 1152921504606846976 and 1152921504606846977"):
        infer_schema_and_matrix(container({"id": [2**60, 2**60 + 1]}))
    assert infer_schema_and_matrix(container({"id": [2**60, 2**61]}))[1].tolist() == [[2**60], [2**61]]
    assert infer_schema_and_matrix(container({"id": [2**60, 2**60 + 1]}), [0])[0][0].levels == (2**60, 2**60 + 1)


@pytest.mark.parametrize(
    "X",
    [
        [[2**70], [2**70 + 1], [None]],
        [[2**60], [2**60 + 1], [0.5]],
        np.array([[2**63], [2**63 + 1]], dtype=np.uint64),
        np.array([[1_700_000_000 * 10**9], [1_700_000_000 * 10**9 + 1]], dtype="M8[ns]"),
        [[pd.Timestamp(1_700_000_000 * 10**9 + offset)] for offset in range(2)],
        [[10**400]],
    ],
)
def test_other_values_beyond_float64_are_rejected(X):
    with pytest.raises(DataError, match=r"'x0'.*float64"):
        infer_schema_and_matrix(X)


def test_datetime_encoding_is_independent_of_unit_and_zone():
    utc = pd.Series(pd.to_datetime(["2024-03-10 07:00:01"], utc=True))
    tokyo = utc.dt.tz_convert("Asia/Tokyo")
    for cells in (utc.dt.as_unit("s"), utc.dt.as_unit("ns"), tokyo, tokyo.astype(object), utc.dt.tz_localize(None)):
        assert infer_schema_and_matrix(cells.to_frame("t"))[1][0, 0] == 1710054001e6
    for X in (pl.from_pandas(tokyo.to_frame("t")), pa.table(tokyo.to_frame("t")), [[tokyo[0].to_pydatetime()]]):
        assert infer_schema_and_matrix(X)[1][0, 0] == 1710054001e6


def test_categories_match_by_value_and_unknown_ones_are_missing():
    schema, _ = infer_schema_and_matrix(pd.DataFrame({"c": pd.Categorical([10, 20])}))
    for X in (np.array([[20.0], [10.0], [15.0]]), pd.DataFrame({"c": pd.Categorical([20, 10, 15], [20, 15, 10])})):
        assert_array_equal(encode_features(schema, X)[:, 0], [1, 0, NAN])


@parametrize_containers
def test_text_for_numbers_and_the_reverse_are_rejected(container):
    schema, _ = infer_schema_and_matrix(pd.DataFrame({"n": [1], "c": ["1"]}))
    with pytest.raises(DataError, match="'n' held numbers in fit, but now holds text"):
        encode_features(schema, container({"n": ["1"], "c": ["1"]}))
    with pytest.raises(DataError, match="'c' held text in fit, but now holds numbers"):
        encode_features(schema, container({"n": [1], "c": [1]}))


def test_columns_match_by_name_or_else_by_position():
    schema, _ = infer_schema_and_matrix(pd.DataFrame({"a": [1], "b": [2]}))
    for X in (pd.DataFrame({"b": [2], 7: [{}], "a": [1]}), [[1, 2]], pd.DataFrame([[1, 2]])):
        assert encode_features(schema, X).tolist() == [[1, 2]]
    with pytest.raises(DataError, match="lacks the column 'a'"):
        encode_features(schema, pd.DataFrame({"b": [2], "c": [1]}))
    with pytest.raises(DataError, match="X has 1 features, but Tree is expecting 2 features as input"):
        encode_features(schema, np.ones((1, 1)), "Tree")
    with pytest.raises(DataError, match="duplicate column names: 'a'"):
        encode_features(schema, pd.DataFrame([[1, 2, 3]], columns=["a", "b", "a"]))


@pytest.mark.parametrize("labels", [[0, 1], [2020, 2021], ["a", 3]])
def test_labels_that_are_not_text_survive_reordering(labels):
    X = pd.DataFrame([[1, 2]], columns=labels)
    assert encode_features(infer_schema_and_matrix(X)[0], X.iloc[:, ::-1]).tolist() == [[1, 2]]


def test_single_row_containers():
    schema, _ = infer_schema_and_matrix(pd.DataFrame({"n": [1], "c": ["p"]}))
    named_tuple = collections.namedtuple("Row", "c n")("p", 3)
    for row in ((3, "p"), {"c": "p", "n": np.int8(3), "z": []}, pd.Series({"c": "p", "n": 3}), named_tuple):
        assert encode_row(schema, row).tolist() == [[3, 0]]
    incomplete_row = collections.defaultdict(int, c="p")
    for row, message in (
        (incomplete_row, "lacks the column 'n'"),
        ([3], "has 1 features"),
        ("3p", "mapping or a flat"),
    ):
        with pytest.raises(DataError, match=message):
            encode_row(schema, row)
    assert incomplete_row == {"c": "p"}


@pytest.mark.parametrize("categorical_features", [[1], ["b"], [False, True, False], np.array([1]), pd.Index(["b"])])
def test_categorical_features_add_to_those_by_type(categorical_features):
    schema, _ = infer_schema_and_matrix(
        pd.DataFrame({"a": [1, 2], "b": [20.0, 10.0], "c": ["p", "q"]}), categorical_features
    )
    assert schema.is_categorical.tolist() == [False, True, True]
    assert repr(schema[1].levels) == "(10, 20)"


@pytest.mark.parametrize("categorical_features", [[2], [-1], ["z"], [True], "x0", [0.5], 1])
def test_invalid_categorical_features(categorical_features):
    with pytest.raises(ParameterError, match="categorical_features"):
        infer_schema_and_matrix(np.ones((2, 2)), categorical_features)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([1, 2], "Reshape your data"),
        (pd.Series([1, 2]), "Reshape your data"),
        (np.ones((2, 0)), r"0 feature\(s\)"),
        (np.ones((0, 2)), r"0 sample\(s\)"),
        ([[1, 2], [3]], "Row 1"),
        ([[1.5], ["?"]], r"'x0' mixes numbers \(1.5 in row 0\) and text \('\?' in row 1\)"),
        (np.array([[1j]]), "Complex data not supported"),
        ([[1], [{}]], "row 1, holds the dict"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "duplicate"),
        ("iris.csv", "read_table"),
        (pl.LazyFrame({"a": [1]}), "collect"),
    ],
)
def test_invalid_tables(X, message):
    with pytest.raises(DataError, match=message):
        infer_schema_and_matrix(X)


@pytest.mark.parametrize(
    ("kind", "value", "expected"),
    [
        ("numeric", 2.4499999999999997, "2.45"),
        ("numeric", 20240101.5, "20240101.5"),
        ("numeric", 100000.0, "100000"),
        ("datetime", 86400e6, "1970-01-02"),
        ("datetime", 1710054001e6, "2024-03-10T07:00:01"),
        ("duration", -90e6, "-0:01:30"),
        ("datetime", np.inf, "inf"),
    ],
)
def test_value_formatting(kind, value, expected):
    assert Column("c", kind).format_value(value) == expected
