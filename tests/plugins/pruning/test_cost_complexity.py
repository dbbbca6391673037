import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeRegressor

import treekit as tk
from treekit_plugins.pruning.cost_complexity import find_weakest_links


def test_path_and_pruned_trees_match_scikit_learn():
    rng = np.random.default_rng(0)
    X = rng.random((300, 3), np.float32)
    y = rng.normal(size=300)
    weights = rng.random(300)
    model = tk.TreeRegressor("sklearn")
    reference = DecisionTreeRegressor(random_state=0)
    path, expected = (each.cost_complexity_pruning_path(X, y, weights) for each in (model, reference))
    assert path.ccp_alphas == pytest.approx(expected.ccp_alphas)
    assert path.impurities == pytest.approx(expected.impurities)
    for step in range(0, len(path.ccp_alphas), 25):
        model.set_params(ccp_alpha=path.ccp_alphas[step]).fit(X, y, weights)
        reference.set_params(ccp_alpha=expected.ccp_alphas[step]).fit(X, y, weights)
        assert model.get_n_leaves() == path.n_leaves[step]
        assert model.predict(X) == pytest.approx(reference.predict(X))
        assert "pruning_path" not in model.tree_.info


def compute_min_loss_by_size(tree, node=0):
    leaf_loss = tree.weight[node] / tree.weight[0] * tree.impurity[node] ** tree.pooling
    children = range(tree.first_child[node], tree.first_child[node] + tree.n_branches[node])
    best = {0: leaf_loss * (1 - tree.weight[children].sum() / tree.weight[node])} if children else {}
    for child in children:
        pairs = itertools.product(best.items(), compute_min_loss_by_size(tree, child).items())
        best = {}
        for (size, loss), (child_size, child_loss) in pairs:
            best[size + child_size] = min(best.get(size + child_size, np.inf), loss + child_loss)
    return {**best, 1: leaf_loss}


class MissingRowsStay:
    @tk.hookimpl
    def treekit_finish_split(self, splits):
        return splits.replace(missing=np.full_like(splits.missing, tk.STAYS))


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(0, 1000), st.sampled_from(["variance", "rmse", "absolute_error"]), st.booleans())
def test_pruned_tree_is_the_best_of_all_subtrees(seed, criterion, missing_rows_stay):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": rng.integers(9, size=50), "c": rng.choice(list("pqrs"), 50)})
    X = X.mask(rng.random(X.shape) < 0.1)
    missing = MissingRowsStay() if missing_rows_stay else "auto"
    model = tk.TreeRegressor("sklearn", criterion=criterion, categorical_splitter="multiway", missing=missing)
    tree = model.fit(X, rng.integers(5, size=50)).tree_
    links = find_weakest_links(tree)
    losses = {size: max(loss, 0) ** (1 / tree.pooling) for size, loss in compute_min_loss_by_size(tree).items()}
    assert links.loss == pytest.approx([losses[size] for size in links.n_leaves], abs=1e-7)
    for alpha in [*links.alpha[links.alpha > 0], *rng.random(5) * 0.05]:
        costs = {size: loss + alpha * size for size, loss in losses.items()}
        smallest = min(size for size, cost in costs.items() if cost <= min(costs.values()) + 1e-11)
        assert tree.collapse(links.get_pruned_mask(alpha)).n_leaves == smallest


def test_alpha_is_in_the_units_of_an_extreme_target():
    rng = np.random.default_rng(2)
    X, y = rng.random((80, 2)), rng.normal(size=80)
    baseline, huge = (tk.TreeRegressor("sklearn", ccp_alpha=0.02 * s**2).fit(X, y * s) for s in (1, 2.0**450))
    assert 1 < baseline.get_n_leaves() == huge.get_n_leaves() < 80


def test_negative_alpha_is_rejected():
    with pytest.raises(tk.ParameterError, match="ccp_alpha"):
        tk.TreeRegressor(ccp_alpha=-1).fit([[0], [1]], [0, 1])
