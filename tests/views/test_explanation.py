import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import treekit as tk
from tests.tree import by_hand
from tests.views.mixed import fit_model, get_outputs, make_test_rows, parametrize_cases


@parametrize_cases
def test_paths_and_contributions_agree_with_predict(case):
    model = fit_model(case)
    X = make_test_rows(40)
    (expected, node_outputs) = get_outputs(model, X)
    paths = model.decision_path(X)
    predictions = model.predict(X)
    for i, row in enumerate(X.to_dict("records")):
        explanation = tk.explain(model, row)
        assert explanation.prediction == pytest.approx(predictions[i])
        assert {step.node for step in explanation.steps} == set(paths[i].indices)
        assert sum(explanation.ends.values()) == pytest.approx(1)
        assert explanation.baseline + sum(explanation.contributions.values()) == pytest.approx(explanation.value)
        contributions = explanation.class_contributions or explanation.contributions
        assert_allclose(node_outputs[0] + sum(contributions.values()), expected[i], atol=1e-12)


def test_contributions_match_manual_calculation():
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], np.array([0, 2, 10, 16])
    explanation = tk.explain(tk.TreeRegressor("sklearn").fit(X, y), {"v": 1, "u": 1}, feature_names=["u", "v"])
    assert (explanation.baseline, explanation.contributions, explanation.value) == (7, {"u": 6, "v": 3}, 16)
    multi_target = tk.explain(tk.TreeRegressor("sklearn").fit(X, np.column_stack([y, -y])), [1, 1])
    assert_allclose(multi_target.contributions["x0"], [6, -6])


@pytest.mark.parametrize(
    ("missing", "how", "expected_text"),
    [
        ("learned", "side", "x is missing, so the row goes with x > 2.5, as training rows without a value did."),
        ("surrogates", "surrogate", "a surrogate decides: z is 9, so z > 2.5, which counts as x > 2.5."),
        ("fractional", "shared", "x is missing, so the row is shared among the branches by weight."),
        ("own_branch", "own branch", "x is missing, so the row takes the branch for missing values."),
    ],
)
def test_each_missing_value_strategy(missing, how, expected_text):
    X = pd.DataFrame({"x": [1, 2, 3, 4] * 5 + [None], "z": [1, 2, 3, 4] * 4 + [4, 2, 1, 4, 4]})
    model = tk.TreeClassifier(missing=missing, max_depth=1).fit(X, list("aabb" * 5 + "b"))
    explanation = tk.explain(model, {"x": None, "z": 9})
    assert explanation.steps[0].how == how
    assert expected_text in repr(explanation)
    assert list(explanation.contributions) == ["z" if missing == "surrogates" else "x"]


@pytest.mark.parametrize(
    ("colour", "cause"),
    [
        (None, "missing"),
        ("pink", "pink (a level that training never saw)"),
        ("grey", "grey (a level with no branch here)"),
    ],
)
def test_a_row_that_stops_at_a_decision_node(colour, cause):
    explanation = tk.explain(by_hand.tree_of(by_hand.make_colour_split([0, 1, 0], missing=tk.STAYS)), [1, colour, None])
    assert [step.text for step in explanation.steps] == [
        f"colour is {cause}, so the row stays in node 0, which answers no (8 rows, 50%)."
    ]
    assert explanation.ends == {0: 1}


def test_a_custom_test_and_a_deep_chain():
    custom = by_hand.tree_of(by_hand.configure_split(tk.Splits.of_custom([by_hand.Above(0, (3.5,))])))
    explanation = tk.explain(custom, [3.5000001, "red", None])
    assert (explanation.steps[0].text, explanation.contributions) == ("x is 3.5000001, so x is large.", {"x": 0.25})
    assert len(tk.explain(by_hand.chain(2000), [5000, None, None]).steps) == 2001
