"""The published figures are from Demšar, Statistical Comparisons of Classifiers over Multiple Data Sets, JMLR 7
(2006), Table 6 and its discussion."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy import stats

import treekit as tk

RANKS = pd.DataFrame(
    {
        "C4.5": [4, 1, 4, 4, 4, 1, 3, 2.5, 4, 2.5, 4, 3, 4, 3],
        "C4.5+m": [3, 2, 1, 1, 2, 2.5, 2, 2.5, 3, 2.5, 2.5, 2, 1, 1],
        "C4.5+cf": [2, 3, 2, 3, 3, 4, 4, 4, 2, 2.5, 1, 4, 2, 4],
        "C4.5+m+cf": [1, 4, 3, 2, 1, 2.5, 1, 1, 1, 2.5, 2.5, 1, 3, 2],
    }
)
AUC = {
    "C4.5": np.array([763, 599, 954, 628, 882, 936, 661, 583, 775, 1000, 940, 619, 972, 957]) / 1000,
    "C4.5+m": np.array([768, 591, 971, 661, 888, 931, 668, 583, 838, 1000, 962, 666, 981, 978]) / 1000,
}


def test_demsars_example():
    tests = tk.rank_tests(-RANKS)
    assert tests.average_ranks.round(3).tolist() == [3.143, 2.0, 2.893, 1.964]
    found = [tests.friedman_chi2, tests.iman_davenport_f, tests.critical_difference]
    assert found == pytest.approx([9.28, 3.69, 1.25], abs=0.005)
    assert tests.holm["p_value"].tolist() == pytest.approx([0.019, 0.608, 0.016], abs=0.001)
    assert tests.holm["significant"].tolist() == [True, False, True]
    assert not tests.nemenyi["significant"].any()
    assert "Friedman χ² = 9.28" in repr(tests)
    assert tk.rank_tests(AUC).wilcoxon["statistic"].tolist() == [12]


def test_the_diagram_has_demsars_groups():
    tests = tk.rank_tests(-RANKS, alpha=0.1)
    assert tests.critical_difference == pytest.approx(1.12, abs=0.005)
    ax = tk.plot_critical_difference(tests, Figure().subplots())
    bars = [line.get_xdata() for line in ax.lines if line.get_gid() == "group"]
    joined = [set(tests.average_ranks.index[tests.average_ranks.between(*bar)]) for bar in bars]
    assert joined == [{"C4.5+m+cf", "C4.5+m", "C4.5+cf"}, {"C4.5+cf", "C4.5"}]


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.integers(2, 30), st.integers(3, 5), st.integers(0, 99))
def test_untied_scores_agree_with_scipy(n, k, seed):
    scores = np.random.default_rng(seed).random((n, k))
    tests = tk.rank_tests(scores)
    assert (tests.friedman_chi2, tests.friedman_p) == pytest.approx(tuple(stats.friedmanchisquare(*scores.T)))
    assert tests.wilcoxon["p_value"].iloc[0] == pytest.approx(stats.wilcoxon(scores[:, 0], scores[:, 1]).pvalue)


def test_rounding_breaks_no_tie():
    integer_scores = np.random.default_rng(0).integers(1, 6, (8, 3))
    noisy = np.c_[integer_scores[:, 0] * 0.1, integer_scores[:, 1] / 10, integer_scores[:, 2] / 10 + 1 - 1]
    tests = tk.rank_tests(noisy)
    np.testing.assert_array_equal(tests.ranks, stats.rankdata(-integer_scores, axis=1))
    expected = stats.wilcoxon(integer_scores[:, 0], integer_scores[:, 1], zero_method="zsplit")
    assert tests.wilcoxon.iloc[0, :2].tolist() == pytest.approx(list(expected))


def test_an_outlier_or_a_tiny_scale_makes_no_tie():
    assert tk.rank_tests([[-1e20, 0.5, 0.6], [1e-20, 2e-20, 3e-20]]).average_ranks.tolist() == [3, 2, 1]


@pytest.mark.parametrize("n", [2, 20])
def test_identical_methods_do_not_differ(n):
    tests = tk.rank_tests(np.ones((n, 3)))
    assert (tests.friedman_chi2, tests.iman_davenport_p) == (0, 1)
    assert tests.wilcoxon["p_value"].tolist() == [1, 1, 1]


@pytest.mark.parametrize("n", [2, 4, 6])
def test_unanimous_ranking_of_two_methods_matches_the_sign_test(n):
    tests = tk.rank_tests([[1, 0]] * n)
    assert tests.iman_davenport_p == pytest.approx(stats.binomtest(n, n).pvalue)
    assert tests.nemenyi["significant"].item() == tests.holm["significant"].item() == (n == 6)


@pytest.mark.parametrize(
    ("scores", "options", "message"),
    [
        (pd.DataFrame({"a": [1, 2], "b": [1, np.nan]}, ["x", "y"]), {}, "Method b has 'nan' on data set y"),
        ({"name": ["x", "y"], "b": [1, 2]}, {}, "names in the index"),
        ([[1, 2]], {}, "corrected_t_test"),
        ([[1], [2]], {}, "two or more methods"),
        (AUC, {"control": "J48"}, "Choose from 'C4.5'"),
        (AUC, {"alpha": 5}, "between 0 and 1"),
    ],
)
def test_bad_input_is_named(scores, options, message):
    with pytest.raises(tk.TreekitError, match=message):
        tk.rank_tests(scores, **options)


def test_the_corrected_t_is_the_paired_t_scaled_down():
    first, second = np.random.default_rng(0).random((2, 30))
    t = stats.ttest_rel(first, second).statistic / np.sqrt(1 + 30 / 9)
    test = tk.corrected_t_test(first, second, n_train=90, n_test=10)
    assert (test.statistic, test.p_value) == pytest.approx((t, 2 * stats.t(29).cdf(-abs(t))))


def test_the_corrected_t_test_at_its_edges():
    assert tk.corrected_t_test([0.1 + 0.2] * 3, [0.3] * 3, n_train=2, n_test=1).p_value == 1
    assert tk.corrected_t_test([1, 1], [0, 0], n_train=2, n_test=1).p_value == 0
    with pytest.raises(tk.DataError, match="second is nan in fold 1"):
        tk.corrected_t_test([1, 1], [0, np.nan], n_train=2, n_test=1)
