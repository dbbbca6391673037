"""Histograms give the same tree as the presorted index."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import treekit as tk
from tests.grow.samples import assert_same_tree, assert_search_used
from treekit.grow.config import override_config

N_ROWS = 1200


def make_mixed_table(seed, missing_rate):
    rng = np.random.default_rng(seed)
    hidden = rng.normal(size=N_ROWS)

    def add_noise(scale):
        return np.round((hidden + rng.normal(size=N_ROWS)) * scale)

    X = pd.DataFrame(
        {
            "coarse": add_noise(1),
            "fine": add_noise(12) / 8,
            "mostly zero": np.maximum(add_noise(3) - 4, 0),
            "continuous": hidden + rng.normal(size=N_ROWS),
            "constant": np.ones(N_ROWS),
            "few levels": pd.Categorical(add_noise(0.7).astype(int)),
            "more levels": pd.Categorical(add_noise(2).astype(int) % 7),
        }
    )
    return X.mask(rng.random(X.shape) < missing_rate), np.round(4 * hidden) / 4, rng


@pytest.mark.parametrize("weights", ["unit", "integer", "fractional"])
@pytest.mark.parametrize("missing_rate", [0, 0.2])
@pytest.mark.parametrize(
    ("recipe", "n_classes"),
    [("sklearn", 0), ("sklearn", 2), ("default", 4), ("c45", 2), ("c45", 4), ("cart", 0), ("cart", 4), ("id3", 4)],
)
def test_every_recipe(recipe, n_classes, missing_rate, weights):
    X, y, rng = make_mixed_table(n_classes, missing_rate)
    w = {"unit": None, "integer": rng.integers(1, 4, N_ROWS), "fractional": rng.uniform(0.5, 2, N_ROWS)}[weights]
    model = (tk.TreeClassifier if n_classes else tk.TreeRegressor)(recipe)
    if recipe == "cart":
        model.set_params(pruning__cp=1e-4)
    y = np.clip(np.floor(y + n_classes / 2), 0, n_classes - 1).astype(int) if n_classes else y
    binned = model.fit(X, y, w).tree_
    with override_config(source="presorted index"):
        tree = model.fit(X, y, w).tree_
    assert_search_used(binned, "histogram")
    assert_search_used(tree, "presorted index for 7 features")
    assert len(tree) > 10
    assert_same_tree(binned, tree)
    pairs = zip(binned.splits.surrogates, tree.splits.surrogates, strict=True)
    for actual, expected in [(binned.splits, tree.splits), *pairs]:
        for name in ("feature", "cut", "points", "branches"):
            assert_array_equal(getattr(actual, name), getattr(expected, name), err_msg=name)
    assert_allclose(binned.feature_importances, tree.feature_importances, atol=1e-12)


@pytest.mark.parametrize("missing_rate", [0, 0.2])
def test_forests(missing_rate):
    X, y, _ = make_mixed_table(0, missing_rate)
    forests = tk.ForestClassifier(None, 3, random_state=0), tk.ForestRegressor(None, 3, max_features=3, random_state=0)
    targets = np.round(y).astype(int), y
    binned = [forest.fit(X, target).estimators_ for forest, target in zip(forests, targets, strict=True)]
    for estimators, forest, target in zip(binned, forests, targets, strict=True):
        with override_config(source="presorted index"):
            forest.fit(X, target)
        for actual, expected in zip(estimators, forest.estimators_, strict=True):
            assert_same_tree(actual.tree_, expected.tree_)
