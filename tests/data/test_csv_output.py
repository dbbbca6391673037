import csv
import io

import pandas as pd
import pytest

from treekit.data.csv_output import write_csv
from treekit.errors import TreekitWarning


def write_and_read(frame, delimiter=","):
    file = io.StringIO(newline="")
    write_csv(frame, file)
    file.seek(0)
    return list(csv.reader(file, delimiter=delimiter))


@pytest.mark.parametrize("dtype", [object, "string", "category"])
@pytest.mark.parametrize("text", ["=SUM(A1)", "@x", "+cmd|' /C calc'!A0", "\t =1", "\r=1", "-2+3", "-A1", "-1e-1+A1"])
def test_a_formula_stays_text(text, dtype):
    frame = pd.DataFrame({text: pd.Series([text, "a", None], dtype=dtype), "n": [-1.5, 2, 3]})
    original = frame.copy()
    with pytest.warns(TreekitWarning, match="apostrophe"):
        assert write_and_read(frame) == [[f"'{text}", "n"], [f"'{text}", "-1.5"], ["a", "2.0"], ["", "3.0"]]
    pd.testing.assert_frame_equal(frame, original)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("text", ["+", "-", "-10.000)", "-1e-05", "+3", "-inf", "+/-", "-5 to 0", "a=b", "<=50K"])
def test_an_ordinary_label_is_unchanged(text):
    assert write_and_read(pd.DataFrame({text: [text]})) == [[text], [text]]


@pytest.mark.parametrize("mark", ";\t\r")
def test_another_separator_does_not_expose_a_formula(mark):
    assert write_and_read(pd.DataFrame({"y": [f"a{mark}=1"]}), mark.replace("\r", ",")) == [["y"], [f"a{mark}=1"]]
