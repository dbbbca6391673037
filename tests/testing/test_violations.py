"""Each kind of violation is detected and reported, and valid plugins pass."""

import re

import numpy as np
import pytest

import treekit as tk
from tests.testing import faulty
from treekit.testing import check_strategy
from treekit.testing.roles import infer_parameters


def get_report(strategy, **options):
    with pytest.raises(AssertionError) as caught:
        check_strategy(strategy, **options)
    return str(caught.value)


def extract_titles(report):
    return re.findall(r"^\d+\. (.*)\.$", report, re.MULTILINE)


@pytest.mark.parametrize(
    ("strategy", "title", "evidence"),
    [
        (
            faulty.PrefersBalancedSplits,
            "It claims to be concave, but skipping thresholds changes the tree",
            "every threshold scored",
        ),
        (faulty.CountsThreads, "It depends on the number of threads", "n_jobs=1 and 4"),
        (faulty.FirstRowDecides, "It depends on the order of the rows", "reversed"),
        (faulty.KeepsRowCount, "It keeps state on the plugin, which other fits share", "n_rows went from absent"),
        (faulty.RemembersLastFit, "It depends on earlier fits or on unseeded randomness", "two fits"),
        (faulty.ScalesScoresInPlace, "It modifies a hook's arguments", "treekit_adjust_scores"),
        (faulty.WritesToTable, "It modifies a hook's arguments", "read-only"),
        (faulty.CopiedWithoutField(2), "It does not survive clone", "depth went from 2 to 3"),
        (faulty.PickledWithoutField(2), "It does not survive pickle", "depth went from 2 to 3"),
        (faulty.ConvertsTwice, "It does not survive set_params(**get_params())", "depth went from 3 to 4"),
        (faulty.OverwritesField, "set_params loses a value", "plugins__0__depth=4"),
        (faulty.HidesField, "get_params lacks a parameter", "criterion__power"),
        (faulty.ReducesOverCandidates, "Its compiled form disagrees with its NumPy form", "compiled search"),
        (faulty.CountsAsProbabilities, "Its probabilities are invalid", "node 0"),
        (faulty.NegativeImportance, "Its importances are invalid", "[2, -1, 0, 0, 0]"),
        (faulty.KeepsObjectInTree, "Its tree does not survive save and load", "Cannot save"),
        (faulty.NeedsSide, "It cannot be fitted", "dose"),
        (faulty.Depth(0), "It makes no split", "single leaf"),
    ],
    ids=lambda value: "" if isinstance(value, str) else getattr(value, "__name__", type(value).__name__),
)
def test_a_violation_is_reported_alone_with_its_evidence(strategy, title, evidence):
    report = get_report(strategy)
    assert extract_titles(report) == [title]
    assert evidence in report
    assert "Fix: " in report


def test_the_counter_example_to_concavity_is_true():
    report = get_report(tk.Impurity(faulty.non_concave_impurity, concave=True))
    assert extract_titles(report) == [
        "It claims to be concave, but its loss is not",
        "It claims to be concave, but skipping thresholds changes the tree",
    ]
    one, other = (np.array(text.split(", "), float) for text in re.findall(r"\[(.*?)\]", report)[:2])
    losses = [sums.sum() * faulty.non_concave_impurity(sums / sums.sum()) for sums in (one, other, (one + other) / 2)]
    assert losses[2] < (losses[0] + losses[1]) / 2
    check_strategy(tk.Impurity(faulty.non_concave_impurity))


def test_a_race_within_one_line_is_found_unless_it_is_locked_or_declared():
    assert "It claims to be thread_safe, but is not" in get_report(tk.Impurity(faulty.gini_in_shared_scratch))
    check_strategy(tk.Impurity(faulty.gini_in_shared_scratch, thread_safe=False))
    check_strategy(tk.Impurity(faulty.gini_in_locked_scratch))


def test_a_compiled_loss_that_differs_on_arrays():
    assert "Its compiled form disagrees with its NumPy form" in extract_titles(get_report(faulty.DiffersOnArrays))


def test_unseeded_randomness_is_not_attributed_to_row_order_or_threads():
    assert extract_titles(get_report(faulty.IgnoresSeed)) == ["It depends on earlier fits or on unseeded randomness"]


def test_a_change_to_the_users_data():
    X = np.random.default_rng(0).random((60, 3))
    report = get_report(faulty.CallsBack(lambda: np.add(X, 1, out=X)), X=X, y=X[:, 0] > 0.5)
    assert "It changes the user's data" in extract_titles(report)


def test_row_order_can_be_declared():
    class Declared(faulty.FirstRowDecides):
        depends_on_row_order = True

    check_strategy(Declared())


def test_every_violation_of_a_recipe_is_listed():
    recipe = tk.get_recipe("default").derive(leaves=faulty.CountsAsProbabilities(), extra=faulty.KeepsRowCount())
    assert len(extract_titles(get_report(recipe))) == 2


def test_given_data_is_used():
    check_strategy(faulty.NeedsSide, side={"dose": np.ones(90)})
    X = [[i % 7, "abc"[i % 3]] for i in range(60)]
    check_strategy("entropy", recipe="cart", X=X, y=["yes" if row[0] > 2 else "no" for row in X])


@pytest.mark.filterwarnings("ignore::treekit.TreekitWarning")
def test_parameters_are_inferred_from_hooks():
    class NumericSplitter:
        def treekit_propose_splits(self, search):
            search.offer_cuts(~search.nodes.table.schema.is_categorical)

    class CategoricalSplitter(type(tk.get_recipe("id3").parts["categorical_splitter"])):
        pass

    strategies = [NumericSplitter(), CategoricalSplitter(), faulty.FirstRowDecides(), faulty.Depth(), "cart"]
    expected = [["splitter"], ["categorical_splitter"], ["leaves"], ["plugins"], ["recipe"]]
    assert [infer_parameters(strategy) for strategy in strategies] == expected


@pytest.mark.parametrize(
    ("strategy", "options", "message"),
    [
        ("ginni", {}, "No strategy or recipe is named"),
        (3, {}, "say which parameter"),
        ("gini", {"X": [[1]]}, "both X and y"),
        ("gini", {"task": "ranking"}, "task must be"),
        ("cart", {"recipe": "c45"}, "is a recipe itself"),
    ],
)
def test_invalid_arguments_raise_parameter_error(strategy, options, message):
    with pytest.raises(tk.ParameterError, match=message):
        check_strategy(strategy, **options)
