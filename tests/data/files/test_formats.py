"""One table in many file formats and dialects, and the rules that infer each column's kind."""

import csv
import datetime as dt
import gzip
import io
import sys
import zipfile

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import treekit as tk
from tests.data.helpers import infer_schema_and_matrix
from treekit.data.files import content
from treekit.data.files.parsers import parse_number
from treekit.errors import DataError, ParameterError, TreekitWarning

CLEAN = "city,price,sold\nZürich,1234.5,2024-01-31\nNone,-2.25,2024-02-01\nGenève,,2023-12-05\n"
GERMAN = "city;price;sold\nZürich;1.234,5;31.01.2024\nNone;-2,25;01.02.2024\nGenève;#N/A;05.12.2023\n"
VALUES = {
    "city": ["Zürich", "None", "Genève"],
    "price": [1234.5, -2.25, None],
    "sold": [dt.datetime(2024, 1, 31), dt.datetime(2024, 2, 1), dt.datetime(2023, 12, 5)],
}
ROWS = [list(VALUES), *zip(*VALUES.values(), strict=True)]


@pytest.fixture
def read_file(tmp_path):
    def read_file(data, name="t.csv", **options):
        (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return to_lists(tk.read_table(tmp_path / name, **options))

    return read_file


def to_lists(frame):
    return {name: [None if pd.isna(cell) else cell for cell in frame[name]] for name in frame}


def make_csv(cells, separator=";"):
    return f"x{separator}y\n" + "".join(f"{cell}{separator}a\n" for cell in cells)


def make_workbook(**sheets):
    book = openpyxl.Workbook()
    buffer = io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(buffer)
    return buffer.getvalue()


def make_schema(**columns):
    return infer_schema_and_matrix(pd.DataFrame(columns))[0]


VARIANTS = {
    "clean": CLEAN,
    "german": GERMAN,
    **{separator: CLEAN.replace(",", separator) for separator in (";", "\t", "|", " , ")},
    **{encoding: GERMAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")},
    **{end: CLEAN.replace("\n", end) for end in ("\r", "\r\n", "\n\n", ",\n", "\n,,\n", " \n")},
    "hint": "sep=;\n" + GERMAN,
    "decomposed": CLEAN.replace("ü", "u\u0308"),
    "american": 'city,price,sold\nZürich,"$1,234.50",1/31/24\nNone,($2.25),2/1/24\nGenève,?,"Dec 5, 2023"\n',
    "gzip": gzip.compress(CLEAN.encode()),
    "xlsx": make_workbook(data=ROWS),
    "offset xlsx": make_workbook(data=[[], *([None, *row] for row in ROWS)]),
    "parquet": pd.DataFrame(VALUES).to_parquet(),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_variant_gives_the_same_values(read_file, variant):
    assert read_file(VARIANTS[variant], "T.CSV") == VALUES
    if variant != "\n,,\n":  # With a schema, these are rows of missing values.
        assert read_file(VARIANTS[variant], schema=make_schema(**VALUES)) == VALUES


@pytest.mark.parametrize(
    ("data", "warning"),
    [
        ("Sales report\n\n" + GERMAN, "1 title line"),
        ("Sales,,\n,,\n" + CLEAN, "1 title line"),
        ("# Exported: May 3, 2024\n# By: hand\n" + CLEAN, "2 title lines"),
        ("Place,Facts,\n" + CLEAN, "1 title line"),
        (pd.DataFrame(VALUES).to_csv(), "row numbers"),
        (CLEAN + "Total,1232.25,\n", "totals"),
        (CLEAN + "\nSource: a survey\n* in euros\n", "notes below"),
        (make_workbook(notes=[["Read me"]], data=ROWS), "sheet 'data'"),
    ],
    ids=range(8),
)
def test_non_data_is_dropped_with_a_warning(read_file, data, warning):
    with pytest.warns(TreekitWarning, match=warning):
        assert read_file(data) == VALUES


def test_header_with_an_empty_cell_is_not_a_title(read_file):
    assert read_file("a,,c\nu,v,w\nx,y,z\n") == {"a": ["u", "x"], "x1": ["v", "y"], "c": ["w", "z"]}


def test_a_header_that_looks_like_data_gives_a_warning(read_file):
    with pytest.warns(TreekitWarning, match="--no-header"):
        read_file("5.1,a\n4.9,b\n")


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(GERMAN.encode("utf-16")))))
    assert to_lists(tk.read_table("-")) == VALUES


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["4", "6", "rotary", "NA", "?"], {}, ["4", "6", "rotary", "NA", None]),
        (["1", "null", "N/A"], {}, [1, None, None]),
        (["1.500", "0.25"], {}, [1.5, 0.25]),
        (["1.500", "1.000.000"], {}, [1500, 1e6]),
        (["1.500", "2"], {"decimal": ","}, [1500, 2]),
        (["1.500", "2"], {"decimal": "."}, [1.5, 2]),
        (["1\xa0234,5", "−3", "7-", "12,5 %"], {}, [1234.5, -3, -7, 0.125]),
        (["1.2.10", "1.3.11"], {}, ["1.2.10", "1.3.11"]),
        (["03/04/2020"], {"date_order": "mdy"}, [dt.datetime(2020, 3, 4)]),
        (["03/04/2020", "13/04/2020 1:05 PM"], {}, [dt.datetime(2020, 4, 3), dt.datetime(2020, 4, 13, 13, 5)]),
        (["2020-01-01 00:00 -0330"], {}, [dt.datetime(2020, 1, 1, 3, 30)]),
        (["1:30", "12:10 am"], {}, [dt.timedelta(minutes=90), dt.timedelta(minutes=10)]),
        (["007", "7"], {"kinds": {"X": "categorical"}}, ["007", "7"]),
    ],
)
def test_kinds(read_file, cells, options, expected):
    assert read_file(make_csv(cells), **options)["x"] == expected


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        ([*range(200), "oops"], {}, "'x' holds 'oops' in data row 201.*--kind x=categorical.*--ignore x"),
        ([1, "#DIV/0!"], {}, "'#DIV/0!' in data row 2"),
        (["1.500", "2.250"], {}, "1.5 or 1500.*decimal=.*--decimal"),
        ([*range(200), "1.500"], {}, "--decimal"),
        (["03/04/2020"], {}, "date_order=.*--date-order"),
        (["$1", "€2"], {}, "mixes"),
        ([f"{amount} kg" for amount in range(30)], {}, "unit"),
        (["1", "a"], {"kinds": {"x": "numeric"}}, "'a' in data row 2"),
        (["1"], {"ignore": ["xx"]}, "--ignore.*Did you mean 'x'"),
        ([*range(200), "1;2"], {}, "line 202"),
    ],
)
def test_ambiguous_or_invalid_cell_raises(read_file, cells, options, message):
    with pytest.raises(DataError, match=message):
        read_file(make_csv(cells), **options)


