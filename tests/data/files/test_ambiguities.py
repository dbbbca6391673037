"""Files that are ambiguous or need an option: the parsed values, and whether a warning is emitted."""

import contextlib
import datetime as dt
import io
import re
import warnings
import zipfile

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import treekit as tk
from tests.data.helpers import infer_schema_and_matrix
from treekit.errors import DataError, ParameterError


@pytest.fixture(scope="module")
def read_file(tmp_path_factory):
    directory = tmp_path_factory.mktemp("files")

    def read_file(data, expected_warning=None, name="t.csv", **options):
        """Return the columns as lists. Assert a warning that matches `expected_warning`, or none if it is None."""
        (directory / name).write_bytes(data.encode() if isinstance(data, str) else data)
        with warnings.catch_warnings(record=True, action="always") as caught:
            table = tk.read_table(directory / name, **options)
        messages = "\n".join(str(warning.message) for warning in caught)
        assert re.search(expected_warning, messages) if expected_warning else not messages, messages
        return {name: [None if pd.isna(cell) is True else cell for cell in table[name]] for name in table}

    return read_file


def make_csv(cells):
    return "x;y\n" + "".join(f"{cell};a\n" for cell in cells)


def make_workbook(rows, merged_ranges=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cell_range in merged_ranges:
        book.active.merge_cells(cell_range)
    buffer = io.BytesIO()
    book.save(buffer)
    return buffer.getvalue()


def replace_in_workbook(data, old, new):
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as source, zipfile.ZipFile(buffer, "w") as target:
        for name in source.namelist():
            target.writestr(name, re.sub(old, new, source.read(name)))
    return buffer.getvalue()


def make_parquet(table, **options):
    buffer = io.BytesIO()
    pq.write_table(table, buffer, **options)
    return buffer.getvalue()


def make_schema(**columns):
    return infer_schema_and_matrix(pd.DataFrame(columns))[0]


@pytest.mark.parametrize(
    ("encoding", "city"),
    [("cp1250", "Łódź"), ("cp1251", "Москва"), ("gbk", "北京"), ("shift_jis", "東京"), ("utf-16-le", "Köln")],
)
def test_encoding(read_file, encoding, city):
    data = make_csv([city]).encode(encoding)
    assert read_file(data, encoding=encoding)["x"] == [city]
    with contextlib.suppress(DataError):
        read_file(data, "--encoding")
    with pytest.raises(DataError, match=r"not text in ascii.*--encoding"):
        read_file(data, encoding="ascii")


def test_stated_encoding_is_validated(read_file):
    assert read_file(make_csv(["é"]).encode("utf-8-sig"), encoding="utf-8") == {"x": ["é"], "y": ["a"]}
    assert read_file(make_csv(["é"]).encode("cp1252"), "not Unicode.*'é'.*--encoding")["x"] == ["é"]
    for name in ("klingon", "base64", 8):
        with pytest.raises(ParameterError, match="encoding="):
            read_file("x\n1\n", encoding=name)


@pytest.mark.parametrize(
    ("cells", "expected", "expected_warning"),
    [
        (["02134", "10001", "NA", ""], ["02134", "10001", None, None], None),
        ([*range(100, 300), "007"], [*map(str, range(100, 300)), "007"], None),
        ([*range(100, 120), "02134", "02134-1234"], [*map(str, range(100, 120)), "02134", "02134-1234"], None),
        (["0", "10", "0.5"], [0, 10, 0.5], None),
        (["05", "1.5"], [5, 1.5], "leading zeros.*--kind x=categorical"),
        (["250.1", "250.10"], [250.1, 250.1], "same number.*--kind x=categorical"),
        *[([1, mark, 2.5], [1, None, 2.5], "data row 2.*missing.*--missing-value") for mark in ("-", "--", ".", "–")],
        (["2024-01-31", "-"], [dt.datetime(2024, 1, 31), None], "read as missing"),
        (["+", "-"], ["+", "-"], None),
        (["-", "-"], ["-", "-"], None),
        *[
            ([text], [dt.datetime(2011, 3, 1)], None)
            for text in ("2011-03", "2011/3", "2011M03", "03/2011", "Mar-2011", "March 2011", "2011-Mar")
        ],
        (["Mar-11"], [dt.datetime(2011, 3, 1)], "two-digit year"),
        (["2010-11", "2011-12"], ["2010-11", "2011-12"], None),
        (["1234-05", "Room 2011"], ["1234-05", "Room 2011"], None),
        (["3/14/55"], [dt.datetime(2055, 3, 14)], "two-digit year was read as 2055.*--min-year"),
        (["USD 1.50", "2 USD"], [1.5, 2], None),
        (["5%", "6"], [0.05, 6], "percent sign"),
        (["5%", "0"], [0.05, 0], None),
        (["1", "<0.5"], ["1", "<0.5"], "censored.*--missing-value"),
        (["1.5", "2,5"], ["1.5", "2,5"], "another decimal mark"),
        ([*range(8), "unknown"], [*"01234567", "unknown"], "text among numbers.*--missing-value=unknown"),
        (["1.5", "2", "3", "about 4"], ["1.5", "2", "3", "about 4"], "text among numbers"),
        (["59:30"], [dt.timedelta(hours=59, minutes=30)], "hours and minutes"),
    ],
)
def test_cell_formats(read_file, cells, expected, expected_warning):
    assert read_file(make_csv(cells), expected_warning)["x"] == expected


def test_options_resolve_ambiguities(read_file):
    assert read_file(make_csv(["007"]), kinds={"x": "numeric"})["x"] == [7]
    assert read_file(make_csv([1, "-"]), kinds={"x": "categorical"})["x"] == ["1", "-"]
    assert read_file(make_csv([1, "-"]), missing_values="-")["x"] == [1, None]
    assert [day.year for day in read_file(make_csv(["3/14/55", "3/14/29"]), min_year=1930)["x"]] == [1955, 2029]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([*range(30), "<1", "<2", ">50", ">=60", "≤0"], "censored number.*--missing-value.*--kind"),
        (["USD 1", "EUR 2"], "mixes EUR and USD"),
        ([f"PLN {amount}.50" for amount in range(30)], "unit"),
    ],
)
def test_mixed_numbers_are_rejected(read_file, cells, message):
    with pytest.raises(DataError, match=message):
        read_file(make_csv(cells))


