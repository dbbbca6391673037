import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from tests.data.helpers import infer_schema_and_matrix
from treekit.data.datasets import DATASETS, load_dataset
from treekit.data.features import encode_features
from treekit.data.files import read_table
from treekit.errors import DataError


@pytest.fixture
def read_file(tmp_path):
    def read_file(text, schema=None):
        (tmp_path / "t.csv").write_text(text, encoding="utf-8")
        return read_table(tmp_path / "t.csv", schema=schema)

    return read_file


def test_missing_markers_depend_on_the_column_kind(read_file):
    text = "word,number,flag,day\nNone,1.5,TRUE,1970-01-02\nNA,NA,NA,NA\n,,,\nOne,2,false,1970-01-01T01:00+01:00\n"
    schema, matrix = infer_schema_and_matrix(read_file(text))
    assert [column.levels for column in schema] == [("NA", "None", "One"), (), (False, True), ()]
    assert_array_equal(matrix, [[1, 1.5, 1, 86400e6], [0] + [np.nan] * 3, [2, 2, 0, 0]])


@pytest.mark.parametrize("missing_marker", ["", "NA"])
def test_floats_round_trip_through_gzip(tmp_path, missing_marker):
    values = np.append(np.random.default_rng(0).normal(size=500), np.nan)
    pd.DataFrame({"x": values, "y": 1}).to_csv(tmp_path / "t.csv.gz", index=False, na_rep=missing_marker)
    assert_array_equal(read_table(tmp_path / "t.csv.gz")["x"], values)


def test_large_integers_with_missing_values_stay_exact(read_file):
    assert read_file(f"id,y\n{2**60 + 1},1\n,2\n")["id"].tolist() == [2**60 + 1, None]


def test_a_schema_reads_columns_as_they_were_fitted(read_file):
    fitted = pd.DataFrame(
        {
            "code": ["01", "1", "x"],
            "answer": ["TRUE", "maybe", "NA"],
            "flag": [True, False, True],
            "size": pd.Categorical([10, 20, 10]),
            "wait": pd.to_timedelta([1, 2, 3], unit="h"),
            "day": pd.to_datetime(["2020-01-01", "2021-01-01", None]),
        }
    )
    schema, matrix = infer_schema_and_matrix(fitted)
    for row in range(3):
        assert_array_equal(
            encode_features(schema, read_file(fitted.iloc[[row]].to_csv(index=False), schema)), matrix[[row]]
        )


def test_text_in_a_fitted_numeric_column_is_reported(read_file):
    schema, _ = infer_schema_and_matrix(read_file("a\n1\n"))
    with pytest.raises(DataError, match="'oops' in data row 2"):
        encode_features(schema, read_file("a\n1\noops\n", schema))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("a,a\n1,2\n", "repeats 'a'"),
        ("a,b\n1,2,3\n", "row 1 has more"),
        ("a,b\n1,2\n1,2,3\n", "row 2 has more"),
    ],
)
def test_malformed_files(read_file, text, message):
    with pytest.raises(DataError, match=f"t.csv.*{message}"):
        read_file(text)


def test_unknown_names_list_the_bundled_data():
    for load in (read_table, load_dataset):
        with pytest.raises(DataError, match=r"'irs'.*iris, titanic"):
            load("irs")


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("iris", (150, 4)),
        ("Titanic", (2201, 3)),
        ("faithful", (272, 1)),
        ("beaver2", (100, 2)),
        ("weather.nominal", (14, 4)),
        ("WEATHER-numeric", (14, 4)),
    ],
)
def test_bundled_data_is_complete(name, shape):
    X, y = load_dataset(name)
    assert X.shape == shape
    assert read_table(name).equals(X.join(y))
    assert X.join(y).notna().all(axis=None)


def test_bundled_categories_are_in_declared_order():
    X, y = load_dataset("titanic")
    assert infer_schema_and_matrix(X)[0][1].levels == ("Male", "Female")
    assert (y.name, (y == "Yes").sum()) == (DATASETS["titanic"].target, 711)


def test_a_file_takes_precedence_over_a_bundled_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "iris").write_text("a\n1\n")
    assert read_table("iris").shape == (1, 1)
