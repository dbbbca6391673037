import json
from pathlib import Path

import pytest

import treekit as tk


def fit_model(run, text, options=""):
    Path("train.csv").write_text(text, encoding="utf-8")
    run(f"fit train.csv --target y --output model.json {options}")


def predict_labels(run, text, options="", status=0):
    Path("new.csv").write_text(text, encoding="utf-8")
    output, messages = run(f"predict model.json new.csv {options}", status)
    return output.split()[1:], messages


@pytest.mark.parametrize("options", ["", "--ensemble forest --set n_estimators=3"])
def test_decimal_mark_of_the_training_file(run, options):
    fit_model(run, "x,y\n" + '"2,5",small\n"2.000,5",big\n' * 6, options)
    tk.save(tk.load("model.json"), "model.json")
    assert json.loads(Path("model.json").read_text())["training_file"] == {"decimal": ","}
    labels, messages = predict_labels(run, "x,id\n2.500,a\n", status=1)
    assert not labels
    assert "2500 with the training file's decimal mark ','" in messages
    assert "--decimal" in messages
    assert predict_labels(run, "x,id\n2.500,a\n", "--decimal ,") == (["big"], "")
    assert predict_labels(run, "x,id\n2.5,a\n") == (["small"], "")
    labels, messages = predict_labels(run, "x,id\n2.500,0.5\n")
    assert labels == ["small"]
    assert "as the other columns are" in messages


def test_ambiguous_number_has_a_notice_only_if_the_training_mark_is_unknown(run):
    fit_model(run, "x,y\n" + "2.5,small\n2000.5,big\n" * 6)
    assert predict_labels(run, "x,id\n2.500,a\n") == (["small"], "")
    fit_model(run, "x,y\n" + "2,small\n2000,big\n" * 6)
    assert "--decimal" in predict_labels(run, "x,id\n2.500,a\n")[1]


def test_missing_values_and_min_year_are_remembered(run):
    fit_model(run, "x,y\n" + "1,low\n9,high\n-999,high\n" * 6, "--missing-value -999")
    assert predict_labels(run, "x\n1\n-999\n") == (["low", "high"], "")
    fit_model(run, "x,y\n" + "3/14/55,old\n3/14/95,young\n" * 6, "--min-year 1930")
    assert predict_labels(run, "x\n3/14/40\n3/14/05\n") == (["old", "young"], "")


def test_encoding_option(run):
    Path("train.csv").write_text("x,y\n" + "Москва,a\nОмск,b\n" * 6, encoding="cp1251")  # noqa: RUF001
    assert "x = Омск" in run("fit train.csv --target y --encoding cp1251")[0]


@pytest.mark.parametrize("options", ["", "--ensemble forest --set n_estimators=3"])
def test_column_without_a_known_category_stops_predict(run, options):
    fit_model(run, "sex,constant,y\n" + "male,u,no\nmale,u,no\nfemale,u,yes\n" * 6, options)
    labels, messages = predict_labels(run, "sex,constant\nM,u\nF,u\n", status=1)
    assert not labels
    assert all(part in messages for part in ("'sex'", "'M'", "'F'", "--unknown-as-missing"))
    labels, messages = predict_labels(run, "sex,constant\nM,u\nF,u\n", "--unknown-as-missing")
    assert labels == ["no", "no"]
    labels, messages = predict_labels(run, "sex,constant\nM,v\nfemale,v\n")
    assert labels == ["no", "yes"]
    assert messages.count("Warning") == 1