def test_context_resolves_ambiguous_cells(read_file):
    assert read_file("a;b\n1.500;0,5\n")["a"] == [1500]
    assert read_file("a;b\n1.500;0.5\n")["a"] == [1.5]
    assert read_file(make_csv(["3.600", "1.800"], ","))["x"] == [3.6, 1.8]
    assert read_file("a,b\n03/04/2020,12/31/2020\n")["a"] == [dt.datetime(2020, 3, 4)]
    assert read_file(make_workbook(data=[["a", "b"], [1.125, 1]]))["a"] == [1.125]
    assert read_file(make_csv(["1.500"]), schema=make_schema(x=pd.Categorical([750, 1500])))["x"] == [1500]


def test_options(read_file):
    assert read_file("1,a\n2,b\n", header=False) == {"x0": [1, 2], "x1": ["a", "b"]}
    assert read_file("a:b\n#REF!:1\n2:2\n", separator=":", ignore=["a"]) == {"b": [1, 2]}
    assert read_file(make_workbook(first=ROWS, second=[["a"], [1]]), sheet="Second") == {"a": [1]}
    for invalid_options in ({"decimal": ";"}, {"date_order": "ymd"}, {"separator": ";;"}, {"kinds": {"city": "text"}}):
        with pytest.raises(ParameterError, match=next(iter(invalid_options))):
            read_file(CLEAN, **invalid_options)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x\n1\n\n3\n\n", [1, None, 3]),
        ('x\n1\n""\n', [1, None]),
        ("x\n", []),
        ("x\n1,5\n2,5\n", [1.5, 2.5]),
        ("X,id\n,a\n,\n\n3,c\n", [None, None, 3]),
        ("x,d,d,e\n1,03/04/2020,,#REF!\n2,,,4\n", [1, 2]),
    ],
)
def test_schema_keeps_every_row_and_validates_only_its_columns(read_file, text, expected):
    assert read_file(text, schema=make_schema(x=[1.0]))["x"] == expected