def test_missing_values_apply_to_every_format(read_file):
    frame = pd.DataFrame({"x": [1.5, -999.0, 0.0], "y": ["unknown", "a", "b"]})
    arff = "@relation r\n@attribute x real\n@attribute y {a,b,unknown}\n@data\n1.5,unknown\n-999,a\n0,b\n"
    files = {
        "t.csv": frame.to_csv(index=False),
        "german.csv": frame.to_csv(index=False, sep=";", decimal=","),
        "t.xlsx": make_workbook([list(frame), *frame.to_numpy().tolist()]),
        "t.parquet": frame.to_parquet(),
        "t.arff": arff,
    }
    for name, data in files.items():
        table = read_file(data, name=name, missing_values=["unknown", -999, "0"])
        assert table == {"x": [1.5, None, None], "y": [None, "a", "b"]}, name


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.text("0123456789", min_size=1, max_size=25), st.integers(0, 150), st.sampled_from(",;\t "), st.booleans())
def test_one_zero_padded_cell_keeps_its_column_as_text(read_file, digits, index, separator, is_quoted):
    codes = list(map(str, range(150)))
    codes.insert(index, f"0{digits}")
    quote = '"' * is_quoted
    text = f"n{separator}code\n" + "".join(f"1{separator}{quote}{code}{quote}\n" for code in codes)
    assert read_file(text, separator=separator) == {"n": [1] * 151, "code": codes}


