import html
import io
import re

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from matplotlib.figure import Figure

import treekit as tk
from treekit.studies.study import Study

NAMES = ["=SUM(A1)", "<script>x</script>", r"$\nothing$ 5% a_b", "[a](b) | *c* &amp; `d` ~~e~~"]


def make_study(means, failed=()):
    """Four folds for each mean in {data set: {method: mean}}, each 0.01 above or below it."""
    rows = [
        {"dataset": dataset, "method": method, "fold": fold, "score": mean + 0.01 * (-1) ** (fold + k), "error": None}
        | ({"score": np.nan, "error": "ValueError: <b>no</b>"} if (dataset, method) in failed and fold == 0 else {})
        for dataset, row in means.items()
        for k, (method, mean) in enumerate(row.items())
        for fold in range(4)
    ]
    folds = pd.DataFrame(rows).assign(n_leaves=7.0, fit_time=0.002, score_time=0.001, n_train=75, n_test=25)
    return Study(folds, "accuracy", {"seed": 0, "methods": {name: {"recipe": name} for name in folds["method"]}})


MEANS = {"x": {"b": 0.5, "a": 0.9}, "w": {"b": 0.5, "a": 0.5}, "v": {"b": 0.5, "a": 0.49}}


def test_the_table_by_hand():
    lines = [" ".join(line.split()) for line in make_study(MEANS).table().splitlines()]
    assert lines[2] == "x 0.500 ± 0.009 0.900 ± 0.009 ↑"
    assert lines[6:8] == ["wins/ties/losses baseline 1/1/1", "significant only baseline 1/2/0"]
    assert "0/2/1" in make_study(MEANS).table(baseline="a")
    cells = pd.read_csv(io.StringIO(make_study(MEANS).table("csv")))
    np.testing.assert_allclose(cells["standard_error"], np.sqrt((1 / 4 + 1 / 3) * 4e-4 / 3))
    assert cells["outcome"].dropna().tolist() == ["win", "tie", "loss"]


def test_failures_are_shown_and_left_out_of_the_tests():
    study = make_study(MEANS, failed=[("x", "a")])
    assert study.rank_tests().left_out == ["x"]
    for output in str(study), html.unescape(study.to_html()):
        for part in "failed 1 of 4", "0/1/1", "Excluded because of missing scores: x.", "ValueError: <b>no</b>":
            assert part in output
    assert "1 data set excluded" in tk.plot_critical_difference(study, Figure().subplots()).get_xlabel()


def test_a_study_too_small_for_ranks_still_prints():
    assert "corrected t-test p" in str(make_study({"x": MEANS["x"]}))
    assert "0.500 ± 0.009" in make_study({"x": {"a": 0.5}}).to_html()
    broken = make_study(MEANS, failed=[(dataset, method) for dataset in MEANS for method in "ab"])
    assert "failures of b, a" in str(broken)
    assert "failures of b, a" in broken.to_html()
    study = make_study(MEANS)
    assert "0.900" in str(Study(study.folds.query("fold == 0").assign(score=0.9), "accuracy"))


def test_names_stay_text():
    study = make_study({dataset: dict(zip(NAMES, [0.1, 0.2, 0.3, 0.4], strict=True)) for dataset in NAMES})
    rendered = MarkdownIt().enable(["table", "strikethrough"]).render(study.table("markdown"))
    assert re.findall("<th>(.*)</th>", rendered)[1:] == [html.escape(name) for name in NAMES]
    page = study.to_html()
    assert "<script" not in page
    assert all(html.escape(name) in page for name in NAMES)
    assert all(link.startswith("data:") for link in re.findall('(?:src|href)="(.*?)"', page))
    assert r"\$\textbackslash{}nothing\$ 5\% a\_b" in study.table("latex")
    assert "\n{[}a{]}(b)" in study.table("latex")
    with pytest.warns(tk.TreekitWarning, match="apostrophe"):
        assert pd.read_csv(io.StringIO(study.table("csv")))["method"][0] == "'=SUM(A1)"


@pytest.mark.parametrize("options", [{"format": "rtf"}, {"baseline": "c"}])
def test_an_invalid_choice_lists_the_valid_ones(options):
    with pytest.raises(tk.ParameterError, match="Choose from"):
        make_study(MEANS).table(**options)
