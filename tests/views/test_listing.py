import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError

import treekit as tk
from tests.tree import by_hand
from tests.views.mixed import fit_model, get_outputs, make_dataset, make_test_rows, parametrize_cases
from treekit.tree.rules.regions import Region


def compute_node_fractions(tree, get_fractions):
    regions = [
        tree.regions[node] if tree.is_leaf[node] else tree.regions.get_stopping_region(node)
        for node in range(len(tree))
    ]
    return np.column_stack(
        np.broadcast_arrays(*(0.0 if region is None else get_fractions(region) for region in regions))
    )


def assert_regions_route(model, X):
    fractions = compute_node_fractions(model.tree_, lambda region: region.shares(X))
    (expected, node_outputs) = get_outputs(model, X)
    terminal_fractions = fractions[np.arange(len(X)), model.apply(X)]
    assert (
        (terminal_fractions > 0).all() if model.tree_.walker.has_fractional_routing else (terminal_fractions == 1).all()
    )
    assert_allclose(fractions.sum(axis=1), 1)
    assert_allclose(fractions @ node_outputs, expected, atol=1e-12)


@parametrize_cases
def test_regions_agree_with_apply(case):
    assert_regions_route(fit_model(case), make_test_rows(400))


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.integers(0, 999), st.sampled_from(["learned", "fractional", "surrogates", "own_branch"]), st.floats(0, 0.4))
def test_regions_of_random_trees(seed, missing, missing_rate):
    model = tk.TreeRegressor("sklearn", missing=missing, max_depth=4).fit(*make_dataset(seed, 40, missing_rate))
    assert_regions_route(model, make_test_rows(100))


def test_regions_of_every_split_kind():
    tree = by_hand.make_tree_with_all_split_kinds()
    X = by_hand.probes()
    fractions = compute_node_fractions(
        tree,
        lambda region: np.prod([condition.shares(X) for condition in (*region.limits.values(), *region.clauses)], 0),
    )
    assert_allclose(fractions, tree.walker.predict_weighted(X, np.eye(len(tree))))
    assert "[x is small; if the test (x is small) cannot tell: yes]" in tk.to_rules(tree)


def evaluate_printed_condition(text, X):
    """Evaluate a printed condition on one feature, using only the text and the training categories."""
    name = re.search(r"\b[abcd]\b", text)[0]
    x = X[name].replace("z", None)
    total = np.zeros(len(X))
    for alternative in text.strip("()").split(" or "):
        alternative, _, percentage = alternative.partition(" at ")
        if alternative.endswith(("missing", "known")):
            is_satisfied = x.isna() == alternative.endswith("missing")
        elif name in "cd":
            is_satisfied = x.isin(re.findall(r"\b[k-u]\b", alternative))
        else:
            is_satisfied = alternative != f"no value of {name}" and X.eval(alternative)
        total += np.asarray(is_satisfied) * (float(percentage.strip("<>%")) / 100 if percentage else 1)
    return total


@pytest.mark.parametrize("case", ["default", "sklearn", "id3", "c45", "own branch", "sklearn regression"])
def test_the_printed_rules_route_as_the_model_does(case):
    model = fit_model(case)
    X = make_test_rows(200)
    fractions = np.zeros((len(X), len(model.tree_)))
    for premise, node in re.findall(r"IF   (.*?)\nTHEN [^\n]*node (\d+)", tk.to_rules(model), re.DOTALL):
        lines = premise.split("\nAND  ")
        assert len(lines) <= X.shape[1]
        fractions[:, int(node)] = np.prod([evaluate_printed_condition(line, X) for line in lines], axis=0)
    expected, node_outputs = get_outputs(model, X)
    assert_allclose(fractions @ node_outputs, expected, atol=0.03 if case == "c45" else 1e-12)


def test_rules_list_surrogates():
    tree = by_hand.tree_of(
        by_hand.make_threshold_split(2.5, missing=1).replace(surrogates=(by_hand.make_colour_split([1, 0, 0]),))
    )
    assert [str(child.region) for child in tree.root.children] == [
        "(x <= 2.5 or missing) and [if x cannot tell: colour in {green, blue}; if colour cannot tell: no]",
        "(x > 2.5 or missing) and [if x cannot tell: colour = red; if colour cannot tell: yes]",
    ]
    assert tk.to_rules(tree, mention_missing=False).startswith(
        "IF   x <= 2.5\nTHEN no (support 4 rows, confidence 75%)"
    )


def test_a_regression_rule_has_its_standard_error():
    model = tk.TreeRegressor(max_depth=0).fit([[1], [2], [3], [4]], [1, 1, 3, 3])
    assert tk.to_rules(model) == "ALWAYS 2 ± 0.5774 (support 4 rows)  # node 0"


def test_a_deep_chain_takes_one_merge_for_each_node(monkeypatch):
    tree = by_hand.chain(2000)
    calls = []
    restrict_to_branch = Region.restrict_to_branch
    monkeypatch.setattr(Region, "restrict_to_branch", lambda *args: calls.append(1) or restrict_to_branch(*args))
    regions = [tk.Node(tree, node).region for node in reversed(range(len(tree)))]
    assert len(calls) == len(tree) - 1
    assert [str(region) for region in regions[:2]] == ["x > 1999.5", "1998.5 < x <= 1999.5"]
    assert len(tk.to_rules(tree)) < 100 * tree.n_leaves


@parametrize_cases
def test_the_frame_lists_the_nodes(case):
    model = fit_model(case)
    X = make_test_rows(60).dropna().query("c != 'z'")
    frame = tk.to_frame(model)
    assert frame.is_leaf.sum() == model.get_n_leaves()
    assert_allclose(frame.groupby("parent").weight.sum(), frame.weight[~frame.is_leaf])
    if not model.tree_.walker.has_fractional_routing:
        assert_array_equal(frame.prediction[model.apply(X)], model.predict(X))
    assert tk.to_text(model) == str(model.tree_)


@pytest.mark.parametrize("view", [tk.to_text, tk.to_rules, tk.to_frame])
def test_feature_names_and_invalid_arguments(view):
    model = tk.TreeClassifier("sklearn").fit([[0, 1], [0, 2]], ["a", "b"])
    output = view(model.tree_, feature_names=["u", "age"])
    assert "age <= 1.5" in (output.to_string() if isinstance(output, pd.DataFrame) else output)
    for names in (["age"], ["age", "age"]):
        with pytest.raises(tk.ParameterError, match="feature_names"):
            view(model, feature_names=names)
    with pytest.raises(NotFittedError):
        view(tk.TreeClassifier())
    with pytest.raises(tk.ParameterError, match="not str"):
        view("model.json")