def test_fitted_columns_keep_their_kind(read_file):
    assert read_file(make_csv(["007", "NA"]), schema=make_schema(x=["007", "10"]))["x"] == ["007", None]
    assert read_file(make_csv(["007"]), schema=make_schema(x=[1.0]))["x"] == [7]
    assert read_file(make_csv(["-"]), "read as missing", schema=make_schema(x=[1.0]))["x"] == [None]
    assert read_file(make_csv(["-"]), schema=make_schema(x=["-", "1"]))["x"] == ["-"]
    assert read_file(make_csv(["-", 1]), schema=make_schema(y=["a"]))["y"] == ["a", "a"]


@pytest.mark.parametrize(
    ("name", "text", "expected_warning"),
    [
        ("t.dat", "a b\n1.5 u\n2.5 v\n", None),
        ("t.csv", "a b\n1.5 u\n2.5 v\n", "split at spaces"),
        ("t.dat", "# a b\n1.5 u\n2.5 v\n", None),
        ("t.dat", "# run 7\na b\n1.5 u\n2.5 v\n", "title line"),
        ("t.txt", "   a    b \n 1.5    u \n 2.5    v\n", None),
        ("t.txt", "a b\n1,5 u\n2,5 v\n", None),
        ("t.txt", '"a" "b"\n1.5 "u"\n2.5 "v"\n', None),
        ("t.txt", '"a" "b"\n"1" 1.5 "u"\n"2" 2.5 "v"\n', "row numbers"),
        ("t.tsv", "a\tb\n1\t1.5\tu\n2\t2.5\tv\n", "row numbers"),
        ("t.csv", '"a","b"\n"1",1.5,"u"\n"2",2.5,"v"\n', "row numbers"),
        ("t.csv", "a,b\n1.5,u\na,b\n2.5,v\n", "data row 2, which repeats the header"),
        ("t.csv", '\ufeff"a",b\n1.5,u\n\ufeff"a",b\n2.5,v\n', "repeats the header"),
        ("t.csv", "a,b,\n1.5,u\n2.5,v\n", None),
    ],
)
def test_layouts(read_file, name, text, expected_warning):
    assert read_file(text, expected_warning, name) == {"a": [1.5, 2.5], "b": ["u", "v"]}


def test_row_names_and_escaped_quotes_from_r(read_file):
    text = '"size" "label"\n"Mazda RX4" 1 "5\\" disk"\n"Fiat 128" NA "say \\"hi\\""\n'
    expected = {"x0": ["Mazda RX4", "Fiat 128"], "size": [1, None], "label": ['5" disk', 'say "hi"']}
    assert read_file(text, "row names", "t.txt") == expected
    assert read_file('"x"\n"1" 5\n"2" 6\n', "row numbers", "t.txt") == {"x": [5, 6]}


def test_separators_inside_cells(read_file):
    assert read_file("name, full\tb, c\nKay, Pat\t3,5\n", name="t.tsv") == {"name, full": ["Kay, Pat"], "b, c": [3.5]}
    assert read_file("a,b\nu,v\n", "no tabs.*--separator", "t.tsv") == {"a,b": ["u,v"]}
    assert read_file("full name\nAnn Lee\nBob Roe\n") == {"full name": ["Ann Lee", "Bob Roe"]}
    assert read_file("city\nNew York\nLos Angeles\n", name="t.txt") == {"city": ["New York", "Los Angeles"]}
    assert read_file("unit price\n1 234\n2 345\n") == {"unit price": [1234, 2345]}
    assert list(read_file("sold at\n2020-01-01 10:00\n", name="t.txt")) == ["sold at"]


def test_irregular_rows(read_file):
    rows = "1,2,u\n" * 150
    assert (
        read_file(f"a,b,y\n{rows}3,v\n", "Line 152 is a short row, with 2 of 3.*--separator", ignore="b")["y"][-1]
        is None
    )
    assert read_file(f'a,b,y\n{rows}3,"4",\n')["y"][-1] is None
    assert read_file("39,gov,77516\n50,private,83311\n", "--no-header")["39"] == [50]
    assert read_file("city,2019,2021\nu,1,2\n")["2019"] == [1]
    assert read_file("x\nx\ny\n") == {"x": ["x", "y"]}
    assert read_file("x,y\n1,a\n,\n2,b\n", "row 2 is empty.*prediction", schema=make_schema(x=[1.0]))["x"] == [
        1,
        None,
        2,
    ]


