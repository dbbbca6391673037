"""Categorical splits that a compiled scan scores, against the same splits scored in blocks."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import treekit as tk
from tests.grow.samples import assert_same_tree, make_full_tree, make_plugin
from treekit.grow.config import override_config
from treekit_plugins.stopping.min_cases import MinCases

pytestmark = pytest.mark.usefixtures("each_source")


def make_survey(seed, weights):
    rng, n = np.random.default_rng(seed), 300
    X = np.column_stack([rng.integers(0, k, n) for k in (2, 3, 5, 8)]).astype(float)
    y = (X @ [1, 0.5, 0.5, 0.25] + rng.normal(size=n)).astype(int) % 4
    X[:, 1:][rng.random((n, 3)) < 0.15] = np.nan
    return X, y, {"unit": None, "integer": rng.integers(1, 4, n), "fractional": rng.uniform(0.5, 2, n)}[weights]


@pytest.mark.parametrize("weights", ["unit", "integer", "fractional"])
@pytest.mark.parametrize("missing", ["learned", "own_branch", "fractional"])
@pytest.mark.parametrize("splitter", ["subsets", "cart_subsets", "multiway"])
@pytest.mark.parametrize(
    "params",
    [
        {"criterion": "gini"},
        {"criterion": "gain_ratio", "min_samples_leaf": MinCases(3)},
        {"criterion": "entropy", "min_samples_leaf": 4},
        {"criterion": "gain_ratio", "min_samples_leaf": 2, "min_weight_fraction_leaf": 0.02},
    ],
)
def test_blocks_give_the_same_tree(params, splitter, missing, weights):
    X, y, w = make_survey(len(splitter), weights)
    params = {**params, "categorical_splitter": splitter, "missing": missing, "categorical_features": range(4)}
    tree = make_full_tree("classification", max_depth=5, **params).fit(X, y, w).tree_
    with override_config(evaluator="all candidates"):
        in_blocks = make_full_tree("classification", max_depth=5, **params).fit(X, y, w).tree_
    assert "compiled" not in str(in_blocks.info["split_search"])
    assert len(tree) > 3
    assert_same_tree(tree, in_blocks)
    for name, values in in_blocks.splits.notes.items():
        assert_allclose(tree.splits.notes[name], values, atol=1e-12, err_msg=name)


@pytest.mark.parametrize("recipe", ["sklearn", "c45", "cart"])
def test_the_size_of_a_step_changes_nothing(recipe):
    X, y, _ = make_survey(0, "unit")
    model = tk.TreeClassifier(recipe, categorical_features=range(4))
    tree = model.fit(X, y).tree_
    with override_config(category_block_size=1):
        assert_same_tree(model.fit(X, y).tree_, tree)


@pytest.mark.parametrize("order", [[0, 1], [1, 0, 2, 3]])
def test_an_incomplete_order_is_rejected(order):
    def propose_splits(self, search):
        for sums in search.level_sums(search.nodes.table.schema.is_categorical):
            search.offer_divisions(sums, np.arange(len(sums)), order)

    model = tk.TreeClassifier(categorical_splitter=make_plugin(propose_splits=propose_splits), categorical_features=[0])
    with pytest.raises(tk.PluginError, match=r"for 3 levels 2\^2 divisions from 0"):
        model.fit([[0], [1], [2]] * 3, [0, 1, 2] * 3)
