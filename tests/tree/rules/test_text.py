import itertools
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.tree.by_hand import (
    LEAF,
    chain,
    make_colour_split,
    make_threshold_split,
    make_tree_with_all_split_kinds,
    probes,
    tree_of,
)
from treekit.data.schema import Column
from treekit.errors import ParameterError
from treekit.tree.routing import route
from treekit.tree.rules.conditions import Categories, Interval, SplitRules
from treekit.tree.rules.formatting import format_estimate, format_percentage, format_threshold
from treekit.tree.rules.text import format_tree

EVERY_KIND = """\
40 rows  [missing x: by colour, else as x > 2.5]
├─ x <= 2.5
│  ├─ colour in {red, blue}
│  │  ├─ day is known: no (4 rows, 75%)
│  │  └─ day is missing: yes (4 rows, 75%)
│  ├─ colour = green  [missing x: answered here]
│  │  ├─ x < 1: no (4 rows, 75%)
│  │  └─ x >= 1: yes (4 rows, 75%)
│  ├─ colour is missing: no (4 rows, 75%)
│  └─ no value of colour: yes (4 rows, 75%)
└─ x > 2.5  [missing x: shared among the branches]
   ├─ x <= 3 or x > 4
   │  ├─ day <= 1971-01-01: no (4 rows, 75%)
   │  └─ day > 1971-01-01 or missing: yes (4 rows, 75%)
   └─ 3 < x <= 4
      ├─ x is small: no (4 rows, 75%)
      └─ x is large: yes (4 rows, 75%)"""


def test_every_kind_of_split():
    assert str(make_tree_with_all_split_kinds()) == EVERY_KIND


def is_satisfied(condition, feature, row):
    if isinstance(condition, Interval):
        lower = condition.lower
        upper = condition.upper
        x = row[feature]
        return x == x and (lower is None or x > lower.exact) and (upper is None or x <= upper.exact)
    if isinstance(condition, Categories):
        return row[feature] in condition.codes
    return condition.test.route(row[None])[0] == condition.branch


@pytest.mark.parametrize(
    "tree",
    [make_tree_with_all_split_kinds(), tree_of(make_threshold_split(1.0, feature=1))],
    ids=["every-kind", "threshold-on-categories"],
)
def test_conditions_match_kernel_routing(tree):
    X = probes()
    for node in np.flatnonzero(~tree.is_leaf):
        rule = SplitRules(tree)[node]
        branches = route(
            tree.splits.take(np.array([node])), X, np.arange(len(X), dtype=np.int32), np.array([0, len(X)])
        )
        for row, expected in zip(X, branches, strict=True):
            matching_branches = [
                k
                for split_rule in (rule, *rule.surrogates)
                for k, branch in enumerate(split_rule.branches)
                if any(is_satisfied(condition, split_rule.feature, row) for condition in branch.conditions)
            ]
            assert [*matching_branches, -1][0] == expected


@pytest.mark.parametrize(
    ("threshold", "expected"),
    [
        (2.45, "x <= 2.45"),
        ((0.1 + 0.7) / 2, "x < 0.4"),
        ((0.1 + 0.2) / 2, "x <= 0.15"),
        (40.7127535, "x <= 40.7127535"),
        (20200304.5, "x <= 20200304.5"),
        (1700000000000001.5, "x <= 1700000000000001.5"),
        (2.0**60, "x <= 1152921504606846976"),
        (2 / 3, "x <= 0.666666…"),
        (-2e-30 / 3, "x <= -6.66666…e-31"),
        (1.5e300, "x <= 1.5e+300"),
        (1000.0, "x <= 1000"),
        (-0.0, "x <= 0"),
    ],
)
def test_thresholds(threshold, expected):
    assert (
        SplitRules(tree_of(make_threshold_split(threshold)))[0].format_condition(0, mention_missing=False) == expected
    )


@settings(derandomize=True, deadline=None)
@given(st.floats(-1e15, 1e15), st.integers(1, 10**12))
def test_close_thresholds_format_distinctly_and_in_order(threshold, n_steps):
    other = threshold + n_steps * abs(float(np.spacing(threshold)))
    lower = format_threshold(threshold, [other])[0]
    upper = format_threshold(other, [threshold])[0]
    assert lower != upper
    assert Decimal(lower.replace("…", "")) <= Decimal(upper.replace("…", ""))


def test_neighbouring_thresholds_get_distinguishing_digits():
    text = str(tree_of(make_threshold_split(1 / 3), LEAF, make_threshold_split(1 / 3 + 1e-8)))
    assert "x <= 0.33333333…" in text
    assert "x <= 0.33333334…" in text


def test_estimate_and_percentage_formats():
    pairs = [(29, 14), (112, 84**0.5), (1000000.26, 0.02), (254321.7, 12345.6), (7, np.nan), (7, 0)]
    expected = ["29 ± 14", "112 ± 9.165", "1000000.26 ± 0.02", "254322 ± 12346", "7", "7 ± 0"]
    assert list(itertools.starmap(format_estimate, pairs)) == expected
    assert list(map(format_percentage, [0, 0.001, 0.5, 0.999, 1])) == ["0%", "<1%", "50%", ">99%", "100%"]


def test_regression_weights_and_an_empty_branch():
    mean = np.array([29.0, 29.0, 29.0])
    tree = tree_of(make_colour_split([0, 1])).replace(
        classes=None,
        value=mean,
        n_rows=np.array([3, 3, 0]),
        weight=np.array([4.5, 4.5, 0]),
        outputs={"prediction": mean, "standard_error": np.full(3, 14.0)},
    )
    assert str(tree) == "3 rows\n├─ colour = red: 29 ± 14 (3 rows, weight 4.5)\n└─ colour = green: 29 (no rows)"


def test_single_leaf():
    assert str(tree_of()) == "all rows: yes (4 rows, 75%)"


def test_special_characters_are_escaped_and_long_sets_truncated():
    columns = [Column("x", "numeric"), Column("a\nb", "categorical", ["", "1,2", "\x1b[0m", *map(str, range(97))])]
    tree = tree_of(make_colour_split([0] * 99 + [1]), columns=columns, labels=("n\ro", "yes"))
    assert format_tree(tree, max_levels=3).splitlines()[1] == (
        r"├─ 'a\nb' in {'', '1,2', '\x1b[0m', … 96 more}: 'n\ro' (4 rows, 75%)"
    )


def test_options():
    text = format_tree(chain(3), feature_names=["age", "b", "c"], max_depth=1, all_missing=True)
    assert text.splitlines()[1:] == [
        "├─ age <= 0.5 or missing: no (4 rows, 75%)",
        "└─ age > 0.5: no (12 rows, 58%) … 3 leaves below",
    ]
    with pytest.raises(ParameterError, match="3 names"):
        format_tree(chain(1), feature_names=["age"])


def test_a_deep_chain_has_short_lines():
    lines = str(chain(3000)).splitlines()
    assert len(lines) == 6001
    assert max(map(len, lines)) < 140
    assert lines[-1].endswith("[depth 3000] x > 2999.5: yes (4 rows, 75%)")