def test_workbook_text_cells(read_file):
    data = make_workbook([["code", "n"], ["10", 1], ["1.10", "NA"]])
    assert read_file(data, "stored as text.*--kind code=numeric") == {"code": ["10", "1.10"], "n": [1, None]}
    assert read_file(data, kinds={"code": "numeric"})["code"] == [10, 1.1]
    assert read_file(data, schema=make_schema(code=[1.0]))["code"] == [10, 1.1]
    assert read_file(make_workbook([["zip"], ["02134"], [10001]]))["zip"] == ["02134", "10001"]
    assert read_file(make_workbook([["n"], ["2"], [3]]), "stored as text among numbers")["n"] == [2, 3]


def test_merged_cells_fill_their_range(read_file):
    rows = [["Sales"], ["region", "a", "b"], ["North", 1, 2], [None, 3], ["South", 4, 5], [None, 6, 7], ["Source: us"]]
    data = make_workbook(rows, ["A1:C1", "A3:A4", "B4:C4", "A5:A6", "A7:C7"])
    expected = {"region": ["North", "North", "South", "South"], "a": [1, 3, 4, 6], "b": [2, 3, 5, 7]}
    assert read_file(data, "title line") == expected
    data = make_workbook([["id", "Size"], [None, "a", "b"], [1, 2, 3]], ["A1:A2", "B1:C1"])
    assert read_file(data, "title line") == {"id": [1], "a": [2], "b": [3]}


def test_formulas_without_saved_results(read_file):
    data = make_workbook([["a", "doubled"], [1, "=A2*2"], [2, "=A3*2"]])
    empty_value = rb"<v ?/>|<v></v>"
    for unsaved in (data, replace_in_workbook(data, empty_value, b"<v>0</v>")):
        assert read_file(unsaved, "'doubled' has formulas without saved results")["doubled"] == [None, None]
    assert read_file(replace_in_workbook(data, empty_value, b"<v>4</v>"))["doubled"] == [4, 4]
    assert read_file(data, ignore=["doubled"]) == {"a": [1, 2]}


@pytest.mark.parametrize(
    ("array", "expected"),
    [
        (pa.array([1001], pa.time64("ns")), pd.Timedelta(1001)),
        (pa.array([61_000], pa.time32("ms")), pd.Timedelta(seconds=61)),
        (pa.array([86_400_000_000], pa.time64("us")), pd.Timedelta(days=1)),
        (pa.array([0], pa.timestamp("us", "+0530")), pd.Timestamp(0, tz="UTC")),
        (pa.array([0], pa.timestamp("us", "Mars/Base")), pd.Timestamp(0, tz="UTC")),
        (pa.array([0], pa.timestamp("us", "Europe/Oslo")), pd.Timestamp(0, tz="UTC")),
    ],
)
def test_parquet_times(read_file, array, expected):
    assert read_file(make_parquet(pa.table({"x": array}))) == {"x": [expected]}


def test_parquet_int96_timestamps_do_not_wrap_around(read_file):
    dates = [dt.datetime(1500, 1, 1), dt.datetime(9999, 12, 31)]
    assert read_file(make_parquet(pa.table({"x": dates}), use_deprecated_int96_timestamps=True)) == {"x": dates}


def test_parquet_nested_and_arrow_backed_columns(read_file):
    columns = {
        "times": pa.array([[1]], pa.list_(pa.time64("ns"))),
        "record": pa.array([{"a": 1}]),
        "x": pa.array(["a"]).dictionary_encode(),
    }
    data = pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype).to_parquet()
    assert read_file(data, ignore=["times"], missing_values=["b"]) == {"record": [{"a": 1}], "x": ["a"]}
    assert list(read_file(make_parquet(pa.table({"x": pa.array([[1]], pa.list_view(pa.int64()))})))["x"][0]) == [1]
