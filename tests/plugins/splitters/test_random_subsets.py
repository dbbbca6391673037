"""`splitter="random"` on categorical columns."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import treekit as tk


def count_root_splits(is_ordered, y):
    """Count the sets of categories that share a branch with "a", over 280 random stumps."""
    X = pd.DataFrame({"code": pd.Categorical(list("abcd") * 5, ordered=is_ordered)})
    stump = tk.TreeRegressor("sklearn", splitter="random", max_depth=1)
    forest = tk.ForestRegressor(stump, 280, bootstrap=False, random_state=0).fit(X, y)
    branches = (categories for estimator in forest.estimators_ for categories in estimator.tree_.root.levels)
    return Counter("".join(categories) for categories in branches if "a" in categories)


@pytest.mark.parametrize(
    ("is_ordered", "expected"), [(False, {"a", "ab", "ac", "ad", "abc", "abd", "acd"}), (True, {"a", "ab", "abc"})]
)
def test_every_split_is_sampled_independently_of_the_target(is_ordered, expected):
    counts = count_root_splits(is_ordered, [0, 9, 1, 8] * 5)
    assert counts.keys() == expected
    assert min(counts.values()) > 280 / len(expected) / 2
    assert counts == count_root_splits(is_ordered, [5, 0, 0, 1] * 5)


@pytest.mark.parametrize("criterion", ["variance", "absolute_error"])
def test_full_tree_separates_all_categories_and_missing_values(criterion):
    codes = np.random.default_rng(0).integers(100, size=500)
    X = np.where(codes == 0, np.nan, codes)[:, None]
    model = tk.TreeRegressor("sklearn", criterion=criterion, splitter="random", categorical_features=[0])
    assert_array_equal(model.set_params(random_state=0).fit(X, codes).predict(X), codes)


def test_explicit_categorical_splitter_is_kept():
    model = tk.TreeClassifier(splitter="random", categorical_splitter="subsets")
    assert type(model.get_parts()["categorical_splitter"]).__name__ == "Subsets"
