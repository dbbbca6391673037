"""Data generators, minimal plugins and assertions that the tests of the grower share."""

import itertools

import attrs
import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import treekit as tk
from tests import naive
from treekit.grow import fitting
from treekit.hooks.manager import Hooks
from treekit.runtime.threads import Workers


def generate_data(seed, task="classification", weights="unit", missing_rate=0.15, n=40):
    """Return (X, y, weights). The three columns of X have 4, 12 and `n` possible values."""
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.integers(0, 4, n), rng.integers(0, 12, n) / 4, rng.normal(size=n)])
    signal = X[:, 0] / 2 + X[:, 2] + rng.normal(size=n)
    y = signal.argsort().argsort() * 3 // n if task == "classification" else np.round(signal * 2) / 2
    X[rng.random(X.shape) < missing_rate] = np.nan
    w = {
        "unit": np.ones(n),
        "integer": rng.integers(1, 5, n).astype(float),
        "fractional": rng.uniform(0.1, 2, n),
        "spanning": 10 ** rng.uniform(-15, 0, n),
    }
    return X, y, w[weights]


def make_full_tree(task, **params):
    return (tk.TreeClassifier if task == "classification" else tk.TreeRegressor)("sklearn", **params)


def start_fit(model, X, y, w=None):
    return fitting.start_fit(model.make_table(X, y, w), Hooks(model.get_parts()), Workers())


def make_root(model, X, y, w=None):
    fit = start_fit(model, X, y, w)
    return tk.Nodes.make_roots(fit, fit.table)


def assert_search_used(tree, *paths):
    """Assert that the fit of `tree` took each of `paths`, a source or an evaluator."""
    description = " ".join(tree.info["split_search"])
    assert all(path in description for path in paths), description


def make_plugin(**hooks):
    """Return a plugin named Probe whose hooks are the given methods."""
    return type("Probe", (), {f"treekit_{name}": tk.hookimpl(method) for name, method in hooks.items()})()


@attrs.frozen
class MissingValuePolicy:
    """Handle missing values as the reference implementation does when its `missing` is `policy`."""

    policy: str | int

    @tk.hookimpl
    def treekit_place_missing(self):
        return self.policy if isinstance(self.policy, str) else "left_out"

    @tk.hookimpl
    def treekit_finish_split(self, splits):
        if not isinstance(self.policy, str):
            return splits.replace(missing=np.where(splits.n_branches > 0, self.policy, splits.missing))
        return None


def assert_matches_naive(tree, nodes, y):
    assert tree.splits.feature.tolist() == [node.feature for node in nodes]
    assert_array_equal(tree.splits.threshold, [node.threshold for node in nodes])
    assert tree.splits.missing.tolist() == [node.missing for node in nodes]
    assert tree.n_rows.tolist() == [len(node.rows) for node in nodes]
    assert_allclose(tree.weight, [node.w.sum() for node in nodes])
    assert_allclose(tree.impurity, [node.loss for node in nodes], atol=1e-12)
    if tree.classes is None:
        assert_allclose(tree.value, [np.average(y[node.rows], weights=node.w) for node in nodes], atol=1e-12)
    else:
        assert_allclose(tree.value, [np.bincount(y[node.rows], node.w, len(tree.classes)) for node in nodes])


def assert_same_tree(tree, other):
    for name in ("feature", "threshold", "missing", "n_branches"):
        assert_array_equal(getattr(tree.splits, name), getattr(other.splits, name), err_msg=name)
    for name in ("n_rows", "weight", "value", "impurity"):
        assert_allclose(getattr(tree, name), getattr(other, name), atol=1e-12, err_msg=name)


SPLITS = {
    "binary": lambda n: tk.Splits.at_thresholds([2] * n, [0.1] * n),
    "multiway": lambda n: tk.Splits.on_levels([0] * n, [3] * n, [0, 1, 3] * n, [2, 0, 1] * n),
    "gapped": lambda n: tk.Splits.on_intervals([1] * n, [3] * n, [0.6, 2, np.inf] * n, [3, 0, 1] * n),
}


def make_batch(model, X, y, w):
    """Return a batch of several nodes whose columns have not been sorted yet."""
    return tk.Division(make_root(model, X, y, w), SPLITS["multiway"](1)).children


def assert_sorted(nodes):
    """Check `varies`, `in_order` and the sums by value of every open node against NumPy."""
    value_sums = {}
    for sums in nodes.map_value_sums(lambda sums: sums, nodes.open, tk.Statistics(nodes.weights)):
        for pair, (feature, node) in enumerate(zip(sums.feature, sums.node, strict=True)):
            indices = slice(*sums.offsets[pair : pair + 2])
            values = nodes.columns.get_values([feature] * len(sums.codes[indices]), sums.codes[indices])
            value_sums[feature, node] = (values, sums.n_rows[indices], sums.sums[indices, 0], sums.n_missing[pair])
    for feature, node in itertools.product(range(nodes.table.n_features), np.flatnonzero(nodes.open)):
        first, stop = nodes.offsets[node : node + 2]
        x = nodes.table.X[nodes.rows[first:stop], feature]
        assert nodes.varies[feature, node] == naive.compute_ranks(x).any() == ((feature, node) in value_sums)
        if nodes.varies[feature, node]:
            samples, _, present_counts = nodes.columns.in_order(np.array([feature]), np.array([node]))
            assert sorted(samples) == list(range(first, stop))
            assert_array_equal(x[samples - first], np.sort(x))
            is_present = ~np.isnan(x)
            expected, inverse, counts = np.unique(x[is_present], return_inverse=True, return_counts=True)
            values, row_counts, weights, missing_count = value_sums[feature, node]
            assert_array_equal([values, row_counts], [expected, counts])
            assert_allclose(weights, np.bincount(inverse, nodes.weights[first:stop][is_present]))
            assert present_counts[0] == len(x) - missing_count == is_present.sum()
