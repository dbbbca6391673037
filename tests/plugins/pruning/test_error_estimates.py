import numpy as np
import pytest

import treekit as tk


def count_leaves(counts, pruning, weight=1.0, **params):
    """Fit one multiway split whose branches have these class counts; None is a missing value."""
    rows = [(category, k) for category, per_class in counts.items() for k, n in enumerate(per_class) for _ in range(n)]
    model = tk.TreeClassifier("id3", pruning=pruning).set_params(**params)
    return model.fit([[r[0]] for r in rows], [r[1] for r in rows], np.full(len(rows), weight)).get_n_leaves()


@pytest.mark.parametrize("weight", [1.0, 1e-3])
def test_minimum_error_by_hand(weight):
    # As a leaf 6·3/8 = 2.25 errors; split, 5·3/7 + 1/3 = 2.48.
    assert count_leaves({"a": (3, 2), "b": (1, 0)}, "minimum_error", weight) == 1
    # As a leaf 5·3/7 = 2.14; split, 4·2/6 + 1/3 = 1.67.
    assert count_leaves({"a": (3, 1), "b": (0, 1)}, "minimum_error", weight) == 2


def test_m_by_hand():
    # As a leaf 11 errors for any m. Split, 21(10 + 12m/23)/(21 + m) + 2(11m/23)/(2 + m): 10, 10.56 and 11.11.
    counts = {"a": (10, 11), "b": (2, 0)}
    assert [count_leaves(counts, "minimum_error", pruning__m=m) for m in (0, 2, 10)] == [2, 2, 1]


def test_pessimistic_1987_by_hand():
    # E = 1 and √(1·(n − 1)/n) is just below 1, so a leaf with 1.5 errors wins and one with 2.5 loses.
    assert count_leaves({"a": (15, 0), "b": (0, 1)}, "pessimistic_1987") == 1
    assert count_leaves({"a": (15, 0), "b": (0, 2)}, "pessimistic_1987") == 2
    # A third leaf makes it 1.5 + √(1.5·15.5/17) = 2.67.
    assert count_leaves({"a": (8, 0), "b": (0, 2), None: (7, 0)}, "pessimistic_1987") == 1


@pytest.mark.parametrize("pruning", ["minimum_error", "pessimistic_1987"])
def test_cost_matrix_is_rejected(pruning):
    with pytest.raises(tk.ParameterError, match="would ignore cost_matrix"):
        tk.TreeClassifier("cart", pruning=pruning, cost_matrix=[[0, 1], [2, 0]]).fit([[0], [1]], [0, 1])