def test_similar_categories(read_file):
    with pytest.warns(TreekitWarning, match="'Yes' in data row 3, and also 'yes'"):
        assert read_file(make_csv(["yes", "no\xa0way", "Yes"]))["x"] == ["yes", "no way", "Yes"]
    with pytest.warns(TreekitWarning, match="read as the category 'male'"):
        assert read_file(make_csv(["Male", "AA"]), schema=make_schema(x=["male", "Aa", "aa"]))["x"] == ["male", "AA"]


@pytest.mark.filterwarnings("ignore:.*read as the category")
def test_categories_match_regardless_of_stored_type(read_file):
    schema = make_schema(x=["4", "6", "rotary"])
    for data in (
        make_csv(["4.0", "6"]),
        pd.DataFrame({"x": [4, 6]}).to_parquet(),
        make_workbook(data=[["x"], [4], [6]]),
    ):
        assert read_file(data, schema=schema)["x"] == ["4", "6"]


def test_arff_weights(tmp_path):
    (tmp_path / "t.ARFF").write_text("@relation r\n@attribute a {z,b}\n@attribute n real\n@data\nb,1,{2}\nz,2\n")
    table = tk.read_table(tmp_path / "t.ARFF", ignore=["n"])
    assert (list(table), list(table["a"].cat.categories), table.attrs) == (["a"], ["z", "b"], {"weights": [2, 1]})


def test_large_content_is_rejected(read_file, monkeypatch):
    monkeypatch.setattr(content, "MAX_BYTES", 3 << 20)
    monkeypatch.setattr(content, "_MAX_UNCHECKED_BYTES", 10)
    member = gzip.compress(b"1\n" * (1 << 20))
    archive = io.BytesIO()
    assert content._decompress_gzip(member) == b"1\n" * (1 << 20)
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("sheet.xml", bytes(4 << 20))
    for data in (bytes(4 << 20), member * 2, archive.getvalue()):
        with pytest.raises(DataError, match="uncompressed size exceeds the limit"):
            read_file(data)


@pytest.mark.parametrize(
    ("variant", "module", "extra"), [("xlsx", "openpyxl", "excel"), ("parquet", "pyarrow.parquet", "parquet")]
)
def test_damaged_files_and_missing_extras_are_reported(read_file, monkeypatch, variant, module, extra):
    with pytest.raises(DataError, match="damaged"):
        read_file(VARIANTS[variant][:200], f"t.{variant}")
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=rf"treekit-ml\[{extra}\]"):
        read_file(VARIANTS[variant])


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.integers(-(10**12), 10**12), st.sampled_from([",.", ".,", " ,", "'."]))
def test_formatted_numbers_round_trip(cents, marks):
    assert parse_number(f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks)), marks[1]) == cents / 100


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.lists(
        st.tuples(st.sampled_from(["a", "b, c", 'd "e"', "f;g", "é\nh", "it's", "'s", ""]), st.floats(0, 0.9)),
        min_size=1,
    ),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_csv_module_output_round_trips(tmp_path_factory, rows, separator, quoting):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator, quoting=quoting).writerows([("text", "fraction"), *rows])
    assert to_lists(tk.read_table(path)) == {
        "text": [text or None for text, _ in rows],
        "fraction": [x for _, x in rows],
    }
