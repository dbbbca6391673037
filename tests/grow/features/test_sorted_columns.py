import numpy as np
import pytest
from numpy.testing import assert_array_equal

import treekit as tk
from tests.grow.samples import (
    assert_sorted,
    make_full_tree,
    make_root,
    start_fit,
)
from treekit.grow.features.binning import bin_features
from treekit.runtime.threads import Workers

pytestmark = pytest.mark.usefixtures("each_source")
C, R = "classification", "regression"


RNG = np.random.default_rng(0)
COLUMNS = {
    "zeros": [0.0, -0.0, 5e-324, -5e-324, 0.0, -0.0],
    "whole zeros": [0.0, -0.0, 1, -1],
    "extremes": [np.inf, np.nan, -np.inf, 1.7e308, -np.nan, -1.7e308, np.inf, 0],
    "infinite": [np.inf, np.inf, np.nan],
    "missing": [np.nan] * 3,
    "constant": [2.5] * 3,
    "counted": [*RNG.integers(-9, 9, 80), np.nan],
    "counted and huge": 2.0**53 + 2 * RNG.integers(0, 9, 40),
    "whole and wide": RNG.integers(-(10**9), 10**9, 80),
    "continuous": RNG.normal(size=1500),
    "close": RNG.integers(-50, 50, 300) * (1 + RNG.integers(0, 4, 300) * 2.0**-52),
    "all close": [*(1 + RNG.integers(0, 400, 600) * 2.0**-52), np.nan],
}


@pytest.mark.parametrize("name", COLUMNS)
def test_sorting(name):
    x = np.array(COLUMNS[name], float)
    assert_sorted(make_root(make_full_tree(C), np.column_stack([x, -x]), np.arange(len(x)) % 2))


@pytest.mark.parametrize("n_rows", [2, 15, 60, 3000])
@pytest.mark.parametrize("n_values", [3, 300, 20_000])
@pytest.mark.parametrize("lowest_fraction", [0, 0.8])
def test_a_node_of_any_size_lists_its_values(lowest_fraction, n_values, n_rows):
    rng = np.random.default_rng(n_rows)
    X = rng.normal(size=n_values)[rng.integers(0, n_values, (30_000, 2))]
    X[rng.random(X.shape) < lowest_fraction] = -9
    X[rng.random(X.shape) < 0.1] = np.nan
    fit = start_fit(make_full_tree(C), X, np.arange(len(X)) % 2)
    assert_sorted(tk.Nodes.make_roots(fit, fit.table, 1.0 * (np.arange(len(X)) < n_rows)[None]))


@pytest.mark.parametrize("n_threads", [1, 3])
def test_bins_are_the_ranks_of_numpy(n_threads):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.choice(np.array(values, float), 2500) for values in COLUMNS.values()])
    with Workers(n_threads) as workers:
        binned = bin_features(X, 200, workers)
    for x, column, count, has_missing in zip(X.T, binned.columns, binned.bin_counts, binned.has_missing, strict=True):
        values, ranks = np.unique(x, return_inverse=True)
        assert (column >= 0) == (np.count_nonzero(values == values) <= 200)
        if column >= 0:
            assert (count + has_missing, has_missing) == (len(values), np.isnan(x).any())
            assert_array_equal(binned.bins[:, column], ranks)
            assert_array_equal(binned.values[column, :count], values[:count])
