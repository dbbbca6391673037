import numpy as np
import pandas as pd
import pytest

import treekit as tk
from tests.grow.samples import generate_data

IRIS = tk.load_dataset("iris")


def compute_gini(y):
    return 1 - ((np.unique(y, return_counts=True)[1] / len(y)) ** 2).sum()


def test_the_root_of_iris_has_an_exact_tie():
    why = tk.why(tk.TreeClassifier().fit(*IRIS), *IRIS)
    assert why.features["score"].iloc[:2].tolist() == pytest.approx([1 / 3, 1 / 3])
    assert why.features.index[why.features["chosen"]].tolist() == ["petallength"]
    assert why.ties == ["petalwidth <= 0.8"]


def test_candidate_scores_match_brute_force_and_name_the_rejecting_rule():
    X, y = IRIS
    candidates = tk.why(tk.TreeClassifier(min_samples_leaf=20).fit(X, y), X, y).candidates("sepalwidth")
    assert len(candidates) == X["sepalwidth"].nunique() - 1
    for candidate in candidates.itertuples():
        is_left = (X["sepalwidth"] <= candidate.threshold).to_numpy()
        assert candidate.score == pytest.approx(
            compute_gini(y) - is_left.mean() * compute_gini(y[is_left]) - (~is_left).mean() * compute_gini(y[~is_left])
        )
        assert candidate.refused_by == (None if 20 <= is_left.sum() <= 130 else "min_samples_leaf")


@pytest.mark.parametrize(
    ("params", "stopped_by", "pruned_by"),
    [
        ({"max_depth": 1}, ("max_depth",), None),
        ({"min_samples_split": 101}, ("min_samples_split",), None),
        ({"min_samples_leaf": 50, "ccp_alpha": 0.3}, ("min_samples_leaf",), None),
        ({"ccp_alpha": 0.3}, (), "pruning"),
    ],
)
def test_a_leaf_names_its_cause(params, stopped_by, pruned_by):
    model = tk.TreeClassifier("sklearn", **params).fit(*IRIS)
    why = tk.why(model, *IRIS, model.tree_.root.children[1])
    assert (why.stopped_by, why.pruned_by) == (stopped_by, pruned_by)
    assert "the same target" in repr(tk.why(model, *IRIS, 1))


@pytest.mark.filterwarnings("ignore::treekit.TreekitWarning")
@pytest.mark.parametrize(
    "params",
    [{}, {"recipe": "c45"}, {"recipe": "id3"}, {"recipe": "cart"}, {"splitter": "random", "max_features": 2}],
    ids=str,
)
def test_every_node_is_explained_by_the_split_that_it_has(params):
    X, y, _ = generate_data(3, "classification", "unit", n=150)
    model = tk.TreeClassifier(**params).fit(X, y)
    for node in range(min(len(model.tree_), 25)):
        why = tk.why(model, X, y, node)
        feature = model.tree_.splits.feature[node]
        assert repr(why).startswith(f"Node {node} ")
        if feature >= 0:
            assert why.features.index[0] == f"x{feature}"
            assert why.features["score"].iloc[0] == pytest.approx(model.tree_.splits.notes["score"][node])


def test_different_data_or_invalid_node_is_rejected():
    X, y = IRIS
    model = tk.TreeClassifier().fit(X, y)
    with pytest.raises(tk.DataError, match="another tree"):
        tk.why(model, X[10:], y[10:])
    with pytest.raises(tk.ParameterError, match="from 0 to"):
        tk.why(model, X, y, 99)
    with pytest.raises(tk.ParameterError, match="petalwidth"):
        tk.why(model, X, y).candidates("petal")


@pytest.mark.filterwarnings("ignore::treekit.TreekitWarning")
def test_category_subsets_are_listed_in_order_of_their_means():
    category_count = 150
    labels = [f"c{index:03}" for index in range(category_count)]
    X = pd.DataFrame({"code": labels})
    y = np.arange(category_count, dtype=float)
    candidates = tk.why(tk.TreeRegressor("sklearn", max_depth=1).fit(X, y), X, y).candidates("code")
    assert candidates["test"][:2].tolist() == ["code = c000", "code in {c000, c001}"]
    suffixes = [f", … {size - 5} more}}" for size in range(6, category_count)]
    assert candidates["test"][5:].tolist() == ["code in {" + ", ".join(labels[:5]) + suffix for suffix in suffixes]
    sizes = np.arange(1, category_count)
    assert candidates["score"].tolist() == pytest.approx(sizes * (category_count - sizes) / 4)
