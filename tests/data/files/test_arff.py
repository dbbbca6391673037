import contextlib

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from treekit.data.files.arff import read_arff
from treekit.errors import DataError, TreekitWarning

SAMPLE = r"""% A comment, with a ' in it
@RELATION shop
@attribute 'the size' {small, '?', 'it\'s', "a\t\101\\", unused} % another
@attribute price real [0, 10]
@attribute note string
@attribute sold date

@DATA
'?', 1e3, '5%, {or} so', 2020-02-29T01:02:03, {2.5}
?	?	?	?
{0 'it\'s', 1 ?}, {0}
{}
"a\t\101\\" , -1 ,plain,? % the end
"""
HEADER = "@relation r\n@attribute a numeric\n@attribute b {x,y}\n@data\n"
property_settings = settings(derandomize=True, deadline=None, max_examples=200)


def to_rows(frame):
    return [[None if pd.isna(cell) else cell for cell in row] for row in frame.itertuples(index=False)]


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_every_kind_of_cell(line_end):
    frame, weights = read_arff(SAMPLE.replace("\n", line_end))
    assert list(frame["the size"].cat.categories) == ["small", "?", "it's", "a\tA\\", "unused"]
    assert to_rows(frame) == [
        ["?", 1000, "5%, {or} so", pd.Timestamp("2020-02-29 01:02:03")],
        [None, None, None, None],
        ["it's", None, "", pd.Timestamp(0)],
        ["small", 0, "", pd.Timestamp(0)],
        ["a\tA\\", -1, "plain", None],
    ]
    assert weights.tolist() == [2.5, 1, 0, 1, 1]


@pytest.mark.parametrize(
    ("pattern", "text", "expected"),
    [
        ("dd MMM yyyy hh:mm:ss.SSS a Z", "03 Feb 1950 01:02:03.045 PM +0130", "1950-02-03 11:32:03.045"),
        ("EEE MMM dd HH:mm:ss zzz yyyy", "Fri Apr 03 10:00:00 UTC 2020", "2020-04-03 10:00"),
        ("yyyy-MM-dd'T'HH:mmX", "2020-04-03T10:00-02", "2020-04-03 12:00"),
        # The expected values from here on are those of SimpleDateFormat in OpenJDK 17.
        ("yy-MM-dd", "1955-03-14", "1955-03-14"),
        ("yyyyMMddHHmm", "202003141005", "2020-03-14 10:05"),
        ("yyyy-MM-dd'T'HH:mm:ss", "2020-01-02T03:04:05Z", "2020-01-02 03:04:05"),
        ("yyyy-MM-dd HH:mm:ss.S", "2020-01-02 03:04:05.5", "2020-01-02 03:04:05.005"),
        ("HH:mm", "10:30", "1970-01-01 10:30"),
        ("MMM yyyy", "january 2020", "2020-01-01"),
        ("yyyy-MM-dd kk", "2020-01-02 24", "2020-01-02"),
        ("yyyy-MM-dd KK a", "2020-01-02 00 PM", "2020-01-02 12:00"),
        ("yyyy D", "2020 60", "2020-02-29"),
        ("h 'o''clock' yyyy", "5 o'clock 2020", "2020-01-01 05:00"),
        ("yyyy-MM-dd z", "2020-07-15 PST", "2020-07-15 08:00"),
        ("yyyy-MM-dd z", "2020-01-15 CEST", "2020-01-14 22:00"),
        ("yyyy-MM-dd z", "2020-01-15 GMT-8:30", "2020-01-15 08:30"),
        ("yyyy-MM-dd z", "2020-01-02 Pacific Standard Time", "2020-01-02 08:00"),
    ],
)
def test_java_date_formats(pattern, text, expected):
    frame, weights = read_arff(f'@relation r\n@attribute d date "{pattern}"\n@data\n"{text}"')
    assert frame["d"].tolist() == [pd.Timestamp(expected)]
    assert weights is None


@pytest.mark.parametrize("years_from_now", [-79, -50, 0, 19])
def test_two_digit_years_start_eighty_years_ago(years_from_now):
    year = pd.Timestamp.now().year + years_from_now
    text = f"@relation r\n@attribute d date d/M/yy\n@data\n3/4/{year % 100:02}"
    with pytest.warns(TreekitWarning, match=r"two-digit year.*--min-year"):
        assert read_arff(text)[0]["d"].tolist() == [pd.Timestamp(year, 4, 3)]
    assert read_arff(text, min_year=1800)[0]["d"].tolist() == [pd.Timestamp(1800 + year % 100, 4, 3)]


def test_text_after_a_date_is_ignored_with_a_warning():
    with pytest.warns(TreekitWarning, match=r"'\+02:00'.*ignored"):
        frame, _ = read_arff("@relation r\n@attribute d date\n@data\n2020-01-02T03:04:05+02:00")
    assert frame["d"].tolist() == [pd.Timestamp("2020-01-02 03:04:05")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "\n1,z", "Line 6: 'b' takes one of.*not 'z'"),
        (HEADER + "one,x", "Line 5: 'a' takes a number"),
        (HEADER + "1,x,2", "Line 5: expected 2 values"),
        (HEADER + "1,'x", "Line 5: .*unclosed quote"),
        (HEADER + "1,x,{-1}", "Line 5: .*weight"),
        *[(HEADER + row, "Line 5: a sparse row") for row in ("{2 x}", "{0 1, 0 2}", "{0 1", "{-1 x}", "{0 1 1}")],
        (HEADER.replace("numeric", "relational"), "Line 2: 'a' is a relational"),
        (HEADER.replace("numeric", "date ww"), "Line 2: cannot use 'ww'"),
        (HEADER.replace("numeric", "date y-M-d") + "2020-2-30,x", "Line 5: 'a' takes a date in the form y-M-d"),
        (HEADER.replace(" b ", " a "), "Line 3: 'a' is declared twice"),
        (HEADER.replace("y}", "x}"), "Line 3: 'b' declares a category twice"),
        ("a,b\n1,2", "Line 1: expected @relation"),
        ("", "no @data"),
    ],
)
def test_error_names_its_line(text, message):
    with pytest.raises(DataError, match=message):
        read_arff(text)


def test_oversized_sparse_table_is_rejected():
    header = "".join(f"@attribute a{index} real\n" for index in range(10_000))
    with pytest.raises(DataError, match=r"300,000,000 cells.*MAX_DENSE_CELLS"):
        read_arff(f"@relation r\n{header}@data\n" + "{}\n" * 30_000)


@property_settings
@given(st.lists(st.tuples(st.floats(allow_nan=False), st.text()), min_size=1, max_size=4), st.booleans())
def test_written_rows_are_read_back(rows, is_sparse):
    escapes = str.maketrans({"\\": r"\\", "'": r"\'", "\n": r"\n", "\r": r"\r"})
    pattern = "{{0 {!r}, 1 '{}'}}\n" if is_sparse else "{!r},'{}'\n"
    body = "".join(pattern.format(number, text.translate(escapes)) for number, text in rows)
    assert to_rows(read_arff(HEADER.replace("{x,y}", "string") + body)[0]) == list(map(list, rows))


@property_settings
@given(st.integers(0, len(SAMPLE)), st.integers(0, 9), st.text("{}'\"\\%,? \n\0@019-e²", max_size=4))
def test_a_damaged_file_is_a_table_or_a_data_error(start, n_deleted, inserted):
    with contextlib.suppress(DataError):
        frame, weights = read_arff(SAMPLE[:start] + inserted + SAMPLE[start + n_deleted :])
        assert weights is None or (len(weights) == len(frame) and weights.min() >= 0)
